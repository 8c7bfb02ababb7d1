"""The medium's tools, and its refusals in the words that a model reads."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ._connection import Connection, given
from ._memory import Receipts
from ._refusals import Conflict, Refusal, StaleView, Unavailable

PREFIX = "osmos_"
# A link passes the receipts itself, and speaks for one agent.
HIDDEN_ARGUMENTS = ("ack", "as")


class Refused(Exception):
    """A tool did not run to its end. The message is for the model, as the tool's result."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]


async def list_tools(connection: Connection) -> list[Tool]:
    offered = (await _mcp(connection, "tools/list", {}))["tools"]
    # Nothing would renew a task that the model took: that is the worker loop's job.
    return [_read_tool(tool) for tool in offered if tool["name"] != "take_task"]


async def call_tool(
    connection: Connection, receipts: Receipts, name: str, arguments: Mapping[str, Any]
) -> str:
    sent = given(_without_hidden(arguments) | {"ack": receipts.ack()})
    try:
        reply = await _mcp(connection, "tools/call", {"name": name.removeprefix(PREFIX), "arguments": sent})
    except Refusal as refusal:
        raise Refused(describe(refusal)) from refusal
    result = reply["structuredContent"]
    text: str = result["text"].strip()
    receipts.keep(text, result.get("ack"))
    if "code" in result:
        raise Refused(text)
    return text


def describe(refusal: Refusal) -> str:
    hint = refusal.hint
    if isinstance(refusal, StaleView):
        hint = "read these claims; if you still mean to act, call it again"
    elif isinstance(refusal, Conflict):
        hint = f"do other work, or wait with {PREFIX}brief: you are told when it is free"
    claims = [f"#{it.seq} {it.type} from {it.sender}: {_one_line(it.body)}" for it in refusal.claims]
    return "\n".join([f"Refused ({refusal.code}): {refusal.detail}", *claims, f"Hint: {hint}"])


async def _mcp(connection: Connection, method: str, params: Mapping[str, Any]) -> Any:
    """It is safe to repeat, because the medium knows a call that repeats the agent's last post."""
    asked = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    reply = await connection.call("POST", "mcp", asked)
    if "error" in reply:
        raise Unavailable(f"the medium's tools failed: {reply['error']['message']}", "try again")
    return reply["result"]


def _read_tool(offered: Mapping[str, Any]) -> Tool:
    schema = dict(offered["inputSchema"])
    schema["properties"] = _without_hidden(schema["properties"])
    return Tool(PREFIX + offered["name"], offered["description"], schema)


def _without_hidden(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in HIDDEN_ARGUMENTS}


def _one_line(body: Mapping[str, Any]) -> str:
    """An agent's words stay inside JSON, so they can't pass for the medium's."""
    text = json.dumps(body, ensure_ascii=False)
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)
