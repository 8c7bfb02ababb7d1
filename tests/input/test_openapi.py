"""Calls generated from the server's own OpenAPI document get the replies that it documents."""

import json
from collections import defaultdict

import hypothesis
import pytest
import schemathesis
from hypothesis import strategies as st
from schemathesis import GenerationMode, checks

from probes import edit, intent, message, proposal, task
from product import IS_LONG, PATIENCE_S, SEED, TEAM, Reply, draft

EXAMPLES = 150 if IS_LONG else 8
SETTINGS = hypothesis.settings(
    max_examples=EXAMPLES,
    database=None,
    deadline=None,
    suppress_health_check=list(hypothesis.HealthCheck),
    # Calls change the space, so a failure can't be replayed to shrink it.
    phases=[hypothesis.Phase.generate],
)
RULES = 'incidents.group_by = ["alertname"]\nagents.cy = {}\n'
SPACE = "/v1/spaces/{space}"
PREVIEW = f"POST {SPACE}/erasure-preview"
# These would spoil the calls that follow, so they come last, in this order.
LAST = [
    f"DELETE {SPACE}/agents/{{agent}}",
    f"PUT {SPACE}",
    f"DELETE {SPACE}/archive",
    f"PUT {SPACE}/archive",
    f"DELETE {SPACE}",
]
RPC = {"jsonrpc": "2.0", "id": 1}
# Bodies that generation can't find, since the document says only "a string" or "any JSON".
BODIES = {
    f"PUT {SPACE}": TEAM + RULES,
    f"POST {SPACE}/events": [message(), task()],
    f"POST {SPACE}/alerts": {"alerts": [{"labels": {"alertname": "down"}}]},
    f"POST {SPACE}/mcp": RPC | {"method": "tools/list"},
    f"POST {SPACE}/a2a": RPC | {"method": "ListTasks", "params": {}},
    f"PUT {SPACE}/webhooks/{{webhook}}": {"url": "http"},
    f"PUT {SPACE}/artifacts/{{artifact}}": b"\xff",
}
QUERIES = {"agent": "bo", "class": "sql", "q": "words"}
HEADERS = {"mcp": {"Accept": "application/json, text/event-stream"}}


schemathesis.serializer.alias("application/toml", "text/plain")


def furnish(space, mock, by):
    """Fills every list, so that the schemas of their items are checked. It gives names that exist."""
    space.apply(RULES).accepted()
    space.call("PUT", "/webhooks/w", {"url": mock.url}, "admin").accepted()
    space.call("PUT", "/artifacts/a", "text").accepted()
    finding = {"topic": "t", "envelope": {"about": ["host/b"]}}
    space.post([task(), draft("task.take"), intent(), edit(text="words\n"), proposal()]).accepted()
    space.post([draft("group.form", title="g"), draft("claim", conclusion="up", **finding)]).accepted()
    space.post([draft("claim", conclusion="down", **finding), message(needs_human=True)], "bo").accepted()
    seq = space.post(message("words"), by).accepted()["seq"]
    request = draft("request", text="words", envelope={"to": [by]})
    return {
        "space": space.name,
        "seq": seq,
        "task": space.post(task(), by).accepted()["seq"],
        "question": space.post(request, "bo").accepted()["seq"],
        "doc": "d",
        "artifact": "a",
        "agent": "cy",
        "role": "member",
        "webhook": "w",
    }


def kept_on(url, value):
    """The value, with the mock's address for every text that could be one."""
    if isinstance(value, dict):
        return {key: kept_on(url, inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [kept_on(url, inner) for inner in value]
    return url if isinstance(value, str) and ("http" in value.lower() or "//" in value) else value


class Caller:
    def __init__(self, space, mock, by):
        self.space, self.mock, self.by = space, mock, by
        self.known, self.statuses, self.failures = furnish(space, mock, by), defaultdict(set), {}

    def call(self, case):
        label = case.operation.label
        if "webhooks" in label:
            case.body = kept_on(self.mock.url, case.body)
        if (
            label.endswith("brief")
            and isinstance(case.body, dict)
            and isinstance(case.body.get("wait_s"), int | float)
        ):
            case.body["wait_s"] = min(case.body["wait_s"], 0.01)
        headers = {"Authorization": f"Bearer {self.space.tokens[self.by]}"} | HEADERS.get(
            label.split("/")[-1], {}
        )
        reply = case.call(self.space.server.url, self.space.server.http, headers=headers, timeout=PATIENCE_S)
        self.statuses[label].add(reply.status_code)
        try:
            case.validate_response(reply, checks=conformance())
            if "application/problem+json" in reply.headers.get("content-type", []):
                Reply(False, reply.content, reply.status_code).refused()
        except (AssertionError, BaseExceptionGroup) as failure:
            self.failures.setdefault(f"{label}: {reply.status_code}", explained(failure, case))

    def call_plainly(self, operation):
        path = {name: value for name, value in self.known.items() if f"{{{name}}}" in operation.path}
        if operation.path.endswith("/tasks/{seq}"):
            path["seq"] = self.known["task"]
        if operation.path.endswith("/inbox/{seq}"):
            path["seq"] = self.known["question"]
        query = {it.name: QUERIES[it.name] for it in operation.query if it.is_required}
        bodies = BODIES | {PREVIEW: {"event": self.known["seq"], "fields": ["text"]}}
        body = {"body": bodies.get(operation.label, {})} if operation.body else {}
        self.call(operation.Case(path_parameters=path, query=query, **body))

    def call_generated(self, operation, mode):
        @hypothesis.seed(SEED)
        @SETTINGS
        @hypothesis.given(operation.as_strategy(generation_mode=mode), st.booleans())
        def generate(case, keeps_names):
            for name in case.path_parameters or {}:
                if name == "space" or not keeps_names:
                    case.path_parameters[name] = self.known[name]
            self.call(case)

        try:
            generate()
        except hypothesis.errors.Unsatisfiable:
            # Nothing breaks a schema that says only "a string" or "any JSON".
            if mode.is_positive:
                raise

    def check(self):
        report = "\n\n".join(f"{call}\n{why}" for call, why in self.failures.items())
        assert not report, report


def explained(failure, case):
    causes = "\n".join(str(cause)[:700] for cause in getattr(failure, "exceptions", [failure]))
    return f"{causes}\nfor {ascii((case.path_parameters, case.query, case.body))[:700]}"


def load(document):
    schema = schemathesis.openapi.from_dict(document)
    schema.config.generation.update(with_security_parameters=False)
    return schema


def conformance():
    checks.load_all_checks()
    names = [
        "not_a_server_error",
        "status_code_conformance",
        "content_type_conformance",
        "response_schema_conformance",
    ]
    return checks.CHECKS.get_by_names(names)


@pytest.mark.parametrize("by", ["admin", "ana"])
def test_generated_calls_get_documented_replies(space, mock, by):
    document = space.server.call("GET", "/v1/openapi.json").accepted()
    operations = [result.ok() for result in load(document).get_all_operations()]
    operations.sort(key=lambda it: LAST.index(it.label) if it.label in LAST else -1)
    caller = Caller(space, mock, by)
    for operation in operations:
        caller.call_plainly(operation)
        if operation.body or operation.query or len(operation.path_parameters) > 1:
            for mode in GenerationMode:
                caller.call_generated(operation, mode)
    space.apply("").accepted()

    for operation in operations:
        statuses = caller.statuses[operation.label]
        # A call that never gets in would pass every check.
        is_admins = "admin" in operation.definition.raw["summary"].lower()
        is_barred = by != "admin" and (is_admins or operation.label == PREVIEW)
        assert 401 not in statuses, operation.label
        assert 403 in statuses if is_barred else min(statuses) < 300, (operation.label, statuses)
    caller.check()


def narrowed(document, type, body):
    """The document with one route, which posts drafts of that type."""
    body = json.loads(json.dumps(body).replace("#/$defs/", "#/components/schemas/"))
    components = document["components"] | {
        "schemas": document["components"]["schemas"] | body.pop("$defs", {})
    }
    properties = {"type": {"const": type}, "about": {"const": ["host/c"]}, "body": body}
    schema = {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
    post = document["paths"][f"{SPACE}/events"]["post"] | {
        "requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}
    }
    return document | {"components": components, "paths": {f"{SPACE}/events": {"post": post}}}


def test_drafts_generated_from_each_types_schema_get_documented_replies(space, mock):
    document = space.server.call("GET", "/v1/openapi.json").accepted()
    caller = Caller(space, mock, "admin")
    for type, body in space.get("/types", by="admin").accepted()["types"].items():
        schema = load(narrowed(document, type, body))
        caller.call_generated(schema[f"{SPACE}/events"]["POST"], GenerationMode.POSITIVE)
    caller.check()
    assert {201, 422} <= caller.statuses[f"POST {SPACE}/events"]
