"""Real OpenCode under `osmos run`, which is its client in the Agent Client Protocol."""

from contextlib import contextmanager

import pytest

from clients import GOAL, OpenCode, only
from sandbox import OSMOS, TIMEOUT_S, wait_until
from scripted_models import Call, Edit, Pause, Say, Shell

pytestmark = only(OpenCode)

RAISE_A = Edit("src/a.py", "a = 1", "a = 2")


@contextmanager
def running(sandbox, client, *script):
    """A run that must end well after the block. It gives a function for what the run has printed."""
    (sandbox.repo / "team.toml").write_text(client.team())
    client.model.script += script
    log = sandbox.home / "run.log"
    words = [OSMOS, "run", "team.toml", GOAL, "--attended"]
    with log.open("w") as output, sandbox.start(*words, stdout=output, stderr=output) as run:
        yield log.read_text
        assert run.wait(TIMEOUT_S) == 0, log.read_text()


def test_its_output_is_live_and_its_edit_takes_a_hold(sandbox, client):
    thinking = Pause(Say("Raised a."))

    with running(sandbox, client, RAISE_A, Shell("echo built"), thinking) as printed:
        thinking.wait()
        wait_until(lambda: "[done] echo built" in printed(), "the run shows the command")
        assert sandbox.held_files() == ["file/src/a.py"]
        thinking.end()

    assert "Raised a." in printed()


@pytest.mark.parametrize("is_set_up", [False, True], ids=["with no plug-in", "with the plug-in"])
def test_its_edit_waits_for_anothers_hold(sandbox, client, is_set_up):
    if is_set_up:
        client.set_up()
    first_edit = Pause(RAISE_A)

    with running(sandbox, client, first_edit, Say("I will wait."), RAISE_A, Say("Raised a.")) as printed:
        first_edit.wait()
        marta = sandbox.join("marta")
        hold = marta.post("intent", "edit", "--about", "file/src/a.py")
        first_edit.end()
        assert "Osmos stopped this edit: marta holds file/src/a.py" in client.wait_for_request(2)
        wait_until(lambda: "I will wait." in printed(), "it ends its turn")
        marta.post("intent.release", f"intent:={hold}")

    assert sandbox.git("show", "osmos/work:src/a.py") == "a = 2\n"


def test_a_human_allows_one_command_and_refuses_another(sandbox, client):
    client.add_settings(permission={"bash": "ask"})

    def answer(command, *words):
        def question():
            return [it for it in sandbox.log("message") if command in it["body"]["text"]]

        [asked] = wait_until(question, f"it asks about {command}")
        assert command in sandbox.admin("inbox")
        sandbox.admin("answer", str(asked["seq"]), *words)

    script = [
        Shell("touch allowed"),
        Shell("touch refused"),
        RAISE_A,
        Call("finish_task", {}),
        Say("Raised a."),
    ]
    with running(sandbox, client, *script) as printed:
        wait_until(lambda: "osmos answer" in printed(), "the run says how to answer")
        answer("touch allowed", "--yes")
        answer("touch refused", "Do without it", "--no")

    assert len(client.model.heard) == len(script)
    assert "Do without it" in client.model.heard[2]
    assert sandbox.git("diff", "--name-only", "main", "osmos/work").split() == ["allowed", "src/a.py"]


def test_the_team_files_model_replaces_the_users_own(client, run_team):
    client.use_model("scripted-other")

    run_team(RAISE_A, Say("Raised a."))

    assert {request["model"] for request in client.model.requests} == {"scripted-other"}
