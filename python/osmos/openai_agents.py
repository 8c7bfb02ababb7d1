"""Osmos for the OpenAI Agents SDK."""

import copy
import json
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from agents import Agent, AgentHooks, FunctionTool, ModelResponse, RunContextWrapper, Runner
from agents.items import TResponseInputItem
from agents.tool_context import ToolContext
from pydantic_core import to_jsonable_python

from . import Invalid, Task, Usage
from .adapter import NOTE, AnyClient, AsyncLink, Guards, Link, MessageFormat, Refused, Tool, Turn

__all__ = ["attach", "work"]

# The SDK saves this field with an item, and takes it out before it calls a model.
_EXTRAS = "provider_data"

_FORMAT: MessageFormat[Any] = MessageFormat(
    content=lambda item: item,
    from_user=lambda text: {"role": "user", "content": text},
    note=lambda item: (item.get(_EXTRAS) or {}).get(NOTE),
)


def attach(client: AnyClient, agent: Agent[Any], *, guard: Guards | None = None) -> None:
    """Gives an agent its brief and the medium's tools, guards its own tools, and reports its usage.

    The agents that it hands off to get the same. `guard` maps a tool's name to the resource that it acts on,
    such as `host/{host}`, or to an `osmos.Guard`.
    """
    if not isinstance(agent, Agent):
        raise Invalid("this is not an agent", "pass an agents.Agent")
    team = _with_handoffs(agent)
    for member in team:
        if isinstance(member.hooks, _Hooks):
            raise Invalid(f"{member.name} is attached already", "attach it once, with all its guards")
    link = AsyncLink(client, guard=guard)
    link.check_guards(it.name for member in team for it in member.tools if isinstance(it, FunctionTool))
    offered = [_offer(link, tool) for tool in Link(client).tools()]
    for member in team:
        own = [
            _guard(link, tool) if isinstance(tool, FunctionTool) and tool.name in (guard or {}) else tool
            for tool in member.tools
        ]
        member.tools = [*own, *offered]
        member.hooks = _Hooks(link, member.hooks or AgentHooks())


async def work(
    client: AnyClient,
    agent: Agent[Any],
    *,
    max_tasks: int | None = None,
    idle_s: float | None = None,
    **run_options: Any,
) -> None:
    """Runs an agent on each task that it takes. `run_options`, such as `max_turns`, go to `Runner.run`."""
    if not isinstance(agent, Agent):
        raise Invalid("this is not an agent", "pass an agents.Agent")

    async def handle(task: Task) -> object:
        result = await Runner.run(agent, task.prompt, **run_options)
        if result.interruptions:
            raise Invalid("the agent stopped to ask its user, and has none", "use Guard(needs_human=True)")
        return to_jsonable_python(result.final_output, fallback=str)

    await AsyncLink(client).work(handle, max_tasks=max_tasks, idle_s=idle_s)


class _Hooks(AgentHooks[Any]):
    """They belong to the agent, so they hold whichever model and provider a run chooses."""

    def __init__(self, link: AsyncLink, own: Any) -> None:
        self._link = link
        self._own = own
        self._turns: WeakKeyDictionary[RunContextWrapper[Any], Turn[Any]] = WeakKeyDictionary()
        for name in dir(AgentHooks):
            if name.startswith("on_") and name not in vars(_Hooks):
                setattr(self, name, getattr(own, name))

    async def on_llm_start(
        self,
        context: RunContextWrapper[Any],
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[TResponseInputItem],
    ) -> None:
        turn = await self._link.before_model(_with_notes_first(input_items), _FORMAT)
        self._turns[context] = turn
        # This list is what the model is sent, and is a copy of the run's history.
        input_items[:] = [_without_note(item) for item in turn.messages]
        await self._own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        # A run that is resumed may end a call that an earlier process began.
        if turn := self._turns.pop(context, None):
            _keep_note(turn, response)
            reply = [getattr(item, name, "") for item in response.output for name in ("content", "arguments")]
            await self._link.after_model(turn, _usage(agent, response), reply=reply)
        await self._own.on_llm_end(context, agent, response)


def _keep_note(turn: Turn[Any], response: ModelResponse) -> None:
    """The note skips the reasoning that opens a reply, since the SDK drops reasoning that has any extras."""
    for item in response.output:
        if item.type != "reasoning":
            setattr(item, _EXTRAS, (getattr(item, _EXTRAS, None) or {}) | {NOTE: turn.note})
            return


def _with_notes_first(items: Iterable[Any]) -> list[Any]:
    """Moves each note to the first item of its reply, before which its brief belongs."""
    moved: list[Any] = []
    for item in items:
        first = len(moved)
        moved.append(item)
        if note := _FORMAT.note(item):
            while first > 0 and moved[first - 1].get("type") == "reasoning":
                first -= 1
            moved[-1] = _without_note(item)
            moved[first] = moved[first] | {_EXTRAS: (moved[first].get(_EXTRAS) or {}) | {NOTE: note}}
    return moved


def _without_note(item: Any) -> Any:
    if not _FORMAT.note(item):
        return item
    bare = {name: value for name, value in item.items() if name != _EXTRAS}
    extras = {name: value for name, value in item[_EXTRAS].items() if name != NOTE}
    return bare | {_EXTRAS: extras} if extras else bare


def _usage(agent: Agent[Any], response: ModelResponse) -> Usage:
    details = response.usage.input_tokens_details
    model = getattr(agent.model, "model", agent.model)
    return Usage(
        input_tokens=response.usage.input_tokens,
        output_tokens=response.usage.output_tokens,
        cached_tokens=details.cached_tokens or 0,
        cache_write_tokens=getattr(details, "cache_write_tokens", None) or 0,
        model=model if isinstance(model, str) else None,
    )


def _offer(link: AsyncLink, tool: Tool) -> FunctionTool:
    async def call(context: ToolContext[Any], arguments: str) -> str:
        try:
            return await link.call_tool(tool.name, _parse(arguments))
        except Refused as refused:
            return str(refused)

    return FunctionTool(tool.name, tool.description, tool.schema, call, strict_json_schema=False)


def _guard(link: AsyncLink, tool: FunctionTool) -> FunctionTool:
    async def call(context: ToolContext[Any], arguments: str) -> Any:
        try:
            return await link.run_tool(
                tool.name, _parse(arguments), lambda: tool.on_invoke_tool(context, arguments)
            )
        except Refused as refused:
            return str(refused)

    # Other agents may have the same tool.
    guarded = copy.copy(tool)
    guarded.on_invoke_tool = call
    return guarded


def _parse(arguments: str) -> dict[str, Any]:
    try:
        parsed = json.loads(arguments or "{}")
    except ValueError:
        parsed = None
    if not isinstance(parsed, dict):
        raise Refused("The tool did not run, because its arguments are not a JSON object. Call it again.")
    return parsed


def _with_handoffs(agent: Agent[Any]) -> list[Agent[Any]]:
    team = [agent]
    for member in team:
        for other in member.handoffs:
            if isinstance(other, Agent) and not any(other is known for known in team):
                team.append(other)
    return team
