"""A space with one caller of each kind, and something for each to act on."""

import itertools
from dataclasses import dataclass, field

import httpx

MEMBERS = ["agent", "viewer", "human", "admin"]
CALLERS = ["none", "revoked", "foreign", *MEMBERS]
# It is in what members read, so it must be in no refusal.
SECRET = "zanzibar"

TEAM = """
join = ["guest"]
immune.mode = "off"
agents = { agent = {}, viewer = {}, human.human = true, peer = {} }
allow = [{ who = ["agent", "human", "peer", %s], post = "*" }, { who = "*", read = "*" }]
"""
WIDE, NARROW = TEAM % '"viewer"', TEAM % '"role:guest"'
numbers = itertools.count()


@dataclass
class Caller:
    name: str
    token: str | None = None
    cookie: str | None = None
    # Seqs: its own message, task, held task and cancelled task; then the peer's question, task, intent and
    # incident that are set aside for it, so that one caller's success takes nothing from the next.
    seqs: dict[str, int] = field(default_factory=dict)


def draft(type, about=(), **body):
    return {"type": type, "about": about, "body": body}


class Scene:
    def __init__(self, http: httpx.Client, admin_token):
        self.http, self.admin_token = http, admin_token
        self.url = str(http.base_url).rstrip("/")
        self.space = f"scene-{next(numbers)}"
        self.path = f"/v1/spaces/{self.space}"
        # The viewer may post at first, so that it too has events and a lease of its own.
        self.admin("PUT", "", content=WIDE)
        self.peer = self.token("peer")
        [self.claim, *_] = self.post(
            self.peer,
            draft("claim", ["host/db"], text=SECRET),
            draft("doc.edit", doc="notes", text=f"{SECRET}\n"),
            draft("artifact.submitted", artifact="report", text=SECRET),
            draft("group.form", title=SECRET, members=["agent", "viewer"]),
        )
        self.callers = {name: self.member(name) for name in MEMBERS}
        self.admin("PUT", "", content=NARROW)
        self.add_outsiders()

    def member(self, name):
        token = self.admin_token if name == "admin" else self.token(name)
        seqs = {}
        seqs["question"], seqs["peers_task"], seqs["peers_intent"], seqs["held"], _ = self.post(
            self.peer,
            draft("message", text=SECRET) | {"needs_human": True},
            draft("task", title=f"{SECRET} is ready for {name}"),
            draft("intent", [f"lock/{name}"], action=SECRET),
            draft("task", title=f"{SECRET} is held by {name}"),
            draft("request", text=SECRET) | {"to": [name]},
        )
        [seqs["incident"]] = self.post(self.peer, draft("incident.open", [f"service/{name}"], title=SECRET))
        seqs["message"], seqs["task"], _ = self.post(
            token,
            draft("message", text=SECRET),
            draft("task", title=f"{SECRET} is made by {name}"),
            draft("task.take", task=seqs["held"]),
        )
        [seqs["cancelled"]] = self.post(token, draft("task", title=f"{SECRET} is cancelled by {name}"))
        self.post(token, draft("task.cancel", task=seqs["cancelled"]))
        return Caller(name, token, self.sign_in(token), seqs)

    def add_outsiders(self):
        """Each would pass for the human if its token were not checked, and sends what the human would."""
        seqs = self.callers["human"].seqs
        issued = self.admin("POST", "/agents/human/tokens")
        self.callers["revoked"] = Caller("revoked", issued["token"], self.sign_in(issued["token"]), seqs)
        self.revoked_link = self.link(issued["token"])
        self.admin("DELETE", f"/agents/human/tokens?id={issued['id']}")
        self.admin("PUT", "-other", content=NARROW)
        foreign = self.admin("POST", "-other/agents/human/tokens")["token"]
        self.callers["foreign"] = Caller("foreign", foreign, self.sign_in(foreign), seqs)
        self.callers["none"] = Caller("none", seqs=seqs)

    def ask(self, token, method, path, **request):
        reply = self.http.request(method, path, headers={"Authorization": f"Bearer {token}"}, **request)
        assert reply.is_success, reply.text
        return reply.json()

    def admin(self, method, path, **request):
        return self.ask(self.admin_token, method, self.path + path, **request)

    def token(self, agent):
        return self.admin("POST", f"/agents/{agent}/tokens")["token"]

    def post(self, token, *drafts):
        return [event["seq"] for event in self.ask(token, "POST", f"{self.path}/events", json=drafts)]

    def link(self, token):
        [space] = (
            self.ask(token, "GET", "/v1/spaces")["spaces"] if token != self.admin_token else [self.space]
        )
        return self.ask(token, "POST", f"/v1/spaces/{space}/console-links")["path"]

    def sign_in(self, token, **form):
        reply = self.http.post("/sign-in", data={"token": token, **form}, headers={"Origin": self.url})
        return reply.headers["set-cookie"].split(";")[0]

    def log(self):
        """None once the space is deleted. It leaves out the medium's record of tokens that it has refused."""
        if self.space not in self.ask(self.admin_token, "GET", "/v1/spaces")["spaces"]:
            return None
        events = self.admin("GET", "/events?limit=1000")["events"]
        return [event for event in events if event["type"] != "token.refused"]
