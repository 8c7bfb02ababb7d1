"""A scripted stand-in for a coding agent's client, which runs the real hooks and the real MCP server."""

import contextlib
import itertools
import json
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

from repository import PATIENCE_S, Ran

PROCESS = Path(__file__).with_name("client_process.py")


class Killed(Exception):
    """The client's process has ended."""


class Client:
    def __init__(self, repository, folder, session, kind="claude"):
        self.folder = folder
        self.session = session
        self.kind = kind
        self.ids = itertools.count(1)
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-S", PROCESS],
            cwd=folder,
            env=repository.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        repository.clients.append(self)

    def run(self, *words, input=""):
        request = {"run": [str(word) for word in words], "folder": str(self.folder), "input": input}
        return Ran(**self.ask(request))

    def hook(self, moment, **fields):
        """What the hook prints, if anything."""
        fields |= {"session_id": self.session, "cwd": str(self.folder)}
        printed = self.run("osmos", "hook", self.kind, moment, input=json.dumps(fields)).ok()
        return json.loads(printed or "{}")

    def end_turn(self):
        """Goes on for as long as the hook has mail to show, as a real client does."""
        while self.hook("stop").get("decision") == "block":
            pass

    def objection(self, tool, arguments):
        """Why the hook refuses a tool, or None."""
        said = self.hook("before-tool", tool_name=tool, tool_input=arguments).get("hookSpecificOutput", {})
        return said["permissionDecisionReason"] if said.get("permissionDecision") == "deny" else None

    def start_mcp(self):
        self.ask({"serve": ["osmos", "mcp", "--client", self.kind]})
        about = {"name": "scripted", "version": "0"}
        self.request("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": about})
        self.ask({"mcp": {"jsonrpc": "2.0", "method": "notifications/initialized"}})

    def call(self, tool, **arguments):
        """The tool's outcome. It has a `code` if it is a refusal."""
        self.objection(f"mcp__osmos__{tool}", arguments)
        return self.request("tools/call", {"name": tool, "arguments": arguments})["structuredContent"]

    def request(self, method, params):
        reply = self.ask(
            {"mcp": {"jsonrpc": "2.0", "id": next(self.ids), "method": method, "params": params}}
        )
        assert "result" in reply, reply
        return reply["result"]

    def ask(self, request):
        try:
            print(json.dumps(request), file=self.process.stdin, flush=True)
        except BrokenPipeError:
            raise Killed from None
        is_ready, _, _ = select.select([self.process.stdout], [], [], PATIENCE_S)
        assert is_ready, f"no reply to {request}"
        line = self.process.stdout.readline()
        if not line.endswith("\n"):
            raise Killed
        return json.loads(line)

    def kill(self):
        """Kills the client alone. Its children are left to notice."""
        os.kill(self.process.pid, signal.SIGKILL)

    def kill_with_children(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def close(self):
        # The process is reaped only here, so until now its id can't have become another's.
        self.kill_with_children()
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        self.process.stdout.close()
        self.process.wait()
