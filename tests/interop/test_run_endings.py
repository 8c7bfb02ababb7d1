"""How `osmos run` judges the end of real headless Claude Code's turn."""

from clients import Claude, only
from scripted_models import Call, Edit, Say, Shell

pytestmark = only(Claude)

RAISE_A = Edit("src/a.py", "a = 1", "a = 2")


def assert_not_done(sandbox, ran, reason):
    assert ran.returncode != 0
    assert reason in ran.stdout + ran.stderr
    assert reason in sandbox.log("task.note")[0]["body"]["text"]
    assert not sandbox.log("task.done")
    assert sandbox.git("show", "osmos/work:src/a.py") == "a = 1\n"


def test_an_agent_that_is_denied_a_tool_is_not_done(sandbox, run_team):
    attempt = [Shell("make"), Say("I could not build it.")]

    ran = run_team(RAISE_A, *attempt * 3, check=False)

    assert_not_done(sandbox, ran, 'was denied "Bash"')


def test_an_agent_that_reaches_its_cap_on_turns_is_not_done(sandbox, run_team):
    ran = run_team(
        RAISE_A, *[Call("status", {})] * 2, ana='command = ["claude", "--max-turns", "1"]', check=False
    )

    assert_not_done(sandbox, ran, "was cut off by its cap on turns")
    assert sandbox.git("show", f"osmos/task-{sandbox.log('task')[0]['seq']}:src/a.py") == "a = 2\n"


def test_an_agent_that_changes_nothing_is_not_done(sandbox, run_team):
    ran = run_team(*[Say("Which a do you mean?")] * 3, check=False)

    assert_not_done(sandbox, ran, "changed nothing")
    assert "Which a do you mean?" in ran.stdout + ran.stderr


def test_half_done_work_is_not_done_by_a_next_turn_that_changes_nothing(sandbox, run_team):
    denied = [RAISE_A, Shell("make"), Say("I could not build it.")]

    ran = run_team(*denied, *[Say("May I run make?")] * 2, check=False)

    assert_not_done(sandbox, ran, "was denied")


def test_its_reply_to_a_stop_hook_does_not_replace_its_result(sandbox, client, run_team):
    client.set_up()

    def end_as_mail_comes():
        sandbox.admin("post", "message", "Thanks for this", "--to", "ana")
        return Say("Raised a.")

    run_team(RAISE_A, end_as_mail_comes, Say("You are welcome."))

    assert "Thanks for this" in client.model.heard[2]
    assert [done["body"]["result"] for done in sandbox.log("task.done")] == ["Raised a."]
