"""The guard on real clients' edits in other worktrees and other repositories."""

from clients import Claude, only
from sandbox import OSMOS
from scripted_models import Edit, Pause, Say, Tool

pytestmark = only(Claude)

SETTINGS = "".join(f"{name} = 'old'\n" for name in ["first", "second", "third", "fourth", "last"])


def change(name, value):
    return Edit("settings.py", f"{name} = 'old'", f"{name} = '{value}'")


def test_across_worktrees_only_lines_that_would_conflict_are_stopped(sandbox, repo, client):
    sandbox.commit("settings.py", SETTINGS)
    client.set_up()
    working = Pause(Say("Changed."))

    first = [Tool("EnterWorktree", {"name": "one"}), change("first", "one"), working]
    second = [Tool("EnterWorktree", {"name": "two"}), change("last", "two"), change("first", "two")]

    with client.interactive(*first) as one:
        one.prompt("Get to work.")
        working.wait()
        with client.interactive(*second, Say("I will wait.")) as two:
            two.prompt("Get to work.")
            two.wait_for("I will wait.")
            *_, passed, stopped = client.model.heard
        working.end()

    assert "Osmos stopped" not in passed
    assert "which claude-1 has not merged yet" in stopped
    assert "+first = 'one'" in stopped
    theirs = (repo / ".claude/worktrees/two/settings.py").read_text()
    assert theirs == SETTINGS.replace("last = 'old'", "last = 'two'")


def test_a_holder_that_ends_its_turn_is_not_kept_going_by_one_who_waits(sandbox, client, marta):
    def end_as_marta_is_refused():
        words = [OSMOS, "post", "intent", "edit", "--about", "file/src/a.py"]
        refused = sandbox.run(*words, env={"OSMOS_TOKEN": marta.token}, check=False)
        assert client.agent in refused.stderr
        return Say("Raised.")

    heard = client.play(Edit("src/a.py", "a = 1", "a = 2"), end_as_marta_is_refused)

    assert len(heard) == 2
    assert sandbox.held_files() == []


def test_a_session_in_one_repository_is_stopped_by_a_hold_in_another(sandbox, client):
    client.set_up()
    with sandbox.second_repo() as library:
        library.commit("held.py", "held = 1\n")
        library.commit("free.py", "free = 1\n")
        library.run(OSMOS, "setup", "claude")
        library.join("marta").post("intent", "edit", "--about", "file/held.py")

        _, stopped, _ = client.play(
            Edit(str(library.repo / "held.py"), "held = 1", "held = 2"),
            Edit(str(library.repo / "free.py"), "free = 1", "free = 2"),
            Say("I changed one."),
            flags=["--add-dir", library.repo],
        )

        assert "Osmos stopped this edit: marta holds file/held.py" in stopped
        assert library.git("diff", "--name-only") == "free.py\n"
        assert [hold["about"] for hold in library.log("intent")] == [["file/held.py"], ["file/free.py"]]
        assert library.held_files() == ["file/held.py"]
