"""Workers that deliver artifacts, and report what they spend."""

import pytest

import osmos
from faults import lose_reply
from stage import logged

ROOM_TEAM = 'preset = "open"\nagents = { ana = {}, bo = {} }\nrooms.security.members = ["ana", "bo"]'


def order(client, **envelope):
    return client.post("task", {"title": "Write the plan", "artifact": "plans/db-7.md"}, **envelope)


@pytest.mark.parametrize(
    ("result", "content"),
    [
        ("Drain it. ✓", "Drain it. ✓".encode()),
        (b"\x89PNG\xff", b"\x89PNG\xff"),
        ({"steps": 2}, b'{"steps": 2}'),
    ],
)
def test_a_handlers_result_is_the_artifact_and_approval_ends_the_task(ana, admin, result, content):
    task = order(admin)
    ana.work(lambda task: result, max_tasks=1)
    assert admin.request("GET", "artifacts/plans/db-7.md") == content

    admin.post("artifact.approved", {"version": logged(admin, "artifact.submitted")[0].seq})
    assert admin.task(task.seq).outcome == "done"


def test_a_rejection_comes_back_with_its_reason_in_the_prompt(ana, admin):
    order(admin)
    ana.work(lambda task: "Restart it.", max_tasks=1)
    version = logged(admin, "artifact.submitted")[0].seq
    admin.post("artifact.rejected", {"version": version, "reason": "Drain it first"})
    ana.work(lambda task: task.prompt, max_tasks=1)
    assert (
        f'#{version}, was rejected: "Drain it first"' in logged(admin, "artifact.submitted")[1].body["text"]
    )


def test_a_handler_that_delivers_nothing_fails_its_task(ana, admin):
    task = order(admin)
    ana.work(lambda task: None, max_tasks=1)
    assert admin.task(task.seq).outcome == "failed"
    assert "artifact" in admin.task(task.seq).end.body["reason"]


@pytest.mark.parametrize("result", [None, "Done."])
def test_what_a_handler_submits_itself_is_not_replaced_by_its_result(ana, admin, result):
    def handle(task):
        ana.submit("plans/db-7.md", "Drain it.")
        return result

    task = order(admin)
    ana.work(handle, max_tasks=1)
    assert [event.body["text"] for event in logged(admin, "artifact.submitted")] == ["Drain it."]
    assert admin.task(task.seq).stage == "in_review"


@pytest.mark.parametrize("osmos_team", [ROOM_TEAM], ids=["room"])
def test_a_further_file_stays_in_its_tasks_room(ana, bo):
    def handle(task):
        ana.submit("notes.txt", "It is compromised.")
        return "Isolate it."

    order(bo, room="security")
    ana.work(handle, max_tasks=1)
    assert [event.room for event in logged(bo, "artifact.submitted")] == ["security"] * 2


def test_a_submission_whose_reply_is_lost_makes_one_version(far, proxy, admin):
    proxy.faults.append(lose_reply)
    far.submit("notes.txt", "Drain it.")
    assert not proxy.faults
    assert len(logged(admin, "artifact.submitted")) == 1


@pytest.mark.parametrize(
    ("name", "content"), [("", "x"), ("..", "x"), ("../x", "x"), (None, "x"), ("x", 7), ("x", "\ud800")]
)
def test_a_bad_submission_is_refused_with_a_hint(ana, name, content):
    with pytest.raises(osmos.Invalid) as refused:
        ana.submit(name, content)
    assert refused.value.hint


def test_reported_money_cuts_a_task_off_at_its_cap(ana, admin):
    def handle(task):
        for _ in range(2):
            ana.report(osmos.Usage(input_tokens=900, output_tokens=120, cost=0.6, model="scripted"))
        return "Too late."

    task = admin.post("task", {"title": "Research", "max_cost": 1})
    ana.work(handle, max_tasks=1)
    spent = {"input_tokens": 900, "output_tokens": 120, "cost": 0.6, "model": "scripted", "task": task.seq}
    assert [event.body for event in logged(admin, "usage")] == [spent] * 2
    assert admin.task(task.seq).outcome == "cut_off"


@pytest.mark.parametrize(
    "fields", [{"input_tokens": -1}, {"output_tokens": 1.5}, {"cost": float("nan")}, {"cost": "$2"}]
)
def test_usage_that_makes_no_sense_is_an_error(fields):
    with pytest.raises(osmos.Invalid, match=next(iter(fields))):
        osmos.Usage(**fields)
