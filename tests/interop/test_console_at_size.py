"""The console in real Chromium, with 1,000 tasks, 100 questions and 50 agents in one of three spaces."""

import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from browser import PHONE, WIDE, open_page, serious_findings
from console_scene import (
    AGENTS,
    LONG_ADDRESS,
    LONG_AGENT,
    LONG_ARTIFACT,
    LONG_DOCUMENT,
    OPEN_TASKS,
    QUESTIONS,
    full_server,
)
from sandbox import Sandbox, wait_until

expect.set_options(timeout=20_000)

COLUMNS = {"#blocked": "blocked", "#ready": "ready", "#held": "held", "#awaiting-a-verdict": "awaiting_human"}
DOCUMENT = f"document?name={LONG_DOCUMENT}"
ARTIFACT = f"artifact?name={LONG_ARTIFACT}"
CLOSED_ROOM = "in a room that you are not in"
# The browser fetches and parses the later pages without drawing them, since the board alone has 60.
FOLLOW_PAGES = """async ([panel, items]) => {
    const texts = [];
    for (let page = document; ; ) {
        texts.push(...[...page.querySelectorAll(`${panel} ${items}`)].map(it => it.textContent));
        const next = page.querySelector(`${panel} a[rel=next]`);
        if (!next) return texts;
        const reply = await fetch(next.getAttribute("href"));
        page = new DOMParser().parseFromString(await reply.text(), "text/html");
    }
}"""


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """Tests only read the space `big`. One that posts does so in `quiet`."""
    with full_server(Sandbox(tmp_path_factory.mktemp("scene").resolve())) as scene:
        yield scene


@pytest.fixture(scope="module")
def admins_page(scene, browser):
    return open_page(browser, scene.link(), timezone_id="Asia/Kolkata")


@pytest.fixture
def page(admins_page):
    admins_page.set_viewport_size(WIDE)
    admins_page.errors.clear()
    yield admins_page
    assert not admins_page.errors


@pytest.fixture
def visit(scene, page):
    """Opens a page of the space `big`."""

    def visit(address):
        assert page.goto(scene.address(address)).ok, address

    return visit


def number(text):
    return int(re.search(r"\d[\d,]*", text)[0].replace(",", ""))


def total(page, panel):
    return number(page.locator(f"{panel} h2 .total").text_content())


def tile(page, label):
    return number(page.locator(".tile", has_text=label).text_content())


def on_every_page(page, panel, items):
    """The texts of a panel's items, on this page and on each that "Next" or "Older" leads to."""
    return page.evaluate(FOLLOW_PAGES, [panel, items])


def seqs_on_every_page(page, panel, rows="li"):
    """Each row begins with the seq of its subject."""
    return [number(re.search(r"#\d+", text)[0]) for text in on_every_page(page, panel, rows)]


def seqs(events):
    return [event["seq"] for event in events]


def open_tasks(scene, keeps=lambda task: True):
    return [task["event"]["seq"] for task in scene.big.get_all("/tasks", "tasks") if keeps(task)]


def submit(page, button):
    with page.expect_navigation():
        page.get_by_role("button", name=button, exact=True).click()


def compare(page, earlier, later):
    """The lines that went, and those that came."""
    page.locator("select[name=from]").select_option(str(earlier))
    page.locator("select[name=version]").select_option(str(later))
    submit(page, "Compare")
    return tuple(page.locator(f"#changes {mark}").all_text_contents() for mark in ["del", "ins"])


# Every count equals the API's.


def test_all_spaces_has_the_counts_of_each_space(scene, page):
    page.goto(scene.url)
    assert total(page, "#all-spaces") == 3
    for space in [scene.big, scene.small, scene.quiet]:
        row = page.locator(f"#space-{space.name} .head").text_content()
        waiting = re.search(r"([\d,]+) waiting for you", row)
        tasks, agents = re.search(r"([\d,]+) open tasks?, (\d+) agent", row).groups()
        assert (number(waiting[1]) if waiting else 0) == len(space.get_all("/inbox", "events"))
        assert number(tasks) == len(space.get_all("/tasks", "tasks"))
        assert number(agents) == sum(not agent["human"] for agent in space.get()["agents"])


def test_now_has_the_apis_counts(scene, page, visit):
    big = scene.big
    visit("now")
    assert tile(page, "open task") == len(open_tasks(scene)) == OPEN_TASKS
    assert tile(page, "waiting for you") == len(big.get_all("/inbox", "events")) == QUESTIONS
    assert total(page, "#waiting-for-you") == QUESTIONS
    assert number(page.get_by_label("Pages", exact=True).locator(".count").text_content()) == QUESTIONS
    assert page.title().startswith(f"({QUESTIONS})")
    assert total(page, "#what-the-team-believes") == len(big.get_all("/claims", "events"))
    assert total(page, "#dissent") == len(big.get("/dissent")["events"])
    assert total(page, "#who-holds-what") == len(big.get()["intents"])
    assert total(page, "#who-is-doing-what") == len(AGENTS) == 50
    tokens = sum(usage["body"]["tokens"] for usage in big.events("usage"))
    assert f"{tokens:,} tokens" in page.locator("#spend").text_content()


def test_a_filtered_timeline_counts_and_reaches_what_the_log_has(scene, page, visit):
    visit("timeline?type=claim")
    claims = seqs(scene.big.events("claim"))
    assert total(page, "#events") == len(claims)
    assert seqs_on_every_page(page, "#events") == claims[::-1]


# Every item can be reached, and none twice.


@pytest.mark.parametrize(("column", "stage"), COLUMNS.items())
def test_every_open_task_is_on_one_card(scene, page, visit, column, stage):
    visit("work")
    assert sum(total(page, it) for it in COLUMNS) == OPEN_TASKS
    tasks = open_tasks(scene, lambda task: task["stage"] == stage)
    assert total(page, column) == len(tasks)
    assert sorted(seqs_on_every_page(page, column)) == tasks


def test_every_question_is_reached_with_the_means_to_answer_it(scene, page, visit):
    visit("inbox")
    assert total(page, "#waiting-for-you") == QUESTIONS
    questions = "article:has(form.act button) > .sides > .side:first-child"
    reached = seqs_on_every_page(page, "#waiting-for-you", questions)
    assert sorted(reached) == seqs(scene.big.get_all("/inbox", "events"))


@pytest.mark.parametrize(
    ("panel", "route", "name"), [("#artifacts", "artifacts", "artifact"), ("#documents", "docs", "doc")]
)
def test_every_artifact_and_document_is_reached(scene, page, visit, panel, route, name):
    visit("work")
    names = [it[name] for it in scene.big.get(f"/{route}")[route]]
    assert total(page, panel) == len(names)
    assert sorted(on_every_page(page, panel, "td:first-child")) == sorted(names)


def test_every_edit_of_a_document_is_reached(scene, page, visit):
    visit(DOCUMENT)
    assert total(page, "#history") == len(scene.edits)
    assert seqs_on_every_page(page, "#history") == scene.edits[::-1]


def test_every_live_claim_is_reached_from_now(scene, page, visit):
    visit("now")
    with page.expect_navigation():
        page.locator("#what-the-team-believes").get_by_role("link", name="All").click()
    claims = seqs(scene.big.get_all("/claims", "events"))
    assert total(page, "#what-the-team-believes") == len(claims)
    assert seqs_on_every_page(page, "#what-the-team-believes") == claims


def test_every_agent_is_reached(scene, page, visit):
    members = [agent["name"] for agent in scene.big.get()["agents"]]
    visit("agents")
    assert total(page, "#the-team") == len(members)
    assert sorted(on_every_page(page, "#the-team", "a.agent")) == sorted(members)
    visit("now")
    assert sorted(on_every_page(page, "#who-is-doing-what", "a.agent")) == sorted(AGENTS)


def test_a_card_counts_the_blockers_that_it_leaves_out_and_leads_to_all_with_titles(scene, page, visit):
    visit("work")
    card = page.locator(f"#task-{scene.release}")
    more = card.get_by_role("link", name="more")
    assert card.locator(".head .seq").count() + number(more.text_content()) == len(scene.blockers)
    with page.expect_navigation():
        more.click()
    titles = [f"#{task} Announce region {region}" for region, task in enumerate(scene.blockers)]
    expect(page.locator("#it-comes-after li")).to_contain_text(titles)


# The board filters and searches.


def cards(page):
    return sorted(number(text) for text in page.locator(".board li").all_text_contents())


def test_the_board_filters_by_holder_and_by_priority(scene, page, visit):
    visit("work")
    page.get_by_label("Held by, or for").select_option("worker-06")
    submit(page, "Filter")
    assert cards(page) == open_tasks(scene, lambda task: task["holder"] == "worker-06")
    expect(page.locator("#matches")).to_contain_text("2 of 1,000 open tasks")

    page.get_by_label("Priority").select_option("1")
    submit(page, "Filter")
    assert cards(page) == open_tasks(
        scene, lambda task: (task["holder"], task["priority"]) == ("worker-06", 1)
    )


def test_the_boards_search_lasts_through_its_pages(scene, page, visit):
    visit("work")
    page.get_by_label("Search").fill("REGION verify")
    submit(page, "Filter")
    first_page = cards(page)
    with page.expect_navigation():
        page.locator("#blocked").get_by_role("link", name="Next").click()
    assert first_page + cards(page) == [chain[2] for chain in scene.chains]
    expect(page.get_by_label("Search")).to_have_value("REGION verify")


def test_the_board_finds_a_task_by_its_number_or_its_resource(scene, page, visit):
    visit("work")
    last = open_tasks(scene)[-1]
    for words, found in [(f"#{last}", [last]), ("customer_exports", [scene.held_task]), ("zebra", [])]:
        page.get_by_label("Search").fill(words)
        submit(page, "Filter")
        assert cards(page) == found


# Nothing is false.


def test_blocked_tasks_are_drawn_and_those_left_out_are_counted(page, visit):
    visit("work")
    assert page.locator("#dependencies .node").count() > 1
    expect(page.locator("#dependencies")).to_contain_text(re.compile(r"\d+ more tasks"))


def test_ended_tasks_are_listed_though_a_thousand_events_have_followed(scene, page, visit):
    visit("work")
    expect(page.locator(f"#ended-{scene.ended[-1]}")).to_contain_text("cancelled")
    expect(page.locator(f"#ended-{scene.ended[-2]}")).to_contain_text("The shard is offline")
    listed = Counter(seqs_on_every_page(page, "#lately-ended"))
    assert [listed[task] for task in scene.ended] == [1] * len(scene.ended)


def test_the_holders_chart_begins_with_what_is_still_held_however_old(scene, page, visit):
    visit("work")
    chart = "#resources-and-their-holders"
    assert "host/db-1 worker-01" in page.locator(f"{chart} .lanes .head").all_text_contents()[:2]
    assert page.locator(f"{chart} a[href$='/{scene.old_hold}'] rect.held").count() == 1
    count = total(page, chart)
    lanes = on_every_page(page, chart, ".lanes svg")
    assert len(set(lanes)) == len(lanes) == count


def test_lineage_has_every_direct_parent_and_a_late_child(scene, page, visit):
    visit(f"events/{scene.conclusion}")
    assert page.locator("#lineage .node", has_text=f"#{scene.late_child}").count() == 1
    assert seqs_on_every_page(page, "#what-followed") == [scene.late_child]
    assert total(page, "#it-derives-from") == len(scene.causes)
    assert seqs_on_every_page(page, "#it-derives-from") == scene.causes


def test_a_graph_opens_at_its_subject(scene, page, visit):
    page.set_viewport_size(PHONE)
    for subject in [scene.conclusion, scene.chains[20][-1]]:
        visit(f"events/{subject}")
        node = page.locator(".node.subject")
        expect(node).to_contain_text(f"#{subject}")
        box = node.bounding_box()
        assert 0 <= box["x"] <= PHONE["width"] - box["width"]


def test_a_filtered_search_finds_a_match_that_a_hundred_others_outrank(scene, page, visit):
    for label, value in [("From", "ana"), ("About", "service/export")]:
        visit("timeline?type=claim")
        page.get_by_label("Search").fill("export")
        page.get_by_label(label, exact=True).fill(value)
        submit(page, "Filter")
        assert seqs_on_every_page(page, "#events") == [scene.conclusion]


def test_every_match_of_a_search_is_reached(scene, page, visit):
    visit("timeline?q=export&from=worker-03")
    assert total(page, "#events") == len(scene.findings)
    assert sorted(seqs_on_every_page(page, "#events")) == scene.findings


def test_in_observe_mode_no_agent_is_shown_as_restrained(page, visit):
    visit("agents")
    assert not re.search("quarantine|throttled|held", page.locator("#the-team").text_content())
    expect(page.locator("#the-immune-layer li").first).to_contain_text("Nothing restrains this agent")
    visit("inbox")
    assert page.get_by_role("button", name="Lift").count() == 0


def test_a_halted_agent_is_shown_as_halted_with_who_halted_it_and_why(page, visit):
    visit("now")
    expect(page.locator(".halted")).to_contain_text(re.compile("worker-45.*oncall.*It deletes fixtures"))
    assert tile(page, "halted or restrained") == 1
    with page.expect_navigation():
        page.locator(".tile", has_text="halted").click()
    assert page.locator("#agent-worker-45 .tag").all_text_contents() == ["halted"]


def test_in_dispute_counts_a_contest_and_dissent_and_no_plain_approval(scene, page, visit):
    visit("now")
    contests = 1
    assert tile(page, "in dispute") == contests + len(scene.big.get("/dissent")["events"]) == 2


def test_the_report_has_routine_notices_under_setbacks_and_not_under_disputed(scene):
    sections = dict(part.split("\n", 1) for part in scene.osmos("report").split("\n## ")[1:])
    for routine in ["worker-43", f"#{scene.lapsed}"]:
        assert routine in sections["Setbacks"]
        assert routine not in sections["Disputed"]
    [dissent] = seqs(scene.big.get("/dissent")["events"])
    assert f"#{dissent}" in sections["Disputed"]


def test_a_superseded_claim_does_not_look_live(scene, page, visit):
    visit("timeline?about=disk/db-7")
    expect(page.locator(f"#event-{scene.superseded}")).to_contain_text("no longer stands")
    expect(page.locator(f"#event-{scene.successor}")).not_to_contain_text("no longer stands")
    visit(f"events/{scene.superseded}")
    expect(page.locator("#the-event")).to_contain_text("no longer stands")


def test_a_small_cost_is_not_rounded_to_nothing(scene, page, visit):
    for address in ["agents", f"agent?name={LONG_AGENT}", f"events/{scene.held_task}"]:
        visit(address)
        expect(page.locator("main")).to_contain_text("0.004")


# The inbox is complete.


def test_the_inbox_has_replies_direct_messages_and_the_results_of_my_tasks(scene, page, visit):
    visit("inbox")
    expect(page.locator(f"#mail-{scene.reply}")).to_contain_text("How far are you?")
    expect(page.locator(f"#mail-{scene.direct}")).to_contain_text("Please look at")
    results = seqs(scene.big.events("task.done") + scene.big.events("task.fail"))
    mail = Counter(seqs_on_every_page(page, "#messages-and-results", "li[id^=mail-]"))
    assert [mail[result] for result in results] == [1] * len(results)


def test_the_mediums_questions_name_their_task_and_action_in_words(scene, page, visit):
    visit("inbox")
    expected = {
        scene.outcome_unknown: ["Refund order 4411", "tries the task again"],
        scene.tool_approval: ["Clear out the old orders", "worker-42", "db.run", "drop table orders_2019"],
    }
    for question, parts in expected.items():
        card = page.locator(f"#question-{question}").text_content()
        assert [part for part in parts if part not in card] == [], card
        assert "{" not in card


# Reading


def test_markdown_is_rendered_and_loads_and_runs_nothing(scene, page, visit):
    places = [ARTIFACT, f"events/{scene.held_task}", f"events/{scene.reply}", f"agent?name={LONG_AGENT}"]
    for address in places:
        visit(address)
        prose = page.locator(".prose", has_text="Findings").first
        expect(prose.get_by_role("heading")).to_have_text("Findings")
        expect(prose.locator("strong")).to_have_text("twice")
        expect(prose.locator("td")).to_have_text(["east", "41"])
        expect(prose).to_contain_text("<script>alert(2)</script>")
        assert page.locator("main img, main script").count() == 0
        links = prose.locator("a").evaluate_all("links => links.map(it => [it.href, it.textContent])")
        assert links == [[it, it] for it in [LONG_ADDRESS, "https://tracker.example/pixel.png"]]


def test_a_reply_in_the_inbox_is_rendered(scene, page, visit):
    visit("inbox")
    assert page.locator(f"#mail-{scene.reply} strong", has_text="twice").count() == 1


def test_any_two_versions_of_a_document_are_compared_whole(scene, page, visit):
    visit(DOCUMENT)
    steps = [f"- Step {step}: drain shard {step}" for step in range(2, 34)]
    assert compare(page, scene.edits[1], scene.edits[33]) == ([], [f"+{step}" for step in steps])
    assert compare(page, scene.edits[33], scene.edits[1]) == ([f"-{step}" for step in steps], [])


def test_any_two_versions_of_an_artifact_are_compared(scene, page, visit):
    first, second, third = scene.reports
    visit(ARTIFACT)
    assert compare(page, first, third) == (["-This is the first draft."], ["+This is the third draft."])
    assert compare(page, first, second) == (["-This is the first draft."], ["+This is the second draft."])


def test_any_two_versions_of_the_protocol_are_compared(scene, page, visit):
    with_east, with_west, with_north = scene.protocols
    visit("protocol")
    for later, rooms in [(with_north, {"west", "north"}), (with_west, {"west"})]:
        _, added = compare(page, with_east, later)
        assert set(re.findall("east|west|north", "".join(added))) == rooms


def test_a_human_overturns_a_verdict(scene, page):
    quiet = scene.quiet
    version = quiet.post("ana", "artifact.submitted", {"artifact": "plan.md", "text": "Wing it"})
    quiet.post("oncall", "artifact.rejected", {"version": version, "reason": "Too short"})
    page.goto(f"{scene.url}/console/quiet/artifact?name=plan.md")
    page.get_by_role("button", name="Approve after all").click()
    expect(page.get_by_role("button", name="Reject after all")).to_be_visible()
    assert [it["stage"] for it in quiet.get("/artifacts")["artifacts"]] == ["approved"]


def test_a_tasks_page_has_its_holder_notes_and_tool_calls_and_then_its_result(scene, page, visit):
    visit(f"events/{scene.held_task}")
    expect(page.locator("#the-task")).to_contain_text(f"{LONG_AGENT} holds it")
    expect(page.locator("#notes")).to_contain_text("Three shards balance so far")
    assert total(page, "#tool-calls") == 3
    expect(page.locator("#tool-calls li")).to_contain_text(["shard=2", "shard=1", "shard=0"])
    visit(f"events/{scene.ended[0]}")
    expect(page.locator("#result")).to_contain_text("Its books balance")


def test_an_agents_page_has_its_latest_output_and_its_whole_conversation(scene, page, visit):
    visit(f"agent?name={LONG_AGENT}")
    expect(page.locator("#latest-output .seq").first).to_have_text(f"#{scene.reply}")
    visit("agent?name=echo-a")
    echoes = [it for it in scene.big.events("message") if it["from"].startswith("echo-")]
    rows = on_every_page(page, "#conversation", "li")
    assert [number(row) for row in rows if "which build" in row] == seqs(echoes)[::-1]


def test_the_bars_of_the_spend_chart_add_up_to_what_was_reported(scene, page, visit):
    visit("agents")
    reports = scene.big.events("usage")
    bars = page.locator("#spend-over-time rect title").all_text_contents()
    assert sum(map(number, bars)) == sum(usage["body"]["tokens"] for usage in reports)


# Plain words


@pytest.mark.parametrize(
    "address",
    [
        "events/999999",
        "events/twelve",
        "agent?name=nobody",
        "see-as?agent=nobody",
        "document?name=nothing",
        f"{DOCUMENT}&version=1",
        "artifact?name=nothing",
        f"{ARTIFACT}&version=1",
        "now?at=yesterday",
        "timeline?q=%23999999",
        "timeline?q=export&from=nobody",
        "nowhere",
    ],
    ids=lambda address: address.replace(LONG_DOCUMENT, "it").replace(LONG_ARTIFACT, "it"),
)
def test_an_error_does_not_speak_the_apis_language(scene, page, address):
    page.goto(scene.address(address))
    page.errors.clear()
    said = page.locator("main .refusal, main .empty").first.text_content()
    assert not re.search(r"`|/v1|\bseqs?\b|\bGET\b|not_found|[{}]", said), said


def test_why_rows_do_not_speak_the_apis_language(page, visit):
    visit(f"see-as?agent={LONG_AGENT}")
    reasons = page.locator("#why li p:has(.tag)").all_text_contents()
    assert reasons
    assert [it for it in reasons if re.search(r"[`_{]|\b(deltas?|gates?|seqs?|score)\b", it)] == []


def test_a_seq_in_a_body_is_a_link(scene, page, visit):
    places = [
        ("inbox", f"#mail-{scene.direct}", scene.release),
        (f"events/{scene.direct}", "#the-event", scene.release),
        (f"events/{scene.conclusion}", "#the-event", scene.findings[0]),
    ]
    for address, part, cited in places:
        visit(address)
        links = page.locator(part).get_by_role("link", name=f"#{cited}")
        assert links.evaluate_all("links => links.map(it => it.href)") == [scene.address(f"events/{cited}")]


def test_a_search_for_a_number_finds_that_event(page, visit):
    visit("timeline")
    page.get_by_label("Search").fill("#12")
    submit(page, "Filter")
    assert seqs_on_every_page(page, "#events") == [12]


def test_stepping_back_takes_a_time_in_the_viewers_zone(scene, page):
    quiet = scene.quiet
    before = quiet.post("ana", "message", {"text": "Before"})
    posted = datetime.fromisoformat(quiet.get(f"/events/{before}")["time"])
    # The field takes whole seconds.
    between = posted.replace(microsecond=0) + timedelta(seconds=1)
    wait_until(lambda: datetime.now(UTC) > between + timedelta(seconds=1), "that second has passed")
    quiet.post("ana", "message", {"text": "Afterwards"})

    page.goto(f"{scene.url}/console/quiet/timeline")
    local = between.astimezone(ZoneInfo("Asia/Kolkata")).strftime("%Y-%m-%dT%H:%M:%S")
    page.get_by_label("Or at this time").fill(local.removesuffix(":00"))
    submit(page, "Filter")
    expect(page.locator("#past")).to_contain_text(f"#{before}")
    expect(page.locator("#events li").first).to_contain_text("Before")


def test_evidence_in_a_closed_room_says_so(scene, browser):
    page = open_page(browser, scene.link("--as", "oncall"))
    with page.context:
        page.goto(scene.address("agents"))
        expect(page.locator("#the-immune-layer li").first).to_contain_text(CLOSED_ROOM)
        page.goto(scene.address(f"events/{scene.secret}"))
        assert CLOSED_ROOM in page.get_by_role("alert").text_content()
        page.goto(scene.address(f"events/{scene.from_secret}"))
        assert "has leaked" not in page.content()
        assert CLOSED_ROOM in page.locator("main").text_content()


# Every page


def test_every_page_fits_a_phone_with_long_names_and_has_no_serious_finding(scene, page):
    page.set_viewport_size(PHONE)
    for address in scene.pages().values():
        assert page.goto(address).ok, address
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], address
        assert serious_findings(page) == []


def test_a_long_name_pushes_no_column_of_a_table_out_of_sight(page, visit):
    for address in ["work", "agents", "protocol"]:
        visit(address)
        hidden = "frames => frames.filter(it => it.scrollWidth > it.clientWidth).map(it => it.ariaLabel)"
        assert page.locator(".scroll:has(table)").evaluate_all(hidden) == []
