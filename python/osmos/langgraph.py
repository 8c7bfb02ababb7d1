"""Osmos for LangGraph, and for LangChain's agents, which run on it."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel
from langgraph.types import Command, Interrupt, StateSnapshot
from pydantic_core import to_jsonable_python

from . import Invalid, Task, Usage, _interrupts
from ._link import BlockingCore
from ._wire import awaitable, finish
from .adapter import NOTE, AnyClient, AsyncLink, Guards, MessageFormat, Refused, Tool, Turn

__all__ = ["OsmosMiddleware", "aresume", "awork", "resume", "work"]

_Graph = Pregel[Any, Any, Any, Any]
_Result = ToolMessage | Command[Any]
_THINKING = ("thinking", "redacted_thinking")


class OsmosMiddleware(AgentMiddleware[Any, Any, Any]):
    """Gives an agent its brief and the medium's tools, guards its own tools, and reports its usage.

    `guard` maps a tool's name to the resource that it acts on, such as `host/{host}`, or to an `osmos.Guard`.
    """

    def __init__(self, client: AnyClient, *, guard: Guards | None = None) -> None:
        self._blocking = BlockingCore(client, guard=guard)
        self._async = AsyncLink(client, guard=guard)
        self.tools = [self._offer(tool) for tool in finish(self._blocking.tools())]

    def wrap_model(self, model: Runnable[LanguageModelInput, AIMessage]) -> Runnable[Any, AIMessage]:
        """For a graph of your own: `model`, with the brief and the report of usage."""

        def call(given: Any, config: RunnableConfig) -> AIMessage:
            turn = finish(self._blocking.before_model(_messages(given), _FORMAT))
            reply = model.invoke(turn.messages, config)
            finish(_report(self._blocking, turn, [reply]))
            return reply

        async def acall(given: Any, config: RunnableConfig) -> AIMessage:
            turn = await self._async.before_model(_messages(given), _FORMAT)
            reply = await model.ainvoke(turn.messages, config)
            await _report(self._async, turn, [reply])
            return reply

        return RunnableLambda(call, acall, name="osmos")

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return finish(_call_model(self._blocking, request, awaitable(handler)))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return await _call_model(self._async, request, handler)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]
    ) -> _Result:
        return finish(_call_tool(self._blocking, request, awaitable(handler)))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        return await _call_tool(self._async, request, handler)

    def _offer(self, tool: Tool) -> BaseTool:
        async def call(link: AsyncLink, arguments: dict[str, Any]) -> str:
            try:
                return await link.call_tool(tool.name, arguments)
            except Refused as refused:
                raise ToolException(str(refused)) from refused

        return StructuredTool(
            name=tool.name,
            description=tool.description,
            args_schema=tool.schema,
            func=lambda **arguments: finish(call(self._blocking, arguments)),
            coroutine=lambda **arguments: call(self._async, arguments),
            handle_tool_error=True,
        )


def work(
    client: AnyClient,
    graph: _Graph,
    *,
    input: Callable[[Task], Any] | None = None,
    output: Callable[[Any], object] | None = None,
    max_tasks: int | None = None,
    idle_s: float | None = None,
) -> None:
    """Runs `graph` on each task that the agent takes, and puts its interrupts to the humans.

    `input` makes the graph's input from a task, and `output` the task's result from the last state.
    """
    link = BlockingCore(client)
    handler = _handler(link, graph, input, output, _advance, awaitable(_Graph.get_state))
    finish(link.work(handler, max_tasks=max_tasks, idle_s=idle_s))


async def awork(
    client: AnyClient,
    graph: _Graph,
    *,
    input: Callable[[Task], Any] | None = None,
    output: Callable[[Any], object] | None = None,
    max_tasks: int | None = None,
    idle_s: float | None = None,
) -> None:
    """As `work`, for asyncio."""
    link = AsyncLink(client)
    handler = _handler(link, graph, input, output, _aadvance, _Graph.aget_state)
    await link.work(handler, max_tasks=max_tasks, idle_s=idle_s)


def resume(client: AnyClient, interrupts: Sequence[Interrupt]) -> Command[Any]:
    """Puts interrupts to the humans, and gives the command that goes on with their answers."""
    return finish(_resume(BlockingCore(client), interrupts))


async def aresume(client: AnyClient, interrupts: Sequence[Interrupt]) -> Command[Any]:
    """As `resume`, for asyncio."""
    return await _resume(AsyncLink(client), interrupts)


async def _resume(link: AsyncLink, interrupts: Sequence[Interrupt]) -> Command[Any]:
    values = {each.id: to_jsonable_python(each.value, fallback=str) for each in interrupts}
    return Command(resume=await _interrupts.answer_all(link._client, values))


def _handler(
    link: AsyncLink,
    graph: _Graph,
    input: Callable[[Task], Any] | None,
    output: Callable[[Any], object] | None,
    advance: Callable[[_Graph, Any, RunnableConfig, Task], Awaitable[None]],
    get_state: Callable[[_Graph, RunnableConfig], Awaitable[StateSnapshot]],
) -> Callable[[Task], Awaitable[object]]:
    if not isinstance(graph, Pregel):
        raise Invalid("this is not a compiled graph", "pass what `compile()` or `create_agent` returns")

    def usual_input(task: Task) -> Any:
        return {"messages": [HumanMessage(task.prompt)]} if "messages" in graph.channels else task.body

    async def handle(task: Task) -> object:
        # An interrupt needs a checkpointer. With a lasting one, the next holder goes on from here.
        saved = graph if graph.checkpointer else graph.copy({"checkpointer": InMemorySaver()})
        config: RunnableConfig = {"configurable": {"thread_id": f"osmos-{task.event.id}"}}
        is_new = (await get_state(saved, config)).created_at is None
        given = (input or usual_input)(task) if is_new else None
        while True:
            await advance(saved, given, config, task)
            state = await get_state(saved, config)
            if not state.interrupts:
                break
            given = await _resume(link, state.interrupts)
        if state.next:
            raise Invalid(f"the graph stopped at a breakpoint before {state.next[0]}", "use `interrupt()`")
        return to_jsonable_python((output or _usual_output)(state.values), fallback=str)

    return handle


async def _advance(graph: _Graph, given: Any, config: RunnableConfig, task: Task) -> None:
    steps: Any = graph.stream(given, config, stream_mode="updates")
    with closing(steps):
        for _ in steps:
            task.check()


async def _aadvance(graph: _Graph, given: Any, config: RunnableConfig, task: Task) -> None:
    await graph.ainvoke(given, config)


def _usual_output(values: Any) -> object:
    match values:
        case {"structured_response": response} if response is not None:
            return response
        case {"messages": [*_, BaseMessage() as last]}:
            return str(last.text)
    return values


async def _call_model(
    link: AsyncLink,
    request: ModelRequest[Any],
    handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
) -> ModelResponse[Any]:
    link.check_guards(tool.name for tool in request.tools if isinstance(tool, BaseTool))
    turn = await link.before_model(request.messages, _FORMAT)
    response = await handler(request.override(messages=turn.messages))
    await _report(link, turn, response.result)
    return response


async def _call_tool(
    link: AsyncLink, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
) -> _Result:
    call = request.tool_call
    link.check_guards(tool.name for tool in request.runtime.tools)
    try:
        return await link.run_tool(call["name"], call["args"], lambda: handler(request))
    except Refused as refused:
        return ToolMessage(str(refused), name=call["name"], tool_call_id=call["id"], status="error")


async def _report(link: AsyncLink, turn: Turn[Any], messages: Sequence[BaseMessage]) -> None:
    """The note makes the brief a part of the graph's state, and so of its checkpoints."""
    reply = next((message for message in messages if isinstance(message, AIMessage)), None)
    if reply is None:
        return await link.after_model(turn, reply=messages)
    reply.response_metadata = reply.response_metadata | {NOTE: turn.note}
    await link.after_model(turn, _usage(reply), reply=[reply.content, reply.tool_calls])


def _usage(reply: AIMessage) -> Usage:
    model = reply.response_metadata.get("model_name")
    if not reply.usage_metadata:
        return Usage(model=model)
    details = reply.usage_metadata.get("input_token_details", {})
    return Usage(
        input_tokens=reply.usage_metadata["input_tokens"],
        output_tokens=reply.usage_metadata["output_tokens"],
        cached_tokens=details.get("cache_read") or 0,
        cache_write_tokens=details.get("cache_creation") or 0,
        model=model,
    )


def _messages(given: Any) -> list[BaseMessage]:
    return convert_to_messages([given] if isinstance(given, str) else given)


def _without_thinking(message: BaseMessage) -> BaseMessage:
    if isinstance(message.content, str):
        return message
    kept = [it for it in message.content if isinstance(it, str) or it.get("type") not in _THINKING]
    return message.model_copy(update={"content": kept})


_FORMAT: MessageFormat[Any] = MessageFormat(
    content=lambda message: message.content,
    from_user=HumanMessage,
    note=lambda message: message.response_metadata.get(NOTE),
    without_thinking=_without_thinking,
)
