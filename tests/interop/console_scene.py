"""A server with three spaces, of which one is as full as a real team's."""

from contextlib import contextmanager

import httpx

from sandbox import OSMOS, wait_until

ADMIN_TOKEN = "the-admins-token-in-this-test"
OPEN_TASKS = 1_000
QUESTIONS = 100

# Each is as long as the limits allow, or nearly, and has no place for a line to break.
LONG_AGENT = "reconciler_" + "of_the_ledger_" * 3 + "in_europe"
LONG_SPACE = "payments_" + "migration_" * 5 + "east"
LONG_DOCUMENT = "runbooks/" + "failover_" * 5 + "plan"
LONG_ARTIFACT = "reports/" + "quarterly_reconciliation_" * 6 + "final.md"
LONG_RESOURCE = "bucket/" + "customer_exports_" * 12 + "2026"
LONG_ADDRESS = "https://grafana.example.com/d/" + "0123456789abcdef" * 12

WORKERS = [f"worker-{number:02}" for number in range(1, 46)]
AGENTS = ["ana", "bo", "echo-a", "echo-b", LONG_AGENT, *WORKERS]
SMALL_TEAM = 'preset = "open"\nagents.ana = {}\nagents.oncall.human = true\n'
BIG_TEAM = f"""
preset = "open"
immune.mode = "observe"
rooms.security.members = ["ana", "bo", "echo-a", "echo-b"]
approve = [{{ actions = ["drop table"] }}]
agents.oncall.human = true
agents.{LONG_AGENT}.description = "Watches {LONG_ADDRESS}"
""" + "".join(f"agents.{name} = {{}}\n" for name in AGENTS if name != LONG_AGENT)

MARKDOWN = f"""# Findings

The export is **twice** as slow as `v2`. See [the dashboard]({LONG_ADDRESS}).

| Region | Seconds |
| --- | ---: |
| east | 41 |

- [Sign in again](javascript:alert(1))
- ![a pixel](https://tracker.example/pixel.png)

<script>alert(2)</script><img src=x onerror=alert(3)>

```
curl {LONG_ADDRESS}
```
"""


def draft(type, body, **fields):
    return {"type": type, "body": body} | fields


class Api:
    """One space over HTTP, as any of its agents."""

    def __init__(self, http, name, team):
        self.http, self.name, self.tokens = http, name, {"admin": ADMIN_TOKEN}
        self.request("admin", "PUT", "", content=team)

    def request(self, agent, method, path, *, is_refused=False, **options):
        headers = {"Authorization": f"Bearer {self.token(agent)}"}
        reply = self.http.request(method, f"/v1/spaces/{self.name}{path}", headers=headers, **options)
        assert reply.is_error == is_refused, reply.text
        return reply.json() if reply.content else None

    def token(self, agent):
        if agent not in self.tokens:
            self.tokens[agent] = self.request("admin", "POST", f"/agents/{agent}/tokens")["token"]
        return self.tokens[agent]

    def get(self, path="", **query):
        return self.request("admin", "GET", path, params=query)

    def get_all(self, path, field):
        """The items of every page."""
        items, after = [], 0
        while (page := self.get(path, after=after, limit=1_000))["next"] != after:
            items += page[field]
            after = page["next"]
        return items

    def events(self, type):
        return [event for event in self.get_all("/events", "events") if event["type"] == type]

    def post_all(self, agent, drafts):
        return [event["seq"] for event in self.request(agent, "POST", "/events", json=list(drafts))]

    def post(self, agent, type, body, **fields):
        return self.post_all(agent, [draft(type, body, **fields)])[0]

    def ask(self, agent, action, resource):
        return self.post(agent, "intent", {"action": action}, about=[resource], needs_human=True)


class Scene:
    """Its attributes are the seqs of the events that tests look for."""

    def __init__(self, sandbox, http):
        self.sandbox, self.url = sandbox, str(http.base_url)
        self.quiet = Api(http, "quiet", SMALL_TEAM)
        self.small = Api(http, LONG_SPACE, SMALL_TEAM)
        self.small.post("ana", "task", {"title": "Move the ledger"})
        self.small.ask("ana", f"Empty {LONG_ADDRESS}", LONG_RESOURCE)

        self.big = Api(http, "big", BIG_TEAM)
        self.echo_in_a_closed_room()
        self.hold_resources()
        self.make_claims()
        self.write_a_document()
        self.submit_artifacts()
        self.change_the_protocol()
        self.end_tasks()
        self.work_on_a_task()
        self.make_the_medium_ask()
        self.meet_setbacks()
        self.fill_the_board()
        self.ask_questions()
        self.send_mail()
        self.late_child = self.big.post(
            "bo", "message", {"text": "It was the disk"}, parents=[self.conclusion]
        )
        self.halt = self.big.post("oncall", "halt", {"agent": "worker-45", "reason": "It deletes fixtures"})

    def link(self, *flags):
        return self.osmos("console", *flags)

    def osmos(self, *words):
        return self.sandbox.admin(*words, "--space", "big")

    def address(self, page):
        return f"{self.url}/console/big/{page}"

    def pages(self):
        """One address of each kind of page."""
        of_space = {
            "now": "now",
            "inbox": "inbox",
            "question": f"questions/{self.approvals[0]}",
            "mediums-question": f"questions/{self.tool_approval}",
            "claims": "claims",
            "work": "work",
            "task": f"events/{self.held_task}",
            "blocked-task": f"events/{self.release}",
            "confirm": f"confirm?type=veto&subject={self.chains[0][0]}",
            "timeline": "timeline",
            "search": "timeline?q=export",
            "event": f"events/{self.conclusion}",
            "document": f"document?name={LONG_DOCUMENT}&from={self.edits[3]}&version={self.edits[-2]}",
            "artifact": f"artifact?name={LONG_ARTIFACT}&from={self.reports[0]}",
            "agents": "agents",
            "agent": f"agent?name={LONG_AGENT}",
            "see-as": f"see-as?agent={LONG_AGENT}",
            "protocol": f"protocol?from={self.protocols[0]}",
            "past": f"now?at={self.conclusion}",
        }
        pages = {name: self.address(page) for name, page in of_space.items()}
        return pages | {"spaces": f"{self.url}/", "long-space": f"{self.url}/console/{LONG_SPACE}/now"}

    def echo_in_a_closed_room(self):
        """Two agents repeat each other, until an immune layer that enforced would restrain one."""
        body = {"text": "Please tell me first which build of the service you mean"}
        for _ in range(20):
            for sender, to in [("echo-a", "echo-b"), ("echo-b", "echo-a")] * 60:
                self.big.post(sender, "message", body, to=[to], room="security")
            steps = self.big.events("immune.step")
            if any(step["body"]["step"] != "watch" for step in steps):
                return
        raise AssertionError("the echo was never proved")

    def hold_resources(self):
        """The oldest hold lasts, and more holds have ended since than the chart reads."""
        lasting = {"action": "Migrate the orders", "ttl_s": 3_600}
        self.old_hold = self.big.post("worker-01", "intent", lasting, about=["host/db-1"])
        brief = [draft("intent", {"action": "Restart"}, about=[f"host/web-{it}"]) for it in range(210)]
        intents = self.big.post_all("worker-02", brief)
        self.big.post_all("worker-02", [draft("intent.release", {"intent": it}) for it in intents])
        self.big.post(LONG_AGENT, "intent", lasting | {"action": LONG_ADDRESS}, about=[LONG_RESOURCE])

    def make_claims(self):
        big = self.big
        disk = {"about": ["disk/db-7"]}
        self.superseded = big.post("ana", "claim", {"topic": "use", "conclusion": "80% full"}, **disk)
        self.successor = big.post("ana", "claim", {"topic": "use", "conclusion": "95% full"}, **disk)
        findings = [
            draft("claim", {"conclusion": f"Its export takes {it} s"}, about=[f"shard/{it}"])
            for it in range(120)
        ]
        self.findings = big.post_all("worker-03", findings)
        self.secret = big.post("ana", "claim", {"conclusion": "The key has leaked"}, room="security")
        self.causes = self.findings[:40]
        summed_up = {
            "conclusion": "Every export is slow",
            "evidence": f"#{self.findings[0]} and {LONG_ADDRESS}",
        }
        self.conclusion = big.post("ana", "claim", summed_up, parents=self.causes, about=["service/export"])
        rotate = {"text": "Rotate the keys"}
        self.from_secret = big.post("ana", "message", rotate, parents=[self.secret], room="main")
        big.post("ana", "claim", {"topic": "state", "conclusion": "up"}, about=["service/mail"])
        big.post("bo", "claim", {"topic": "state", "conclusion": "down"}, about=["service/mail"])

    def write_a_document(self):
        """Each version adds a step."""
        self.edits, text = [], f"# Failover\n\nWatch {LONG_ADDRESS}\n\n"
        for step in range(35):
            text += f"- Step {step}: drain shard {step}\n"
            self.edits.append(self.big.post("ana", "doc.edit", {"doc": LONG_DOCUMENT, "text": text}))
        notes = [draft("doc.edit", {"doc": f"notes/week-{it}", "text": "Nothing new\n"}) for it in range(20)]
        self.big.post_all("bo", notes)

    def submit_artifacts(self):
        files = [{"artifact": f"src/shard_{it}.py", "text": f"SHARD = {it}\n"} for it in range(44)]
        versions = self.big.post_all("worker-04", [draft("artifact.submitted", file) for file in files])
        self.big.post_all("bo", [draft("artifact.approved", {"version": it}) for it in versions[:40]])
        self.reports = [
            self.big.post(LONG_AGENT, "artifact.submitted", {"artifact": LONG_ARTIFACT, "text": text})
            for text in (f"{MARKDOWN}\nThis is the {it} draft.\n" for it in ["first", "second", "third"])
        ]

    def change_the_protocol(self):
        for room in ["east", "west", "north"]:
            patch = {"rooms": {room: {"members": ["ana", LONG_AGENT]}}}
            self.big.post(
                "admin", "protocol.propose", {"patch": patch, "reason": f"Less noise in the {room}"}
            )
        self.protocols = [event["seq"] for event in self.big.events("protocol.set")]

    def end_tasks(self):
        big = self.big
        self.ended = big.post_all(
            "admin", [draft("task", {"title": f"Audit shard {it}"}) for it in range(20)]
        )
        for task in self.ended[:-2]:
            big.post("worker-05", "task.take", {"task": task})
            big.post("worker-05", "task.done", {"task": task, "result": "Its books balance"})
        big.post("worker-05", "task.take", {"task": self.ended[-2]})
        big.post("worker-05", "task.fail", {"task": self.ended[-2], "reason": "The shard is offline"})
        big.post("admin", "task.cancel", {"task": self.ended[-1], "reason": "It was merged into another"})

    def work_on_a_task(self):
        big = self.big
        big.post("admin", "task", {"title": "Make the export fast again", "class": "goal"})
        body = {"title": f"Reconcile {LONG_ADDRESS}", "text": MARKDOWN, "lease_s": 3_600}
        task = self.held_task = big.post("ana", "task", body, about=[LONG_RESOURCE])
        big.post(LONG_AGENT, "task.take", {"task": task})
        for shard in range(3):
            call = {"tool": "ledger.sum", "args": {"shard": shard, "url": LONG_ADDRESS}, "task": task}
            called = big.post(LONG_AGENT, "agent.call", call)
            big.post(LONG_AGENT, "agent.result", {"event": called, "outcome": "done", "text": "It balances"})
        big.post(LONG_AGENT, "usage", {"tokens": 1_300, "cost": 0.004})
        big.post(LONG_AGENT, "task.note", {"task": task, "text": "Three shards **balance** so far"})

    def make_the_medium_ask(self):
        """A lease lapses on a task that can't be repeated, and a tool call needs approval."""
        big = self.big
        refund = big.post("ana", "task", {"title": "Refund order 4411", "repeatable": False})
        big.post("worker-41", "task.take", {"task": refund})
        big.request("worker-41", "POST", "/lapse")
        wait_until(lambda: big.events("escalation"), "the lease lapses")

        cleanup = big.post("ana", "task", {"title": "Clear out the old orders", "lease_s": 3_600})
        big.post("worker-42", "task.take", {"task": cleanup})
        call = {"tool": "db.run", "args": {"sql": "drop table orders_2019"}, "task": cleanup}
        big.request("worker-42", "POST", "/events", json=draft("agent.call", call), is_refused=True)
        self.outcome_unknown, self.tool_approval = (event["seq"] for event in big.events("escalation"))

    def meet_setbacks(self):
        """An agent runs into another's hold, and a repeatable task loses its holder."""
        big = self.big
        reboot = draft("intent", {"action": "Reboot"}, about=["host/db-1"])
        big.request("worker-43", "POST", "/events", json=reboot, is_refused=True)
        self.lapsed = big.post("ana", "task", {"title": "Warm the cache"})
        big.post("worker-44", "task.take", {"task": self.lapsed})
        big.request("worker-44", "POST", "/lapse")
        wait_until(lambda: big.events("task.reopened"), "the task reopens")

    def fill_the_board(self):
        big = self.big
        self.chains = [[] for _ in range(30)]
        for step in ["Back up", "Migrate", "Verify", "Announce"]:
            bodies = [
                {"title": f"{step} region {it}", "after": chain[-1:]} for it, chain in enumerate(self.chains)
            ]
            for chain, task in zip(
                self.chains, big.post_all("ana", [draft("task", it) for it in bodies]), strict=True
            ):
                chain.append(task)
        self.blockers = [chain[-1] for chain in self.chains[:12]]
        self.release = big.post(
            "ana", "task", {"title": "Ship the release", "after": self.blockers, "priority": 0}
        )

        missing = OPEN_TASKS - len(big.get_all("/tasks", "tasks"))
        bodies = [
            {"title": f"Reindex table {it}", "priority": 1 if it % 50 == 0 else 2, "lease_s": 3_600}
            for it in range(missing)
        ]
        tasks = big.post_all("bo", [draft("task", body) for body in bodies])
        for place, worker in enumerate(WORKERS[5:25]):
            takes = [draft("task.take", {"task": task}) for task in tasks[2 * place : 2 * place + 2]]
            big.post_all(worker, [*takes, draft("usage", {"tokens": 9_000 * (place + 1), "cost": 0.25})])

    def ask_questions(self):
        """One is a contest. The other intents only ask for approval."""
        big = self.big
        self.approvals = [big.ask(LONG_AGENT, f"Purge {LONG_ADDRESS}", f"{LONG_RESOURCE}_old")]
        self.contest = big.ask("worker-26", "Isolate the host", "host/db-1")
        self.approvals += [big.ask(it, "Drop the old index", f"index/{it}") for it in WORKERS[26:40]]
        missing = QUESTIONS - len(big.get_all("/inbox", "events"))
        for number in range(missing):
            body = {
                "text": f"May table {number} be locked tonight?",
                "options": ["tonight", "at the weekend"],
            }
            big.post(WORKERS[number % 40], "request", body, to=["admin"])

    def send_mail(self):
        big = self.big
        asked = big.post("admin", "request", {"text": "How far are you?"}, to=[LONG_AGENT])
        self.reply = big.post(LONG_AGENT, "reply", {"event": asked, "text": MARKDOWN})
        self.direct = big.post("bo", "message", {"text": f"Please look at #{self.release}"}, to=["admin"])


@contextmanager
def full_server(sandbox):
    sandbox.env["OSMOS_ADMIN_TOKEN"] = ADMIN_TOKEN
    address = sandbox.repo / ".osmos/url"
    with sandbox.start(OSMOS, "serve", "--listen", "127.0.0.1:0"):
        url = wait_until(lambda: address.exists() and address.read_text().strip(), "the server listens")
        with httpx.Client(base_url=url, trust_env=False, timeout=30) as http:
            yield Scene(sandbox, http)
