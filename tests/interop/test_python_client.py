"""The official Python MCP client, on both transports and each protocol version."""

import httpx2
import mcp_types as types
import pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from sandbox import OSMOS, TIMEOUT_S

pytestmark = pytest.mark.anyio

STATELESS = "2026-07-28"
TOOLS = {"brief", "status", "read", "search", "send", "claim", "hold", "edit_doc", "post"}
TOOLS |= {"add_task", "take_task", "finish_task"}


@pytest.fixture
def stdio(sandbox, repo):
    sandbox.run(OSMOS, "setup", "codex")
    return StdioServerParameters(command=OSMOS, args=["mcp", "--name", "ana"], env=sandbox.env, cwd=repo)


@pytest.fixture(params=["stdio", "door"], ids=["stdio", "http"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
async def streams(server):
    if isinstance(server, StdioServerParameters):
        async with stdio_client(server) as streams:
            yield streams
    else:
        headers = {"Authorization": f"Bearer {server.token}"}
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False, timeout=TIMEOUT_S) as http,
            streamable_http_client(server.url, http_client=http) as streams,
        ):
            yield streams


@pytest.fixture(params=[STATELESS, "2025-11-25", "2025-06-18"])
async def session(request, streams):
    async with ClientSession(*streams, read_timeout_seconds=TIMEOUT_S) as session:
        await (session.discover() if request.param == STATELESS else shake_hands(session, request.param))
        assert session.protocol_version == request.param
        yield session


async def shake_hands(session, version):
    """The steps of `session.initialize()`, which itself offers only the newest version."""
    params = types.InitializeRequestParams(
        protocol_version=version,
        capabilities=types.ClientCapabilities(),
        client_info=types.Implementation(name="interop", version="0"),
    )
    session.adopt(await session.send_request(types.InitializeRequest(params=params), types.InitializeResult))
    await session.send_notification(types.InitializedNotification())


async def test_the_instructions_and_the_tools_arrive(session):
    listed = await session.list_tools()

    assert session.instructions.startswith("You share this work with other agents")
    assert {tool.name for tool in listed.tools} == TOOLS


async def test_a_task_is_added_taken_and_finished(sandbox, session):
    added = await session.call_tool("add_task", {"title": "Count the sheep"})
    taken = await session.call_tool("take_task")
    finished = await session.call_tool("finish_task", {"text": "Twelve"})

    task = added.structured_content["seq"]
    assert [added.is_error, taken.is_error, finished.is_error] == [False] * 3
    assert taken.structured_content["task"] == task
    assert "Count the sheep" in taken.content[0].text
    [done] = sandbox.log("task.done")
    assert (done["from"], done["body"]["task"], done["body"]["result"]) == ("ana", task, "Twelve")


async def test_a_refusal_is_an_error_result(session):
    refused = await session.call_tool("send", {"to": ["nobody"], "text": "Hello"})

    assert refused.is_error
    assert refused.structured_content["code"] == "unknown_agent"
    assert "nobody" in refused.content[0].text
