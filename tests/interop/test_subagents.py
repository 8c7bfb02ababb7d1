"""Subagents of Claude Code and OpenCode work under their parent's holds."""

from clients import Claude, OpenCode, only
from sandbox import wait_until
from scripted_models import Edit, Pause, Say, Subagent

RAISE_A = Edit("src/a.py", "a = 1", "a = 2")


@only(Claude, OpenCode)
def test_a_subagent_holds_in_its_parents_name_and_is_stopped_by_anothers_hold(sandbox, repo, client, marta):
    marta.post("intent", "edit", "--about", "file/src/b.py")
    subagent = Subagent([RAISE_A, Edit("src/b.py", "b = 1", "b = 2"), Say("Half is done.")])

    with client.interactive(subagent) as terminal:
        terminal.prompt("Get to work.")
        client.wait_to_hear("Half is done.")

    assert "Osmos stopped this edit: marta holds file/src/b.py" in subagent.heard[-1]
    assert [hold["from"] for hold in sandbox.log("intent")] == ["marta", client.agent]
    assert sandbox.git("diff", "--name-only") == "src/a.py\n"


@only(Claude)
def test_a_background_subagent_keeps_its_hold_past_its_parents_turn(sandbox, client, marta):
    working = Pause(Say("The errand is run."))
    parent_ends = Pause(Say("It works on."))

    with client.interactive(Subagent([RAISE_A, working]), parent_ends) as terminal:
        terminal.prompt("Get to work.")
        working.wait()
        parent_ends.end()
        client.wait_until_idle()
        assert sandbox.held_files() == ["file/src/a.py"]

        working.end()
        wait_until(lambda: not sandbox.held_files(), "the hold ends with the subagent")


@only(Claude)
def test_a_subagent_cannot_overwrite_the_file_of_a_sibling_that_still_runs(sandbox, repo, client, marta):
    working = Pause(Say("The first is done."))
    overwrite = Pause(Edit("src/a.py", "a = 2", "a = 3"))
    second = Subagent([overwrite, Say("The second gives up.")])

    with client.interactive(Subagent([RAISE_A, working]), second, Say("Both work on.")) as terminal:
        terminal.prompt("Get to work.")
        working.wait()
        client.wait_until_idle()
        overwrite.end()
        client.wait_to_hear("The second gives up.")
        working.end()

    assert f"another subagent of {client.agent} is working on" in second.heard[-1]
    assert (repo / "src/a.py").read_text() == "a = 2\n"
