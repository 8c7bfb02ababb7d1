"""What real Claude Code merges when it finishes a task, from a worktree or from the user's checkout."""

import pytest

from clients import Claude, only
from sandbox import wait_until
from scripted_models import Call, Edit, Say, Shell, Subagent, Tool

pytestmark = only(Claude)

TEAM = """
[repo]
branch = "osmos/work"
check = ["grep", "-q", "a = 2", "src/a.py"]
"""
APPROVED_TEAM = TEAM + '[[approve]]\ntypes = ["task.done"]\n'

TAKE = Call("take_task", {})
ENTER = Tool("EnterWorktree", {"name": "side"})
RAISE_A = [Edit("src/a.py", "a = 1", "a = 2"), Shell("git commit --message Raise src/a.py")]
FINISH = Call("finish_task", {"text": "a is 2"})


@pytest.fixture
def begin(sandbox, client):
    """Sets a team up with one task, and gives the agent who posted that."""

    def begin(team, *flags):
        client.allow("Bash")
        client.set_up(team, flags)
        marta = sandbox.join("marta")
        marta.post("task", "Raise a")
        return marta

    return begin


def merged_files(sandbox, since="main"):
    """None are merged if the team has no branch yet."""
    return sandbox.run("git", "diff", "--name-only", since, "osmos/work", "--", check=False).stdout.split()


@pytest.mark.parametrize(
    "way_out", [[], [Tool("ExitWorktree", {"action": "keep"})]], ids=["still there", "after leaving"]
)
def test_the_commit_in_a_worktree_that_it_entered_is_merged(sandbox, repo, client, begin, way_out):
    begin(TEAM)

    *_, finished = client.play(TAKE, ENTER, *RAISE_A, *way_out, FINISH, Say("Raised."))

    assert "Its commits are merged into osmos/work" in finished
    assert sandbox.git("show", "osmos/work:src/a.py") == "a = 2\n"
    assert (repo / "src/a.py").read_text() == "a = 1\n"
    assert len(sandbox.log("task.done")) == 1


def test_work_that_needs_approval_is_merged_only_after_a_yes(sandbox, client, begin):
    begin(APPROVED_TEAM)

    with client.interactive(TAKE, ENTER, *RAISE_A, FINISH, Say("Handed in.")) as terminal:
        terminal.prompt("Get to work.")
        terminal.wait_for("Handed in.")
        assert "waits for its review" in client.model.heard[-1]
        assert merged_files(sandbox) == []

        [submission] = sandbox.log("task.submit")
        sandbox.admin("answer", str(submission["seq"]), "--yes")
        wait_until(lambda: sandbox.log("task.done"), "the task is done")

    assert sandbox.git("show", "osmos/work:src/a.py") == "a = 2\n"


def test_after_a_no_nothing_is_merged_and_its_author_hears_why(sandbox, client, begin):
    begin(APPROVED_TEAM)

    with client.interactive(TAKE, ENTER, *RAISE_A, FINISH, Say("Handed in.")) as terminal:
        terminal.prompt("Get to work.")
        terminal.wait_for("Handed in.")
        [submission] = sandbox.log("task.submit")
        sandbox.admin("answer", str(submission["seq"]), "It needs a test", "--no")
        client.wait_to_hear("It needs a test")

    assert merged_files(sandbox) == []
    assert not sandbox.log("task.done")


def test_the_git_guard_lets_a_repairs_merge_bring_in_a_held_file(sandbox, client, begin):
    marta = begin(TEAM, "--git-guard")

    def finish_after_a_rival():
        theirs = sandbox.home / "theirs"
        sandbox.git("worktree", "add", "-b", "theirs", theirs, "main")
        (theirs / "src/a.py").write_text("a = 2  # theirs\n")
        (theirs / "src/b.py").write_text("b = 'theirs'\n")
        sandbox.git("-C", theirs, "commit", "--all", "--no-verify", "--message", "Change both")
        sandbox.git("branch", "--force", "osmos/work", "theirs")
        marta.post("intent", "edit", "--about", "file/src/b.py")
        return FINISH

    repair = [
        Shell("git merge osmos/work"),
        Shell("echo 'a = 2  # both' > src/a.py && git commit --all --no-edit"),
    ]
    *_, finished = client.play(TAKE, ENTER, *RAISE_A, finish_after_a_rival, *repair, FINISH, Say("Raised."))

    assert "you now hold its repair" in finished
    assert sandbox.git("show", "osmos/work:src/a.py") == "a = 2  # both\n"
    assert sandbox.git("show", "osmos/work:src/b.py") == "b = 'theirs'\n"


def test_the_git_guard_refuses_a_shell_edit_of_a_held_file(sandbox, client, begin):
    marta = begin(TEAM, "--git-guard")
    marta.post("intent", "edit", "--about", "file/src/b.py")
    before = sandbox.git("rev-parse", "main")

    _, refused = client.play(Shell("echo 'b = 2' > src/b.py && git commit -am Raise"), Say("I could not."))

    assert "marta holds" in refused
    assert sandbox.git("rev-parse", "main") == before


def test_the_users_own_commit_in_the_main_checkout_is_not_merged(sandbox, client, begin):
    begin(TEAM)
    start = sandbox.git("rev-parse", "main").strip()

    def edit_while_the_user_commits():
        sandbox.commit("src/b.py", "b = 'WIP'\n")
        return RAISE_A[0]

    script = [TAKE, edit_while_the_user_commits, RAISE_A[1], FINISH, FINISH, Say("Raised.")]
    *_, warned, finished = client.play(*script)

    assert "as your user's" in warned
    assert "Its commits are merged into osmos/work" in finished
    assert "git merge" not in finished
    assert merged_files(sandbox, since=start) == ["src/a.py"]
    assert sandbox.git("show", "main:src/b.py") == "b = 'WIP'\n"


@pytest.mark.parametrize("args", [{}, {"isolation": "worktree"}], ids=["in the checkout", "in a worktree"])
def test_the_task_of_a_subagent_with_a_name_of_its_own_is_merged(sandbox, client, begin, args):
    begin('repo.branch = "osmos/work"')
    start = sandbox.git("rev-parse", "main").strip()
    named = {"as": "helper"}
    script = [Call("take_task", named), *RAISE_A, Call("finish_task", named), Say("The errand is run.")]
    subagent = Subagent(script, args)

    client.play(subagent, Say("It works on."))

    assert "Its commits are merged into osmos/work" in subagent.heard[-1]
    assert merged_files(sandbox, since=start) == ["src/a.py"]
