"""Starts and stops the night's servers, on free ports of loopback and in one folder."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from agents import Tools

HERE = Path(__file__).resolve().parent


class Stack(ExitStack):
    """Its processes end with its `with` block."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        # So that no command reaches another medium than this night's.
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("OSMOS_")}

    def start_hosts(self) -> Tools:
        port = free_port()
        token = secrets.token_hex()
        self.start("hosts", port, [sys.executable, str(HERE / "hosts_server.py"), str(port)], token)
        return Tools(f"http://127.0.0.1:{port}/mcp", token)

    def start_osmos(self, hosts: Tools) -> str:
        team = (HERE / "team.toml").read_text().replace("http://127.0.0.1:8000/mcp", hosts.url)
        (self.folder / "team.toml").write_text(team)
        port = free_port()
        self.start("osmos", port, [find_osmos(), "serve", "--listen", f"127.0.0.1:{port}"])
        wait_until((self.folder / ".osmos/url").exists)
        self.osmos("apply")
        return f"http://127.0.0.1:{port}"

    def start_guard(self, hosts: Tools) -> str:
        port = free_port()
        self.start("guard", port, [find_osmos(), "guard", "hosts", f"--listen=127.0.0.1:{port}"], hosts.token)
        return f"http://127.0.0.1:{port}/mcp"

    def fire_alert(self, labels: dict[str, str], webhook: str, token: str) -> None:
        """Starts an Alertmanager that has this webhook, and sends it an alert as Prometheus would."""
        hook = {"url": webhook, "http_config": {"authorization": {"credentials": token}}}
        config = {
            "route": {"receiver": "osmos", "group_wait": "0s"},
            "receivers": [{"name": "osmos", "webhook_configs": [hook]}],
        }
        (self.folder / "alertmanager.yml").write_text(json.dumps(config))
        port = free_port()
        flags = ["--config.file=alertmanager.yml", "--storage.path=alerts", "--cluster.listen-address="]
        program = find("alertmanager", "prometheus-alertmanager")
        self.start("alertmanager", port, [program, *flags, f"--web.listen-address=127.0.0.1:{port}"])
        alerts = f"http://127.0.0.1:{port}/api/v2/alerts"
        body = json.dumps([{"labels": labels}]).encode()
        request = Request(alerts, body, {"Content-Type": "application/json"})
        build_opener(ProxyHandler({})).open(request, timeout=60).close()

    def osmos(self, *words: str, token: str | None = None) -> str:
        """Runs a command with that token, or else as the admin, and returns its output."""
        command = [find_osmos(), *words] if token else [find_osmos(), *words, "--admin"]
        env = self.env | {"OSMOS_TOKEN": token} if token else self.env
        ended = subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True)
        if ended.returncode != 0:
            sys.exit(f"`osmos {words[0]}` has failed:\n{ended.stderr}")
        return ended.stdout.strip()

    def start(self, name: str, port: int, command: list[str], hosts_token: str | None = None) -> None:
        log = self.folder / f"{name}.log"
        env = self.env | {"HOSTS_TOKEN": hosts_token} if hosts_token else self.env
        with log.open("w") as output:
            process = subprocess.Popen(command, cwd=self.folder, env=env, stdout=output, stderr=output)
        self.callback(process.wait)
        self.callback(process.terminate)
        wait_until(lambda: process.poll() is not None or is_listening(port))
        if process.poll() is not None:
            sys.exit(f"{name} has ended:\n{log.read_text()}")


def find_osmos() -> str:
    return find(os.environ.get("OSMOS", "osmos"))


def find(*names: str) -> str:
    for name in names:
        if program := shutil.which(name):
            return os.path.abspath(program)
    sys.exit(f"This needs {' or '.join(names)}. Install it, and put it on your PATH.")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("a server has not answered in a minute")
        time.sleep(0.05)
