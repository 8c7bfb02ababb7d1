"""Sessions of the real clients, which `osmos setup` has linked."""

from concurrent.futures import ThreadPoolExecutor

from clients import Claude, Codex, Gemini, OpenCode, only
from sandbox import TIMEOUT_S, wait_until
from scripted_models import Call, Edit, Say


def test_the_brief_reaches_the_model_with_its_first_request(client, marta):
    marta.post("task", "Mend the flux capacitor")

    [heard] = client.play(Say("Hello."))

    assert "Mend the flux capacitor" in heard


def test_tool_calls_and_holds_are_logged_under_one_name(sandbox, client, marta):
    task = marta.post("task", "Raise a")

    client.play(
        Call("take_task", {}),
        Edit("src/a.py", "a = 1", "a = 2"),
        Call("send", {"to": ["marta"], "text": "a is 2 now"}),
        Say("Raised."),
    )

    [take], [hold], [message] = map(sandbox.log, ["task.take", "intent", "message"])
    assert take["from"] == hold["from"] == message["from"] != "marta"
    assert take["body"]["task"] == hold["body"]["during"] == task
    assert (message["to"], message["body"]["text"]) == (["marta"], "a is 2 now")


def test_an_edit_of_a_free_file_goes_through_and_holds_it_for_the_turn(sandbox, repo, client, marta):
    marta.post("intent", "edit", "--about", "file/src/a.py")

    client.play(Edit("src/b.py", "b = 1", "b = 2"), Say("Raised."))

    assert (repo / "src/b.py").read_text() == "b = 2\n"
    [hold] = [intent for intent in sandbox.log("intent") if intent["from"] != "marta"]
    assert hold["about"] == ["file/src/b.py"]
    assert [release["body"]["intent"] for release in sandbox.log("intent.release")] == [hold["seq"]]


@only(Codex, Gemini)
def test_an_edit_of_a_held_file_is_stopped_until_its_holder_lets_go(sandbox, repo, client, marta):
    hold = marta.post("intent", "edit", "--about", "file/src/a.py")
    edit = Edit("src/a.py", "a = 1", "a = 2")

    with ThreadPoolExecutor() as pool:
        session = pool.submit(client.play, edit, Say("I will wait."), edit, Say("Raised."))
        wait_until(
            lambda: sandbox.presence(client.agent) == "waiting", "the agent waits at the end of its turn"
        )
        while_held = (repo / "src/a.py").read_text()
        marta.post("intent.release", f"intent:={hold}")
        _, refused, freed, _ = session.result(TIMEOUT_S)

    assert while_held == "a = 1\n"
    assert "Osmos stopped this edit: marta holds file/src/a.py" in refused
    assert "You may now edit" not in refused
    assert "You may now edit" in freed
    assert (repo / "src/a.py").read_text() == "a = 2\n"


@only(Claude, OpenCode)
def test_an_idle_agent_is_woken_when_the_file_that_it_was_refused_is_free(repo, client, marta):
    hold = marta.post("intent", "edit", "--about", "file/src/a.py")
    edit = Edit("src/a.py", "a = 1", "a = 2")

    with client.interactive(edit, Say("I will wait."), edit, Say("Raised.")) as terminal:
        terminal.prompt("Get to work.")
        terminal.wait_for("I will wait.")
        while_held = (repo / "src/a.py").read_text()
        marta.post("intent.release", f"intent:={hold}")
        terminal.wait_for("Raised.")

    _, refused, freed, _ = client.model.heard
    assert while_held == "a = 1\n"
    assert "Osmos stopped this edit: marta holds file/src/a.py" in refused
    assert "You may now edit" not in refused
    assert "You may now edit" in freed
    assert (repo / "src/a.py").read_text() == "a = 2\n"


@only(Claude, Codex, Gemini)
def test_a_message_during_the_last_step_keeps_the_agent_going(sandbox, client, marta):
    def last_step():
        [greeting] = sandbox.log("message")
        marta.post("message", "The build is red", "--to", greeting["from"])
        return Say("That is all.")

    _, before, after = client.play(Call("send", {"text": "Here I am"}), last_step, Say("I will look."))

    assert "The build is red" not in before
    assert "The build is red" in after
