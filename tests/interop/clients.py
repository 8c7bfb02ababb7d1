"""The real coding agents, as a user has them before Osmos comes, but talking only to loopback."""

import hashlib
import json
import re
from contextlib import contextmanager

import pytest

from sandbox import OSMOS, wait_until
from scripted_models import ScriptedForClaude, ScriptedForOpenCode, ScriptedGoogle, ScriptedOpenAI
from terminal import Terminal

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

GOAL = "Raise a to 2"
RUN_TEAM = """\
preset = "coding"

[repo]
check = ["grep", "-q", "a = 2", "src/a.py"]

[agents.ana]
client = "{client.NAME}"
model = "{client.MODEL}"
"""


class Client:
    def __init__(self, sandbox, model, url):
        self.sandbox = sandbox
        self.model = model
        self.folder = sandbox.home / self.FOLDER
        self.folder.mkdir(parents=True)
        sandbox.env |= {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1"}
        self.configure(url)

    def set_up(self, team=None, flags=()):
        """`team` is what a committed team file adds to the `coding` preset."""
        if team:
            self.sandbox.commit("team.toml", f'preset = "coding"\n{team}')
        self.sandbox.run(OSMOS, "setup", self.NAME, *flags)
        self.trust()

    def trust(self):
        """Answers what the client asks its user after set-up, if anything."""

    @property
    def agent(self):
        """The name that Osmos gives to its first session."""
        return f"{self.NAME}-1"

    def team(self):
        """A team file in which the runner starts this client as `ana`. Her table comes last."""
        return RUN_TEAM.format(client=self)

    def play(self, *script, flags=()):
        """Runs one headless session, and gives what the model heard in each request."""
        self.model.script += script
        self.sandbox.run(self.NAME, *self.FLAGS, "--model", self.MODEL, *flags, stdin="Get to work.")
        assert not self.model.script, "the client stopped before the script's end"
        return self.model.heard

    @contextmanager
    def interactive(self, *script, flags=()):
        """Runs Claude Code or OpenCode at a terminal, where it waits for a prompt."""
        self.model.script += script
        words = [self.NAME, *self.TERMINAL_FLAGS, "--model", self.MODEL, *flags]
        with Terminal(self.sandbox, words) as terminal:
            terminal.wait_for(self.READY)
            yield terminal

    def wait_for_request(self, number):
        """Gives what the model heard in that request, counting from 1, once it has come."""
        wait_until(lambda: len(self.model.heard) >= number, f"the model gets request {number}")
        return self.model.heard[number - 1]

    def wait_until_idle(self):
        wait_until(lambda: self.sandbox.presence(self.agent) == "idle", f"{self.agent} is idle")

    def wait_to_hear(self, text):
        wait_until(lambda: any(text in heard for heard in self.model.heard), f"the model hears {text!r}")


class Codex(Client):
    NAME, MODEL, SERVER = "codex", "gpt-5.5", ScriptedOpenAI
    FOLDER = ".codex"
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
    FOLDER = ".gemini"
    FLAGS = ["--output-format", "json", "--approval-mode", "auto_edit"]

    def configure(self, url):
        addresses = ["GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "CODE_ASSIST_ENDPOINT"]
        self.sandbox.env |= dict.fromkeys(addresses, url) | {"GEMINI_API_KEY": "scripted"}
        (self.folder / "settings.json").write_text(json.dumps(GEMINI_SETTINGS))

    def trust(self):
        """Writes what Gemini CLI does when its user trusts the folder."""
        (self.folder / "trustedFolders.json").write_text(json.dumps({str(self.sandbox.repo): "TRUST_FOLDER"}))


class Claude(Client):
    NAME = "claude"
    SERVER = ScriptedForClaude
    MODEL = SERVER.MODEL
    FOLDER = ".claude"
    TERMINAL_FLAGS = ["--permission-mode", "acceptEdits"]
    FLAGS = ["--print", "--output-format", "json", *TERMINAL_FLAGS]
    READY = "accept edits on"
    KEY = "scripted-key-for-tests-only"

    def configure(self, url):
        self.sandbox.env |= {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": self.KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "CLAUDE_CODE_TMPDIR": str(self.sandbox.home),
            "DISABLE_AUTOUPDATER": "1",
        }
        # These answer the questions of a first run. Claude Code knows a key by its last 20 characters.
        answers = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [self.KEY[-20:]]},
            "projects": {str(self.sandbox.repo): {"hasTrustDialogAccepted": True}},
        }
        (self.sandbox.home / ".claude.json").write_text(json.dumps(answers))

    def interrupt(self, terminal):
        terminal.press("Escape")

    def allow(self, *tools):
        """Lets tools such as `Bash` run without asking."""
        file = self.folder / "settings.json"
        settings = json.loads(file.read_text()) if file.exists() else {}
        permissions = settings.setdefault("permissions", {})
        permissions.setdefault("allow", []).extend(tools)
        file.write_text(json.dumps(settings))


class OpenCode(Client):
    NAME = "opencode"
    SERVER = ScriptedForOpenCode
    MODEL = f"anthropic/{SERVER.MODEL}"
    FOLDER = ".config/opencode"
    TERMINAL_FLAGS = []
    FLAGS = ["run", "--format", "json"]
    READY = "Ask anything"

    def configure(self, url):
        self.sandbox.env |= {
            "ANTHROPIC_API_KEY": "scripted",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
        }
        settings = {
            # OpenCode adds this line to a file that lacks it.
            "$schema": "https://opencode.ai/config.json",
            "model": self.MODEL,
            "provider": {"anthropic": {"options": {"baseURL": f"{url}/v1"}}},
        }
        (self.folder / "opencode.json").write_text(json.dumps(settings))
        self.skip_plugin_library()

    def interrupt(self, terminal):
        terminal.press("Escape")
        terminal.wait_for("again to interrupt")
        terminal.press("Escape")

    def allow(self, *tools):
        self.add_settings(permission={tool.lower(): "allow" for tool in tools})

    def use_model(self, name):
        """Tests then ask for this model, though the user's settings still prefer the usual one."""
        provider = json.loads((self.folder / "opencode.json").read_text())["provider"]
        provider["anthropic"]["models"] = {name: {}}
        self.add_settings(provider=provider)
        self.MODEL = f"anthropic/{name}"

    def add_settings(self, **settings):
        file = self.folder / "opencode.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | settings))

    def skip_plugin_library(self):
        """OpenCode fetches a library before it loads any plugin, unless that seems to be installed."""
        lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
        (self.folder / "package-lock.json").write_text(json.dumps(lock))
        (self.folder / "node_modules").mkdir()


def only(*kinds):
    """Runs a test with these clients, in place of those that the `client` fixture has."""
    return pytest.mark.parametrize("client", kinds, indirect=True, ids=lambda kind: kind.NAME)
