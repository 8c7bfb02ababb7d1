"""A medium, guards in front of hosts_server.py, and agents that speak bare JSON-RPC to those."""

import itertools
import json
import re
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from sandbox import OSMOS, TIMEOUT_S, Teammate, free_port, is_listening, wait_until

SERVER = [sys.executable, "-I", "-S", str(Path(__file__).with_name("hosts_server.py"))]
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
SECRETS = {"HOSTS_TOKEN": "the-servers-own-credential", "BILLING_API_KEY": "another-servers-credential"}
NUMBERS = itertools.count(1)


def unique(stem):
    """A name that no other test has, so that tests can share a medium."""
    return f"{stem}-{next(NUMBERS)}"


def request(method, params=None):
    return {"jsonrpc": "2.0", "id": next(NUMBERS), "method": method, "params": params or {}}


def notification(method, params=None):
    return {"jsonrpc": "2.0", "method": method, "params": params or {}}


def tool_call(tool, **arguments):
    return request("tools/call", {"name": tool, "arguments": arguments})


@dataclass
class Outcome:
    """`code` is "done", the code of a refusal, "unknown" for a call that was cut off, or else "error"."""

    code: str
    text: str

    @classmethod
    def of(cls, response):
        assert "result" in response, response
        text = "".join(part["text"] for part in response["result"]["content"])
        if not response["result"].get("isError"):
            return cls("done", text)
        if refusal := re.match(r"The call was not made \((\w+)\)", text):
            return cls(refusal[1], text)
        return cls("unknown" if "outcome unknown" in text else "error", text)


@dataclass
class Agent:
    name: str
    token: str


class Client:
    def call(self, tool, **arguments):
        return Outcome.of(self.send(tool_call(tool, **arguments)))

    def shake_hands(self):
        assert "result" in (response := self.send(request("initialize", HELLO))), response
        self.send(notification("notifications/initialized"))
        return self


class HttpClient(Client):
    def __init__(self, port, agent):
        self.port = port
        self.agent = agent
        self.headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
        if agent.token:
            self.headers["Authorization"] = f"Bearer {agent.token}"

    def post(self, body, method="POST"):
        """The status, and the last message of the reply."""
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_S)) as connection:
            connection.request(method, "/mcp", body, self.headers)
            reply = connection.getresponse()
            text = reply.read().decode()
        if session := reply.getheader("Mcp-Session-Id"):
            self.headers |= {"Mcp-Session-Id": session, "Mcp-Protocol-Version": HELLO["protocolVersion"]}
        if reply.getheader("Content-Type") == "text/event-stream":
            text = "".join(re.findall(r"^data: (.*)", text, re.MULTILINE)[-1:])
        return reply.status, json.loads(text or "null")

    def send(self, message):
        return self.post(json.dumps(message))[1]

    def leave(self):
        self.post(None, "DELETE")


class StdioClient(Client):
    """It makes one request at a time."""

    def __init__(self, process):
        self.process = process

    def send(self, message):
        print(json.dumps(message), file=self.process.stdin, flush=True)
        if "id" in message:
            return json.loads(self.process.stdout.readline())
        return None


@dataclass
class Guard:
    port: int
    process: subprocess.Popen
    stderr: Path

    def connect(self, agent):
        return HttpClient(self.port, agent).shake_hands()


class Site(ExitStack):
    """A medium that has the team in the space `ops`. All that is started here ends with the `with` block."""

    def __init__(self, sandbox, team):
        super().__init__()
        self.sandbox = sandbox
        self.port = free_port()
        self.guards = {}
        (sandbox.repo / "team.toml").write_bytes(team.encode())

    def __enter__(self):
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self.start_medium()
            self.sandbox.admin("apply")
            on_failure.pop_all()
        return self

    def start(self, port, *words, **options):
        process = self.enter_context(self.sandbox.start(*words, **options))
        wait_until(lambda: is_listening(port) or process.poll() is not None, f"{words} listens")
        assert process.poll() is None, words
        return process

    def start_medium(self):
        address = self.sandbox.repo / ".osmos/url"
        address.unlink(missing_ok=True)
        self.medium = self.start(self.port, OSMOS, "serve", "--listen", f"127.0.0.1:{self.port}")
        wait_until(address.exists, "the medium has its data folder")

    def kill_medium(self):
        self.medium.kill()
        self.medium.wait()

    def start_guard(self, *words, env=SECRETS):
        port = free_port()
        stderr = self.sandbox.home / unique("stderr")
        command = [OSMOS, "guard", *words, "--listen", f"127.0.0.1:{port}"]
        with stderr.open("w") as file:
            return Guard(port, self.start(port, *command, env=env, stderr=file), stderr)

    def guard(self, *words):
        """The listening guard that has these arguments, which tests share."""
        if words not in self.guards:
            self.guards[words] = self.start_guard(*words)
        return self.guards[words]

    @contextmanager
    def on_stdio(self, agent, *words):
        env = SECRETS | {"OSMOS_TOKEN": agent.token}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with self.sandbox.start(OSMOS, "guard", *words, env=env, **pipes) as process:
            yield StdioClient(process).shake_hands()

    def join(self, stem):
        name = unique(stem)
        return Agent(name, self.sandbox.admin("join", name))

    def post(self, agent, *words):
        return Teammate(self.sandbox, agent.token).post(*words)

    def received(self, method, mentioning=""):
        """What the servers have noted of each such message that has that word as a value."""
        notes = self.sandbox.repo / "received.jsonl"
        lines = notes.read_text().split("\n")[:-1] if notes.exists() else []
        entries = [json.loads(line) for line in lines if not mentioning or f'"{mentioning}"' in line]
        return [entry for entry in entries if entry["message"].get("method") == method]

    def made(self, mentioning):
        """The tools whose calls have reached a server, with that word among their arguments."""
        return [entry["message"]["params"]["name"] for entry in self.received("tools/call", mentioning)]

    def events(self, type, agent):
        return [event for event in self.sandbox.log(type) if event["from"] == agent.name]

    def outcomes(self, agent):
        return [result["body"]["outcome"] for result in self.events("agent.result", agent)]

    def holds(self, agent):
        intents = json.loads(self.sandbox.admin("status", "--json")).get("intents", [])
        return [intent["event"] for intent in intents if intent["event"]["from"] == agent.name]

    def questions(self, agent):
        """The seqs of the open requests to approve that agent's calls."""
        inbox = json.loads(self.sandbox.admin("inbox", "--json"))["events"]
        return [event["seq"] for event in inbox if event["body"].get("agent") == agent.name]

    def answer(self, agent, *words):
        [question] = self.questions(agent)
        self.sandbox.admin("answer", str(question), *words)

    @contextmanager
    def during(self, client, tool, **arguments):
        """A call that the server has received, and works on until the block ends."""
        until = unique("finished")
        message = tool_call(tool, until=until, **arguments)
        with ThreadPoolExecutor(1) as pool:
            response = pool.submit(client.send, message)
            try:
                wait_until(lambda: response.done() or self.made(until), "the server has the call")
                assert self.made(until), response.result()
                [entry] = self.received("tools/call", until)
                yield Running(message["id"], entry["pid"], response)
            finally:
                (self.sandbox.repo / until).touch()


@dataclass
class Running:
    id: int
    server_pid: int
    response: Future

    def outcome(self):
        return Outcome.of(self.response.result(TIMEOUT_S))
