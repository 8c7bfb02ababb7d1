"""The requests of a given size that the table of limits sends."""

import json

from bounds import LIMITS
from product import TEAM, draft, lines, names

EXPERIMENT = 'families = ["spec"]\nsingle = false\narms.chat.preset = "chat"\n'
REACTION = 'reactions.r = { when.type = "claim", task.title = "t", %s }\n'


def posting(make, by="ana"):
    return lambda space, n: space.post(make(n), by)


def adding(make, by="ana"):
    return lambda space, numbers: space.post([make(n) for n in numbers], by)


def calling(path, by="admin"):
    return lambda space, _: space.call("POST", path, by=by)


def applying(make):
    return lambda space, n: space.apply(make(n))


def reading(command, make):
    return lambda space, n: space.read(command, make(n))


def estimating(make):
    return lambda space, n: space.read("lab run --estimate", EXPERIMENT + make(n), "lab.toml")


def message(text="m", **envelope):
    return draft("message", text=text, envelope=envelope)


def task(**body):
    return draft("task", title="t", **body)


def intent(about="host/a", **body):
    return draft("intent", action="a", envelope={"about": [about]}, **body)


def proposal(**body):
    return draft("proposal", **{"question": "q", "options": ["a", "b"]} | body)


def edit(doc="d", **body):
    return draft("doc.edit", doc=doc, **body)


def filler(size):
    return ("some words " * (size // 11 + 1))[:size]


def text_of_body(size):
    return filler(size - len('{"text":""}'))


def padded(text, size):
    return text + " " * (size - len(text))


def nested(levels, key="a"):
    """As text, since Python can't write JSON that is very deep."""
    return f'{{"{key}":' * (levels - 1) + "{}" + "}" * (levels - 1)


def team_of_bytes(size):
    return padded("#", size - len(TEAM))


def tasks(space):
    return space.flood(task() for _ in range(LIMITS["LINKS"] + 1))


def cycled(seqs, count):
    return [seqs[n % len(seqs)] for n in range(count)]


def receipt(space):
    space.post(message(to=["ana"]), by="bo").accepted()
    return space.brief(by="ana").accepted()["receipt"]


def most_of_a_document(space):
    base = space.post(edit(text="middle\n")).accepted()["seq"]
    text = filler(LIMITS["DOC_BYTES"] * 3 // 4) + "\nmiddle\n"
    space.post(edit(text=text)).accepted()
    return base, len(text)


def grown_document(space, size):
    """By a merge, since no one body holds a whole document."""
    base, used = space.given
    return space.post(edit(text=f"middle\n{filler(size - used - 1)}\n", base=base))


def incident(space):
    return space.post(draft("incident.open", title="t", envelope={"about": ["host/a"]}), "admin").accepted()[
        "seq"
    ]


def hypotheses(space, numbers):
    return space.post(
        [draft("incident.hypothesis", text=f"h{n}", group=space.given) for n in numbers], "admin"
    )


def hypothesis(space):
    space.given = incident(space)
    return hypotheses(space, [0]).accepted()[0]["seq"]


def evidence(space, numbers):
    body = {"hypothesis": space.given, "supports": True}
    return space.post([draft("incident.evidence", text=f"e{n}", **body) for n in numbers], "admin")


def group(space):
    return space.post(draft("group.form", title="g", members=["bo"])).accepted()["seq"]


def plan(count):
    assignments = [{"agent": "bo", "title": title} for title in names(count)]
    return draft("group.plan", objectives=["o"], assignments=assignments)


def subscriptions(space, numbers):
    patch = {"subscribe": {f"s{n}": {"who": ["bo"], "about": [f"host/h{n}"]} for n in numbers}}
    return space.post(draft("protocol.propose", patch=patch), "admin")


def subagent(space, numbers):
    return space.call("POST", "/brief", headers={"Osmos-Subagent": f"sub{numbers[0]}"})


def webhook(space, numbers):
    # Nothing halts, so nothing is sent, and the address is the server's own.
    hook = {"url": f"{space.server.url}/healthz", "on": ["halt"]}
    return space.call("PUT", f"/webhooks/w{numbers[0]}", hook, by="admin")


def asked_approval(space, numbers):
    """A draft that waits for approval is refused too, so waiting counts here as accepted."""
    reply = space.post(intent(f"host/h{numbers[0]}"))
    reply.is_ok = reply.refused()["code"] == "awaiting_human"
    return reply


def alerts(space, count):
    return space.call("POST", "/alerts", {"alerts": [{"labels": {"alertname": "down"}}] * count})


def transcript(size):
    return padded(json.dumps([{"name": name, "content": "The answer is 4."} for name in "aba"]), size)


def page_length(space, count):
    return len(space.get(f"/events?limit={count}").accepted()["events"])


def notes_kept(space, count):
    space.flood(draft("note", text=f"kept{count}x{n}") for n in range(count))
    return space.brief(by="ana", fresh=True, budget=100_000).accepted()["text"].count(f"kept{count}x")


def claims_shown(space, count):
    about = f"host/h{count}"
    space.flood((draft("claim", text=f"found {n}", envelope={"about": [about]}) for n in range(count)), "bo")
    return len(space.post(intent(about)).refused()["claims"])


def made_by(space, cause):
    seq = space.post(cause).accepted()["seq"]
    events = space.get(f"/events?after={seq}&limit=1000", by="admin").accepted()["events"]
    return [event for event in events if event["type"] == "task"]


def makes_tasks(space, count):
    return bool(made_by(space, draft("claim", items=list(range(count)))))


def is_inline(space, size):
    return "text" in space.call("PUT", f"/artifacts/a{size}", filler(size)).accepted()["body"]


def has_version(space, back):
    return space.get(f"/docs/d?version={space.given[-back]}").settled() is True


def versions(space):
    return space.flood(edit(text=f"{n}\n") for n in range(LIMITS["DOC_VERSIONS"] + 200))


def agents(count):
    return lines("agents.n# = {}", count)


def all_of(schema, count):
    return f"types.t.schema = '{json.dumps({'allOf': [schema] * count})}'"


def waits(count):
    """Issues with that many waits in all. Each part of `whole` inherits its blockers."""

    def issue(id, needs=(), kind="blocks"):
        dependencies = [{"depends_on_id": other, "type": kind} for other in needs]
        return json.dumps({"id": id, "title": "t", "dependencies": dependencies})

    blockers = names(LIMITS["LINKS"])
    full, rest = divmod(count, len(blockers))
    parts = [issue(part, ["whole"], "parent-child") for part in names(full - 1, "p")]
    return "\n".join(
        [*map(issue, blockers), issue("whole", blockers), *parts, issue("rest", blockers[:rest])]
    )
