"""Osmos for Pydantic AI."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from pydantic_ai import RunContext, ToolFailed
from pydantic_ai import Tool as PydanticTool
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, ToolCallPart, UserPromptPart
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import DeferredToolRequests, ToolDefinition
from pydantic_ai.toolsets import FunctionToolset
from pydantic_core import to_jsonable_python

from . import Invalid, Task, Usage
from .adapter import NOTE, AnyClient, AsyncLink, Guards, Link, MessageFormat, Refused, Tool, Turn

__all__ = ["OsmosCapability", "work"]

_FORMAT: MessageFormat[ModelMessage] = MessageFormat(
    content=lambda message: [getattr(part, "content", None) for part in message.parts],
    from_user=lambda text: ModelRequest([UserPromptPart(text)]),
    note=lambda message: (message.metadata or {}).get(NOTE),
)


class OsmosCapability(AbstractCapability[Any]):
    """Gives an agent its brief and the medium's tools, guards its own tools, and reports its usage.

    `guard` maps a tool's name to the resource that it acts on, such as `host/{host}`, or to an `osmos.Guard`.
    """

    def __init__(self, client: AnyClient, *, guard: Guards | None = None) -> None:
        self._link = AsyncLink(client, guard=guard)
        self._toolset = FunctionToolset([self._offer(tool) for tool in Link(client).tools()], id="osmos")

    @classmethod
    def get_serialization_name(cls) -> None:
        """An agent's spec can't hold a client."""

    def get_toolset(self) -> FunctionToolset[Any]:
        return self._toolset

    def get_wrapper_model(self, model: Model) -> Model:
        return _BriefedModel(model, self._link)

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Callable[[dict[str, Any]], Awaitable[Any]],
    ) -> Any:
        # The guard gets the arguments as the model wrote them. The validated ones may be any objects.
        try:
            return await self._link.run_tool(call.tool_name, call.args_as_dict(), lambda: handler(args))
        except Refused as refused:
            raise ToolFailed(str(refused)) from refused

    def _offer(self, tool: Tool) -> PydanticTool[Any]:
        async def call(**arguments: Any) -> str:
            return await self._link.call_tool(tool.name, arguments)

        return PydanticTool.from_schema(call, tool.name, tool.description, tool.schema)


async def work(
    client: AnyClient,
    agent: AbstractAgent[Any, Any],
    *,
    max_tasks: int | None = None,
    idle_s: float | None = None,
    **run_options: Any,
) -> None:
    """Runs an agent on each task that it takes. `run_options`, such as `deps`, go to its `run`."""
    if not isinstance(agent, AbstractAgent):
        raise Invalid("this is not an agent", "pass a pydantic_ai.Agent")

    async def handle(task: Task) -> object:
        output = (await agent.run(task.prompt, **run_options)).output
        if isinstance(output, DeferredToolRequests):
            raise Invalid("the agent stopped to ask its user, and has none", "use Guard(needs_human=True)")
        return to_jsonable_python(output, fallback=str)

    await AsyncLink(client).work(handle, max_tasks=max_tasks, idle_s=idle_s)


class _BriefedModel(WrapperModel):
    """It wraps the model itself, so it comes after all trimming, and sees each attempt that fails."""

    def __init__(self, wrapped: Model, link: AsyncLink) -> None:
        super().__init__(wrapped)
        self._link = link

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        turn = await self._brief(messages, model_request_parameters)
        response = await super().request(turn.messages, model_settings, model_request_parameters)
        response.metadata = (response.metadata or {}) | {NOTE: turn.note}
        await self._report(turn, response)
        return response

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        turn = await self._brief(messages, model_request_parameters)
        opening = super().request_stream(turn.messages, model_settings, model_request_parameters, run_context)
        async with opening as stream:
            stream.metadata = (stream.metadata or {}) | {NOTE: turn.note}
            yield stream
        response = stream.get()
        if response.state == "complete":
            await self._report(turn, response)

    async def _brief(
        self, messages: list[ModelMessage], parameters: ModelRequestParameters
    ) -> Turn[ModelMessage]:
        self._link.check_guards(tool.name for tool in parameters.function_tools)
        return await self._link.before_model(messages, _FORMAT)

    async def _report(self, turn: Turn[ModelMessage], response: ModelResponse) -> None:
        spent = response.usage
        usage = Usage(
            input_tokens=spent.input_tokens,
            output_tokens=spent.output_tokens,
            cached_tokens=spent.cache_read_tokens,
            cache_write_tokens=spent.cache_write_tokens,
            cost=None if spent.cost is None else float(spent.cost),
            model=response.model_name,
        )
        reply = [response.text, *(call.args for call in response.tool_calls)]
        await self._link.after_model(turn, usage, reply=reply)
