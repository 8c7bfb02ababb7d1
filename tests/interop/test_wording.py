"""Osmos wastes no tokens or turns of a client's model, in a session or in a run."""

from clients import GOAL, Claude, only
from scripted_models import Call, Edit, Say

RAISE_A = Edit("src/a.py", "a = 1", "a = 2")
FINISH = Call("finish_task", {"text": "a is 2"})
# How a brief or a tool shows the task, and how that would look in JSON.
TITLE = f'"title":"{GOAL}"'
ESCAPED = f'\\"{GOAL}\\"'


def test_a_session_hears_its_brief_once_and_its_results_as_plain_text(sandbox, client):
    client.set_up('repo.branch = "osmos/work"')
    sandbox.join("marta").post("task", GOAL)

    def commit_and_finish():
        sandbox.git("commit", "--all", "--message", "Raise a")
        return FINISH

    briefed, taken, *_, last = client.play(
        Call("take_task", {}), Call("status", {}), RAISE_A, commit_and_finish, Say("Raised.")
    )

    assert briefed.count(TITLE) == 1
    assert "Commit your changes before you finish" in taken
    assert "Its commits are merged" in last
    assert last.count("Ready to take") == 1
    assert last.count(TITLE) == 2
    assert ESCAPED not in last
    assert "Left out" not in last


def test_a_run_gives_its_brief_once_and_does_not_ask_for_what_the_runner_does(client, run_team):
    client.set_up()

    run_team(Call("status", {}), RAISE_A, FINISH, Say("Raised."))

    *_, last = client.model.heard
    assert len(client.model.heard) == 4
    assert last.count(TITLE) == 1
    assert ESCAPED not in last
    assert "Don't commit" in last
    assert "Commit your changes" not in last
    assert "`take_task`" not in last


def test_a_refusal_is_not_json_inside_json(client, marta):
    _, refused = client.play(Call("send", {"to": ["nobody"], "text": "Hello"}), Say("I could not."))

    assert 'no agent is called "nobody"' in refused


@only(Claude)
def test_with_no_task_left_it_is_not_told_to_wait_for_one(client, marta):
    before, after = client.play(Call("take_task", {}), Say("None is left."))

    assert "go on until none is left" in before
    assert after.count("wait_s") == before.count("wait_s")


@only(Claude)
def test_a_finding_is_found_in_its_own_words(client, marta):
    *_, found = client.play(
        Call("claim", {"text": "a is too low", "files": ["src/a.py"]}),
        Call("search", {"query": "low"}),
        Say("Found."),
    )

    assert ': "a is too low"' in found
