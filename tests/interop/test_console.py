"""The console, in real Chromium."""

import json
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler

import httpx
import pytest
from playwright.sync_api import expect

from browser import PHONE, WIDE, follow, incident, open_page, serious_findings
from sandbox import OSMOS, Teammate, free_port, is_listening, on_loopback, wait_until

expect.set_options(timeout=20_000)

MARKUP = "</pre></title>'\"><img src=x onerror=alert(1)><script>alert(2)</script>"
TEAM = f"""
agents.ana = {{ description = {json.dumps(MARKUP)} }}
agents.bo = {{}}
agents.cy = {{}}
agents.oncall.human = true
agents.guest = {{}}
rooms.security.members = ["ana", "bo"]
phases = ["plan", "build"]
reactions.plan = {{ phase = "plan", task.title = "Plan: {{task.title}}" }}
reactions.triage = {{ when = {{ type = "claim", about = "disk" }}, rounds = 2, task.title = "Look" }}
allow = [
  {{ who = ["ana", "bo", "cy", "oncall"], post = "*", read = "*" }},
  {{ who = "guest", read = "claim", fields = ["conclusion"] }},
]
"""


class Space:
    """A server that can be restarted on its port."""

    def __init__(self, sandbox):
        self.sandbox, self.port, self.server = sandbox, free_port(), ExitStack()
        self.url = f"http://127.0.0.1:{self.port}/console/team"
        (sandbox.repo / "team.toml").write_text(TEAM)
        self.start()
        sandbox.admin("apply", "--space", "team")
        self.ana, self.bo, self.cy = (
            Teammate(sandbox, sandbox.admin("token", it)) for it in ["ana", "bo", "cy"]
        )

    def start(self):
        self.server.enter_context(self.sandbox.start(OSMOS, "serve", "--listen", f"127.0.0.1:{self.port}"))
        wait_until(
            lambda: (self.sandbox.repo / ".osmos/url").exists() and is_listening(self.port), "it listens"
        )

    def link(self, *flags):
        return self.sandbox.admin("console", *flags)

    def fill(self, text):
        """Puts `text` wherever an agent's words can go, and returns the pages that show them."""
        ana, bo, admin, said = self.ana, self.bo, self.sandbox.admin, f"text={text}"
        admin("post", "task", f"title={text}", "class=goal")
        first = ana.post("task", f"title={text}", f"class={text[:40]}", "--about", f"host/{text[:30]}")
        ana.post("task", "title=Verify the backup", f"after:=[{first}]")
        done = ana.post("task", "title=Rotate the keys", "class=ops")
        bo.post("task.take", f"task={done}")
        bo.post("task.done", f"result={text}")
        ana.post("task.verify", f"task={done}", "ok:=true")
        bo.post("task.take", f"task={first}")
        bo.post("usage", "tokens:=52000", "cost:=0.31")
        bo.post("intent", f"action={text}", "--about", "host/db-7")
        ana.post("intent", f"action={text}", "--about", "host/db-7", "--needs-human")
        claim = ana.post(
            "claim", f"evidence={text}", "conclusion=full", "topic=state", "--about", "host/db-7"
        )
        bo.post("claim", "evidence=It has room", "conclusion=empty", "topic=state", "--about", "host/db-7")
        bo.post(
            "request", said, f"options:={json.dumps([text, 'no'])}", "--to", "admin", "--parent", str(claim)
        )
        base = ana.post("doc.edit", "doc=plan", "text=Back up\nRestart\n")
        bo.post("doc.edit", "doc=plan", f"text=Back up\n{text}\n", f"base={base}")
        version = ana.post("artifact.submitted", "artifact=page.html", "text=first")
        bo.post("artifact.rejected", f"version={version}", f"reason={text}")
        ana.post("artifact.submitted", "artifact=page.html", said)
        for accuser in (ana, bo):
            accuser.post("immune.flag", "agent=cy", f"reason={text}")
        admin("post", "protocol.propose", 'patch:={"rooms": {"east": {"members": "ana"}}}')
        admin("halt", text, "--room", "security")
        pages = ["now", "inbox", "timeline", "timeline?q=script+backup", f"events/{claim}", "work", "agents"]
        pages += [
            "document?name=plan",
            "artifact?name=page.html",
            "see-as?agent=bo",
            "protocol",
            f"now?at={claim}",
            f"events/{first}",
            f"confirm?type=veto&subject={first}",
            "agent?name=bo",
            "claims",
        ]
        return [f"{self.url}/{page}" for page in pages]


@pytest.fixture
def space(sandbox, browser):
    space = Space(sandbox)
    with space.server:
        yield space
        for context in browser.contexts:
            context.close()


def test_the_incidents_contest_appears_with_no_reload_and_a_click_on_a_phone_decides_it(sandbox, browser):
    with incident(sandbox, "--watch", env={"WATCH_S": "4", "WINDOW_S": "60"}) as (_, link):
        page = open_page(browser, link, viewport=PHONE)
        page.evaluate("window.isFirstLoad = true")
        contest = page.locator("article", has_text="detector contests maintenance")
        assert contest.count() == 0
        for part in ["isolate db-7", "patch and restart", "40 GB outbound"]:
            expect(contest).to_contain_text(part)
        contest.get_by_role("button", name="Approve").click()
        expect(page.locator("#what-the-team-believes")).to_contain_text("isolated for forensics")
        wait_until(lambda: "The data is safe" in str(sandbox.log("task.done")), "the team finishes")
        assert page.evaluate("window.isFirstLoad")
        assert not page.errors
        page.context.close()


def test_the_timeline_says_when_the_server_is_gone_and_resumes_with_no_gap_or_repeat(space, browser):
    page = open_page(browser, space.link())
    page.goto(f"{space.url}/timeline")
    page.get_by_label("Search").fill("half typed")
    posted = [space.ana.post("message", f"before {number}") for number in range(3)]
    expect(page.locator("#events li")).to_have_count(3)
    space.server.close()
    expect(page.locator("#lost")).to_be_visible()
    posted.append(space.ana.post("message", "while no server runs"))
    space.start()
    posted.append(space.ana.post("message", "afterwards"))
    expect(page.locator("#events li .seq")).to_have_text([f"#{seq}" for seq in reversed(posted)])
    expect(page.locator("#lost")).to_be_hidden()
    expect(page.get_by_label("Search")).to_have_value("half typed")
    assert all("net::ERR_" in error for error in page.errors)


@pytest.mark.parametrize(("viewport", "scheme"), [(WIDE, "light"), (PHONE, "dark")])
def test_every_page_keeps_markup_as_text_is_accessible_and_fits(space, browser, viewport, scheme):
    page = open_page(browser, f"http://127.0.0.1:{space.port}", viewport=viewport, color_scheme=scheme)
    assert serious_findings(page) == []
    follow(page, space.link())
    for url in space.fill(MARKUP):
        assert page.goto(url).ok
        assert page.locator("main img, main script").count() == 0, url
        assert "<img src=x" in page.locator("main").text_content() or url.endswith("protocol"), url
        assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"], url
        assert serious_findings(page) == []
    assert not page.errors


def echo_until_throttled(space):
    url = f"http://127.0.0.1:{space.port}/v1/spaces/{space.url.rsplit('/', 1)[1]}/events"
    text = "Please tell me first which build of the service you mean"
    with httpx.Client(trust_env=False) as http:
        for sender, to in [(space.ana, "bo"), (space.bo, "ana")] * 2000:
            draft = {"type": "message", "to": [to], "body": {"text": text}}
            http.post(url, json=draft, headers={"Authorization": f"Bearer {sender.token}"})
            status = http.get(
                url.removesuffix("/events"), headers={"Authorization": f"Bearer {sender.token}"}
            )
            if '"throttle"' in status.text:
                return
    pytest.fail("the echo was never throttled")


def test_a_human_halts_resumes_posts_and_lifts_a_restraint_and_a_refusal_loses_nothing(space, browser):
    echo_until_throttled(space)
    page = open_page(browser, space.link("--as", "oncall"))
    page.locator("summary", has_text="Halt").press("Enter")
    page.get_by_role("button", name="Halt now").press("Enter")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator(".halted")).to_have_count(0)
    page.get_by_role("link", name="Inbox").click()
    page.get_by_role("button", name="Lift the throttle").click()
    expect(page.get_by_role("button", name="Lift the throttle")).to_have_count(0)

    page.get_by_label("Text").fill("Stand by")
    page.get_by_label("To", exact=True).fill("anna")
    page.get_by_role("button", name="Post").click()
    expect(page.locator(".refusal")).to_contain_text('did you mean "ana"')
    page.get_by_label("To", exact=True).fill("ana")
    page.get_by_role("button", name="Post").click()
    wait_until(lambda: space.sandbox.log("message")[-1]["from"] == "oncall", "it is posted")
    message = space.sandbox.log("message")[-1]
    assert (message["to"], message["body"]) == (["ana"], {"text": "Stand by"})
    assert [len(space.sandbox.log(type)) for type in ["halt", "resume", "immune.clear"]] == [1, 1, 1]


def test_a_viewer_sees_nothing_that_its_gates_hide_now_or_in_the_past(space, browser):
    urls = space.fill("classified")
    space.sandbox.admin("resume", "--room", "security")
    space.ana.post("claim", "conclusion=classified", "--room", "security")
    page = open_page(browser, space.link("--as", "guest"))
    assert "full" in page.locator("main").text_content()
    # Everyone reads a halt's reason, so the timeline is searched without it.
    for url in [url + "?type=claim" if url.endswith("timeline") else url for url in urls]:
        assert "classified" not in page.goto(url).text(), url
    assert page.goto(f"{space.url}/see-as?agent=ana").status == 403


def test_a_link_works_once_a_reader_changes_nothing_and_a_revoked_token_signs_out(space, browser):
    link = space.link("--as", "oncall", "--read-only")
    page = open_page(browser, link)
    expect(open_page(browser, link).get_by_role("alert")).to_contain_text("has been used")
    [cookie] = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"], page.locator("form.act").count()) == (True, "Lax", 0)
    post = "async url => (await fetch(url, {method: 'POST', body: new URLSearchParams('type=halt')})).status"
    assert page.evaluate(post, f"{space.url}/act") == 403
    space.sandbox.admin("token", "oncall", "--revoke")
    page.get_by_label("Token").fill(space.ana.token)
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("#you summary")).to_have_text("ana")


def test_a_server_on_another_port_that_is_sent_the_cookie_cannot_act_with_it(space, browser):
    stolen = []

    class Other(BaseHTTPRequestHandler):
        def do_GET(self):
            stolen.append(self.headers["cookie"])
            self.send_response(200)
            self.end_headers()

    page = open_page(browser, space.link())
    with on_loopback(Other) as other:
        page.goto(other)
    headers = {"Cookie": stolen[0], "Origin": space.url.split("/console")[0]}
    reply = httpx.post(f"{space.url}/act", data={"type": "halt"}, headers=headers, trust_env=False)
    assert (reply.status_code, space.sandbox.log("halt")) == (403, [])
    assert "not the browser that signed in" in reply.text


def test_a_page_of_another_origin_changes_nothing_and_another_name_gets_no_page(space, browser):
    class Other(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("content-type", "text/html")
            self.end_headers()
            form = f"<form method=post action={space.url}/act><input name=type value=halt><button>Go</button>"
            self.wfile.write(form.encode())

    page = open_page(browser, space.link())
    with on_loopback(Other) as other:
        page.goto(other)
        page.get_by_role("button").click()
        expect(page.get_by_role("alert")).to_contain_text("another origin")
    assert space.sandbox.log("halt") == []
    home = f"http://127.0.0.1:{space.port}/"
    assert page.request.get(home, headers={"host": "rebound.invalid"}).status == 403
    assert "default-src 'none'" in page.request.get(home).headers["content-security-policy"]


def test_a_redraw_turns_no_click_or_choice_into_another_and_loses_no_text(space, browser):
    asks = [space.ana.post("intent", "action=wipe", "--about", f"host/{it}", "--needs-human") for it in "ab"]
    page = open_page(browser, space.link())
    page.goto(f"{space.url}/inbox")
    first, second = (page.locator(f"#question-{seq}") for seq in asks)
    page.evaluate(
        """() => new MutationObserver(() => {
            const forms = document.querySelectorAll(".question .act");
            if (forms.length === 1) window.clicks ??= getComputedStyle(forms[0]).pointerEvents;
        }).observe(document.body, {childList: true, subtree: true})"""
    )
    first.get_by_role("button", name="Approve").click()
    first.wait_for(state="detached")
    assert page.evaluate("window.clicks") == "none"

    second.get_by_role("textbox").fill("Only after the backup")
    space.sandbox.admin("answer", str(asks[1]), "--no")
    expect(page.locator("#kept")).to_contain_text("Only after the backup")

    page.locator("summary", has_text="Halt").click()
    page.get_by_label("What").select_option("bo")
    (space.sandbox.repo / "team.toml").write_text(TEAM + "agents.abe = {}\n")
    space.sandbox.admin("apply", "--space", "team")
    expect(page.locator("#halt option", has_text="abe")).to_have_count(1)
    expect(page.get_by_label("What")).to_have_value("bo")
    assert "abe" not in page.goto(f"{space.url}/agents?at={asks[0]}").text().replace("label", "")
    assert page.goto(f"{space.url}/now?at=1").ok


def test_what_a_hidden_room_holds_is_counted_in_a_contest_and_left_out_of_spend(space, browser):
    space.bo.post("usage", "tokens:=52000")
    page = open_page(browser, space.link("--as", "oncall"))
    expect(page.locator("#spend")).to_contain_text("52,000")
    space.bo.post("usage", "tokens:=7000", "--room", "security")
    expect(page.locator("#spend")).to_contain_text("No spend that you may read")
    space.bo.post("intent", "action=classified", "--about", "host/a", "--room", "security")
    space.ana.post("intent", "action=wipe", "--about", "host/a", "--needs-human")
    expect(page.locator("article")).to_contain_text("not shown to you here: 1")
    assert "classified" not in page.content()


def test_a_submissions_diff_is_in_the_inbox_and_is_sent_back_and_then_accepted(sandbox, repo, browser):
    sandbox.commit("team.toml", 'preset = "coding"\nrepo = { branch = "osmos/work", review = "human" }\n')
    sandbox.run(OSMOS, "setup", "claude")
    marta = sandbox.join("marta")
    task = marta.post("task", "Raise a")
    worktree = sandbox.home / "marta"
    sandbox.git("worktree", "add", worktree)

    def hand_in(text):
        marta.post("task.take", f"task={task}")
        sandbox.commit("src/a.py", text, folder=worktree)
        sandbox.run("env", "--chdir", worktree, OSMOS, "done", "Raised", env={"OSMOS_TOKEN": marta.token})

    page = open_page(browser, sandbox.admin("console"))
    page.get_by_role("link", name="Inbox").click()
    card = page.locator("article", has_text="marta hands in its work")
    hand_in("a = '<b>two</b>'\n")
    expect(card.locator("del", has_text="a = 1")).to_be_visible()
    expect(card.locator("ins", has_text="a = '<b>two</b>'")).to_be_visible()
    assert serious_findings(page) == []
    card.get_by_label("Your remarks").fill("Use a number")
    card.get_by_role("button", name="Send back").click()
    expect(card).to_have_count(0)
    assert "Use a number" in sandbox.run(OSMOS, "brief", env={"OSMOS_TOKEN": marta.token}).stdout

    hand_in("a = 2\n")
    expect(card.locator("ins", has_text="a = 2")).to_be_visible()
    card.get_by_role("button", name="Accept").click()
    expect(card).to_have_count(0)
    assert sandbox.git("show", "osmos/work:src/a.py") == "a = 1\n"

    sandbox.admin("merge", "--accepted")
    assert sandbox.git("show", "osmos/work:src/a.py") == "a = 2\n"
    assert [done["body"]["task"] for done in sandbox.log("task.done")] == [task]
    assert not page.errors
    page.context.close()
