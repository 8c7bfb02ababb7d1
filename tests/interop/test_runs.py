"""The real clients, headless under `osmos run`."""

from clients import Claude, Codex, Gemini, only
from scripted_models import INPUT_TOKENS, OUTPUT_TOKENS, Call, Edit, Say, UsageLimit

RAISE_A = [Edit("src/a.py", "a = 1", "a = 2"), Say("Raised a.")]


def test_an_edit_lands_on_the_teams_branch_and_leaves_the_checkout_alone(sandbox, repo, client, run_team):
    (repo / "src/b.py").write_text("b = 'staged'\n")
    sandbox.git("add", "src/b.py")
    (repo / "src/a.py").write_text("a = 'half done'\n")
    (repo / "notes.txt").write_text("untracked\n")

    def checkout():
        views = [["status", "--porcelain=2", "--branch"], ["diff"], ["diff", "--staged"]]
        return [sandbox.git(*view) for view in views], (repo / "notes.txt").read_text()

    before = checkout()
    run_team(*RAISE_A)

    assert "Raise a to 2" in client.model.heard[0]
    assert sandbox.git("show", "osmos/work:src/a.py") == "a = 2\n"
    assert sandbox.git("diff", "--name-only", "main", "osmos/work") == "src/a.py\n"
    assert checkout() == before
    [done] = sandbox.log("task.done")
    assert (done["from"], done["body"]["result"]) == ("ana", "Raised a.")
    # OpenCode reports the tokens of only its last call.
    calls = 1 if client.NAME == "opencode" else 2
    assert sandbox.spent("input_tokens") == calls * INPUT_TOKENS
    assert sandbox.spent("output_tokens") == calls * OUTPUT_TOKENS


# OpenCode waits and tries again by itself.
@only(Claude, Codex, Gemini)
def test_a_usage_limit_pauses_the_agent_and_the_run_still_ends_done(sandbox, run_team):
    ran = run_team(UsageLimit(), *RAISE_A)

    assert "is paused" in ran.stdout + ran.stderr
    assert sandbox.git("show", "osmos/work:src/a.py") == "a = 2\n"
    assert len(sandbox.log("task.done")) == 1
    assert sandbox.spent("turns") == 1


def test_where_osmos_is_set_up_tools_and_hooks_act_as_the_runs_agent(sandbox, client, run_team):
    client.set_up()

    run_team(Call("claim", {"text": "a is too low"}), *RAISE_A)

    assert [event["from"] for event in sandbox.log("claim") + sandbox.log("intent")] == ["ana", "ana"]
    assert sandbox.git("show", "osmos/work:src/a.py") == "a = 2\n"


@only(Codex)
def test_codex_has_the_tools_though_osmos_was_never_set_up(sandbox, run_team):
    run_team(Call("claim", {"text": "a is too low"}), *RAISE_A)

    assert [claim["from"] for claim in sandbox.log("claim")] == ["ana"]
