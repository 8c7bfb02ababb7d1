"""An MCP server on the official SDK, with all that the conformance suite asks for by name.

With a port as its argument it serves HTTP, and otherwise stdio.
"""

import asyncio
import json
import os
import sys
import uuid
import warnings
from dataclasses import dataclass
from datetime import UTC, datetime

import mcp_types as types
import uvicorn
from mcp import MCPError
from mcp.server.lowlevel import Server
from mcp.server.request_state import RequestStateBoundary, RequestStateSecurity
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http import EventMessage, EventStore
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    PromptsListChanged,
    ToolsListChanged,
)

TASKS = "io.modelcontextprotocol/tasks"
MISSING_CAPABILITY = -32021
STRING = {"type": "string"}
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
IMAGE = {"type": "image", "data": PNG, "mimeType": "image/png"}
AUDIO = {"type": "audio", "data": "UklGRgQAAABXQVZF", "mimeType": "audio/wav"}
ROOTS = {"method": "roots/list", "params": {}}

changes = InMemorySubscriptionBus()
tools = {}


def text(words):
    return {"type": "text", "text": words}


def embedded(uri):
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "A note."}}


def result(*parts, **fields):
    return types.CallToolResult.model_validate({"content": parts, **fields})


def said(words):
    return result(text(words))


def object_of(**properties):
    return {"type": "object", "properties": properties}


def form(field, kind="string"):
    schema = object_of(**{field: {"type": kind}}) | {"required": [field]}
    return {
        "method": "elicitation/create",
        "params": {"message": f"Give {field}.", "requestedSchema": schema},
    }


def sampling(prompt):
    params = {"messages": [{"role": "user", "content": text(prompt)}], "maxTokens": 100}
    return {"method": "sampling/createMessage", "params": params}


def input_required(state=None, **requests):
    return types.InputRequiredResult.model_validate({"inputRequests": requests, "requestState": state})


def lacks(capabilities):
    return MCPError(
        MISSING_CAPABILITY, "The client lacks a capability.", {"requiredCapabilities": capabilities}
    )


@dataclass
class Call:
    context: object

    @property
    def session(self):
        return self.context.session

    @property
    def arguments(self):
        return self.context.params.get("arguments") or {}

    @property
    def responses(self):
        return self.context.params.get("inputResponses") or {}

    @property
    def state(self):
        return self.context.params.get("requestState")

    @property
    def capabilities(self):
        return self.context.params.get("_meta", {}).get("io.modelcontextprotocol/clientCapabilities", {})

    @property
    def takes_tasks(self):
        return TASKS in self.capabilities.get("extensions", {})

    async def log(self, words):
        await self.session.send_log_message("info", words, related_request_id=self.context.request_id)

    async def elicit(self, schema):
        message = self.arguments.get("message", "Fill this in.")
        answer = await self.session.elicit_form(message, schema, self.context.request_id)
        return said(f"Elicitation completed: action={answer.action}, content={json.dumps(answer.content)}")


def tool(schema=None):
    def add(work):
        description = {
            "name": work.__name__,
            "description": work.__name__.replace("_", " "),
            "inputSchema": schema or object_of(),
            "annotations": {"readOnlyHint": True},
        }
        tools[work.__name__] = (description, work)
        return work

    return add


# Each kind of result.


@tool()
async def test_simple_text(call):
    return said("This is a simple text response for testing.")


@tool()
async def test_image_content(call):
    return result(IMAGE)


@tool()
async def test_audio_content(call):
    return result(AUDIO)


@tool()
async def test_embedded_resource(call):
    return result(embedded("test://embedded-resource"))


@tool()
async def test_multiple_content_types(call):
    return result(text("Three parts."), IMAGE, embedded("test://mixed-content-resource"))


@tool()
async def test_error_handling(call):
    return result(text("This tool always fails."), isError=True)


@tool(object_of(name=STRING))
async def greet(call):
    return said(f"Hello, {call.arguments.get('name')}!")


CONTACT = object_of(
    name=STRING,
    address={"$ref": "#/$defs/address"},
    contactMethod=STRING | {"enum": ["phone", "email"]},
    phone=STRING,
    email=STRING,
) | {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "$defs": {"address": object_of(street=STRING, city=STRING) | {"$anchor": "addressDef"}},
    "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
    "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
    "then": {"required": ["phone"]},
    "else": {"required": ["email"]},
    "additionalProperties": False,
}


@tool(CONTACT)
async def json_schema_2020_12_tool(call):
    return said("Noted.")


ROUTED = object_of(
    region=STRING | {"x-mcp-header": "Region"},
    shard={"type": "integer", "x-mcp-header": "Shard"},
    urgent={"type": "boolean", "x-mcp-header": "Urgent"},
    owner=object_of(team=STRING | {"x-mcp-header": "Team"}),
)


@tool(ROUTED)
async def show_headers(call):
    """The SDK has already refused the call if these differ from its arguments."""
    headers = call.context.request.headers
    shown = {
        name: value for name, value in headers.items() if name.startswith(("mcp-param", "authorization"))
    }
    return result(structuredContent=shown)


# Messages that come before a result.


@tool()
async def test_tool_with_logging(call):
    for words in ["Tool execution started", "Tool processing data", "Tool execution completed"]:
        await call.log(words)
        await asyncio.sleep(0.02)
    return said("Logged.")


@tool()
async def test_logging_tool(call):
    return await test_tool_with_logging(call)


@tool()
async def test_tool_with_progress(call):
    for progress in [0, 50, 100]:
        await call.session.report_progress(progress, 100)
        await asyncio.sleep(0.02)
    return said("Finished.")


@tool(object_of(prompt=STRING))
async def test_sampling(call):
    message = types.SamplingMessage(role="user", content=text(call.arguments["prompt"]))
    reply = await call.session.create_message(
        [message], max_tokens=100, related_request_id=call.context.request_id
    )
    return said(f"LLM response: {reply.content.text}")


@tool(object_of(message=STRING))
async def test_elicitation(call):
    return await call.elicit(object_of(username=STRING, email=STRING) | {"required": ["username", "email"]})


@tool()
async def test_elicitation_sep1034_defaults(call):
    schema = object_of(
        name=STRING | {"default": "John Doe"},
        age={"type": "integer", "default": 30},
        score={"type": "number", "default": 95.5},
        status=STRING | {"enum": ["active", "inactive", "pending"], "default": "active"},
        verified={"type": "boolean", "default": True},
    )
    return await call.elicit(schema)


@tool()
async def test_elicitation_sep1330_enums(call):
    untitled = STRING | {"enum": ["option1", "option2", "option3"]}
    titled = [{"const": f"value{number}", "title": f"Choice {number}"} for number in [1, 2, 3]]
    schema = object_of(
        untitledSingle=untitled,
        titledSingle=STRING | {"oneOf": titled},
        legacyEnum=STRING | {"enum": ["opt1", "opt2", "opt3"], "enumNames": ["One", "Two", "Three"]},
        untitledMulti={"type": "array", "items": untitled},
        titledMulti={"type": "array", "items": {"anyOf": titled}},
    )
    return await call.elicit(schema)


@tool()
async def test_reconnection(call):
    """Hangs up before the result, which a client then has to come back for."""
    if call.context.close_sse_stream:
        await call.context.close_sse_stream()
    await asyncio.sleep(0.1)
    return said("Reconnected.")


@tool()
async def test_trigger_tool_change(call):
    await changes.publish(ToolsListChanged())
    return said("Changed.")


@tool()
async def test_trigger_prompt_change(call):
    await changes.publish(PromptsListChanged())
    return said("Changed.")


@tool()
async def test_missing_capability(call):
    if "sampling" not in call.capabilities:
        raise lacks({"sampling": {}})
    return said("The client can sample.")


# Calls that take several rounds.


@tool()
async def test_input_required_result_elicitation(call):
    if "user_name" not in call.responses:
        return input_required(user_name=form("name"))
    return said(f"Hello, {call.responses['user_name']['content']['name']}!")


@tool()
async def test_streaming_elicitation(call):
    return await test_input_required_result_elicitation(call)


@tool()
async def test_input_required_result_sampling(call):
    if "capital_question" not in call.responses:
        return input_required(capital_question=sampling("What is the capital of France?"))
    return said(call.responses["capital_question"]["content"]["text"])


@tool()
async def test_input_required_result_list_roots(call):
    if "client_roots" not in call.responses:
        return input_required(client_roots=ROOTS)
    return said(json.dumps(call.responses["client_roots"]))


@tool()
async def test_input_required_result_request_state(call):
    if call.state != "asked":
        return input_required("asked", confirm=form("ok", "boolean"))
    return said("state-ok")


@tool()
async def test_input_required_result_tampered_state(call):
    """The SDK seals the state, and refuses one that has been changed."""
    return await test_input_required_result_request_state(call)


@tool()
async def test_input_required_result_multiple_inputs(call):
    requests = {"user_name": form("name"), "greeting": sampling("Greet me."), "client_roots": ROOTS}
    if not call.responses.keys() >= requests.keys():
        return input_required("asked", **requests)
    return said("All three have come.")


@tool()
async def test_input_required_result_multi_round(call):
    if "step1" in call.responses:
        return input_required(call.responses["step1"]["content"]["name"], step2=form("color"))
    if "step2" in call.responses:
        return said(f"{call.state} likes {call.responses['step2']['content']['color']}.")
    return input_required("begun", step1=form("name"))


@tool()
async def test_input_required_result_capabilities(call):
    requests = {"sampling": sampling("Greet me."), "elicitation": form("name")}
    possible = {name: request for name, request in requests.items() if name in call.capabilities}
    return input_required(**possible) if possible and not call.responses else said("Nothing to ask.")


# Calls that are cut off.

cancelled = []


@tool(object_of(name=STRING))
async def wait_for_ever(call):
    try:
        await call.session.report_progress(0)
        await asyncio.Event().wait()
    except asyncio.CancelledError:
        cancelled.append(call.arguments["name"])
        raise


@tool()
async def list_cancelled(call):
    return result(structuredContent={"names": cancelled})


@tool()
async def show_process(call):
    client = call.session.client_params
    return result(structuredContent={"id": os.getpid(), "client": client and client.client_info.name})


# The tasks extension, which the SDK leaves to its users.

tasks = {}


class Task:
    def __init__(self, work):
        self.id = uuid.uuid4().hex
        self.created = datetime.now(UTC).isoformat()
        self.questions = {}
        self.answers = {}
        self.answered = asyncio.Event()
        self.running = asyncio.create_task(work(self))
        tasks[self.id] = self

    async def ask(self, **questions):
        self.questions = questions
        await self.answered.wait()

    def answer(self, responses):
        for key in responses.keys() & self.questions.keys():
            del self.questions[key]
            self.answers[key] = responses[key]
        if not self.questions:
            self.answered.set()

    def describe(self):
        times = {"createdAt": self.created, "lastUpdatedAt": self.created}
        return {"taskId": self.id, "ttlMs": 600_000, "pollIntervalMs": 50} | times | self.state()

    def state(self):
        if self.running.cancelled():
            return {"status": "cancelled"}
        if not self.running.done() and self.questions:
            return {"status": "input_required", "inputRequests": self.questions}
        if not self.running.done():
            return {"status": "working"}
        if error := self.running.exception():
            return {"status": "failed", "error": {"code": types.INTERNAL_ERROR, "message": str(error)}}
        outcome = self.running.result().model_dump(by_alias=True, exclude_none=True)
        return {"status": "completed", "result": outcome}


def require_tasks(call):
    if not call.takes_tasks:
        raise lacks({"extensions": {TASKS: {}}})


def as_task(call, work):
    require_tasks(call)
    return {"resultType": "task"} | Task(work).describe()


@tool(object_of(seconds={"type": "number"}))
async def slow_compute(call):
    async def work(task):
        await asyncio.sleep(call.arguments.get("seconds", 0))
        return said("Computed.")

    # A client that takes no tasks gets its result at once, which keeps the suite quick.
    return as_task(call, work) if call.takes_tasks else said("Computed.")


@tool()
async def failing_job(call):
    return as_task(call, lambda task: test_error_handling(call))


@tool()
async def protocol_error_job(call):
    async def work(task):
        raise RuntimeError("The job has crashed.")

    return as_task(call, work)


@tool(object_of(filename=STRING))
async def confirm_delete(call):
    async def work(task):
        await task.ask(confirm=form("confirm", "boolean"))
        return said(f"Deleted: {json.dumps(task.answers['confirm']['content'])}")

    return as_task(call, work)


@tool()
async def multi_input(call):
    async def work(task):
        await task.ask(name=form("name"), confirm=form("confirm", "boolean"))
        return said("Both have come.")

    return as_task(call, work)


@tool()
async def test_tool_with_task(call):
    if "user_name" not in call.responses:
        return input_required(user_name=form("name"))
    return as_task(call, lambda task: test_input_required_result_elicitation(call))


async def on_task(context, params):
    call = Call(context)
    require_tasks(call)
    task = tasks.get(context.params.get("taskId"))
    if not task:
        raise MCPError(types.INVALID_PARAMS, "There is no such task.")
    if context.method == "tasks/get":
        return {"resultType": "complete"} | task.describe()
    if context.method == "tasks/update":
        task.answer(call.responses)
    else:
        task.running.cancel()
    return {"resultType": "complete"}


# Resources and prompts.

RESOURCES = {
    "test://static-text": {"mimeType": "text/plain", "text": "This is the static text resource."},
    "test://static-binary": {"mimeType": "image/png", "blob": PNG},
    "test://watched-resource": {"mimeType": "text/plain", "text": "Watch this."},
}
PROMPTS = {
    "test_simple_prompt": lambda given: [text("This is a simple prompt for testing.")],
    "test_prompt_with_arguments": lambda given: [text(f"arg1='{given['arg1']}', arg2='{given['arg2']}'")],
    "test_prompt_with_embedded_resource": lambda given: [embedded(given["resourceUri"]), text("Read it.")],
    "test_prompt_with_image": lambda given: [IMAGE, text("Describe it.")],
    "test_input_required_result_prompt": lambda given: [text("Use the context.")],
}


async def list_tools(context, params):
    return types.ListToolsResult(tools=[description for description, _ in tools.values()])


async def call_tool(context, params):
    if params.name not in tools:
        raise MCPError(types.INVALID_PARAMS, f"There is no tool called {params.name}.")
    _, work = tools[params.name]
    return await work(Call(context))


async def list_resources(context, params):
    listed = [{"uri": uri, "name": uri.removeprefix("test://"), "description": uri} for uri in RESOURCES]
    return types.ListResourcesResult(resources=listed)


async def list_templates(context, params):
    template = types.ResourceTemplate(uri_template="test://template/{id}/data", name="data")
    return types.ListResourceTemplatesResult(resource_templates=[template])


async def read_resource(context, params):
    if params.uri.startswith("test://template/"):
        content = {"mimeType": "application/json", "text": json.dumps({"id": params.uri.split("/")[3]})}
    elif params.uri in RESOURCES:
        content = RESOURCES[params.uri]
    else:
        raise MCPError(types.INVALID_PARAMS, "Resource not found", {"uri": params.uri})
    return types.ReadResourceResult(contents=[{"uri": params.uri} | content])


async def list_prompts(context, params):
    return types.ListPromptsResult(prompts=[{"name": name, "description": name} for name in PROMPTS])


async def get_prompt(context, params):
    if params.name == "test_input_required_result_prompt" and not params.input_responses:
        return input_required(user_context=form("context"))
    parts = PROMPTS[params.name](params.arguments)
    return types.GetPromptResult(messages=[{"role": "user", "content": part} for part in parts])


async def complete(context, params):
    return types.CompleteResult(completion={"values": [f"{params.argument.value}is"]})


async def acknowledge(context, params):
    return types.EmptyResult()


class Events(EventStore):
    """Lets a client resume a stream. An event's id is its place in the list."""

    def __init__(self):
        self.events = []

    async def store_event(self, stream_id, message):
        self.events.append((stream_id, message))
        return str(len(self.events) - 1)

    async def replay_events_after(self, last_event_id, send_callback):
        last = int(last_event_id)
        resumed, _ = self.events[last]
        for number, (stream, message) in enumerate(self.events):
            if number > last and stream == resumed and message:
                await send_callback(EventMessage(message, str(number)))
        return resumed


def build():
    server = Server(
        "fixtures",
        version="1",
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_read_resource=read_resource,
        on_subscribe_resource=acknowledge,
        on_unsubscribe_resource=acknowledge,
        on_subscriptions_listen=ListenHandler(changes),
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
        on_completion=complete,
        on_set_logging_level=acknowledge,
    )
    server.middleware.append(
        RequestStateBoundary(RequestStateSecurity.ephemeral(), default_audience="fixtures")
    )
    server.extensions[TASKS] = {}
    for method in ["tasks/get", "tasks/update", "tasks/cancel"]:
        server.add_request_handler(method, types.RequestParams, on_task)
    return server


async def serve_stdio(server):
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


if __name__ == "__main__":
    # Logging and sampling are deprecated, but clients still use them.
    warnings.simplefilter("ignore")
    if port := sys.argv[1:]:
        app = build().streamable_http_app(event_store=Events(), retry_interval=100)
        uvicorn.run(app, host="127.0.0.1", port=int(port[0]), log_level="warning")
    else:
        asyncio.run(serve_stdio(build()))
