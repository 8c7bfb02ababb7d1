"""Osmos for AutoGen AgentChat."""

import asyncio
import hashlib
from collections import OrderedDict
from collections.abc import AsyncGenerator, Callable, Coroutine, Mapping, Sequence
from typing import Any, TypeVar, cast

from autogen_agentchat.base import ChatAgent, Team
from autogen_agentchat.messages import BaseChatMessage, StructuredMessage
from autogen_core import CancellationToken
from autogen_core.models import (
    AssistantMessage,
    ChatCompletionClient,
    CreateResult,
    FunctionExecutionResultMessage,
    LLMMessage,
    ModelInfo,
    RequestUsage,
    UserMessage,
)
from autogen_core.tools import (
    BaseTool,
    FunctionTool,
    ParametersSchema,
    StaticWorkbench,
    TextResultContent,
    ToolResult,
    ToolSchema,
    Workbench,
)

from . import Task, Usage
from .adapter import AnyClient, AsyncLink, Guards, MessageFormat, Turn

__all__ = ["OsmosModelClient", "OsmosWorkbench", "work"]

_T = TypeVar("_T")

# For one model client. A conversation whose briefs have been forgotten gets a fresh one.
_KEPT_BRIEFS = 4096


class OsmosModelClient(ChatCompletionClient):
    """Adds the brief to each call of `model`, and reports its usage.

    AutoGen asks a memory only once a turn, which would leave out what happens between calls of tools.
    """

    def __init__(self, client: AnyClient, model: ChatCompletionClient) -> None:
        self._link = AsyncLink(client)
        self._model = model
        self._briefs = _Briefs(self._link)

    async def create(self, messages: Sequence[LLMMessage], **options: Any) -> CreateResult:
        turn = await self._brief(messages, options)
        result = await self._model.create(turn.messages, **options)
        await self._report(messages, turn, result)
        return result

    async def create_stream(
        self, messages: Sequence[LLMMessage], **options: Any
    ) -> AsyncGenerator[str | CreateResult]:
        turn = await self._brief(messages, options)
        async for part in self._model.create_stream(turn.messages, **options):
            if isinstance(part, CreateResult):
                await self._report(messages, turn, part)
            yield part

    async def close(self) -> None:
        await self._model.close()

    def actual_usage(self) -> RequestUsage:
        return self._model.actual_usage()

    def total_usage(self) -> RequestUsage:
        return self._model.total_usage()

    def count_tokens(self, messages: Sequence[LLMMessage], **options: Any) -> int:
        return self._model.count_tokens(messages, **options)

    def remaining_tokens(self, messages: Sequence[LLMMessage], **options: Any) -> int:
        return self._model.remaining_tokens(messages, **options)

    @property
    def capabilities(self) -> Any:
        return self._model.capabilities

    @property
    def model_info(self) -> ModelInfo:
        return self._model.model_info

    async def _brief(self, messages: Sequence[LLMMessage], options: Mapping[str, Any]) -> Turn[LLMMessage]:
        before = self._link.before_model(self._briefs.restore(messages), _FORMAT)
        return await _cancellable(before, options.get("cancellation_token"))

    async def _report(
        self, messages: Sequence[LLMMessage], turn: Turn[LLMMessage], result: CreateResult
    ) -> None:
        self._briefs.keep(messages, result, turn.brief)
        usage = Usage(input_tokens=result.usage.prompt_tokens, output_tokens=result.usage.completion_tokens)
        await self._link.after_model(turn, usage, reply=result.content)


class _Briefs:
    """AutoGen's messages have no place for a note, so this keeps each brief, by the history to its reply."""

    def __init__(self, link: AsyncLink) -> None:
        self._link = link
        self._by_history: OrderedDict[bytes, str] = OrderedDict()

    def restore(self, messages: Sequence[LLMMessage]) -> list[LLMMessage]:
        restored = []
        key = self._start()
        for message in messages:
            key = _extend(key, message.content)
            if isinstance(message, AssistantMessage) and key in self._by_history:
                self._by_history.move_to_end(key)
                restored.append(_FORMAT.from_user(self._by_history[key]))
            restored.append(message)
        return restored

    def keep(self, messages: Sequence[LLMMessage], reply: CreateResult, brief: str | None) -> None:
        key = self._start()
        for message in messages:
            key = _extend(key, message.content)
        key = _extend(key, reply.content)
        self._by_history.pop(key, None)
        if brief:
            self._by_history[key] = brief
        if len(self._by_history) > _KEPT_BRIEFS:
            self._by_history.popitem(last=False)

    def _start(self) -> bytes:
        """Two tasks may have the same words, and must not get each other's briefs."""
        return str(self._link._task()).encode()


class OsmosWorkbench(Workbench):
    """The agent's own `tools`, which may be a workbench, and the medium's. It needs an `OsmosModelClient`.

    `guard` maps a tool's name to the resource that it acts on, such as `host/{host}`, or to an `osmos.Guard`.
    """

    def __init__(
        self,
        client: AnyClient,
        tools: Sequence[BaseTool[Any, Any] | Callable[..., Any]] | Workbench = (),
        *,
        guard: Guards | None = None,
    ) -> None:
        self._link = AsyncLink(client, guard=guard)
        self._own = tools if isinstance(tools, Workbench) else StaticWorkbench(list(map(_as_tool, tools)))

    async def list_tools(self) -> list[ToolSchema]:
        own = await self._own.list_tools()
        self._link.check_guards(tool["name"] for tool in own)
        return own + [
            ToolSchema(name=it.name, description=it.description, parameters=cast(ParametersSchema, it.schema))
            for it in await self._link.tools()
        ]

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        cancellation_token: CancellationToken | None = None,
        call_id: str | None = None,
    ) -> ToolResult:
        async def call() -> ToolResult:
            if any(tool.name == name for tool in await self._link.tools()):
                return _result(name, await self._link.call_tool(name, arguments or {}), False)
            return await self._link.run_tool(
                name,
                arguments or {},
                lambda: self._own.call_tool(name, arguments, cancellation_token, call_id),
            )

        # An AssistantAgent waits for ever on a workbench that raises.
        try:
            return await _cancellable(call(), cancellation_token)
        except asyncio.CancelledError:
            if cancellation_token and cancellation_token.is_cancelled():
                return _result(name, f"{name} was cancelled.", True)
            raise
        except Exception as error:
            return _result(name, str(error), True)

    async def start(self) -> None:
        await self._own.start()

    async def stop(self) -> None:
        await self._own.stop()

    async def reset(self) -> None:
        await self._own.reset()

    async def save_state(self) -> Mapping[str, Any]:
        return await self._own.save_state()

    async def load_state(self, state: Mapping[str, Any]) -> None:
        await self._own.load_state(state)


async def work(
    client: AnyClient, team: Team | ChatAgent, *, max_tasks: int | None = None, idle_s: float | None = None
) -> None:
    """Resets a team or an agent for each task that it takes, and runs it. Its last message is the result."""

    async def handle(task: Task) -> object:
        token = CancellationToken()
        await (team.reset() if isinstance(team, Team) else team.on_reset(token))
        run = asyncio.ensure_future(team.run(task=task.prompt, cancellation_token=token))
        try:
            result = await asyncio.shield(run)
        except asyncio.CancelledError:
            # A team's agents run in tasks of their own, which only the token reaches.
            token.cancel()
            await asyncio.gather(run, return_exceptions=True)
            raise
        last = next(message for message in reversed(result.messages) if isinstance(message, BaseChatMessage))
        return last.content.model_dump(mode="json") if isinstance(last, StructuredMessage) else last.to_text()

    await AsyncLink(client).work(handle, max_tasks=max_tasks, idle_s=idle_s)


async def _cancellable(work: Coroutine[Any, Any, _T], token: CancellationToken | None) -> _T:
    future = asyncio.ensure_future(work)
    if token:
        token.link_future(future)
    return await future


def _as_tool(tool: BaseTool[Any, Any] | Callable[..., Any]) -> BaseTool[Any, Any]:
    return tool if isinstance(tool, BaseTool) else FunctionTool(tool, description=tool.__doc__ or "")


def _result(name: str, text: str, is_error: bool) -> ToolResult:
    return ToolResult(name=name, result=[TextResultContent(content=text)], is_error=is_error)


def _extend(key: bytes, content: object) -> bytes:
    return hashlib.sha256(key + repr(content).encode()).digest()


def _content(message: LLMMessage) -> object:
    if isinstance(message, FunctionExecutionResultMessage):
        return [result.content for result in message.content]
    return message.content


_FORMAT: MessageFormat[LLMMessage] = MessageFormat(
    content=_content,
    from_user=lambda text: UserMessage(content=text, source="osmos"),
)
