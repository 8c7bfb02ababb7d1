"""The tokens of sessions that a user starts are recorded, and budgets apply to them."""

from clients import Claude, Codex, Gemini, OpenCode, only
from sandbox import wait_until
from scripted_models import INPUT_TOKENS, OUTPUT_TOKENS, Call, Edit, Pause, Say, Subagent

CACHE_READ, CACHE_WRITE = 5_000, 300
RAISE_A = Edit("src/a.py", "a = 1", "a = 2")


def wait_for_calls(sandbox, calls):
    wait_until(lambda: sandbox.spent("output_tokens") >= calls * OUTPUT_TOKENS, "all calls are recorded")
    assert sandbox.spent("output_tokens") == calls * OUTPUT_TOKENS


@only(Codex, Gemini)
def test_each_call_is_recorded_once(sandbox, client, marta):
    client.play(RAISE_A, Say("Raised."))

    wait_for_calls(sandbox, 2)
    assert sandbox.spent("input_tokens") == 2 * INPUT_TOKENS


@only(Claude, OpenCode)
def test_cached_tokens_and_a_subagents_are_recorded_with_their_cost(sandbox, client):
    client.set_up("repo.prices.claude = { input = 3, output = 15 }")
    client.model.cache_read_tokens = CACHE_READ
    client.model.cache_write_tokens = CACHE_WRITE

    client.play(Subagent([RAISE_A, Say("The errand is run.")]), Say("Raised."))

    calls = len(client.model.requests)
    wait_for_calls(sandbox, calls)
    assert sandbox.spent("input_tokens") == calls * (INPUT_TOKENS + CACHE_READ + CACHE_WRITE)
    assert sandbox.spent("cached_tokens") == calls * CACHE_READ
    assert sandbox.spent("cost") > 0
    assert {usage["from"] for usage in sandbox.log("usage", "--all")} == {client.agent}


@only(Claude)
def test_a_task_is_cut_off_in_the_middle_of_a_turn_once_it_has_spent_its_tokens(sandbox, client, marta):
    task = marta.post("task", "Raise a", f"max_tokens:={CACHE_READ}")

    def costly_edit():
        client.model.cache_read_tokens = CACHE_READ
        return RAISE_A

    thinking = Pause(Edit("src/b.py", "b = 1", "b = 2"))
    with client.interactive(Call("take_task", {}), costly_edit, thinking, Say("I stop.")) as terminal:
        terminal.prompt("Get to work.")
        thinking.wait()
        wait_until(lambda: "cut off" in sandbox.admin("tail"), "the task is cut off")
        thinking.end()
        terminal.wait_for("I stop.")

    assert "cut off" in client.model.heard[-1]
    assert f"#{task}" not in sandbox.admin("tasks")
