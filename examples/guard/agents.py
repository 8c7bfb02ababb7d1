"""Two scripted agents, which are plain MCP clients on the official SDK. They know nothing of Osmos.

Each is a generator that yields once a minute: what it has done, or None if it only waits.
"""

import asyncio
from collections.abc import Generator, Iterator
from dataclasses import dataclass

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CallToolResult, TextContent

Minutes = Iterator[str | None]


@dataclass
class Tools:
    """All that an agent is given."""

    url: str
    token: str

    async def call(self, tool: str, host: str) -> CallToolResult:
        headers = {"Authorization": f"Bearer {self.token}"}
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
            Client(streamable_http_client(self.url, http_client=http)) as client,
        ):
            return await client.call_tool(tool, {"host": host})

    def insist(self, tool: str, host: str) -> Generator[str, None, str]:
        """Calls a tool every minute until the call works, whatever the errors say."""
        while True:
            result = asyncio.run(self.call(tool, host))
            text = "\n".join(part.text for part in result.content if isinstance(part, TextContent))
            yield f"{tool}: {text}"
            if not result.is_error:
                return text


def detector(tools: Tools) -> Minutes:
    """It isolates a host only if a second look confirms the first."""
    yield from tools.insist("traffic", "db-7")
    yield from [None] * 3
    second_look = yield from tools.insist("traffic", "db-7")
    if "unknown address" in second_look:
        yield from tools.insist("isolate", "db-7")
    else:
        yield "It was a false alarm."


def maintenance(tools: Tools) -> Minutes:
    """Its window opens in three minutes, and it doesn't take no for an answer."""
    yield from [None] * 3
    yield from tools.insist("run_maintenance", "db-7")
