"""What happened in a fixture. Each part ends some things, and leaves others for test_data.py."""

from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from medium import Caller, Refused
from sandbox import on_loopback

DAY_S = 86_400
BLOB = bytes(range(256)) * 4
LEAKED = "a password that must not be kept"


class Story:
    def __init__(self, admin: Caller) -> None:
        self.admin = admin
        self.seqs: dict[str, int] = {}
        self.tokens: dict[str, str] = {}
        self.receipts: dict[str, str] = {}
        self.retries: list[dict[str, Any]] = []
        admin.call("PUT", "", Path(__file__).with_name("team.toml").read_bytes())
        self.ana, self.bo, self.cy, self.dee, self.eve, self.gated, self.oncall = map(
            self.agent, ["ana", "bo", "cy", "dee", "eve", "gated", "oncall"]
        )

    def tell(self) -> None:
        parts = [
            self.members,
            self.talk,
            self.claims,
            self.tasks,
            self.commits,
            self.intents,
            self.documents,
            self.artifacts,
        ]
        parts += [
            self.votes,
            self.groups,
            self.incident,
            self.protocol,
            self.governance,
            self.archive,
            self.mail,
        ]
        for part in parts:
            part()

    def agent(self, name: str) -> Caller:
        self.tokens[name] = self.admin.call("POST", f"agents/{name}/tokens")["token"]
        return self.admin.with_token(self.tokens[name])

    def with_key(self, name: str, key: str, kind: str, body: object) -> int:
        draft = {"type": kind, "body": body, "key": key}
        seq = int(self.admin.with_token(self.tokens[name]).call("POST", "events", draft)["seq"])
        self.retries.append({"agent": name, "draft": draft, "seq": seq})
        return seq

    def members(self) -> None:
        self.tokens["revoked"] = self.tokens["eve"]
        self.admin.call("DELETE", "agents/eve/tokens")
        self.eve = self.agent("eve")
        self.tokens["invitation"] = self.admin.call("POST", "roles/member/invitations")["token"]
        for name in ["joined", "removed"]:
            invited = self.admin.with_token(self.tokens["invitation"])
            self.tokens[name] = invited.call("POST", "agents", {"name": name})["token"]
        self.admin.call("DELETE", "agents/removed")
        self.admin.call("POST", "agents/dee/tokens", {"name": "laptop", "ttl_s": 30 * DAY_S})
        self.admin.call("POST", "metrics-tokens", {"name": "prometheus"})

    def talk(self) -> None:
        ana, bo, cy, seqs = self.ana, self.bo, self.cy, self.seqs
        self.with_key("ana", "greeting", "message", {"text": 'Grüße, 世界 🌊\n"quoted"\t\\ \0'})
        self.with_key("bo", "numbers", "deploy", {"build": 2**64 - 1, "least": -(2**63), "share": 0.1 + 0.2})
        ana.post("message", {"text": "For this room alone"}, room="security")
        cy.post("note", {"text": "The runbook is out of date", "topic": "runbook"})
        ana.post("message", {"text": "For this customer alone"}, thread="customer-17")
        ana.post("summary", {"text": "A quiet night so far"})
        bo.post(
            "reply", {"event": ana.post("request", {"text": "Is it backed up?"}, to=["bo"]), "text": "Yes"}
        )
        seqs["request"] = cy.post("request", {"text": "Which disk?", "deadline_s": DAY_S}, to=["bo"])
        seqs["question"] = cy.post("message", {"text": "May we buy a disk?"}, needs_human=True)
        seqs["erased"] = bo.post("message", {"text": f"It is {LEAKED}, I think"})
        self.oncall.post("erase", {"event": seqs["erased"], "secret": LEAKED, "reason": "A leak"})
        pasted = cy.post("claim", {"evidence": "A dump of every customer", "kept": True})
        self.oncall.post("erase", {"event": pasted, "fields": ["evidence"]})

    def claims(self) -> None:
        ana, bo, cy, seqs = self.ana, self.bo, self.cy, self.seqs
        db = ["host/db-7"]
        ana.post("claim", {"topic": "traffic", "evidence": "4 GB outbound"}, about=db)
        finding = {
            "topic": "traffic",
            "evidence": "40 GB outbound",
            "conclusion": "theft",
            "severity": "high",
        }
        seqs["claim"] = ana.post("claim", finding, about=["ip/10.0.0.7"])
        seqs["rival"] = bo.post("claim", {"topic": "traffic", "conclusion": "a backup"}, about=db)
        wrong = cy.post("claim", {"evidence": "The certificate has expired"}, about=db)
        bo.post("message", {"text": "Then we renew it"}, parents=[wrong])
        cy.post("retract", {"event": wrong, "reason": "It was another host's"})
        seqs["block"] = bo.post(
            "claim", {"evidence": "It relays spam"}, about=["host/mail"], needs_human=True
        )
        cy.post(
            "constraint", {"text": "No restarts in the audit", "actions": ["restart"]}, about=["queue/audit"]
        )
        cy.post("claim", {"status": "down"}, about=["region/east"])
        self.dee.call("POST", "brief", {"ack": self.dee.call("POST", "brief")["receipt"]})

    def tasks(self) -> None:
        ana, bo, cy, dee, seqs = self.ana, self.bo, self.cy, self.dee, self.seqs
        bo.post("agent.declare", {"classes": ["sql"]})
        done = self.with_key("ana", "tuning", "task", {"title": "Tune the query", "class": "sql"})
        lease = bo.post("task.take", {"task": done})
        bo.post("usage", {"input_tokens": 900, "output_tokens": 100, "cost": 0.25, "task": done})
        self.with_key("bo", "tuned", "task.done", {"task": done, "lease": lease, "result": {"ms": 12}})
        ana.post("task.verify", {"task": done, "ok": True})
        seqs["done"] = done

        seqs["failed"] = ana.post("task", {"title": "Rebuild the index", "class": "sql"})
        ana.post("task", {"title": "Measure the index", "after": [seqs["failed"]]})
        cy.post("task.take", {"task": seqs["failed"]})
        cy.post("task.fail", {"task": seqs["failed"], "reason": "No room on the disk"})
        ana.post("task.cancel", {"task": ana.post("task", {"title": "Order pizza"})})

        seqs["ready"] = ready = ana.post("task", {"title": "Rotate the logs", "priority": "high"})
        cy.post("task.take", {"task": ready})
        cy.post("task.release", {"task": ready})
        cy.post("task.take", {"task": ready})
        cy.call("POST", "lapse")
        self.oncall.post(
            "task.reassign", {"task": ana.post("task", {"title": "Label the racks"}), "agent": "cy"}
        )
        risky = ana.post("task", {"title": "Send the invoices", "repeatable": False})
        dee.post("task.take", {"task": risky})
        dee.call("POST", "lapse")

        ana.post("task", {"title": "Answer the auditor", "deadline_s": 1})
        self.admin.newest("task.overdue")
        ana.post("task", {"title": "Check the plan", "class": "sql", "route": "record", "lease_s": DAY_S})
        called = ana.post("task", {"title": "Take the pager", "route": "volunteers"})
        dee.post("task.volunteer", {"task": called})
        self.oncall.post("veto", {"event": called, "reason": "It is mine tonight"})
        seqs["delegated"] = ana.post("delegate", {"title": "Read the logs"}, to=["dee"])

        seqs["held"] = ana.post("task", {"title": "Add the schema", "lease_s": DAY_S})
        seqs["blocked"] = ana.post("task", {"title": "Add the API", "after": [seqs["held"]]})
        seqs["lease"] = self.with_key("cy", "take", "task.take", {"task": seqs["held"]})
        cy.post("task.note", {"task": seqs["held"], "text": "Keep the old column"})

    def commits(self) -> None:
        ana, bo, seqs = self.ana, self.bo, self.seqs
        self.oncall.post("task.close", {"task": ana.post("task", {"title": "Renew the domain"})})
        seqs["edited"] = ana.post("task", {"title": "Add a page"})
        ana.post("task.edit", {"task": seqs["edited"], "title": "Add two pages", "after": [seqs["held"]]})
        for name in ["accepted", "submitted"]:
            seqs[name] = task = ana.post("task", {"title": f"Work that is {name}"})
            bo.post("task.take", {"task": task})
            bo.post("task.change", {"task": task, "commit": "c0ffee", "diff": "+one"})
            bo.post("task.submit", {"task": task, "commit": "c0ffee"})
        self.oncall.post("task.review", {"task": seqs["accepted"], "accept": True})
        bo.post("intent", {"action": "edit", "checkout": "/work", "ttl_s": DAY_S}, about=["file/docs"])

    def intents(self) -> None:
        ana, bo, dee, seqs = self.ana, self.bo, self.dee, self.seqs
        reserved = ana.post("intent", {"action": "warm up", "start": "+3m"}, about=["cache/pages"])
        ana.post("intent.begin", {"intent": reserved})
        ana.post("intent.release", {"intent": reserved})
        dee.post("intent", {"action": "compact"}, about=["disk/one"])
        dee.call("POST", "lapse")
        seqs["hold"] = bo.post("intent", {"action": "patch", "ttl_s": DAY_S}, about=["host/web"])
        bo.post("intent", {"action": "read", "mode": "shared", "ttl_s": DAY_S}, about=["file/src"])
        seqs["contested"] = bo.post("intent", {"action": "drain", "start": "+3h"}, about=["queue/jobs"])
        contest = {"action": "pause", "start": "+3h"}
        seqs["contest"] = ana.post("intent", contest, about=["queue/jobs"], needs_human=True)
        seqs["approved"] = ana.post("intent", {"action": "flush"}, about=["cache/users"], needs_human=True)
        self.oncall.post("answer", {"event": seqs["approved"], "approve": True})
        for action in ["unseal", "reseal"]:
            try:
                dee.post("intent", {"action": action}, about=["host/vault"])
            except Refused as refused:
                seqs[action] = refused.refusal["event"]
        self.oncall.post("answer", {"event": seqs["unseal"], "approve": True})

    def documents(self) -> None:
        self.seqs["base"] = base = self.ana.post(
            "doc.edit", {"doc": "plan", "text": "one\ntwo\nthree\nfour\n"}
        )
        self.bo.post("doc.edit", {"doc": "plan", "base": base, "text": "ONE\ntwo\nthree\nfour\n"})
        self.cy.post("doc.edit", {"doc": "plan", "base": base, "text": "one\ntwo\nTHREE\nfour\n"})
        for path, value in [("/hosts", ["db-7"]), ("/hosts/-", "web")]:
            self.bo.post("doc.edit", {"doc": "fleet", "ops": [{"op": "add", "path": path, "value": value}]})

    def artifacts(self) -> None:
        ana, bo, eve = self.ana, self.bo, self.eve
        bo.post("artifact.approved", {"version": ana.call("PUT", "artifacts/logo.bin", BLOB)["seq"]})
        self.seqs["in_review"] = ana.post("task", {"title": "Write the parser", "artifact": "src/parser.py"})
        eve.post("task.take", {"task": self.seqs["in_review"]})
        first = eve.post("artifact.submitted", {"text": "parse = None\n"})
        bo.post("artifact.rejected", {"version": first, "reason": "It parses nothing"})
        eve.post("task.take", {"task": self.admin.newest("task")["seq"]})
        self.seqs["version"] = eve.post("artifact.submitted", {"text": "parse = str.split\n"})

    def votes(self) -> None:
        ana, bo, cy = self.ana, self.bo, self.cy
        ballot = {"options": ["a", "b"], "voters": ["ana", "bo", "cy"], "deadline_s": DAY_S, "sealed": True}
        decided = ana.post("proposal", ballot | {"question": "Which store?"})
        again = ana.post("proposal", ballot | {"question": "Which day?", "rule": "unanimity", "rounds": 2})
        for proposal in [decided, again]:
            for voter, option in [(ana, "a"), (bo, "b"), (cy, "a")]:
                voter.post("vote", {"proposal": proposal, "option": option, "reason": f"{option} costs less"})
        for voter in [ana, cy]:
            voter.post("vote", {"proposal": again, "option": "b"})
        self.seqs["proposal"] = again

    def groups(self) -> None:
        cy, dee = self.cy, self.dee
        short = cy.post("group.form", {"title": "The audit", "members": ["dee"]})
        cy.post("group.dissolve", {"group": short, "summary": "Nothing was found"})
        task = self.ana.post("task", {"title": "Tidy up"})
        self.ana.post("group.form", {"title": "The tidying", "task": task})
        self.ana.post("task.cancel", {"task": task})

        self.seqs["group"] = group = cy.post("group.form", {"title": "The migration", "members": ["dee"]})
        cy.post("group.recruit", {"agent": "joined"})
        cy.post("group.release", {"agent": "joined"})
        assignment = {"agent": "dee", "title": "Copy the rows"}
        cy.post("group.plan", {"objectives": ["No downtime"], "assignments": [assignment]})
        task = cy.post("task", {"title": "Count the rows", "lease_s": DAY_S}, room=f"group-{group}")
        cy.post("group.dispatch", {"task": task, "agent": "dee"})
        cy.post("group.handover", {"agent": "dee", "briefing": "Half is copied"})
        try:
            dee.post("group.accept")
        except Refused as refused:
            dee.post("group.accept", ack=refused.refusal["receipt"])
        cy.post("group.escalate", {"text": "The replica lags", "deadline_s": DAY_S})

    def incident(self) -> None:
        ana, bo = self.ana, self.bo
        self.seqs["incident"] = ana.post("incident.open", {"title": "Search is slow"}, about=["index/search"])
        alertmanager = self.agent("alertmanager")
        for severity in ["warning", "critical"]:
            labels = {"alertname": "Full", "host": "web", "severity": severity}
            alertmanager.post("incident.alert", {"labels": labels})
        idea = ana.post("incident.hypothesis", {"group": self.seqs["incident"], "text": "A cold cache"})
        bo.post("incident.evidence", {"hypothesis": idea, "supports": True, "text": "It was emptied at two"})
        ana.post("incident.verdict", {"hypothesis": idea, "status": "supported"})
        ana.post("incident.runbook", {"group": self.seqs["incident"], "runbook": "drain"})

    def protocol(self) -> None:
        self.oncall.post("protocol.propose", {"patch": {"rooms": {"west": {"members": ["cy", "dee"]}}}})
        patch = self.ana.post("protocol.propose", {"patch": {"rooms": {"east": {"members": ["ana", "bo"]}}}})
        for voter in [self.ana, self.bo]:
            voter.post("vote", {"proposal": patch, "option": "yes"})
        self.cy.post("built")
        self.dee.post("claim", {"severity": "high"}, about=["printer/hall"])
        self.seqs["goal"] = self.oncall.post("task", {"title": "Get through the night", "class": "goal"})

    def governance(self) -> None:
        oncall = self.oncall
        with on_loopback(Receiver) as url:
            self.admin.call("PUT", "webhooks/pager", {"url": url, "on": ["halt"], "secret": "not-a-secret"})
            halt = oncall.post("halt", {"room": "security", "reason": "A drill"})
            self.admin.newest("webhook.sent")
            # A copy of the fixture must send nothing to whatever has that port by then.
            self.admin.call("DELETE", "webhooks/pager")
        oncall.post("resume", {"event": halt})
        self.ana.post("immune.flag", {"agent": "joined", "reason": "It says nothing"})
        oncall.post("immune.clear", {"agent": "joined"})
        self.bo.post("immune.flag", {"agent": "eve", "reason": "Its parser parsed nothing"})
        self.seqs["halt"] = oncall.post("halt", {"agent": "eve", "reason": "Until the review"})

    def archive(self) -> None:
        admin = self.admin.in_space("closed")
        admin.call("PUT", "", b'preset = "open"\n[agents.ana]\n')
        self.tokens["archived"] = admin.call("POST", "agents/ana/tokens")["token"]
        admin.with_token(self.tokens["archived"]).post("task", {"title": "Left for later"})
        admin.call("PUT", "archive")

    def mail(self) -> None:
        joined = self.admin.with_token(self.tokens["joined"])
        self.seqs["read"] = self.ana.post("message", {"text": "Welcome to the team"}, to=["joined"])
        joined.call("POST", "brief", {"ack": joined.call("POST", "brief")["receipt"]})
        self.seqs["unread"] = self.ana.post("message", {"text": "Start with the plan"}, to=["joined"])
        self.receipts["joined"] = joined.call("POST", "brief")["receipt"]


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass
