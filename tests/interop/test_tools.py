"""A model agent, whose model is scripted, calls a tool on a real MCP server."""

import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from provider import Reply, call
from provider_fixtures import at
from provider_fixtures import provider_fixture as provider_fixture
from provider_openai import OpenAI
from sandbox import OSMOS, Teammate, free_port, is_listening, wait_until

SERVER = [sys.executable, str(Path(__file__).parent / "ops_server.py")]
TEAM = """\
preset = "open"
agents.bo = {{}}
agents.ana = {{ model = "{model}", tools = ["ops"] }}
tools.ops = {{ {server}, about = "host/{{host}}" }}
"""


def restart_the_host(prompt):
    if prompt.results and "is back" in prompt.results[-1]:
        return Reply("restarted")
    if prompt.results and prompt.results[-1].startswith("It was not called"):
        return call("wait")
    return call("ops_restart", host="db-7")


@at(OpenAI)
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_call_is_held_back_while_another_agent_holds_its_resource(sandbox, provider, transport):
    provider.script = restart_the_host
    restarted = sandbox.repo / "restarted"
    port = free_port()
    with ExitStack() as stack:
        server = f"mcp = {json.dumps(SERVER)}"
        if transport == "http":
            stack.enter_context(sandbox.start(*SERVER, str(port), stderr=subprocess.DEVNULL))
            wait_until(lambda: is_listening(port), "the MCP server listens")
            server = f'url = "http://127.0.0.1:{port}/mcp"'
        (sandbox.repo / "team.toml").write_text(TEAM.format(model=provider.MODEL, server=server))
        stack.enter_context(sandbox.start(OSMOS, "run", "team.toml", "--watch"))
        wait_until(lambda: (sandbox.repo / ".osmos/runs").exists(), "the team is up")

        bo = Teammate(sandbox, sandbox.admin("token", "bo"))
        hold = bo.post("intent", "take a forensic image", "--about", "host/db-7")
        sandbox.admin("post", "delegate", "Restart db-7", "--to", "ana")
        wait_until(lambda: len(provider.prompts) >= 2, "the model is refused")
        assert "Restarts a host." in str(provider.prompts[0].body["tools"])
        assert "bo holds host/db-7" in provider.prompts[1].results[-1]
        assert not restarted.exists()

        released = bo.post("intent.release", str(hold))
        wait_until(lambda: sandbox.log("task.done"), "the task is done")
        [own] = [intent for intent in sandbox.log("intent") if intent["from"] == "ana"]
        assert (own["about"], own["seq"] > released) == (["host/db-7"], True)
        assert (restarted.read_text(), len(sandbox.log("intent.release"))) == ("db-7\n", 2)
