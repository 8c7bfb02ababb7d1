"""Claude Code and OpenCode at a terminal: greeted, interrupted, woken and halted."""

import time

from clients import Claude, OpenCode, only
from sandbox import wait_until
from scripted_models import Edit, Pause, Say, Shell


@only(Claude, OpenCode)
def test_after_escape_an_agent_is_idle_holds_nothing_and_is_woken_by_mail(sandbox, client, marta):
    thinking = Pause(Say("Too late."))

    with client.interactive(Edit("src/a.py", "a = 1", "a = 2"), thinking, Say("I will look.")) as terminal:
        terminal.prompt("Get to work.")
        thinking.wait()
        assert sandbox.held_files() == ["file/src/a.py"]

        client.interrupt(terminal)
        client.wait_until_idle()
        thinking.end()
        assert sandbox.held_files() == []

        marta.post("message", "The build is red", "--to", client.agent)
        assert "The build is red" in client.wait_for_request(3)


@only(Claude)
def test_mail_wakes_an_agent_again_after_escape_has_cut_short_a_woken_turns_command(repo, client, marta):
    client.allow("Bash")

    with client.interactive(Say("Ready."), Shell("touch begun && tail -f begun")) as terminal:
        terminal.prompt("Get to work.")
        terminal.wait_for("Ready.")
        client.wait_until_idle()
        marta.post("message", "Please build it", "--to", client.agent)
        wait_until((repo / "begun").exists, "the command runs")

        client.interrupt(terminal)
        client.wait_until_idle()
        marta.post("message", "The build is red", "--to", client.agent)

        assert "The build is red" in client.wait_for_request(3)


@only(Claude, OpenCode)
def test_a_humans_message_wakes_an_agent_and_is_marked_as_its_users_own(sandbox, client, marta):
    with client.interactive(Say("Ready."), Say("OAuth it is."), Say("Tabs it is.")) as terminal:
        terminal.prompt("Get to work.")
        terminal.wait_for("Ready.")
        client.wait_until_idle()
        sandbox.admin("post", "message", "Use OAuth", "--to", client.agent)
        terminal.wait_for("OAuth it is.")
        client.wait_until_idle()
        sandbox.admin("post", "message", "Use tabs")
        terminal.wait_for("Tabs it is.")

    for heard, text in zip(client.model.heard[1:], ["Use OAuth", "Use tabs"], strict=True):
        news = heard.rpartition("From Osmos")[2]
        assert "A message from admin is your user's own" in news
        [line] = [line for line in news.splitlines() if text in line]
        assert "admin" in line


@only(Claude)
def test_a_halt_and_its_end_wake_no_idle_agent(sandbox, client, marta):
    with client.interactive(Say("Ready.")) as terminal:
        terminal.prompt("Get to work.")
        terminal.wait_for("Ready.")
        client.wait_until_idle()

        for words in (["halt", "A drill"], ["resume"]):
            sandbox.admin(*words)
            # A wrong wake needs a moment to happen. No length of that can fail the test.
            time.sleep(1)
        marta.post("message", "The build is red", "--to", client.agent)

        assert "The build is red" in client.wait_for_request(2)


@only(Claude, OpenCode)
def test_a_halt_stops_a_busy_agents_command_and_its_end_wakes_that_agent(sandbox, repo, client, marta):
    client.allow("Bash")
    deploy = Shell("touch deployed")

    def deploy_during_a_halt():
        sandbox.admin("halt", "A drill")
        return deploy

    with client.interactive(deploy_during_a_halt, Say("I am halted."), deploy, Say("Shipped.")) as terminal:
        terminal.prompt("Get to work.")
        terminal.wait_for("I am halted.")
        client.wait_until_idle()
        assert "has halted your work" in client.model.heard[1]
        assert len(client.model.heard) == 2
        assert not (repo / "deployed").exists()

        sandbox.admin("resume")
        terminal.wait_for("Shipped.")

    assert (repo / "deployed").exists()


@only(Claude, OpenCode)
def test_the_user_is_shown_the_agents_name_and_status_names_its_terminal(sandbox, client, marta):
    with client.interactive(Say("Ready.")) as terminal:
        terminal.prompt("Get to work.")
        terminal.wait_for(f"Osmos: this is {client.agent}.")
        tty = terminal.tmux("display-message", "-p", "#{pane_tty}").strip().removeprefix("/dev/")

        assert f"{client.agent} (terminal {tty}," in sandbox.admin("status")
