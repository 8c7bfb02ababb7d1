"""The official MCP conformance suite finds the same through `osmos guard --listen` as at the server."""

import json
import re
import select
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler
from urllib.parse import urlsplit

import pytest

from guard_routes import address, medium_for, sdk_server_on
from sandbox import Sandbox, free_port, on_loopback

# The flags that run all of a version's scenarios. Only `--requirements` includes the tasks extension.
RUNS = {
    "2025-03-26": ["--suite", "all", "--spec-version", "2025-03-26"],
    "2025-06-18": ["--suite", "all", "--spec-version", "2025-06-18"],
    "2025-11-25": ["--suite", "all", "--spec-version", "2025-11-25"],
    "2026-07-28": ["--requirements", "2026-07-28"],
}

# How many scenarios and checks must pass at the server itself, for the comparison to mean something.
# Of the 50 scenarios of 2026-07-28, the suite skips one, and the SDK fails one about a task's headers.
FLOORS = {"2025-03-26": (1, 3), "2025-06-18": (27, 56), "2025-11-25": (33, 84), "2026-07-28": (48, 195)}

# The guard itself calls back a server that hangs up, since it must see how the call ends. The suite then has
# its result on the first stream, and nothing to resume.
NOT_NEEDED = ("server-sse-polling", "server-sse-disconnect-resume")


@contextmanager
def adding_token(url, token):
    """The suite can't send a token, so a proxy adds it. Every other byte passes as it comes."""
    target = urlsplit(url)

    class Proxy(StreamRequestHandler):
        # Unbuffered, so that reading a request's head takes nothing of its body.
        rbufsize = 0
        disable_nagle_algorithm = True

        def handle(self):
            # The suite opens connections that it never uses.
            if not (request_line := self.rfile.readline()):
                return
            with suppress(OSError), socket.create_connection((target.hostname, target.port)) as server:
                server.sendall(request_line + self.headers())
                other = {self.connection: server, server: self.connection}
                while True:
                    (ready, *_), _, _ = select.select(other, [], [])
                    if not (data := ready.recv(65536)):
                        return
                    other[ready].sendall(data)

        def headers(self):
            """It asks the server to close the connection afterwards, so that each request comes by here."""
            lines = []
            while (line := self.rfile.readline()).strip():
                if not line.lower().startswith(b"connection:"):
                    lines.append(line)
            return b"".join(lines) + f"Authorization: Bearer {token}\r\nConnection: close\r\n\r\n".encode()

    with on_loopback(Proxy) as proxy:
        yield proxy + target.path


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    """The medium, and the address of each side. Each has its own server, so that they can run at once."""
    sandbox = Sandbox(tmp_path_factory.mktemp("conformance").resolve())
    alone, behind = free_port(), free_port()
    # The server marks its tools as read-only, so each call takes a shared hold, and none waits for another.
    servers = {"fixtures": {"url": address(behind), "about": "fixtures/{name?}"}}
    with (
        sdk_server_on(sandbox, alone),
        sdk_server_on(sandbox, behind),
        medium_for(sandbox, ["ana"], servers) as medium,
        medium.listening_guard("fixtures") as guard,
        adding_token(address(alone), "none") as direct,
        adding_token(guard, medium.tokens["ana"]) as guarded,
    ):
        yield medium, direct, guarded


def run_suite(sandbox, url, version, folder):
    """The checks of each scenario, without those that only inform."""
    # Its exit code doesn't say which checks failed, so its reports decide.
    ran = sandbox.run("conformance", "server", "--url", url, *RUNS[version], "-o", folder, check=False)
    scenarios = {}
    for report in folder.glob("*/checks.json"):
        name = re.fullmatch(r"server-(.+)-\d{4}-\d\d-\d\dT.*", report.parent.name)[1]
        scenarios[name] = [check for check in json.loads(report.read_text()) if check["status"] != "INFO"]
    assert len(scenarios) == ran.stdout.count("=== Running scenario"), ran.stdout + ran.stderr
    return scenarios


def with_status(scenarios, *statuses):
    return Counter(
        (name, check["id"])
        for name, checks in scenarios.items()
        for check in checks
        if check["status"] in statuses
    )


def passing(scenarios):
    succeeded = {name for name, _ in with_status(scenarios, "SUCCESS")}
    return succeeded - {name for name, _ in with_status(scenarios, "FAILURE", "WARNING")}


@pytest.mark.parametrize("version", RUNS)
def test_each_check_that_passes_at_the_server_passes_through_the_guard(sides, tmp_path, version):
    medium, direct_url, guarded_url = sides

    with ThreadPoolExecutor() as pool:
        direct = pool.submit(run_suite, medium.sandbox, direct_url, version, tmp_path / "direct")
        guarded = run_suite(medium.sandbox, guarded_url, version, tmp_path / "guarded")
        direct = direct.result()

    for side, scenarios in {"direct": direct, "guarded": guarded}.items():
        checks = with_status(scenarios, "SUCCESS").total()
        print(f"{version}, {side}: {len(passing(scenarios))} of {len(scenarios)} scenarios, {checks} checks")
    least_scenarios, least_checks = FLOORS[version]
    assert len(passing(direct)) >= least_scenarios
    assert with_status(direct, "SUCCESS").total() >= least_checks

    lost = with_status(direct, "SUCCESS") - with_status(guarded, "SUCCESS") - Counter([NOT_NEEDED])
    new = with_status(guarded, "FAILURE", "WARNING") - with_status(direct, "FAILURE", "WARNING")
    details = [check for name, id in lost + new for check in guarded[name] if check["id"] == id]
    assert not lost + new, json.dumps(details, indent=2)
