"""Osmos for CrewAI."""

import functools
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar
from weakref import WeakValueDictionary

from crewai import BaseLLM, Crew
from crewai.hooks import (
    HookAborted,
    LLMCallHookContext,
    ToolCallHookContext,
    get_before_llm_call_hooks,
    register_after_llm_call_hook,
    register_before_llm_call_hook,
    register_before_tool_call_hook,
)
from crewai.tools import BaseTool
from crewai.tools.tool_failure import ToolFailure
from crewai.types.usage_metrics import UsageMetrics
from crewai.utilities.pydantic_schema_utils import create_model_from_schema
from pydantic import PrivateAttr

from . import Invalid, Refusal, Task, Usage
from .adapter import AnyClient, Guards, Link, Refused, Tool, Turn

__all__ = ["attach", "work"]


def attach(client: AnyClient, crew: Crew, *, guard: Guards | None = None) -> None:
    """Gives a crew its brief and the medium's tools, guards its own tools, and reports its usage.

    `guard` maps a tool's name to the resource that it acts on, such as `host/{host}`, or to an `osmos.Guard`.
    """
    if not isinstance(crew, Crew):
        raise Invalid("this is not a crew", "pass a Crew; a @CrewBase class gives one from `crew()`")
    if _seat_among(crew.agents):
        raise Invalid("this crew is attached already", "attach it once, with all its guards")
    seat = _Seat(Link(client, guard=guard))
    # A task that names tools of its own doesn't get its agent's.
    owners: list[Any] = [*crew.agents, *(task for task in crew.tasks if task.tools)]
    seat.link.check_guards(tool.name for owner in owners for tool in owner.tools or [])
    offered = [_MediumTool.of(seat, tool) for tool in seat.link.tools()]
    for owner in owners:
        own = [_GuardedTool.of(seat, it) if it.name in (guard or {}) else it for it in owner.tools or []]
        owner.tools = own + offered

    if _before_model not in get_before_llm_call_hooks():
        register_before_llm_call_hook(_before_model)
        register_after_llm_call_hook(_after_model)
        register_before_tool_call_hook(_after_model)
    for agent in filter(None, [*crew.agents, crew.manager_agent]):
        # An executor keeps the hooks that there were when it was made.
        agent.agent_executor = None


def work(client: AnyClient, crew: Crew, *, max_tasks: int | None = None, idle_s: float | None = None) -> None:
    """Runs a copy of `crew` on each task that the agent takes.

    Its inputs are the fields of the task's body, and `task`, which is the title and the text.
    """

    def handle(task: Task) -> object:
        output: Any = crew.copy().kickoff(inputs={"task": task.prompt, **task.body})
        return output.pydantic.model_dump(mode="json") if output.pydantic else output.json_dict or output.raw

    Link(client).work(handle, max_tasks=max_tasks, idle_s=idle_s)


@dataclass
class _Call:
    turn: Turn[Any]
    meter: "_Meter"
    history: list[Any]
    """The list that CrewAI sends, which it may still summarise after the brief has gone in."""

    def turn_as_sent(self) -> Turn[Any]:
        is_intact = self.history[: len(self.turn.messages)] == self.turn.messages
        return self.turn if is_intact else self.turn.unshown()


class _Meter:
    """Counts each of an LLM's tokens once. CrewAI keeps only its totals, and agents may share it."""

    lock: ClassVar = threading.Lock()
    running: ClassVar["WeakValueDictionary[int, _Meter]"] = WeakValueDictionary()
    """By the LLM's identity. A meter lasts while any call of that LLM does."""

    def __init__(self, llm: object) -> None:
        self.llm = llm
        self.counted = _spent(llm)

    @classmethod
    def of(cls, llm: object) -> "_Meter":
        with cls.lock:
            return cls.running.setdefault(id(llm), cls(llm))

    def take(self) -> Usage:
        """The tokens that no call has reported yet."""
        with self.lock:
            before = self.counted
            self.counted = _spent(self.llm)
            spent = self.counted.delta_since(before)
        return Usage(
            input_tokens=spent.prompt_tokens,
            output_tokens=spent.completion_tokens,
            cached_tokens=spent.cached_prompt_tokens,
            cache_write_tokens=spent.cache_creation_tokens,
            model=getattr(self.llm, "model", None),
        )


@dataclass
class _Seat:
    """A crew's link. The hooks are global, and find it through the tools, which a copy of the crew keeps."""

    link: Link
    calls: dict[int, _Call] = field(default_factory=dict)
    """The call that each agent has begun, by the agent's identity."""


class _SeatedTool(BaseTool):
    # A result from the cache would pass by the medium.
    cache_function: Callable[..., bool] = lambda *_: False
    _seat: _Seat = PrivateAttr()


class _MediumTool(_SeatedTool):
    @classmethod
    def of(cls, seat: _Seat, tool: Tool) -> "_MediumTool":
        schema = create_model_from_schema(tool.schema, model_name=tool.name)
        made = cls(name=tool.name, description=tool.description, args_schema=schema)
        made._seat = seat
        return made

    def _run(self, **arguments: Any) -> Any:
        try:
            return self._seat.link.call_tool(self.name, arguments)
        except Refused as refused:
            return ToolFailure(message=str(refused))


class _GuardedTool(_SeatedTool):
    _tool: BaseTool = PrivateAttr()

    @classmethod
    def of(cls, seat: _Seat, tool: BaseTool) -> "_GuardedTool":
        kept = ("name", "description", "args_schema", "result_as_answer", "tool_failure_policy")
        made = cls(**{name: getattr(tool, name) for name in kept})
        made._seat, made._tool = seat, tool
        return made

    def _run(self, **arguments: Any) -> Any:
        try:
            result = self._seat.link.run_tool(self.name, arguments, lambda: self._tool.run(**arguments))
        except Refused as refused:
            return ToolFailure(message=str(refused))
        return result if isinstance(result, ToolFailure) else self._tool.format_output_for_agent(result)


def _hook(run: Callable[[_Seat, Any], None]) -> Callable[[LLMCallHookContext | ToolCallHookContext], None]:
    @functools.wraps(run)
    def hook(context: LLMCallHookContext | ToolCallHookContext) -> None:
        # A manager has no tools, and takes its seat from its crew.
        seat = _seat_among([context.agent, *(context.crew.agents if context.crew else [])])
        try:
            if seat:
                run(seat, context)
        except Refusal as refusal:
            # CrewAI swallows any other exception, and would go on without the medium.
            raise HookAborted(str(refusal), source="osmos") from refusal

    return hook


@_hook
def _before_model(seat: _Seat, context: LLMCallHookContext) -> None:
    # CrewAI's own calls, such as for a summary, have no executor.
    if context.executor is None:
        return
    turn = seat.link.before_model(context.messages)
    # The list is the agent's own history, so the brief stays in it.
    context.messages[:] = turn.messages
    seat.calls[id(context.agent)] = _Call(turn, _Meter.of(context.llm), context.messages)


@_hook
def _after_model(seat: _Seat, context: LLMCallHookContext | ToolCallHookContext) -> None:
    """No hook follows a reply that calls tools, so the first of those calls stands in."""
    if isinstance(context, LLMCallHookContext) and context.executor is None:
        # This is one of CrewAI's own calls, and the agent's is still to be answered.
        return
    if call := seat.calls.pop(id(context.agent), None):
        reply = context.response if isinstance(context, LLMCallHookContext) else context.tool_input
        seat.link.after_model(call.turn_as_sent(), call.meter.take(), reply=reply)


def _seat_among(agents: list[Any]) -> _Seat | None:
    tools = (tool for agent in agents for tool in getattr(agent, "tools", None) or [])
    return next((tool._seat for tool in tools if isinstance(tool, _SeatedTool)), None)


def _spent(llm: object) -> UsageMetrics:
    return llm.get_token_usage_summary() if isinstance(llm, BaseLLM) else UsageMetrics()
