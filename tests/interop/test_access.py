"""Every route, tool and method against every kind of caller. The table is in access.txt."""

import json
import re
from dataclasses import replace
from http.cookiejar import CookieJar, DefaultCookiePolicy
from pathlib import Path

import httpx
import pytest

from access_calls import calls, rpc
from access_scene import CALLERS, MEMBERS, NARROW, SECRET, Caller, Scene
from sandbox import CHECKOUT, TIMEOUT_S, Sandbox, wait_until

SPACE, CONSOLE = "/v1/spaces/{space}", "/console/{space}"
STATUSES = {"unauthenticated": "401", "denied": "403", "not_found": "404", "not_holder": "409"}


def read_table():
    lines = Path(__file__).with_name("access.txt").read_text(encoding="utf-8").splitlines()
    heading, *rows = [re.split(r"  +", line.strip()) for line in lines if line and not line.startswith("#")]
    assert heading == CALLERS
    return {row: dict(zip(CALLERS, cells, strict=True)) for row, *cells in rows}


TABLE = read_table()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    sandbox = Sandbox(tmp_path_factory.mktemp("access").resolve())
    # One caller's cookie must not go out with the next one's request.
    no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
    # A refusal that comes before the body is read may end its connection.
    options = {"cookies": no_cookies, "limits": httpx.Limits(max_keepalive_connections=0)}
    with (
        sandbox.serve(NARROW, "first") as url,
        httpx.Client(base_url=url, timeout=TIMEOUT_S, trust_env=False, **options) as http,
    ):
        yield http, (sandbox.repo / ".osmos/admin.token").read_text().strip()


@pytest.fixture
def scene(server):
    return Scene(*server)


def target(row):
    """The method and the path."""
    door, name = row.split()[:2]
    if door in ("MCP", "A2A"):
        return "POST", f"{SPACE}/{door.lower()}"
    return door, name.replace("…", SPACE).replace("~", CONSOLE)


def listed(*doors):
    return {tuple(row.split()[:2]) for row in TABLE if row.split()[0] in doors}


def send(scene, caller, row, call):
    """The reply and its text. Of a stream, that is the first frame with data."""
    method, path = target(row)
    names = {"doc": "notes", "artifact": "report", "webhook": "pager", "agent": "peer", "role": "guest"}
    path = call.path or path.format(space=scene.space, seq=caller.seqs[call.seq], **names) + call.query
    request = dict(call.request)
    headers = {"Origin": scene.url} | request.pop("headers", {})
    if path.startswith(("/v1/", "/metrics")):
        headers |= {"Authorization": f"Bearer {caller.token}"} if caller.token else {}
    if caller.cookie and not call.path:
        headers["Cookie"] = caller.cookie
    with scene.http.stream(method, path, headers=headers, **request) as reply:
        if reply.headers.get("content-type", "").startswith("text/event-stream"):
            return reply, next(line for line in reply.iter_lines() if line.startswith("data:"))
        reply.read()
        return reply, reply.text


def refusal(row, reply, text):
    """Its status, or None for a success."""
    if reply.is_error:
        if target(row)[1].startswith(("/v1/", "/metrics")) and reply.status_code != 405:
            assert STATUSES.get(reply.json()["code"]) == str(reply.status_code), text
        return str(reply.status_code)
    if target(row)[1].endswith(("/mcp", "/a2a")):
        message = json.loads(text.removeprefix("data:"))
        if "error" in message:
            assert "data" in message["error"], f"{row} let the caller in, and only then refused: {text}"
            return STATUSES.get(message["error"]["data"][0]["reason"].lower(), text)
        if message["result"].get("isError"):
            return STATUSES.get(message["result"]["structuredContent"]["code"], text)
    return None


def outcome(scene, caller, row, call):
    """A cell of the table, or else what went wrong."""
    call.prepare()
    before = scene.log()
    reply, text = send(scene, caller, row, call)
    after = scene.log()
    if status := refusal(row, reply, text):
        if after != before:
            return f"{status}, but the log changed"
        # A member's MCP result starts with its own mail, even when it is refused.
        if SECRET in text and not (row.startswith("MCP") and caller.name in MEMBERS):
            return f"{status}, but it shows the space: {text}"
        return status if "set-cookie" not in reply.headers else f"{status}, but it signs in"
    if caller.name not in MEMBERS and (SECRET in text or '"peer"' in text):
        return f"it shows the space to an outsider: {text}"
    if call.logs:
        senders = [event["from"] for event in after[len(before) :] if event["type"] == call.logs]
        return "ok" if senders in ([caller.name], ["osmos"]) else f"{call.logs} came from {senders}: {text}"
    if row == "DELETE …" and after is not None:
        return "the space is still there"
    if row.startswith("POST /sign-in"):
        cookie = reply.headers["set-cookie"].split(";")[0]
        text = scene.http.get("/", headers={"Cookie": cookie}).text
        # A link that outlives its token gives a cookie that opens nothing.
        if 'name="token"' in text:
            return "401"
    return "ok" if call.shows in f"{reply.headers.multi_items()}{text}" else f"no {call.shows} in {text}"


def attempt(scene, caller, row):
    return outcome(scene, caller, row, calls(scene, caller)[row])


@pytest.mark.parametrize("row", TABLE, ids=lambda row: row.replace("…", "SPACE").replace("~", "CONSOLE"))
def test_each_caller_gets_what_the_table_says(scene, row):
    assert {name: attempt(scene, scene.callers[name], row) for name in CALLERS} == TABLE[row]


def test_the_table_has_every_route(scene):
    paths = scene.http.get("/v1/openapi.json").json()["paths"]
    routes = {(method.upper(), path) for path, methods in paths.items() for method in methods}
    routes |= {("GET", f"{SPACE}/mcp"), ("DELETE", f"{SPACE}/mcp")}
    # No server lists its console, so that comes from the source.
    source = CHECKOUT / "crates/osmos-server/src"
    console = (source / "console/mod.rs").read_text()
    for name, path in re.findall(r'const (\w+): &str = (".*?");', console):
        console = console.replace(f".route({name},", f".route({path},")
    for prefix, part in zip([CONSOLE, ""], console.split("Router::new()")[1:], strict=True):
        for path, handlers in re.findall(r'\.route\(\s*"(.*?)",(.*)', part):
            methods = re.findall(r"\b(get|post|put|patch|delete|any|file)\(", handlers)
            routes |= {(method.replace("file", "get").upper(), prefix + path) for method in methods or ["?"]}
    assert {target(" ".join(row)) for row in listed("GET", "POST", "PUT", "DELETE")} == routes

    # A route that is added anywhere else escapes both lists.
    mounts = {
        str(file.relative_to(source)): len(re.findall(r"\.(?:route|nest)(?:_service)?\(", file.read_text()))
        for file in source.rglob("*.rs")
    }
    pages = len({path for _, path in routes if not path.startswith("/v1/") and path not in paths})
    assert {file: count for file, count in mounts.items() if count} == {
        "lib.rs": 2,
        "console/mod.rs": pages + 1,
    }


def test_the_table_has_every_a2a_method():
    source = (CHECKOUT / "crates/osmos-a2a/src/lib.rs").read_text()
    pairs = re.findall(r'\(\s*Method::\w+,\s*"(.+?)",\s*"(.+?)"', source)
    assert listed("A2A") == {("A2A", name) for pair in pairs for name in pair}


@pytest.mark.parametrize("name", MEMBERS)
def test_a_caller_is_offered_just_the_tools_that_the_table_gives_it(scene, name):
    reply = scene.ask(scene.callers[name].token, "POST", f"{scene.path}/mcp", **rpc("tools/list", {}))
    allowed = {tool for _, tool in listed("MCP") if TABLE[f"MCP {tool}"][name] == "ok"}
    assert {tool["name"] for tool in reply["result"]["tools"]} == allowed


def test_every_call_has_a_row(scene):
    assert calls(scene, scene.callers["agent"]).keys() == TABLE.keys()


@pytest.mark.parametrize("name", ["human", "admin"])
def test_a_sign_in_that_is_only_to_read_sees_the_same_pages_and_sends_no_form(scene, name):
    caller = scene.callers[name]
    caller = replace(caller, cookie=scene.sign_in(caller.token, read_only="on"))
    expected = {row: "403" if "/act" in row else cells[name] for row, cells in TABLE.items() if "~" in row}
    assert {row: attempt(scene, caller, row) for row in expected} == expected


def guarded_routes():
    """With the archiving ones last, since those that follow would meet an archive."""
    rows = [
        row for row in TABLE if TABLE[row]["none"] == "401" and target(row)[1].startswith(("/v1/", "/me"))
    ]
    return sorted(rows, key=lambda row: row in ("DELETE …", "DELETE …/archive"))


def test_the_admins_cookie_opens_no_route(scene):
    caller = replace(scene.callers["none"], cookie=scene.callers["admin"].cookie)
    assert {row: attempt(scene, caller, row) for row in guarded_routes()} == dict.fromkeys(
        guarded_routes(), "401"
    )


def test_an_invitation_only_joins_and_tells_what_its_role_could_do(scene):
    token = scene.admin("POST", "/roles/guest/invitations")["token"]
    caller = Caller("invited", token, seqs=scene.callers["none"].seqs)
    inputs = calls(scene, scene.callers["none"])
    outcomes = {
        row: outcome(scene, caller, row, inputs[row]) for row in guarded_routes() if row != "POST …/agents"
    }
    assert {row: it for row, it in outcomes.items() if it not in ("401", "403")} == {
        "GET /v1/spaces": "ok",
        "GET …/types": "ok",
        "POST …/mcp": "ok",
        "GET …/mcp": "405",
        "DELETE …/mcp": "405",
    }
    scene.admin("DELETE", "/archive")
    assert scene.ask(token, "POST", f"{scene.path}/agents", json={"name": "newcomer"})["agent"] == "newcomer"


def outcomes_at_the_routes(scene, token):
    """What a token gets that belongs to no caller of the table."""
    caller = Caller("outsider", token, seqs=scene.callers["none"].seqs)
    inputs = calls(scene, scene.callers["none"])
    return {row: outcome(scene, caller, row, inputs[row]) for row in guarded_routes()}


def signs_in(scene, token):
    reply = scene.http.post("/sign-in", data={"token": token}, headers={"Origin": scene.url})
    return "set-cookie" in reply.headers


def test_a_token_for_metrics_reads_and_changes_nothing_in_a_space(scene):
    token = scene.admin("POST", "/metrics-tokens")["token"]
    assert not signs_in(scene, token)
    outcomes = outcomes_at_the_routes(scene, token)
    assert {row: it for row, it in outcomes.items() if it not in ("401", "403")} == {
        "GET /metrics": "ok",
        # It learns the name of its space, which the metrics have too.
        "GET /v1/spaces": "ok",
    }


@pytest.mark.parametrize("route", ["/agents/human/tokens", "/roles/guest/invitations", "/metrics-tokens"])
def test_a_token_of_any_kind_opens_nothing_once_it_has_expired(scene, route):
    token = scene.admin("POST", route, json={"ttl_s": 1})["token"]
    wait_until(lambda: any(it["has_expired"] for it in scene.admin("GET", "/tokens")["tokens"]), "it expires")
    assert not signs_in(scene, token)
    assert outcomes_at_the_routes(scene, token) == dict.fromkeys(guarded_routes(), "401")
