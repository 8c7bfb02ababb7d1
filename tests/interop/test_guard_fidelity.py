"""A client gets the same from an MCP server through the guard as it gets from the server itself."""

import base64
import json
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import pytest

from guard_client import STATELESS, WITH_SESSIONS, HttpClient, StdioClient, text_of
from guard_routes import SDK_SERVER, Medium, address, listening, medium_for, on_pipes, sdk_server_on
from sandbox import Sandbox, free_port, wait_until

# Each door of the guard, with each key by which the team file can name a server.
ROUTES = [(door, upstream) for door in ["stdio", "listen"] for upstream in ["mcp", "url"]]
ROUTE_NAMES = [f"{door}-{upstream}" for door, upstream in ROUTES]
on_each_route = pytest.mark.parametrize("route", ROUTES, ids=ROUTE_NAMES)
in_each_version = pytest.mark.parametrize("version", [WITH_SESSIONS, STATELESS])

# The reference server has no option for its host, and would listen on every interface.
ON_LOOPBACK = """
const { Server } = require("node:net");
const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ready) { return listen.call(this, port, "127.0.0.1", ready); };
"""
CAPABILITIES = {"sampling": {}, "elicitation": {"form": {}}, "roots": {"listChanged": True}}
ANSWERS = {
    "sampling/createMessage": {
        "role": "assistant",
        "model": "m",
        "content": {"type": "text", "text": "Paris"},
    },
    "elicitation/create": {"action": "accept", "content": {"name": "Ana", "interpretation": "snake"}},
    "roots/list": {"roots": [{"uri": "file:///srv/ops", "name": "ops"}]},
}
AWKWARD_TEXT = 'Tromsø \N{PARROT} "quoted" \\ \0 \r\n\ndata: x\N{LINE SEPARATOR}'
DOCUMENT = "demo://resource/static/document/features.md"


def new_sandbox(tmp_path_factory):
    return Sandbox(tmp_path_factory.mktemp("fidelity").resolve())


# The reference server, `server-everything`. Each visit returns all that the client was sent about one topic.


def reference_server_on(sandbox, port):
    preload = sandbox.home / "loopback.cjs"
    preload.write_text(ON_LOOPBACK)
    env = {"PORT": str(port), "NODE_OPTIONS": f"--require {preload}"}
    return listening(sandbox, port, "mcp-server-everything", "streamableHttp", env=env)


def visit_handshake(client):
    opened = client.open()
    # The server asks for the roots by itself. That must be over before the other visits listen.
    client.wait_for("notifications/message", "Roots updated")
    return [opened, client.ask("ping"), client.told("notifications/tools/list_changed")]


def visit_tools(client):
    return [
        client.ask("tools/list"),
        client.call("echo", {"message": AWKWARD_TEXT}),
        client.call("get-sum", {"a": 0.1, "b": 2**53}),
        client.call("get-tiny-image"),
        client.call("get-structured-content", {"location": "Chicago"}),
        client.call("get-annotated-message", {"messageType": "error", "includeImage": True}),
        client.call("get-resource-links", {"count": 3}),
        client.call("get-resource-reference", {"resourceType": "Text", "resourceId": 2}),
    ]


def visit_errors(client):
    return [
        client.call("get-sum", {"a": "one"}),
        client.call("no-such-tool"),
        client.ask("no/such/method"),
        client.ask("resources/read", uri="demo://nothing"),
        client.ask("prompts/get", name="args-prompt"),
        client.ask("tasks/get", taskId="none"),
    ]


def visit_resources(client):
    return [
        client.ask("resources/list"),
        client.ask("resources/templates/list"),
        client.ask("resources/read", uri=DOCUMENT),
        client.ask("resources/read", uri="demo://resource/dynamic/text/7"),
    ]


def visit_subscriptions(client):
    return [
        client.ask("resources/subscribe", uri=DOCUMENT),
        client.call("toggle-subscriber-updates"),
        client.wait_for("notifications/resources/updated"),
        client.call("toggle-subscriber-updates"),
        client.ask("resources/unsubscribe", uri=DOCUMENT),
    ]


def visit_prompts(client):
    return [
        client.ask("prompts/list"),
        client.ask("prompts/get", name="args-prompt", arguments={"city": "Málaga"}),
        client.ask(
            "prompts/get", name="resource-prompt", arguments={"resourceType": "Text", "resourceId": "1"}
        ),
    ]


def visit_completions(client):
    prompt = {"type": "ref/prompt", "name": "completable-prompt"}
    context = {"arguments": {"department": "Engineering"}}
    return [
        client.ask("completion/complete", ref=prompt, argument={"name": "department", "value": "S"}),
        client.ask(
            "completion/complete", ref=prompt, argument={"name": "name", "value": ""}, context=context
        ),
    ]


def visit_progress(client):
    """Two calls run at once. Each one's progress must all have come by the time that its result does."""
    call = {"name": "trigger-long-running-operation", "arguments": {"duration": 0.2, "steps": 20}}
    ids = {
        token: client.begin("tools/call", **call, _meta={"progressToken": token}) for token in ["one", "two"]
    }
    return [(client.outcome(id), client.told("notifications/progress", token)) for token, id in ids.items()]


def visit_logging(client):
    """The server logs each subscription, at the level `info`."""
    said = []
    for level in ["error", "debug"]:
        said.append(client.ask("logging/setLevel", level=level))
        said.append(client.ask("resources/subscribe", uri=f"demo://logged/{level}"))
    client.wait_for("notifications/message", "demo://logged/debug")
    return [said, client.told("notifications/message", "demo://logged/")]


def visit_sampling(client):
    result = client.call("trigger-sampling-request", {"prompt": "What is the capital of France?"})
    return [client.told("sampling/createMessage"), result]


def visit_elicitation(client):
    result = client.call("trigger-elicitation-request")
    return [client.told("elicitation/create"), result]


def visit_roots(client):
    before = client.call("get-roots-list")
    client.answers = ANSWERS | {"roots/list": {"roots": [{"uri": "file:///srv/a"}, {"uri": "file:///srv/b"}]}}
    client.notify("notifications/roots/list_changed")
    client.wait_for("notifications/message", "Roots updated: 2")
    return [before, client.call("get-roots-list")]


def visit_tasks(client):
    """The task stops halfway, to ask the client what it meant."""
    created = client.call(
        "simulate-research-query", {"topic": "python", "ambiguous": True}, task={"ttl": 60_000}
    )
    id = created["task"]["taskId"]
    result = client.ask("tasks/result", taskId=id)
    said = [created, result, client.ask("tasks/get", taskId=id), client.told("elicitation/create", id)]
    return json.loads(json.dumps(said).replace(id, "TASK"))


# In order, each with words that show that the server really did what the visit is about.
VISITS = {
    visit_handshake: "Everything Reference Server",
    visit_tools: "structuredContent",
    visit_errors: "Method not found",
    visit_resources: "uriTemplate",
    visit_subscriptions: "Started simulated resource updated",
    visit_prompts: "Málaga",
    visit_completions: "Alice",
    visit_progress: '"progress": 20',
    visit_logging: "Received Subscribe",
    visit_sampling: "Paris",
    visit_elicitation: "Name: Ana",
    visit_roots: "file:///srv/b",
    visit_tasks: "python (snake)",
}


def without_times_and_sessions(said):
    text = json.dumps(said, indent=1, ensure_ascii=False)
    text = re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+Z|\d+:\d\d:\d\d(\s[AP]M)?", "TIME", text)
    return re.sub(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "SESSION", text)


def tour(connecting):
    with connecting as client:
        return {visit: without_times_and_sessions(visit(client)) for visit in VISITS}


@contextmanager
def direct(sandbox, server, *args):
    """A client of the server in an entry of `[tools]`, with no guard."""
    if "url" in server:
        yield HttpClient(server["url"], None, *args)
    else:
        with on_pipes(sandbox, server["mcp"]) as process:
            yield StdioClient(process, *args)


@pytest.fixture(scope="module")
def tours(tmp_path_factory):
    """The medium, and what was said on each route. The tours mostly wait, so they run at once."""
    sandbox = new_sandbox(tmp_path_factory)
    port = free_port()
    # Each route has resources of its own, so that no tour is in another's way.
    upstreams = {"mcp": {"mcp": ["mcp-server-everything"]}, "url": {"url": address(port)}}
    servers = {
        f"{door}-{key}": upstreams[key] | {"about": f"{door}-{key}/{{topic?}}"} for door, key in ROUTES
    }
    as_client = (WITH_SESSIONS, CAPABILITIES, ANSWERS)
    with (
        reference_server_on(sandbox, port),
        medium_for(sandbox, ROUTE_NAMES, servers) as medium,
    ):
        clients = {("direct", key): direct(sandbox, server, *as_client) for key, server in upstreams.items()}
        for route, name in zip(ROUTES, ROUTE_NAMES, strict=True):
            clients[route] = medium.client(route[0], name, name, *as_client)
        with ThreadPoolExecutor(len(clients)) as pool:
            said = {route: pool.submit(tour, client) for route, client in clients.items()}
        yield medium, said


@on_each_route
@pytest.mark.parametrize("visit", VISITS, ids=lambda visit: visit.__name__.removeprefix("visit_"))
def test_the_reference_server_says_the_same_through_the_guard(tours, route, visit):
    _, said = tours
    _, upstream = route

    directly = said["direct", upstream].result()[visit]

    assert VISITS[visit] in directly
    assert said[route].result()[visit] == directly


@pytest.mark.parametrize("name", ROUTE_NAMES)
def test_the_calls_of_a_tour_are_in_the_log_with_their_outcomes(tours, name):
    medium, _ = tours

    calls = [(tool.removeprefix(f"{name}."), result.get("outcome")) for tool, result in medium.calls(name)]

    assert [tool for tool, outcome in calls if outcome != "done"] == ["get-sum", "no-such-tool"]
    assert ("simulate-research-query", "done") in calls
    assert len(calls) == 18


def test_when_the_reference_server_restarts_the_stdio_door_opens_another_session(sandbox):
    """It answers 400 to a session that it doesn't know, where MCP asks for 404."""
    port = free_port()
    with (
        medium_for(sandbox, ["ana"], {"everything": {"url": address(port)}}) as medium,
        medium.client("stdio", "everything", "ana", WITH_SESSIONS) as client,
    ):
        with reference_server_on(sandbox, port):
            client.open()
            before = client.call("echo", {"message": "hello"})
        with reference_server_on(sandbox, port):
            after = client.call("echo", {"message": "hello"})

    assert text_of(before) == "Echo: hello"
    assert after == before


# The reference server for files.


def work_on_files(client, folder):
    """It leaves the folder as it found it."""
    note, moved, photo = (str(folder / name) for name in ["note.txt", "moved.txt", "photo.png"])
    said = [
        client.open(),
        client.ask("tools/list"),
        client.call("write_file", {"path": note, "content": f"one\n{AWKWARD_TEXT}\n"}),
        client.call("edit_file", {"path": note, "edits": [{"oldText": "one", "newText": "two"}]}),
        client.call("move_file", {"source": note, "destination": moved}),
        client.call("read_multiple_files", {"paths": [note, moved]}),
        client.call("directory_tree", {"path": str(folder)}),
        client.call("read_text_file", {"path": str(folder.parent / "outside.txt")}),
        client.call("read_media_file", {"path": photo}),
    ]
    (folder / "moved.txt").unlink()
    return said


@pytest.mark.parametrize("door", ["stdio", "listen"])
def test_files_and_an_image_of_3_mb_are_the_same_through_the_guard(sandbox, door):
    folder = sandbox.home / "files"
    folder.mkdir()
    photo = bytes(range(256)) * 12_000
    (folder / "photo.png").write_bytes(photo)
    server = {"mcp": ["mcp-server-filesystem", str(folder)], "about": "file/{path?}"}

    with direct(sandbox, server, WITH_SESSIONS) as client:
        directly = work_on_files(client, folder)
    with (
        medium_for(sandbox, ["ana"], {"disk": server}) as medium,
        medium.client(door, "disk", "ana", WITH_SESSIONS) as client,
    ):
        guarded = work_on_files(client, folder)

    assert base64.b64decode(directly[-1]["content"][0]["data"]) == photo
    assert guarded == directly


# A server on the Python SDK, which also speaks MCP 2026-07-28.

IN_ROUNDS = "test_input_required_result_multi_round"
STATELESS_CAPABILITIES = CAPABILITIES | {"extensions": {"io.modelcontextprotocol/tasks": {}}}


@dataclass
class SdkServer:
    """The SDK's server, under the names `mcp` and `url`, and the clients of it that are open."""

    medium: Medium
    servers: dict
    stack: ExitStack
    clients: dict

    def client(self, route, version):
        """Tests share it, because a process of the server takes a second to start. It has its own agent."""
        if (route, version) not in self.clients:
            door, upstream = route
            capabilities = STATELESS_CAPABILITIES if version == STATELESS else CAPABILITIES
            if door == "direct":
                connecting = direct(self.medium.sandbox, self.servers[upstream], version, capabilities)
            else:
                connecting = self.medium.client(
                    door, upstream, agent_of(route, version), version, capabilities
                )
            self.clients[route, version] = self.stack.enter_context(connecting)
            self.clients[route, version].open()
        return self.clients[route, version]

    def last_call(self, route, version):
        return self.medium.calls(agent_of(route, version))[-1]


def agent_of(route, version):
    return "-".join([*route, version])


@pytest.fixture(scope="module")
def sdk(tmp_path_factory):
    sandbox = new_sandbox(tmp_path_factory)
    port = free_port()
    holds = {
        "reads": [],
        "about.greet": "person/{name}",
        f"about.{IN_ROUNDS}": "person/{name}",
        'about."*"': [],
    }
    servers = {"mcp": {"mcp": SDK_SERVER} | holds, "url": {"url": address(port)} | holds}
    agents = [agent_of(route, version) for route in ROUTES for version in [WITH_SESSIONS, STATELESS]]
    with (
        sdk_server_on(sandbox, port),
        medium_for(sandbox, agents, servers) as medium,
        ExitStack() as stack,
    ):
        yield SdkServer(medium, servers, stack, {})


def stateless_tour(client):
    logged = {"io.modelcontextprotocol/logLevel": "info"}
    argument = {"name": "arg1", "value": "par"}
    heard_before = len(client.heard)
    return [
        client.ask("server/discover"),
        client.ask("tools/list"),
        client.call("test_multiple_content_types"),
        client.call("test_error_handling"),
        client.call("no_such_tool"),
        client.call("test_tool_with_progress", _meta={"progressToken": 7}),
        client.call("test_tool_with_logging", _meta=logged),
        client.ask("resources/read", uri="test://static-binary"),
        client.ask("resources/read", uri="test://nothing"),
        client.ask("prompts/get", name="test_prompt_with_image"),
        client.ask("completion/complete", ref={"type": "ref/prompt", "name": "any"}, argument=argument),
        client.ask("no/such/method"),
        client.heard[heard_before:],
    ]


@on_each_route
def test_a_stateless_server_says_the_same_through_the_guard(sdk, route):
    _, upstream = route

    directly = stateless_tour(sdk.client(("direct", upstream), STATELESS))

    assert [told["method"] for told in directly[-1]] == ["notifications/progress"] * 3 + [
        "notifications/message"
    ] * 3
    assert stateless_tour(sdk.client(route, STATELESS)) == directly


def test_a_stray_request_in_an_older_version_does_not_spoil_an_agents_stateless_requests(sandbox):
    """On stdio, the SDK keeps for ever to the version of the first request that it gets."""
    with (
        medium_for(sandbox, ["ana"], {"people": {"mcp": SDK_SERVER}}) as medium,
        medium.listening_guard("people") as url,
    ):
        without_handshake = HttpClient(url, medium.tokens["ana"], WITH_SESSIONS)
        assert "error" in without_handshake.ask("tools/list")

        result = HttpClient(url, medium.tokens["ana"], STATELESS).call("greet", {"name": "Ana"})

    assert "error" not in result
    assert text_of(result) == "Hello, Ana!"


@on_each_route
def test_a_stateless_subscription_hears_of_a_change(sdk, route):
    client = sdk.client(route, STATELESS)
    subscription = client.begin("subscriptions/listen", notifications={"toolsListChanged": True})
    client.wait_for("notifications/subscriptions/acknowledged")

    client.call("test_trigger_tool_change")

    changed = client.wait_for("notifications/tools/list_changed")
    assert changed["_meta"]["io.modelcontextprotocol/subscriptionId"] == subscription
    client.cancel(subscription)


@on_each_route
@in_each_version
def test_a_cancellation_reaches_the_server(sdk, route, version):
    client = sdk.client(route, version)
    name = agent_of(route, version)
    id = client.begin(
        "tools/call", name="wait_for_ever", arguments={"name": name}, _meta={"progressToken": name}
    )
    client.wait_for("notifications/progress", name)

    client.cancel(id)

    wait_until(lambda: sdk.last_call(route, version)[1].get("outcome") == "unknown", "the log has it")
    wait_until(
        lambda: name in client.call("list_cancelled")["structuredContent"]["names"], "the server stops"
    )
    assert not client.responses[id].done()


def accepted(**content):
    return {"action": "accept", "content": content}


@on_each_route
def test_the_rounds_of_a_call_that_needs_input_are_one_call_in_the_log(sdk, route):
    client = sdk.client(route, STATELESS)
    person = {"name": "Ana"}

    first = client.call(IN_ROUNDS, person)
    second = client.call(
        IN_ROUNDS, person, requestState=first["requestState"], inputResponses={"step1": accepted(name="Ana")}
    )
    last = client.call(
        IN_ROUNDS,
        person,
        requestState=second["requestState"],
        inputResponses={"step2": accepted(color="red")},
    )

    assert (first["resultType"], list(first["inputRequests"])) == ("input_required", ["step1"])
    assert (second["resultType"], list(second["inputRequests"])) == ("input_required", ["step2"])
    assert text_of(last) == "Ana likes red."
    calls = sdk.medium.calls(agent_of(route, STATELESS))
    assert [result["text"] for called, result in calls if called.endswith(IN_ROUNDS)] == ["Ana likes red."]


def test_a_call_does_not_wait_for_one_whose_client_never_gave_the_input(sdk):
    client = sdk.client(("stdio", "url"), STATELESS)
    assert client.call(IN_ROUNDS, {"name": "Ben"})["resultType"] == "input_required"

    assert text_of(client.call("greet", {"name": "Ben"})) == "Hello, Ben!"


@on_each_route
def test_a_stateless_task_gets_its_input_and_is_logged_when_it_ends(sdk, route):
    client = sdk.client(route, STATELESS)
    id = client.call("confirm_delete", {"filename": "old.log"})["taskId"]
    wait_until(lambda: client.ask("tasks/get", taskId=id)["status"] == "input_required", "the task asks")
    assert sdk.last_call(route, STATELESS)[1] == {}

    client.ask("tasks/update", taskId=id, inputResponses={"confirm": accepted(confirm=True)})

    logged = wait_until(lambda: sdk.last_call(route, STATELESS)[1], "the task's end is in the log")
    result = client.ask("tasks/get", taskId=id)["result"]
    assert text_of(result) == logged["text"] == 'Deleted: {"confirm": true}'


@pytest.mark.parametrize(
    ("arguments", "headers"),
    [
        (
            {"region": "eu-west", "shard": 7, "urgent": True},
            {"region": "eu-west", "shard": "7", "urgent": "true"},
        ),
        ({"owner": {"team": "ops"}, "region": None}, {"team": "ops"}),
        ({"region": "Tromsø"}, {"region": "=?base64?VHJvbXPDuA==?="}),
        ({"region": " a\r\nb"}, {"region": "=?base64?IGENCmI=?="}),
        ({"region": ""}, {"region": ""}),
    ],
    ids=["plain", "nested", "not-ascii", "line-break", "empty"],
)
def test_the_stdio_door_repeats_marked_arguments_in_the_headers_for_a_url(sdk, arguments, headers):
    client = sdk.client(("stdio", "url"), STATELESS)

    shown = client.call("show_headers", arguments)["structuredContent"]

    assert shown == {f"mcp-param-{name}": value for name, value in headers.items()}


@pytest.mark.parametrize("door", ["stdio", "listen"])
def test_a_result_comes_though_the_server_hangs_up_and_waits_to_be_called_back(sdk, door):
    route = (door, "url")

    result = sdk.client(route, WITH_SESSIONS).call("test_reconnection")

    assert text_of(result) == sdk.last_call(route, WITH_SESSIONS)[1]["text"] == "Reconnected."


@pytest.mark.parametrize("door", ["direct", "listen"])
def test_a_client_that_loses_the_stream_of_a_call_resumes_it_and_gets_the_result(sdk, door):
    client = sdk.client((door, "url"), WITH_SESSIONS)
    id = client.begin("tools/call", name="test_sampling", arguments={"prompt": "The capital of France?"})
    client.wait_for("sampling/createMessage")

    client.hang_up(id)
    client.listen(after=client.last_event)
    client.answer(client.heard[-1], ANSWERS["sampling/createMessage"])

    assert text_of(client.outcome(id)) == "LLM response: Paris"


@pytest.mark.parametrize("door", ["stdio", "listen"])
def test_a_process_that_dies_is_replaced_by_one_that_has_had_the_handshake(sdk, door):
    client = sdk.client((door, "mcp"), WITH_SESSIONS)
    before = client.call("show_process")["structuredContent"]
    id = client.begin(
        "tools/call", name="wait_for_ever", arguments={"name": "x"}, _meta={"progressToken": "doomed"}
    )
    client.wait_for("notifications/progress", "doomed")

    os.kill(before["id"], signal.SIGKILL)

    assert "unknown" in text_of(client.outcome(id))
    after = client.call("show_process")["structuredContent"]
    assert after["id"] != before["id"]
    assert after["client"] == before["client"] == "tester"


def test_when_a_url_forgets_its_sessions_the_stdio_door_opens_another_and_a_client_on_http_is_told(sandbox):
    port = free_port()
    server = {"url": address(port), "about": "host/{name}"}
    with (
        medium_for(sandbox, ["ana", "ben"], {"hosts": server}) as medium,
        medium.client("stdio", "hosts", "ana", WITH_SESSIONS) as ana,
        medium.client("listen", "hosts", "ben", WITH_SESSIONS) as ben,
    ):
        with sdk_server_on(sandbox, port):
            for client in [ana, ben]:
                client.open()
                assert text_of(client.call("greet", {"name": "db-7"})) == "Hello, db-7!"

        assert "The call was not made" in text_of(ana.call("greet", {"name": "db-7"}))

        with sdk_server_on(sandbox, port):
            at_once = [ana.begin("tools/call", name="greet", arguments={"name": name}) for name in "abc"]
            assert [text_of(ana.outcome(id)) for id in at_once] == ["Hello, a!", "Hello, b!", "Hello, c!"]

            forgotten = ben.begin("tools/call", name="greet", arguments={"name": "db-7"})
            assert "error" in ben.outcome(forgotten)
            assert ben.statuses[forgotten] == 404
            del ben.headers["Mcp-Session-Id"]
            ben.open()
            assert text_of(ben.call("greet", {"name": "db-7"})) == "Hello, db-7!"
