"""Sixteen agents race to restart one host. Some cancel and some are killed, and no two restarts overlap."""

import json
import os
import random
import signal
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from subprocess import PIPE

from guard_client import INFO, STATELESS, WITH_SESSIONS
from guard_routes import medium_for
from sandbox import TIMEOUT_S, on_loopback

SEED = 7
AGENTS = [f"agent{number}" for number in range(16)]
CALLS_EACH = 4
RESTART_S = 0.03
# A restart that is cut off goes on for this long. Another agent has ample time to get in, if it is let.
ABANDONED_RESTART_S = 0.5
TTL_S = 2
RACER = [sys.executable, str(Path(__file__).with_name("guard_racer.py"))]
# Each kind of agent, by its door and its version of MCP.
KINDS = [(door, version) for door in ["listen", "stdio"] for version in [WITH_SESSIONS, STATELESS]]


@dataclass
class Agent:
    name: str
    door: str
    version: str
    # The calls that have yet to reach the server.
    steps: list
    process: object = None
    kills: int = 0
    refusals: Counter = field(default_factory=Counter)

    def kill(self):
        """Its guard on stdio is in its process group, and dies with it."""
        if self.process and self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def race(self, sandbox, server, token):
        """Runs until all its calls are made. After each kill, it is started again with the same token."""
        while self.steps:
            command = [*RACER, self.version, json.dumps(self.steps), *server]
            with sandbox.start(*command, env={"OSMOS_TOKEN": token}, stdout=PIPE) as self.process:
                self.refusals.update(self.process.communicate(timeout=TIMEOUT_S)[0].split())
            assert self.process.returncode in (0, -signal.SIGKILL), f"{self.name} has crashed"
            self.kills += self.process.returncode != 0


def plan():
    """Of each kind of agent, one is killed during a call, and one cancels a call.

    During each of those calls a bystander of that kind is killed too, while it is asking for its own turn.
    """
    chance = random.Random(SEED)
    agents = {}
    for number, name in enumerate(AGENTS):
        steps = [{"agent": name, "name": f"{name}.{call}", "fate": "finish"} for call in range(CALLS_EACH)]
        agents[name] = Agent(name, *KINDS[number % len(KINDS)], steps)
    for kind in KINDS:
        alike = [agent for agent in agents.values() if (agent.door, agent.version) == kind]
        killed, cancelling, *bystanders = chance.sample(alike, len(alike))
        for agent, fate, bystander in zip([killed, cancelling], ["kill", "cancel"], bystanders, strict=True):
            # It is never the last call, so the agent has to get through again afterwards.
            chance.choice(agent.steps[:-1]).update(fate=fate, bystander=bystander.name)
    return agents


class Host:
    """The MCP server. Like a real restart, one that has begun can't be called off."""

    def __init__(self, agents):
        self.agents = agents
        self.lock = threading.Lock()
        self.under_way = []
        self.restarts = []
        self.overlaps = []

    def restart(self, step, report_progress):
        agent = self.agents[step["agent"]]
        with self.lock:
            self.overlaps += [(other, step["name"]) for other in self.under_way]
            self.under_way.append(step["name"])
            self.restarts.append(step)
            agent.steps = [left for left in agent.steps if left["name"] != step["name"]]
        with suppress(OSError):
            report_progress()
        if step["fate"] == "kill":
            agent.kill()
        if "bystander" in step:
            self.agents[step["bystander"]].kill()
        time.sleep(RESTART_S if step["fate"] == "finish" else ABANDONED_RESTART_S)
        with self.lock:
            self.under_way.remove(step["name"])

    def handler(self):
        host = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if "id" not in message:
                    return self.begin(202)
                # The client may have been killed.
                with suppress(OSError):
                    self.begin(200)
                    self.write(id=message["id"], result=self.result(message["method"], message["params"]))

            def do_GET(self):
                self.begin(405)

            def result(self, method, params):
                if method == "tools/list":
                    return {"tools": [{"name": "restart", "inputSchema": {"type": "object"}}]}
                if method != "tools/call":
                    return {
                        "protocolVersion": WITH_SESSIONS,
                        "capabilities": {"tools": {}},
                        "serverInfo": INFO,
                    }
                progress = {"progressToken": params["_meta"]["progressToken"], "progress": 0}
                host.restart(
                    params["arguments"], lambda: self.write(method="notifications/progress", params=progress)
                )
                if params["arguments"]["fate"] == "cancel":
                    # No result can overtake the cancellation, since this waits for the client to hang up.
                    self.rfile.read()
                return {"content": [{"type": "text", "text": "db-7 is back"}]}

            def begin(self, status):
                self.send_response_only(status)
                self.send_header("Content-Type", "text/event-stream")
                self.end_headers()

            def write(self, **message):
                self.wfile.write(f"data: {json.dumps({'jsonrpc': '2.0'} | message)}\n\n".encode())

        return Handler


@contextmanager
def racing():
    """The host, with the agents that are to race for it, and its address."""
    host = Host(plan())
    with on_loopback(host.handler()) as url:
        yield host, f"{url}/mcp"


def race(sandbox, agents, servers, tokens):
    """`servers` has what the agents of each door connect to."""
    with ThreadPoolExecutor(len(agents)) as pool:
        runs = [pool.submit(agent.race, sandbox, servers[agent.door], tokens[agent.name]) for agent in agents]
    for run in runs:
        run.result()


def test_without_the_guard_the_restarts_overlap(sandbox):
    with racing() as (host, url):
        race(sandbox, host.agents.values(), {"listen": [url], "stdio": [url]}, dict.fromkeys(AGENTS, ""))

    print(f"{len(host.restarts)} restarts, {len(host.overlaps)} overlaps")
    assert host.overlaps


def test_no_two_restarts_overlap_though_agents_cancel_and_are_killed_with_their_guards(sandbox):
    with (
        racing() as (host, url),
        medium_for(
            sandbox, AGENTS, {"hosts": {"url": url, "about": "host/{host}", "ttl_s": TTL_S}}
        ) as medium,
        medium.listening_guard("hosts") as guard,
    ):
        agents = host.agents.values()
        race(sandbox, agents, {"listen": [guard], "stdio": medium.guard_command("hosts")}, medium.tokens)
        outcomes = Counter(result.get("outcome") for _, result in medium.calls())

    refusals = sum((agent.refusals for agent in agents), Counter())
    kills = sum(agent.kills for agent in agents)
    print(
        f"{len(host.restarts)} restarts, {kills} kills, refusals {dict(refusals)}, outcomes {dict(outcomes)}"
    )
    assert host.overlaps == []

    # Every agent got every call through.
    assert len({step["name"] for step in host.restarts}) == len(AGENTS) * CALLS_EACH
    # They were in each other's way, and the next in line was told of a call whose outcome is unknown.
    assert refusals["conflict"] >= len(AGENTS)
    assert refusals["stale_view"] >= len(KINDS)
    # An agent of each kind died during a call.
    killed = [host.agents[step["agent"]] for step in host.restarts if step["fate"] == "kill"]
    assert sorted((agent.door, agent.version) for agent in killed if agent.kills) == sorted(KINDS)
    # The log has each restart. A cancelled one has an unknown outcome, and one whose guard died has none.
    assert outcomes.total() >= len(host.restarts)
    assert outcomes["unknown"] >= len(KINDS)
    assert outcomes[None] >= sum(agent.door == "stdio" for agent in killed)
