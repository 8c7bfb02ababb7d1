"""Each limit that input can reach, by each way in.

A size gives `too_large`, and a cap `throttled`. A number out of range, a malformed name and a fault
in a TOML file give `invalid`.
"""

import json

import probes as p
from bounds import LIMITS, Cap, Clamp, Size, Switch
from probes import (
    adding,
    applying,
    calling,
    edit,
    estimating,
    intent,
    message,
    posting,
    proposal,
    reading,
    task,
)
from product import TEAM, draft, lines, names

BAD, U64, MIB = "invalid", 2**64 - 1, 1 << 20
HOST = {"about": ["host/a"]}
CROWD = p.agents(LIMITS["LINKS"] + 1)
FULL = p.agents(LIMITS["AGENTS"] - 3)
ALERTING = '[incidents]\ngroup_by = ["alertname"]\n'
EVOLVING = 'evolve.rule = "human"\n'
RUN = "lab run --estimate"

TABLE = [
    Size("BODY_BYTES", "message", posting(lambda n: message(p.text_of_body(n))), far=7 * MIB),
    Size("BODY_LEVELS", "body", posting(lambda n: f'{{"type":"claim","body":{p.nested(n)}}}'), far=500_000),
    Size(
        "BODY_LEVELS",
        "schema",
        applying(lambda n: f"types.t.schema = '{p.nested(n, 'not')}'"),
        BAD,
        far=100_000,
    ),
    Size(
        "BODY_LEVELS",
        "path",
        posting(lambda n: edit(ops=[{"op": "add", "path": "/a" * n, "value": 1}])),
        far=400_000,
    ),
    Size("FINDING_BYTES", "claim", posting(lambda n: draft("claim", text=p.text_of_body(n), envelope=HOST))),
    Size("BATCH_DRAFTS", "array", posting(lambda n: [message(text) for text in names(n)]), far=100_000),
    Size("REQUEST_BYTES", "post", posting(lambda n: p.padded(json.dumps(message()), n)), far=100 * MIB),
    Size("REQUEST_BYTES", "brief", lambda s, n: s.call("POST", "/brief", p.padded("{}", n)), far=100 * MIB),
    Size(
        "REQUEST_BYTES",
        "alerts",
        lambda s, n: s.call("POST", "/alerts", p.padded('{"alerts":[]}', n)),
        far=100 * MIB,
    ),
    Size("TEAM_BYTES", "route", applying(p.team_of_bytes)),
    Size("TEAM_BYTES", "check", reading("check", lambda n: TEAM + p.team_of_bytes(n))),
    Size("TEAM_BYTES", "lab", reading(RUN, lambda n: p.padded(p.EXPERIMENT, n))),
    Size("NAME_CHARS", "space", lambda s, n: s.server.call("PUT", "/v1/spaces/" + "s" * n, TEAM), BAD),
    Size("NAME_CHARS", "agent", applying(lambda n: f"agents.{'a' * n} = {{}}"), BAD, far=500_000),
    Size(
        "NAME_CHARS",
        "joiner",
        lambda s, n: s.call("POST", "/agents", {"name": "a" * n}, "admin"),
        BAD,
        far=MIB,
    ),
    Size("NAME_CHARS", "role", applying(lambda n: f"agents.cy.roles = ['{'r' * n}']"), BAD, far=500_000),
    Size("NAME_CHARS", "room", applying(lambda n: f"rooms.{'r' * n}.members = ['ana']"), BAD, far=500_000),
    Size("NAME_CHARS", "type", applying(lambda n: f"types.{'t' * n}.schema = {{}}"), BAD, far=500_000),
    Size("NAME_CHARS", "document", posting(lambda n: edit("d" * n, text="t")), BAD, far=500_000),
    Size("LABEL_BYTES", "resource", posting(lambda n: message(about=["r/".ljust(n, "r")])), far=MIB),
    Size("LABEL_BYTES", "key", posting(lambda n: message(key="k" * n)), far=MIB),
    Size("LABEL_BYTES", "topic", posting(lambda n: draft("claim", topic="t" * n)), far=500_000),
    Size("LABEL_BYTES", "class", posting(lambda n: draft("agent.declare", classes=["c" * n])), far=500_000),
    Size("LINKS", "to", posting(lambda n: message(to=names(n))), team=CROWD, far=500_000),
    Size(
        "LINKS",
        "parents",
        lambda s, n: s.post(message(parents=p.cycled(s.given, n))),
        given=p.tasks,
        far=500_000,
    ),
    Size("LINKS", "after", lambda s, n: s.post(task(after=p.cycled(s.given, n))), given=p.tasks, far=100_000),
    Size(
        "LINKS",
        "parts",
        lambda s, n: s.post(task(parts=p.cycled(s.given, n))),
        given=p.tasks,
        far=100_000,
        team="limits = { fan_out = 5000, tree_tasks = 5000 }",
    ),
    Size("LINKS", "takers", posting(lambda n: task(takers=names(n))), team=CROWD, far=50_000),
    Size(
        "RECEIPTS",
        "ack",
        lambda s, n: s.post(message(ack=" ".join([s.given] * n))),
        given=p.receipt,
        far=10_000,
    ),
    Size("ABOUT", "about", posting(lambda n: message(about=names(n, "host/"))), far=200_000),
    Size("AGENTS", "team", applying(lambda n: p.agents(n - 2)), BAD, far=40_000),
    Cap("AGENTS", "joins", calling("/agents"), team=FULL, used=LIMITS["AGENTS"] - 1, batch=1),
    Cap("TOKENS", "tokens", calling("/agents/bo/tokens"), used=1, batch=1, long=True),
    Cap("TOKENS", "invitations", calling("/roles/member/invitations"), batch=1),
    Cap("OPEN_TASKS", "tasks", adding(lambda n: task()), long=True),
    Size("OPEN_TASKS", "import", reading("import --dry-run", lambda n: lines("- [ ] t#", n)), far=100_000),
    Cap("LIVE_CLAIMS", "claims", adding(lambda n: draft("claim", n=n)), long=True),
    Cap("INTENTS", "intents", adding(lambda n: intent(f"host/h{n}", ttl_s=9_999)), long=True),
    Cap(
        "OPEN_QUESTIONS",
        "requests",
        adding(lambda n: draft("request", text=f"r{n}", envelope={"to": ["bo"]})),
        long=True,
    ),
    Cap("OPEN_QUESTIONS", "questions", adding(lambda n: message(f"q{n}", needs_human=True)), long=True),
    Cap("UNREAD", "mail", adding(lambda n: message(f"m{n}", to=["bo"])), long=True),
    Clamp("NOTES", "notes", p.notes_kept),
    Size("BUDGET_MIN", "brief", lambda s, n: s.brief(budget=n), BAD, far=0),
    Size("BUDGET_MIN", "team", applying(lambda n: f"budget = {n}"), BAD, far=-(2**63)),
    Size("BUDGET_MAX", "team", applying(lambda n: f"budget = {n}"), BAD, far=2**63 - 1),
    Clamp("PAGE_EVENTS", "page", p.page_length, given=p.tasks, far=U64),
    Clamp("STALE_PAGE_CLAIMS", "refusal", p.claims_shown),
    Size("TASK_RETRIES", "task", posting(lambda n: task(retries=n)), BAD, far=U64),
    Size(
        "TASK_RETRIES", "template", applying(lambda n: p.REACTION % f"task.retries = {n}"), BAD, far=2**63 - 1
    ),
    Size("DURATION_S", "lease", posting(lambda n: task(lease_s=n)), BAD, far=U64),
    Size("DURATION_S", "task's deadline", posting(lambda n: task(deadline_s=n)), BAD, far=U64),
    Size("DURATION_S", "claim", posting(lambda n: draft("claim", ttl_s=n)), BAD, far=U64),
    Size("DURATION_S", "intent", posting(lambda n: intent(ttl_s=n)), BAD, far=U64),
    Size("DURATION_S", "start", posting(lambda n: intent(start=f"+{n}s")), BAD, far=U64),
    Size("DURATION_S", "proposal", posting(lambda n: proposal(deadline_s=n)), BAD, far=U64),
    Size(
        "DURATION_S", "template", applying(lambda n: p.REACTION % f"task.lease_s = {n}"), BAD, far=2**63 - 1
    ),
    Size(
        "DURATION_S",
        "breaker",
        applying(lambda n: f"breakers = [{{on='cost', limit=1, pause_s={n}}}]"),
        BAD,
        far=2**63 - 1,
    ),
    Cap("SUBAGENTS", "subagents", p.subagent, batch=1),
    Cap("DOCS", "documents", adding(lambda n: edit(f"d{n}", text="t"))),
    Size("DOC_BYTES", "document", p.grown_document, given=p.most_of_a_document, far=MIB * 3 // 2),
    Cap(
        "DOCS_BYTES",
        "documents",
        adding(lambda n: edit(f"d{n}", text=p.filler(MIB // 2))),
        batch=8,
        each=MIB // 2,
        long=True,
    ),
    Size("DOC_LINES", "document", posting(lambda n: edit(text="\n".join(["l"] * n))), far=300_000),
    Switch("DOC_VERSIONS", "versions", p.has_version, given=p.versions, far=1_200),
    Size(
        "DOC_OPS",
        "edit",
        posting(lambda n: edit(ops=[{"op": "add", "path": "/a", "value": 1}] * n)),
        far=20_000,
    ),
    Size("ARTIFACT_BYTES", "upload", lambda s, n: s.call("PUT", "/artifacts/a", bytes(n)), far=100 * MIB),
    Switch("INLINE_BYTES", "upload", p.is_inline),
    Cap(
        "ARTIFACTS",
        "artifacts",
        adding(lambda n: draft("artifact.submitted", artifact=f"a{n}", text="t")),
        long=True,
    ),
    Size(
        "RULES",
        "reactions",
        applying(lambda n: lines("reactions.r# = { when.type = 'claim', task.title = 't' }", n)),
        BAD,
    ),
    Size(
        "RULES",
        "triggers",
        applying(lambda n: "reactions.r = { task.title = 't', when = [%s] }" % ("{type='claim'}," * n)),
        BAD,
    ),
    Size("RULES", "phases", applying(lambda n: f"phases = {names(n)}"), BAD),
    Size("RULES", "runbooks", applying(lambda n: lines("runbooks.r#.steps = [{ title = 't' }]", n)), BAD),
    Size("RULES", "steps", applying(lambda n: lines("[[runbooks.r.steps]]\ntitle = 't#'", n)), BAD),
    Size("RULES", "tools", applying(lambda n: lines("tools.t#.command = ['true']", n)), BAD),
    Size("RULES", "breakers", applying(lambda n: lines("[[breakers]]\non = 'cost'\nlimit = ^", n)), BAD),
    Size("RULES", "approvals", applying(lambda n: lines("[[approve]]\nactions = ['a#']", n)), BAD),
    Switch("REACTION_TASKS", "each", p.makes_tasks, team=p.REACTION % "each = 'items'", far=100_000),
    Size(
        "SIGNALS",
        "quorum",
        applying(lambda n: p.REACTION % f"quorum = {{ agents = {n}, window_s = 9 }}"),
        BAD,
    ),
    Size("SCHEMA_OBJECTS", "schema", applying(lambda n: p.all_of({}, n - 1)), BAD),
    Size("SCHEMA_PATTERNS", "schema", applying(lambda n: p.all_of({"pattern": "a"}, n)), BAD),
    Cap("PROPOSALS", "proposals", adding(lambda n: proposal(question=f"q{n}"))),
    Size("OPTIONS", "proposal", posting(lambda n: proposal(options=names(n))), far=100_000),
    Size("VOTE_ROUNDS", "proposal", posting(lambda n: proposal(rounds=n)), BAD, far=U64),
    Cap("GROUPS", "groups", adding(lambda n: draft("group.form", title=f"g{n}"))),
    Size("ALERTS", "webhook", p.alerts, team=ALERTING, far=200_000, long=True),
    Cap("HYPOTHESES", "hypotheses", p.hypotheses, team=ALERTING, given=p.incident),
    Cap("HYPOTHESES", "evidence", p.evidence, team=ALERTING, given=p.hypothesis),
    Size("HYPOTHESES", "assignments", posting(p.plan), given=p.group),
    Size("CLASSES", "declared", posting(lambda n: draft("agent.declare", classes=names(n))), far=100_000),
    Cap("HALTS", "halts", adding(lambda n: draft("halt", agent="bo", reason=f"r{n}"), by="admin")),
    Cap("APPROVALS", "drafts", p.asked_approval, team="[[approve]]\nabout = ['host']", batch=1),
    Cap("CONSTRAINTS", "constraints", adding(lambda n: draft("constraint", text=f"c{n}", envelope=HOST))),
    Cap("EVOLVED", "subscriptions", p.subscriptions, team=EVOLVING),
    Size("TRIAL_TASKS", "evolve", applying(lambda n: f"evolve.trial_tasks = {n}"), BAD, far=2**63 - 1),
    Size("LAB_AGENTS", "experiment", estimating(lambda n: f"sizes = [{n}]"), BAD, far=2**63 - 1),
    Size(
        "LAB_AGENTS",
        "traffic",
        reading("analyze", lambda n: f"from,to,agents\nagent-1,agent-2,{n}\n"),
        far=U64,
    ),
    Size("LAB_ROUNDS", "experiment", estimating(lambda n: f"rounds = {n}"), BAD, far=2**63 - 1),
    Cap("CONSOLE_LINKS", "links", calling("/console-links", by="ana"), batch=1),
    Cap("WEBHOOKS", "webhooks", p.webhook, batch=1),
    Size("SEARCH_WORDS", "query", lambda s, n: s.get(f"/search?q={'+'.join(names(n, 'w'))}"), far=5_000),
    Size(
        "IMPORT_BYTES",
        "import",
        reading("import --dry-run", lambda n: p.padded("- [ ] t\n", n)),
        far=100 * MIB,
        long=True,
    ),
    Size("IMPORT_LINKS", "import", reading("import --dry-run", p.waits), far=10_000_000, long=True),
    Size("IMPORT_BYTES", "blame", reading("blame", p.transcript), far=100 * MIB, long=True),
    Size("IMPORT_BYTES", "analyze", reading("analyze", p.transcript), far=100 * MIB, long=True),
]

# The other limits, by the reason that they are not in the table.
NOT_IN_TABLE = {
    "test_limits.py tests it apart, since it bounds a reply": "PAGE_BYTES RESULT_BYTES RESULT_LINES",
    "test_limits.py tests only the refusal, since the edge would run that many trials": "LAB_TRIALS",
    "the node's tests reach it": """
        WAIT_S LEASE_S INTENT_TTL_S CLAIM_TTL_S DEADLINE_S APPROVAL_S PRESENCE_S VOLUNTEER_S COMMAND_S
        TASK_LAPSES PLEASANTRIES REACTION_DEPTH SEARCH_MATCHES SEARCH_HITS SUBAGENT_IDLE_S QUERY_VECTOR_MS""",
    "the binary's tests reach it": "CONTINUATIONS RESTORE_SKIP ADMIN_TOKEN_CHARS",
    "it takes time to reach, and no size of input": """
        TOOL_S MEMORY_S COPY_S LINK_S SESSION_S RETRY_S STOP_WAIT_S TURN_HOLD_S SEAT_S DAEMON_IDLE_S
        CHECK_S NODE_LEASE_MS TAKEOVER_S UNLOAD_S WEBHOOK_ATTEMPTS PROBES IDLE_S INDEX_WAIT_S
        REFUSED_CALL_S SHOWN_S GUARD_TTL_S GUARD_IDLE_S REFUSED_TOKEN_S""",
    "it is a default or a step in a rule": "BUDGET_DEFAULT REPAIRS STALE_RETRIES MANDATE_AGENTS",
    "it bounds what is remembered or looked through, and refuses no post": """
        BRIEF_WINDOW BRIEF_PASSED BRIEF_WORDS SUBJECTS LINEAGE DOC_HISTORY_BYTES DERIVED STANCES MEMORIES
        SCANNED_EVENTS TASK_NOTES QUOTE_CHARS VECTOR_EVENTS ENDED_TOKENS ALERT_RUNBOOKS""",
    "it bounds work, so no size of input is its edge; the costly cases go past it": """
        DOC_COMPARED TEMPLATE_BYTES PATTERN_BYTES""",
    "it needs a guard and its server": "GUARD_PROCESSES GUARD_MESSAGE_BYTES",
    "it needs many connections at once": "IN_FLIGHT_BYTES CONNECTIONS",
    "it needs a model or a run": """
        TOOL_CALLS TOOL_RESULT_BYTES LOGGED_RESULT_BYTES MODEL_REPLY_BYTES IMAGE_BYTES CONTEXT_MIN COPIES
        INPUT_FILES INPUT_BYTES TEXT_FILE_BYTES""",
    "it needs a disk or a receiver that stalls": "WRITER_QUEUE WEBHOOK_QUEUE TRACE_BYTES",
}
