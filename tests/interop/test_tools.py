"""A model agent, whose model is scripted, calls a tool on a real MCP server."""

import json
import subprocess
import sys
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from sandbox import OSMOS, Teammate, free_port, is_listening, on_loopback, wait_until

SERVER = [sys.executable, str(Path(__file__).parent / "ops_server.py")]
TEAM = """\
preset = "open"
agents.bo = {{}}
agents.ana = {{ model = "scripted", base_url = "{model}", tools = ["ops"] }}
tools.ops = {{ {server}, about = "host/{{host}}" }}
"""


def scripted_model(heard):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            heard.append([message["content"] for message in request["messages"]])
            reply = {"calls": [{"tool": "ops.restart", "args": {"host": "db-7"}}]}
            if "is back" in heard[-1][-1]:
                reply = {"drafts": [{"type": "task.done", "body": {"result": "restarted"}}]}
            elif "was not called" in heard[-1][-1]:
                reply = {"drafts": []}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": json.dumps(reply)}}]}).encode())

        def log_message(self, *_):
            pass

    return Handler


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_call_is_held_back_while_another_agent_holds_its_resource(sandbox, transport):
    heard, restarted, port = [], sandbox.repo / "restarted", free_port()
    with ExitStack() as stack:
        server = f"mcp = {json.dumps(SERVER)}"
        if transport == "http":
            stack.enter_context(sandbox.start(*SERVER, str(port), stderr=subprocess.DEVNULL))
            wait_until(lambda: is_listening(port), "the MCP server listens")
            server = f'url = "http://127.0.0.1:{port}/mcp"'
        model = stack.enter_context(on_loopback(scripted_model(heard)))
        (sandbox.repo / "team.toml").write_text(TEAM.format(model=model, server=server))
        stack.enter_context(sandbox.start(OSMOS, "run", "team.toml", "--watch"))
        wait_until(lambda: (sandbox.repo / ".osmos/runs").exists(), "the team is up")

        bo = Teammate(sandbox, sandbox.admin("token", "bo"))
        hold = bo.post("intent", "take a forensic image", "--about", "host/db-7")
        sandbox.admin("post", "delegate", "Restart db-7", "--to", "ana")
        wait_until(lambda: len(heard) >= 2, "the model is refused")
        assert "Restarts a host." in heard[0][0]
        assert "bo holds an overlapping resource" in heard[1][-1]
        assert not restarted.exists()

        released = bo.post("intent.release", str(hold))
        wait_until(lambda: sandbox.log("task.done"), "the task is done")
        [own] = [intent for intent in sandbox.log("intent") if intent["from"] == "ana"]
        assert (own["about"], own["seq"] > released) == (["host/db-7"], True)
        assert (restarted.read_text(), len(sandbox.log("intent.release"))) == ("db-7\n", 2)
