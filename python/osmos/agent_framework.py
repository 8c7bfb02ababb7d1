"""Osmos for Microsoft's Agent Framework."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from agent_framework import (
    AgentSession,
    ChatContext,
    ChatMiddleware,
    ChatResponse,
    ChatResponseUpdate,
    Content,
    ContextProvider,
    FunctionInvocationContext,
    FunctionMiddleware,
    FunctionTool,
    Message,
    SessionContext,
    SupportsAgentRun,
    Workflow,
    WorkflowAgent,
)
from pydantic import BaseModel

from . import Invalid, Task, Usage
from .adapter import NOTE, AnyClient, AsyncLink, Guards, MessageFormat, Refused, Tool, Turn

__all__ = ["OsmosContextProvider", "work"]


class OsmosContextProvider(ContextProvider):
    """Gives an agent its brief and the medium's tools, guards its own tools, and reports its usage.

    `guard` maps a tool's name to the resource that it acts on, such as `host/{host}`, or to an `osmos.Guard`.
    """

    def __init__(self, client: AnyClient, *, guard: Guards | None = None) -> None:
        super().__init__("osmos")
        self._link = AsyncLink(client, guard=guard)

    async def before_run(
        self,
        *,
        agent: SupportsAgentRun,
        session: AgentSession,
        context: SessionContext,
        state: dict[str, Any],
    ) -> None:
        context.extend_tools(self.source_id, [self._offer(tool) for tool in await self._link.tools()])
        context.extend_middleware(self.source_id, [_Briefing(self._link), _Guarding(self._link)])

    def _offer(self, tool: Tool) -> FunctionTool:
        async def call(**arguments: Any) -> str:
            return await self._link.call_tool(tool.name, arguments)

        return FunctionTool(name=tool.name, description=tool.description, input_model=tool.schema, func=call)


async def work(
    client: AnyClient,
    agent: SupportsAgentRun | Callable[[], SupportsAgentRun],
    *,
    max_tasks: int | None = None,
    idle_s: float | None = None,
) -> None:
    """Runs an agent in a new session on each task that it takes, or makes a new agent for each."""
    if isinstance(agent, Workflow | WorkflowAgent):
        hint = "pass a function that builds one for each task, such as `lambda: build().as_agent()`"
        raise Invalid("a workflow would carry one task's history into the next", hint)

    async def handle(task: Task) -> object:
        own = agent if isinstance(agent, SupportsAgentRun) else agent()
        response = await own.run(task.prompt, session=own.create_session())
        if response.user_input_requests:
            raise Invalid("the agent stopped to ask its user, and has none", "use Guard(needs_human=True)")
        if isinstance(response.value, BaseModel):
            return response.value.model_dump(mode="json")
        return next((message.text for message in reversed(response.messages) if message.text), None)

    await AsyncLink(client).work(handle, max_tasks=max_tasks, idle_s=idle_s)


class _Briefing(ChatMiddleware):
    def __init__(self, link: AsyncLink) -> None:
        self._link = link

    async def process(self, context: ChatContext, call_next: Callable[[], Awaitable[None]]) -> None:
        tools = (context.options or {}).get("tools") or []
        self._link.check_guards(tool.name for tool in tools if isinstance(tool, FunctionTool))
        turn = await self._link.before_model(context.messages, _FORMAT)
        context.messages = turn.messages
        is_noted = False

        def note_update(update: ChatResponseUpdate) -> ChatResponseUpdate:
            nonlocal is_noted
            is_noted = is_noted or _keep_note(turn, update.contents)
            return update

        async def report(response: ChatResponse[Any]) -> None:
            reply = [_content(message) for message in response.messages]
            await self._link.after_model(turn, _usage(response), reply=reply)

        if context.stream:
            context.stream_update_transforms.append(note_update)
            context.stream_result_transforms.append(report)
        await call_next()
        if isinstance(context.result, ChatResponse):
            _keep_note(turn, (part for message in context.result.messages for part in message.contents))
            await report(context.result)


class _Guarding(FunctionMiddleware):
    def __init__(self, link: AsyncLink) -> None:
        self._link = link

    async def process(
        self, context: FunctionInvocationContext, call_next: Callable[[], Awaitable[None]]
    ) -> None:
        try:
            await self._link.run_tool(context.function.name, dict(context.arguments), call_next)
        except Refused as refused:
            context.result = str(refused)


def _keep_note(turn: Turn[Message], reply: Iterable[Content]) -> bool:
    """The note goes on the reply's first part, since a streamed message is rebuilt from its parts."""
    for part in reply:
        if part.type != "usage":
            part.additional_properties = (part.additional_properties or {}) | {NOTE: turn.note}
            return True
    return False


def _note(message: Message) -> Any:
    notes = ((part.additional_properties or {}).get(NOTE) for part in message.contents)
    return next(filter(None, notes), None)


def _content(message: Message) -> list[str]:
    return [str(part.text or part.result or part.arguments or "") for part in message.contents]


def _usage(response: ChatResponse[Any]) -> Usage:
    details = response.usage_details or {}
    return Usage(
        input_tokens=details.get("input_token_count") or 0,
        output_tokens=details.get("output_token_count") or 0,
        cached_tokens=details.get("cache_read_input_token_count") or 0,
        cache_write_tokens=details.get("cache_creation_input_token_count") or 0,
        model=response.model,
    )


_FORMAT = MessageFormat(content=_content, from_user=lambda text: Message("user", [text]), note=_note)
