"""What only OpenCode has: its plug-in, its settings, and its own tools for editing."""

import re

from clients import OpenCode, only
from sandbox import OSMOS
from scripted_models import Call, Edit, Say, Shell, Subagent, Tool

pytestmark = only(OpenCode)

STOPPED = "Osmos stopped this edit: marta holds file/src/a.py"


def patch(file, old, new):
    text = f"*** Begin Patch\n*** Update File: {file}\n@@\n-{old}\n+{new}\n*** End Patch"
    return Tool("apply_patch", {"patchText": text})


def test_an_edit_and_a_write_of_a_held_file_are_stopped(sandbox, repo, client, marta):
    marta.post("intent", "edit", "--about", "file/src/a.py")

    heard = client.play(
        Edit("src/a.py", "a = 1", "a = 2"),
        Tool("write", {"filePath": str(repo / "src/a.py"), "content": "a = 3\n"}),
        Tool("write", {"filePath": "src/c.py", "content": "c = 1\n"}),
        Say("I wrote one."),
    )

    assert [request.count(STOPPED) for request in heard] == [0, 1, 2, 2]
    assert sandbox.git("status", "--porcelain") == "?? src/c.py\n"
    assert sandbox.log("intent")[-1]["about"] == ["file/src/c.py"]


def test_a_patch_of_a_held_file_is_stopped(sandbox, client, marta):
    # OpenCode gives `apply_patch` only to a model with such a name.
    client.use_model("gpt-5.5")
    marta.post("intent", "edit", "--about", "file/src/a.py")

    _, refused, _ = client.play(
        patch("src/a.py", "a = 1", "a = 2"), patch("src/b.py", "b = 1", "b = 2"), Say("I patched one.")
    )

    assert STOPPED in refused
    assert sandbox.git("diff", "--name-only") == "src/b.py\n"
    assert sandbox.log("intent")[-1]["about"] == ["file/src/b.py"]


def test_news_comes_once_with_the_result_of_the_next_tool(client, marta):
    def after_mail(text, step):
        def send():
            marta.post("message", text, "--to", client.agent)
            return step

        return send

    _, first, second, last = client.play(
        after_mail("The build is red", Shell("true")),
        after_mail("The build is green", Call("status", {})),
        Shell("true"),
        Say("Noted."),
    )

    assert "The build is red" in first
    assert "The build is green" in second
    assert last.count("The build is") == 2


def test_in_its_shell_osmos_acts_as_the_agent(sandbox, client, marta):
    client.play(Shell(f"{OSMOS} post message Hello"), Say("Sent."))

    assert [message["from"] for message in sandbox.log("message")] == [client.agent]


def test_undo_restores_its_settings_byte_for_byte_after_a_session(sandbox, client):
    file = client.folder / "opencode.json"
    file.write_text("// Mine\n" + file.read_text().replace(", ", ",\n\t") + "\n\n")
    before = file.read_bytes()
    client.set_up()
    client.play(Call("send", {"text": "Here I am"}), Say("Sent."))
    assert sandbox.log("message")

    sandbox.run(OSMOS, "setup", "--undo")

    assert file.read_bytes() == before
    assert not (client.folder / "plugins").exists()


def test_at_a_terminal_a_message_during_the_last_step_keeps_it_going(client, marta):
    """`opencode run` exits at the end of its first turn, whatever a plug-in asks for."""

    def last_step():
        marta.post("message", "The build is red", "--to", client.agent)
        return Say("That is all.")

    with client.interactive(last_step, Say("I will look.")) as terminal:
        terminal.prompt("Get to work.")
        terminal.wait_for("I will look.")

    before, after = client.model.heard
    assert "The build is red" not in before
    assert "The build is red" in after


def test_mail_wakes_it_in_the_mode_that_its_user_chose(repo, client, marta):
    script = [Say("I have a plan."), Edit("src/a.py", "a = 1", "a = 2"), Say("I may only plan.")]

    with client.interactive(*script, flags=["--agent", "plan"]) as terminal:
        terminal.prompt("Make a plan.")
        terminal.wait_for("I have a plan.")
        marta.post("message", "Please raise a", "--to", client.agent)
        terminal.wait_for("I may only plan.")

    assert (repo / "src/a.py").read_text() == "a = 1\n"


def test_a_subagent_that_is_resumed_in_a_later_process_is_still_a_subagent(client, marta):
    subagent = Subagent([Say("Half is done."), Say("All is done.")])
    *_, reported = client.play(subagent, Say("That is all for today."))
    subagent.args["task_id"] = re.findall(r"ses_\w+", reported)[-1]

    client.play(subagent, Say("That is all."), flags=["--continue"])

    assert len(subagent.heard) == 2
    assert "From Osmos" not in subagent.heard[-1]
