"""The harness drives each real client as a script says. Osmos takes no part in these tests."""

from clients import Claude, Codex, Gemini, OpenCode, only
from scripted_models import Edit, Pause, Say, Shell, Subagent, Tool

RAISE_A = Edit("src/a.py", "a = 1", "a = 2")
PLUGIN = """\
export const Plugin = async () => ({
  "tool.execute.before": async () => {
    throw new Error("The plugin says no");
  },
});
"""


@only(Claude, Codex, Gemini, OpenCode)
def test_a_script_edits_a_file_and_hears_a_commands_output(client):
    flags = {
        "claude": ["--allowedTools", "Bash"],
        "gemini": ["--skip-trust", "--allowed-tools", "run_shell_command"],
    }

    *_, heard = client.play(
        RAISE_A, Shell("tr a z < src/a.py"), Say("Raised."), flags=flags.get(client.NAME, [])
    )

    assert "z = 2" in heard


@only(Claude, OpenCode)
def test_a_subagent_follows_its_own_script_at_a_terminal(repo, client):
    subagent = Subagent([RAISE_A, Say("The errand is run.")])

    with client.interactive(subagent) as terminal:
        terminal.prompt("Get to work.")
        client.wait_to_hear("The errand is run.")

    assert len(subagent.heard) == 2
    assert (repo / "src/a.py").read_text() == "a = 2\n"


@only(Claude)
def test_escape_interrupts_a_model_that_is_thinking(client):
    think = Pause(Say("Too late."))

    with client.interactive(RAISE_A, think) as terminal:
        terminal.prompt("Get to work.")
        think.wait()
        terminal.press("Escape")
        terminal.wait_for("Interrupted")
        think.end()


@only(Claude)
def test_after_entering_a_worktree_a_script_works_there(sandbox, repo, client):
    client.allow("Bash")

    client.play(
        Tool("EnterWorktree", {"name": "side"}), RAISE_A, Shell("git commit -am Raise"), Say("Raised.")
    )

    assert sandbox.git("show", "worktree-side:src/a.py") == "a = 2\n"
    assert (repo / "src/a.py").read_text() == "a = 1\n"


@only(OpenCode)
def test_a_plugin_loads_with_no_network(client):
    (client.folder / "plugins").mkdir()
    (client.folder / "plugins/refuse.js").write_text(PLUGIN)

    _, refused = client.play(RAISE_A, Say("I could not."))

    assert "The plugin says no" in refused
