"""Each action of the console does what was meant, once, and says what came of it."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import httpx
import pytest
from playwright.sync_api import expect

from browser import WIDE, follow, incident, open_page
from sandbox import TIMEOUT_S, Sandbox

expect.set_options(timeout=20_000)

TEAM = """
preset = "open"
guards.reviewers = []
evolve.rule = "human"
agents.oncall.human = true
agents.manager.human = true
agents.ana = {}
agents.bo = {}
agents.cy = {}
agents.di = {}
agents.bystander = {}
"""
# The script makes such a secret at sign-in. The table's tests save time by signing in without a page.
PROOF = "the-browsers-secret"
REMARK = "Only after the backup"
# A test acts on one of two subjects that are alike. Each has an agent of its own.
AGENTS = ["ana", "bo"]
numbers = itertools.count()


class Space:
    """A new space, in which oncall has the browser and manager is the second human."""

    def __init__(self, http, admin_token, name=None):
        self.http, self.tokens = http, {"admin": admin_token}
        self.origin = str(http.base_url).rstrip("/")
        self.name = name or f"space-{next(numbers)}"
        self.console = f"{self.origin}/console/{self.name}"
        self.ask("admin", "PUT", "", content=TEAM)

    def token(self, who):
        if who not in self.tokens:
            self.tokens[who] = self.ask("admin", "POST", f"/agents/{who}/tokens")["token"]
        return self.tokens[who]

    def send(self, who, method, path, **request):
        headers = {"Authorization": f"Bearer {self.token(who)}"}
        return self.http.request(method, f"/v1/spaces/{self.name}{path}", headers=headers, **request)

    def ask(self, who, method, path, **request):
        reply = self.send(who, method, path, **request)
        assert reply.is_success, reply.text
        return reply.json()

    def post(self, who, type, about=(), to=(), needs_human=False, **body):
        draft = {"type": type, "about": about, "to": to, "needs_human": needs_human, "body": body}
        return self.ask(who, "POST", "/events", json=[draft])[0]["seq"]

    def head(self):
        return self.ask("admin", "GET", "")["head"]

    def log(self, after=0):
        return self.ask("admin", "GET", f"/events?after={after}&limit=1000")["events"]

    def posted_by(self, who):
        return [event for event in self.log() if event["from"] == who]

    def link(self, who):
        return self.origin + self.ask(who, "POST", "/console-links")["path"]

    def sign_in(self, page, who):
        page.context.clear_cookies()
        form = {"token": self.token(who), "proof": PROOF}
        page.request.post(
            f"{self.origin}/sign-in", form=form, headers={"Origin": self.origin}, max_redirects=0
        )

    def submit_as_manager(self, fields):
        """Sends a form as the manager's own browser would."""
        self.http.cookies.clear()
        headers = {"Origin": self.origin}
        self.http.post("/sign-in", data={"token": self.token("manager")}, headers=headers)
        reply = self.http.post(f"{self.console}/act", data=fields | {"in_place": "1"}, headers=headers)
        assert reply.is_success, reply.text


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    sandbox = Sandbox(tmp_path_factory.mktemp("actions").resolve())
    with (
        sandbox.serve(TEAM, "first") as url,
        httpx.Client(base_url=url, timeout=TIMEOUT_S, trust_env=False) as http,
    ):
        yield http, (sandbox.repo / ".osmos/admin.token").read_text().strip()


@pytest.fixture
def space(server):
    return Space(*server)


@pytest.fixture(scope="module")
def shared_page(server, browser):
    page = browser.new_page(viewport=WIDE)
    page.set_default_timeout(20_000)
    page.goto(str(server[0].base_url))
    page.evaluate("proof => localStorage.setItem('proof', proof)", PROOF)
    return page


@pytest.fixture
def page(space, shared_page):
    """It is signed in as oncall."""
    space.sign_in(shared_page, "oncall")
    yield shared_page
    # A page that stayed open would reload when the next test signs in.
    shared_page.goto(f"{space.origin}/healthz")
    shared_page.unroute_all(behavior="ignoreErrors")


@pytest.fixture
def open_link(browser):
    """Follows a link in a profile of its own."""
    pages = []

    def open_link(link):
        pages.append(open_page(browser, link))
        return pages[-1]

    yield open_link
    for page in pages:
        page.context.close()


def approval(space, agent):
    return space.post(agent, "intent", [f"host/{agent}"], needs_human=True, action="restart")


def request_with_options(space, agent):
    return space.post(agent, "request", needs_human=True, text="Which store?", options=["sqlite", "postgres"])


def open_request(space, agent):
    return space.post(agent, "request", needs_human=True, text="When may I restart?")


def proposal(space, agent, **more):
    """One more vote for postgres decides it."""
    ballot = {"options": ["sqlite", "postgres", "files"], "voters": ["oncall", "manager", "cy"]}
    proposal = space.post(agent, "proposal", question="Which store?", **ballot, **more)
    space.post("cy", "vote", proposal=proposal, option="postgres")
    return proposal


def proposal_for_a_human(space, agent):
    return proposal(space, agent, needs_human=True)


def second_round(space, agent):
    tied = proposal(space, agent, rounds=2)
    space.post("oncall", "vote", proposal=tied, option="sqlite")
    space.post("manager", "vote", proposal=tied, option="files")
    space.post("cy", "vote", proposal=tied, option="postgres")
    return tied


def task(space, agent):
    return space.post("cy", "task", title=f"Work for {agent}")


def held_task(space, agent):
    held = task(space, agent)
    space.post(agent, "task.take", task=held)
    return held


def submission(space, agent):
    return space.post(agent, "task.submit", task=held_task(space, agent), result="It is raised")


def task_with_dependants(space, agent):
    first = held_task(space, agent)
    second = space.post("cy", "task", title=f"Check the work of {agent}", after=[first])
    space.post("cy", "task", title=f"Ship the work of {agent}", after=[second])
    return first


def failed_task(space, agent):
    first = task_with_dependants(space, agent)
    space.post(agent, "task.fail", task=first, reason="The disk is full")
    return first


def halt(space, agent):
    return space.post("admin", "halt", agent=agent, reason="A drill")


def hold(space, agent):
    return space.post(agent, "intent", [f"host/{agent}"], action="patch")


def throttled_agent(space, agent):
    """ana and bo echo each other, until both are throttled."""
    text = "Please tell me first which build of the service you mean"
    for _ in range(2000):
        members = space.ask("admin", "GET", "")["agents"]
        if [member["name"] for member in members if member.get("immune") == "throttle"] == AGENTS:
            return agent
        for sender, to in [("ana", "bo"), ("bo", "ana")]:
            space.send(
                sender, "POST", "/events", json={"type": "message", "to": [to], "body": {"text": text}}
            )
    pytest.fail("the echo was never throttled")


def artifact(space, agent):
    return space.post(agent, "artifact.submitted", artifact=f"{agent}.md", text="# Report")


def approved_artifact(space, agent):
    version = artifact(space, agent)
    space.post("cy", "artifact.approved", version=version)
    return version


def rejected_artifact(space, agent):
    version = artifact(space, agent)
    space.post("cy", "artifact.rejected", version=version, reason="It is too short")
    return version


def earlier_protocol(space, agent):
    for room in [f"{agent}-east", f"{agent}-west"]:
        space.post("admin", "protocol.propose", patch={"rooms": {room: {"members": [agent, "cy"]}}})
    return [event["seq"] for event in space.log() if event["type"] == "protocol.set"][-2]


def open_incident(space, agent):
    return space.post(agent, "incident.open", [f"service/{agent}"], title=f"The service of {agent} is down")


def nothing(space, agent):
    return None


@dataclass
class Action:
    # It makes a subject, and returns what the form and the event name that by.
    make: Callable
    path: str
    button: str
    # The event that it posts: its type, the field that names the subject, and other fields.
    type: str
    names: str | None
    body: dict = field(default_factory=dict)
    # What is opened first, and what is then typed or chosen, by the name of its field.
    opens: str | None = None
    typed: dict = field(default_factory=dict)
    # The types of all that it posts, if that is more than one event.
    posts: list | None = None
    # The form, if no subject tells it from others.
    selector: str | None = None
    # Where the second human's form differs.
    rivals: dict = field(default_factory=dict)
    who: str = "oncall"

    def visit(self, page, space, subject, agent):
        if self.who != "oncall":
            space.sign_in(page, self.who)
        page.goto(f"{space.console}/{self.path.format(subject=subject, agent=agent)}")

    def form(self, page, subject):
        hidden = "task" if self.names == "retry_of" else self.names
        forms = page.locator(self.selector or f'form.act:has(input[name="{hidden}"][value="{subject}"])')
        return forms.filter(has=page.locator("button", has_text=re.compile(f"^{self.button}$")))

    def fill(self, page, subject):
        """Returns the button."""
        if self.opens:
            page.locator(f"{self.opens} > summary").click()
        form = self.form(page, subject)
        for name, value in self.typed.items():
            control = form.locator(f'[name="{name}"]')
            if name in ("agent", "type"):
                control.select_option(value)
            else:
                control.fill(value)
        return form.locator("button", has_text=re.compile(f"^{self.button}$"))

    def assert_done_once(self, space, since, subject):
        posted = [event for event in space.log(since) if event["from"] == self.who]
        assert [event["type"] for event in posted] == (self.posts or [self.type])
        expected = self.body | ({self.names: subject} if self.names else {})
        assert {name: posted[0]["body"].get(name) for name in expected} == expected


def answer(make, button, **body):
    # The second human disagrees.
    rivals = {"approve": "no" if body["approve"] else "yes"} if "approve" in body else {}
    said = {"text": REMARK}
    return Action(make, "inbox", button, "answer", "event", body | said, typed=said, rivals=rivals)


def vote(make, **more):
    said = {"reason": REMARK}
    return Action(
        make, "inbox", "postgres", "vote", "proposal", {"option": "postgres"} | said, typed=said, **more
    )


def saying(make, path, button, type, names, said, **more):
    """An action whose event has just what was typed."""
    return Action(make, path, button, type, names, said, typed=said, **more)


TASK, ARTIFACT = "events/{subject}", "artifact?name={agent}.md"
REASON = {"reason": REMARK}
ACTIONS = {
    "approve": answer(approval, "Approve", approve=True),
    "refuse": answer(approval, "Refuse", approve=False),
    "option": answer(request_with_options, "postgres", option="postgres"),
    "send": answer(open_request, "Send"),
    "vote": vote(proposal),
    "vote-that-needs-a-human": vote(proposal_for_a_human, posts=["vote", "answer"]),
    "vote-in-a-second-round": vote(second_round),
    "accept": answer(submission, "Accept", approve=True),
    "send-back": answer(submission, "Send back", approve=False),
    "resume": Action(halt, "now", "Resume", "resume", "event"),
    "release": Action(hold, "now", "Release", "intent.release", "intent"),
    "reopen": Action(held_task, "work", "Reopen", "task.reassign", "task"),
    "lift": Action(throttled_agent, "agents", "Lift the throttle", "immune.clear", "agent"),
    "reassign": saying(
        held_task, TASK, "Reassign", "task.reassign", "task", {"agent": "di"}, rivals={"agent": "cy"}
    ),
    "edit": saying(
        task, TASK, "Save", "task.edit", "task", {"title": REMARK}, opens="#edit", rivals={"title": "Mine"}
    ),
    "cancel": saying(
        task_with_dependants,
        "confirm?type=task.cancel&subject={subject}",
        "Cancel it",
        "task.cancel",
        "task",
        REASON,
    ),
    "veto": saying(
        task_with_dependants, "confirm?type=veto&subject={subject}", "Veto it", "veto", "event", REASON
    ),
    "retry": Action(failed_task, TASK, "Retry", "task", "retry_of", posts=["task"] * 3),
    "approve-artifact": Action(artifact, ARTIFACT, "Approve", "artifact.approved", "version"),
    "reject-artifact": saying(artifact, ARTIFACT, "Reject", "artifact.rejected", "version", REASON),
    "overturn-rejection": Action(
        rejected_artifact, ARTIFACT, "Approve after all", "artifact.approved", "version"
    ),
    "overturn-approval": saying(
        approved_artifact, ARTIFACT, "Reject after all", "artifact.rejected", "version", REASON
    ),
    "restore": Action(earlier_protocol, "protocol", "Restore", "protocol.propose", "restore", who="admin"),
    "end-incident": saying(
        open_incident,
        "incidents/{subject}",
        "End the incident",
        "group.dissolve",
        "group",
        {"summary": REMARK},
    ),
    "halt": saying(nothing, "now", "Halt now", "halt", None, REASON, opens="#halt", selector="#halt form"),
    "halt-agent": saying(
        nothing,
        "now",
        "Halt now",
        "halt",
        None,
        REASON | {"agent": "di"},
        opens="#halt",
        selector="#halt form",
    ),
    "post": saying(nothing, "inbox", "Post", "message", None, {"text": REMARK}, selector="#post-form"),
    "post-task": Action(
        nothing,
        "inbox",
        "Post",
        "delegate",
        None,
        {"title": REMARK},
        typed={"type": "task", "to": "ana", "text": REMARK},
        selector="#post-form",
    ),
}
# One human's post takes nothing from another's, and a halt must never fail.
UNCONTESTED = ["halt", "halt-agent", "post", "post-task"]
CONTESTED = [name for name in ACTIONS if name not in UNCONTESTED]


def open_at_two_subjects(page, space, action):
    """Returns the subjects that the page has a form for, from the top down."""
    subjects = [action.make(space, agent) for agent in AGENTS]
    action.visit(page, space, subjects[0], AGENTS[0])
    if action.selector or action.form(page, subjects[1]).count() == 0:
        return subjects[:1]
    return sorted(subjects, key=lambda subject: action.form(page, subject).bounding_box()["y"])


def fields_of(button):
    """What a click on it would send, but for what belongs to this browser and its view."""
    fields = button.evaluate("button => Object.fromEntries(new FormData(button.form, button))")
    return {name: value for name, value in fields.items() if name not in ("proof", "shown")}


def freeze(page):
    """The page hears of no change, as on a slow network. Its posts still go through."""

    def hold_back(route):
        if route.request.method == "POST" or route.request.is_navigation_request():
            route.continue_()

    page.route("**/console/**", hold_back)


@pytest.mark.parametrize("name", ACTIONS)
def test_a_double_click_acts_once_and_not_on_the_row_beneath(space, page, name):
    action = ACTIONS[name]
    subject = open_at_two_subjects(page, space, action)[0]
    since = space.head()
    button = action.fill(page, subject)
    button.hover()
    page.evaluate("window.submits = 0; addEventListener('submit', () => window.submits++)")
    address = page.url

    def click(count):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)

    # A quick second click meets the post on its way. A slow one meets whatever the redraw has put there.
    click(1)
    click(2)
    expect(page.locator("#kept .done")).to_have_count(1)
    expect(page.locator("form[inert]")).to_have_count(0)
    page.evaluate("document.getAnimations().forEach(animation => animation.finish())")
    click(2)

    assert (page.evaluate("window.submits"), page.url) == (1, address)
    action.assert_done_once(space, since, subject)
    assert page.locator(".refusal").all_inner_texts() == []


@pytest.mark.parametrize("name", ACTIONS)
def test_a_redraw_between_typing_and_clicking_changes_neither_the_subject_nor_the_words(space, page, name):
    action = ACTIONS[name]
    *above, subject = open_at_two_subjects(page, space, action)
    since = space.head()
    button = action.fill(page, subject)

    # The row above goes, unless that would rightly void the form: a restore is on the protocol as a whole.
    if above and name != "restore":
        other = action.form(page, above[0]).locator("button", has_text=action.button)
        space.submit_as_manager(fields_of(other) | action.typed)
    banner = space.post("manager", "halt", agent="bystander")
    expect(page.locator(f"#halt-{banner}")).to_be_visible()
    button.click()

    expect(page.locator("#kept .done")).to_have_count(1)
    action.assert_done_once(space, since, subject)
    assert page.locator(".refusal").all_inner_texts() == []


@pytest.mark.parametrize("name", CONTESTED)
def test_a_human_who_comes_second_is_refused_told_who_was_first_and_changes_nothing(space, page, name):
    action = ACTIONS[name]
    subject = action.make(space, "ana")
    freeze(page)
    action.visit(page, space, subject, "ana")
    button = action.fill(page, subject)
    space.submit_as_manager(fields_of(button) | action.rivals)
    since = space.head()

    button.click()

    said = page.locator(".refusal, #kept .done")
    expect(said).to_be_visible()
    assert [event["type"] for event in space.log(since)] == [], said.inner_text()
    assert said.get_attribute("class") == "refusal", said.inner_text()
    # A vote is overtaken by the decision, which is the medium's.
    assert re.search("deci" if action.type == "vote" else "manager", said.inner_text())
    assert "{" not in said.inner_text()
    for control, value in action.typed.items():
        expect(action.form(page, subject).locator(f'[name="{control}"]')).to_have_value(value)


@pytest.mark.parametrize("name", UNCONTESTED)
def test_a_halt_or_a_post_that_comes_second_stands_beside_the_first(space, page, name):
    action = ACTIONS[name]
    freeze(page)
    action.visit(page, space, None, "ana")
    button = action.fill(page, None)
    since = space.head()
    space.submit_as_manager(fields_of(button))

    button.click()

    expect(page.locator("#kept .done")).to_be_visible()
    assert [it["from"] for it in space.log(since) if it["type"] == action.type] == ["manager", "oncall"]


def test_a_refusal_and_what_was_typed_outlive_the_redraw_that_removes_their_form(space, page):
    refuse = ACTIONS["refuse"]
    question = approval(space, "ana")
    freeze(page)
    refuse.visit(page, space, question, "ana")
    button = refuse.fill(page, question)
    space.post("manager", "answer", event=question, approve=True)
    button.click()
    expect(page.locator("form .refusal")).to_contain_text("manager")

    page.unroute_all(behavior="ignoreErrors")
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    expect(page.locator(f"#question-{question}")).to_have_count(0)
    expect(page.locator("#kept")).to_contain_text("manager")
    expect(page.locator("#kept")).to_contain_text(REMARK)


@pytest.mark.parametrize("name", ["send", "post"])
def test_a_form_that_is_empty_but_for_spaces_is_refused_in_plain_words(space, page, name):
    action = replace(ACTIONS[name], typed={"text": "  "})
    subject = action.make(space, "ana")
    action.visit(page, space, subject, "ana")
    action.fill(page, subject).click()
    assert not re.search('body|field|"', page.locator(".refusal").inner_text())
    assert space.posted_by("oncall") == []


def test_a_vote_on_a_proposal_that_needs_a_human_is_counted_and_leaves_the_inbox(space, page):
    question = proposal_for_a_human(space, "ana")
    page.goto(f"{space.console}/inbox")
    page.get_by_role("button", name="postgres").click()
    expect(page.locator(f"#question-{question}")).to_have_count(0)
    [decision] = [event["body"] for event in space.log() if event["type"] == "decision"]
    assert (decision["outcome"], decision["tally"]["postgres"]) == ("postgres", 2)


def test_a_vote_that_ends_in_a_tie_is_confirmed_and_the_card_says_that_a_second_round_has_begun(space, page):
    question = proposal(space, "ana", rounds=2)
    space.post("manager", "vote", proposal=question, option="files")
    page.goto(f"{space.console}/inbox")
    page.get_by_role("button", name="sqlite").click()
    expect(page.locator("#kept .done")).to_contain_text("is counted")
    expect(page.locator(f"#question-{question}")).to_contain_text("Round 2")


@pytest.mark.parametrize(("to", "outsider"), [("ana", "bo"), ("ana, bo", "cy")])
def test_only_those_that_a_task_is_sent_to_can_take_it(space, page, to, outsider):
    page.goto(f"{space.console}/inbox")
    page.get_by_label("Type").select_option("task")
    page.get_by_label("To", exact=True).fill(to)
    page.get_by_label("Text").fill("Rotate the keys\nStart with db-7")
    page.get_by_role("button", name="Post").click()
    expect(page.locator("#kept .done")).to_contain_text("a task for ana")

    [posted] = space.posted_by("oncall")
    assert (posted["body"]["title"], posted["body"]["text"]) == ("Rotate the keys", "Start with db-7")
    take = {"type": "task.take", "body": {"task": posted["seq"]}}
    assert space.send(outsider, "POST", "/events", json=take).is_client_error
    assert space.send("ana", "POST", "/events", json=take).is_success


def test_a_veto_first_shows_the_tasks_that_it_would_fail_and_a_retry_brings_them_back(space, page):
    first = task_with_dependants(space, "ana")
    page.goto(f"{space.console}/events/{first}")
    page.locator("#actions").get_by_role("link", name="Veto").click()
    expect(page.locator("main")).to_contain_text("This also ends 2 other tasks")
    dependants = [
        re.compile("Check the work of ana would fail"),
        re.compile("Ship the work of ana would fail"),
    ]
    expect(page.locator("#tasks-that-end-with-it li")).to_have_text(dependants)
    assert space.posted_by("oncall") == []

    page.get_by_role("button", name="Veto it").click()
    expect(page.locator("#kept .done")).to_contain_text(f"vetoed #{first}")
    assert space.ask("admin", "GET", "/tasks")["tasks"] == []

    page.get_by_role("link", name="Back").click()
    page.get_by_role("button", name="Retry").click()
    expect(page.locator("#kept .done")).to_contain_text("with 2 tasks")
    work, check, ship = (it["event"] for it in space.ask("admin", "GET", "/tasks")["tasks"])
    assert work["body"]["retry_of"] == first
    assert (check["body"]["after"], ship["body"]["after"]) == ([work["seq"]], [check["seq"]])


def test_a_veto_is_refused_if_it_would_now_fail_more_than_the_page_showed(space, page):
    first = task(space, "ana")
    freeze(page)
    page.goto(f"{space.console}/confirm?type=veto&subject={first}")
    expect(page.locator("main")).to_contain_text("No other task ends with it")
    space.post("cy", "task", title="Ship it", after=[first])
    page.get_by_role("button", name="Veto it").click()
    expect(page.locator(".refusal")).to_contain_text("has changed")
    assert space.posted_by("oncall") == []


def test_a_post_that_hangs_says_so_and_a_second_try_after_a_lost_reply_posts_nothing_twice(space, page):
    hanging = []
    page.route("**/act", lambda route: hanging.append(route), times=1)
    page.goto(f"{space.console}/inbox")
    page.get_by_label("Text").fill(REMARK)
    page.get_by_role("button", name="Post").click()
    expect(page.locator("#kept")).to_have_text("Sending…")

    # The server gets the post, and its reply is lost.
    [route] = hanging
    assert route.fetch(headers=route.request.headers | {"origin": space.origin}).ok
    route.abort()
    expect(page.locator(".refusal")).to_contain_text("safe to try again")
    expect(page.locator("#kept")).to_be_empty()

    page.get_by_role("button", name="Post").click()
    expect(page.locator("#kept .done")).to_be_visible()
    assert [event["body"] for event in space.posted_by("oncall")] == [{"text": REMARK}]


@pytest.mark.parametrize("who", ["admin", "oncall"])
def test_two_tabs_on_two_spaces_each_act_on_their_own(server, open_link, who):
    east, west = Space(*server), Space(*server)
    first = open_link(east.link(who))
    second = first.context.new_page()
    # The admin's link opens every space. A human needs one for each.
    follow(second, f"{west.console}/now" if who == "admin" else west.link(who))
    questions = [approval(space, "ana") for space in (east, west)]

    for tab, button in [(first, "Approve"), (second, "Refuse")]:
        tab.get_by_role("button", name=button).click()
        expect(tab.locator("#kept .done")).to_be_visible()

    for space, question, approve in zip([east, west], questions, [True, False], strict=True):
        [answer] = [event for event in space.log() if event["type"] == "answer"]
        assert (answer["from"], answer["body"]) == (who, {"event": question, "approve": approve})
    first.goto(east.origin)
    for space in (east, west):
        expect(first.locator(f"#space-{space.name}")).to_be_visible()


def test_the_admin_who_is_left_at_the_root_never_gets_the_form_of_a_newer_space(sandbox, open_link):
    with (
        sandbox.serve(TEAM, "first") as url,
        httpx.Client(base_url=url, timeout=TIMEOUT_S, trust_env=False) as http,
    ):
        token = (sandbox.repo / ".osmos/admin.token").read_text().strip()
        older = Space(http, token, "first")
        question = approval(older, "ana")
        page = open_link(url)
        page.get_by_label("Token").fill(token)
        page.get_by_role("button", name="Sign in").click()
        page.get_by_label("A remark").fill(REMARK)

        newer = Space(http, token)
        assert approval(newer, "ana") == question
        older.post("ana", "message", text="This redraws the page")
        expect(page.locator("#spaces")).to_be_visible()
        page.get_by_role("button", name="Approve").click()
        expect(page.locator("#kept .done")).to_be_visible()
        answers = [[it["body"] for it in space.log() if it["type"] == "answer"] for space in (older, newer)]
        assert answers == [[{"event": question, "approve": True, "text": REMARK}], []]

        # With several spaces the root lists them, as they come, and has no form to answer with.
        page.goto(url)
        newest = Space(http, token)
        approval(newest, "ana")
        expect(page.locator(f"#space-{newest.name}")).to_contain_text("1 waiting for you")
        assert page.locator("form.act").count() == 0


def test_when_the_readmes_example_ends_each_open_page_shows_its_result(sandbox, open_link):
    with incident(sandbox, env={"WINDOW_S": "60"}) as (run, link):
        page = open_link(link)
        watcher = page.context.new_page()
        watcher.goto(page.url)
        watcher.get_by_role("link", name="Timeline", exact=True).click()
        page.get_by_role("button", name="Approve").click()
        assert run.wait(TIMEOUT_S) == 0

    for it in (page, watcher):
        expect(it.locator("#ended")).to_contain_text("The run has ended")
        expect(it.locator("#result")).to_contain_text("The data is safe")
        expect(it.locator("#who-is-doing-what li")).to_contain_text(["no task"] * 3)
        expect(it.locator("#who-is-doing-what")).not_to_contain_text(re.compile("busy|working"))
        assert it.locator("form.act").count() == 0
    # A page that had lost its server would try again within a second.
    page.wait_for_timeout(1500)
    for it in (page, watcher):
        expect(it.locator("#lost")).to_be_hidden()
