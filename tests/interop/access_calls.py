"""Valid input for each row of the table of access, and the proof that the call did its work."""

from collections.abc import Callable
from dataclasses import dataclass, field

from access_scene import NARROW, SECRET, draft


@dataclass
class Call:
    request: dict = field(default_factory=dict)
    # What is added to the row's path, or stands in its place.
    query: str = ""
    path: str | None = None
    # Which of the caller's seqs fills `{seq}` in the row's path.
    seq: str = "message"
    # A success has this text in its reply, or logs an event of this type.
    shows: str | None = None
    logs: str | None = None
    prepare: Callable = lambda: None


def calls(scene, caller):
    return routes(scene, caller) | pages(scene, caller) | tools(scene, caller) | methods(caller)


def routes(scene, caller):
    seqs, read = caller.seqs, Call(shows=SECRET)
    # Nothing in a scene has this topic, so nothing is sent.
    webhook = {"url": f"{scene.url}/healthz", "on": ["immune"]}
    own_space = f"{scene.space}-other" if caller.name == "foreign" else scene.space

    def post(type, **body):
        return Call({"json": draft(type, **body)}, logs=type)

    def first(method, path, **request):
        return lambda: scene.admin(method, path, **request)

    return {
        "GET /healthz": Call(shows='"ok"'),
        "GET /readyz": Call(shows='"ok"'),
        "GET /v1/openapi.json": Call(shows='"paths"'),
        "GET /metrics": Call(shows="osmos_events_total"),
        "GET /v1/spaces": Call(shows=f'"{own_space}"'),
        "PUT …": Call({"content": f"budget = 900\n{NARROW}"}, logs="team.set"),
        "DELETE …": Call(shows='"spaces"', prepare=first("PUT", "/archive")),
        "GET …": Call(shows=f'"you":"{caller.name}"'),
        "POST …/events": post("message", text="hello"),
        "POST …/events (answer)": post("answer", event=seqs["question"], text="yes"),
        "POST …/events (halt)": post("halt", reason=caller.name),
        "POST …/events (resume)": Call({"json": draft("resume")}, logs="resume", prepare=halting(scene)),
        "POST …/events (erase)": post("erase", event=seqs["message"], fields=["text"]),
        "POST …/erasure-preview": Call(
            {"json": {"event": seqs["message"], "fields": ["text"]}}, shows=f'"event":{seqs["message"]},'
        ),
        "POST …/events (another's hold)": post("intent.release", intent=seqs["peers_intent"]),
        "POST …/events (the medium's type)": post("notice", kind="freed", text="go on"),
        "GET …/events": read,
        "GET …/events (stream)": Call(
            {"headers": {"Accept": "text/event-stream"}}, f"?after={scene.claim - 1}", shows=SECRET
        ),
        "GET …/events/{seq}": read,
        "GET …/events/{seq}/delivery": Call(shows='"readers"'),
        "GET …/events/{seq}/why": Call(query="?agent=agent", shows='"verdict"'),
        "POST …/brief": Call({"json": {"fresh": True}}, shows=SECRET),
        "POST …/renew": Call(shows=f'"task":{seqs["held"]}'),
        "POST …/lapse": Call(logs="task.reopened"),
        "GET …/tasks": read,
        "GET …/tasks/{seq}": Call(seq="task", shows=SECRET),
        "GET …/claims": read,
        "GET …/inbox": read,
        "GET …/inbox/{seq}": Call(seq="question", shows='"rivals"'),
        "GET …/dissent": Call(shows='"events"'),
        "GET …/types": Call(shows='"types":{}' if caller.name == "viewer" else '"message"'),
        "GET …/docs": Call(shows='"notes"'),
        "GET …/docs/{doc}": read,
        "GET …/docs/{doc}/history": read,
        "GET …/artifacts": Call(shows='"report"'),
        "GET …/artifacts/{artifact}": read,
        "PUT …/artifacts/{artifact}": Call(
            {"content": b"\0\xff"}, f"-{caller.name}", logs="artifact.submitted"
        ),
        "GET …/groups": read,
        "POST …/alerts": Call(
            {"json": {"alerts": [{"labels": {"alertname": caller.name}}]}}, logs="incident.alert"
        ),
        "GET …/who": Call(query="?class=sql", shows='"agents"'),
        "GET …/search": Call(query=f"?q={SECRET}", shows='"excerpt"'),
        "POST …/mcp": Call(rpc("tools/list", {}), shows='"brief"'),
        "GET …/mcp": Call(),
        "DELETE …/mcp": Call(),
        "GET …/.well-known/agent-card.json": Call(shows='"skills"'),
        "POST …/a2a": Call(rpc("ListTasks", {}), shows=SECRET),
        "POST …/console-links": Call(shows="/sign-in/"),
        "GET …/webhooks": Call(shows='"pager"', prepare=first("PUT", "/webhooks/pager", json=webhook)),
        "PUT …/webhooks/{webhook}": Call({"json": webhook}, logs="webhook.set"),
        "DELETE …/webhooks/{webhook}": Call(
            logs="webhook.set", prepare=first("PUT", "/webhooks/pager", json=webhook)
        ),
        "PUT …/archive": Call(shows='"archived":true'),
        "DELETE …/archive": Call(shows='"archived":false', prepare=first("PUT", "/archive")),
        "POST …/agents": Call({"json": {"role": "guest"}}, logs="agent.joined"),
        "DELETE …/agents/{agent}": Call(logs="agent.removed"),
        "GET …/tokens": Call(shows='"holder":"peer"'),
        "POST …/metrics-tokens": Call(logs="token.issued"),
        "DELETE …/metrics-tokens": Call(logs="token.revoked", prepare=first("POST", "/metrics-tokens")),
        "POST …/agents/{agent}/tokens": Call(logs="token.issued"),
        "DELETE …/agents/{agent}/tokens": Call(logs="token.revoked"),
        "POST …/roles/{role}/invitations": Call(logs="token.issued"),
        "DELETE …/roles/{role}/invitations": Call(
            logs="token.revoked", prepare=first("POST", "/roles/guest/invitations")
        ),
    }


def pages(scene, caller):
    seqs, read = caller.seqs, Call(shows=SECRET)
    links = {"none": f"/sign-in/made-up.{scene.space}", "revoked": scene.revoked_link}
    link = links.get(caller.name) or scene.link(caller.token)
    home = f"/console/{scene.space}{'-other' if caller.name == 'foreign' else ''}/"

    def form(type, prepare=lambda: None, **fields):
        return Call({"data": {"type": type, **fields}}, logs=type, prepare=prepare)

    return {
        "GET /": Call(shows='name="token"' if caller.name in links else home),
        "POST /sign-in": Call({"data": {"token": caller.token or ""}}, shows=home),
        "GET /sign-in/{code}": Call(path=link, shows='method="post"'),
        "POST /sign-in/{code}": Call(path=link, shows=home),
        "POST /sign-out": Call(shows="Max-Age=0" if caller.cookie else "('location', '/')"),
        "GET /console.css": Call(shows="text/css"),
        "GET /console.js": Call(shows="text/javascript"),
        "GET /console.svg": Call(shows="<svg"),
        "GET ~/now": read,
        "GET ~/glance": read,
        "GET ~/claims": read,
        "GET ~/inbox": read,
        "GET ~/questions/{seq}": Call(seq="question", shows=SECRET),
        "GET ~/incidents": read,
        "GET ~/incidents/{seq}": Call(seq="incident", shows=SECRET),
        "GET ~/timeline": read,
        "GET ~/events/{seq}": read,
        "GET ~/events/{seq} (task)": Call(seq="task", shows=SECRET),
        "GET ~/confirm (veto)": Call(query=f"?type=veto&subject={seqs['task']}", shows=SECRET),
        "GET ~/confirm (cancel)": Call(query=f"?type=task.cancel&subject={seqs['task']}", shows=SECRET),
        "GET ~/work": read,
        "GET ~/document": Call(query="?name=notes", shows=SECRET),
        "GET ~/artifact": Call(query="?name=report", shows=SECRET),
        "GET ~/download": Call(query="?name=report", shows=SECRET),
        "GET ~/agents": Call(shows="peer"),
        "GET ~/agent": Call(query="?name=peer", shows=SECRET),
        "GET ~/see-as": Call(query="?agent=agent", shows=SECRET),
        "GET ~/protocol": Call(shows="peer"),
        "GET ~/pulse": Call(shows="data:"),
        "POST ~/act": form("message", text="hello"),
        "POST ~/act (task)": form("task", text=f"Work for {caller.name}"),
        "POST ~/act (retry)": Call({"data": {"type": "retry", "task": seqs["cancelled"]}}, logs="task"),
        "POST ~/act (answer)": form("answer", event=seqs["question"], text="yes"),
        "POST ~/act (halt)": form("halt", reason=caller.name),
        "POST ~/act (resume)": form("resume", halting(scene)),
        "POST ~/act (end of an incident)": form("group.dissolve", group=seqs["incident"], summary="over"),
        "POST ~/act (another's hold)": form("intent.release", intent=seqs["peers_intent"]),
    }


def tools(scene, caller):
    seqs = caller.seqs

    def tool(name, arguments, **proof):
        return Call(rpc("tools/call", {"name": name, "arguments": arguments}), **proof)

    answer = {"type": "answer", "body": {"event": seqs["question"], "text": "yes"}}
    return {
        "MCP brief": tool("brief", {"fresh": True}, shows=SECRET),
        "MCP status": tool("status", {}, shows="notes"),
        "MCP read": tool("read", {"event": scene.claim}, shows="host/db"),
        "MCP search": tool("search", {"query": SECRET}, shows="notes"),
        "MCP send": tool("send", {"text": "hello"}, logs="message"),
        "MCP claim": tool("claim", {"text": "it is slow", "about": ["host/web"]}, logs="claim"),
        "MCP add_task": tool("add_task", {"title": f"Work for {caller.name}"}, logs="task"),
        "MCP take_task": tool("take_task", {"task": seqs["peers_task"]}, logs="task.take"),
        "MCP finish_task": tool("finish_task", {"task": seqs["held"], "text": "done"}, logs="task.done"),
        "MCP hold": tool("hold", {"about": [f"host/{caller.name}"], "action": "restart"}, logs="intent"),
        "MCP edit_doc": tool("edit_doc", {"doc": f"by-{caller.name}", "text": "a line"}, logs="doc.edit"),
        "MCP post": tool("post", {"type": "note", "body": {"text": "remember"}}, logs="note"),
        "MCP post (answer)": tool("post", answer, logs="answer"),
        "MCP post (halt)": tool("post", {"type": "halt", "body": {"reason": caller.name}}, logs="halt"),
    }


def methods(caller):
    """The server reads the shapes of both versions under either name."""
    seqs = caller.seqs
    own = {"id": str(seqs["task"])}

    def sending(part, **more):
        message = {"messageId": caller.name, "role": "ROLE_USER", "parts": [part], **more}
        return {"message": message, "configuration": {"returnImmediately": True}}

    work = sending({"text": f"Work for {caller.name}"})
    answer = sending({"data": {"event": seqs["question"], "approve": True}}, taskId=own["id"])
    rows = [
        ("SendMessage", "message/send", "", work, {"logs": "task"}),
        ("SendMessage", "message/send", " (answer)", answer, {"logs": "answer"}),
        ("SendStreamingMessage", "message/stream", "", work, {"logs": "task"}),
        ("GetTask", "tasks/get", "", own, {"shows": SECRET}),
        ("ListTasks", "tasks/list", "", {}, {"shows": SECRET}),
        ("CancelTask", "tasks/cancel", "", own, {"logs": "task.cancel"}),
        (
            "CancelTask",
            "tasks/cancel",
            " (another's)",
            {"id": str(seqs["peers_task"])},
            {"logs": "task.cancel"},
        ),
        ("SubscribeToTask", "tasks/resubscribe", "", own, {"shows": SECRET}),
        ("GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard", "", {}, {"shows": "peer"}),
    ]
    return {
        f"A2A {name}{case}": Call(rpc(name, params), **proof)
        for *names, case, params, proof in rows
        for name in names
    }


def halting(scene):
    return lambda: scene.post(scene.admin_token, draft("halt", reason="a drill"))


def rpc(method, params):
    return {"json": {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}}
