"""The real Codex and Gemini CLI, as a user has them before Osmos comes, but talking only to loopback."""

import hashlib
import json
import re

from sandbox import OSMOS
from scripted_models import ScriptedGoogle, ScriptedOpenAI

CODEX_CONFIG = """\
model_provider = "scripted"
check_for_update_on_startup = false
chatgpt_base_url = "{url}"
openai_base_url = "{url}/v1"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"

[features]
plugins = false
apps = false
daemon_updates = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""

GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


class Client:
    def __init__(self, sandbox, model, url):
        self.sandbox, self.model, self.folder = sandbox, model, sandbox.home / f".{self.NAME}"
        self.folder.mkdir()
        sandbox.env |= {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1"}
        self.configure(url)

    def set_up(self):
        self.sandbox.run(OSMOS, "setup", self.NAME)
        self.trust()

    def play(self, *script):
        """Runs one session, and gives what the model heard in each request."""
        self.model.script += script
        self.sandbox.run(self.NAME, *self.FLAGS, "--model", self.MODEL, stdin="Get to work.")
        assert not self.model.script, "the client stopped before the script's end"
        return self.model.heard


class Codex(Client):
    NAME, MODEL, SERVER = "codex", "gpt-5.5", ScriptedOpenAI
    FLAGS = ["exec", "--json", "--sandbox", "workspace-write"]

    def configure(self, url):
        self.sandbox.env["OPENAI_API_KEY"] = "scripted"
        (self.folder / "config.toml").write_text(CODEX_CONFIG.format(url=url))

    def trust(self):
        """Writes what Codex does when its user approves the hooks under `/hooks`."""
        hooks = self.folder / "hooks.json"
        with (self.folder / "config.toml").open("a") as config:
            for event, [group] in json.loads(hooks.read_text())["hooks"].items():
                name = re.sub(r"\B([A-Z])", r"_\1", event).lower()
                [hook] = group["hooks"]
                identity = group | {"event_name": name, "hooks": [hook | {"async": False}]}
                digest = hashlib.sha256(json.dumps(identity, sort_keys=True, separators=(",", ":")).encode())
                config.write(f'\n[hooks.state."{hooks}:{name}:0:0"]\n')
                config.write(f'trusted_hash = "sha256:{digest.hexdigest()}"\n')


class Gemini(Client):
    NAME, MODEL, SERVER = "gemini", "gemini-2.5-flash", ScriptedGoogle
    FLAGS = ["--output-format", "json", "--approval-mode", "auto_edit"]

    def configure(self, url):
        addresses = ["GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "CODE_ASSIST_ENDPOINT"]
        self.sandbox.env |= dict.fromkeys(addresses, url) | {"GEMINI_API_KEY": "scripted"}
        (self.folder / "settings.json").write_text(json.dumps(GEMINI_SETTINGS))

    def trust(self):
        """Writes what Gemini CLI does when its user trusts the folder."""
        (self.folder / "trustedFolders.json").write_text(json.dumps({str(self.sandbox.repo): "TRUST_FOLDER"}))
