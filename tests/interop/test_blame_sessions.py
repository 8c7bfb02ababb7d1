"""`blame` reads the session files that the real coding agents write. Their models are scripted."""

import json

from clients import Claude, Codex, Gemini, only
from sandbox import OSMOS
from scripted_models import Say, Shell

SESSIONS = {"claude": "projects/*/*.jsonl", "codex": "sessions/**/*.jsonl", "gemini": "tmp/*/chats/*.jsonl"}
FLAGS = {
    "claude": ["--allowedTools", "Bash"],
    "gemini": ["--skip-trust", "--allowed-tools", "run_shell_command"],
}


@only(Claude, Codex, Gemini)
def test_the_command_that_failed_comes_first_and_then_the_guess(sandbox, client):
    script = [Shell("ls src"), Shell("ls nowhere"), Say("I assume that it is there.")]
    client.play(*script, flags=FLAGS.get(client.NAME, []))
    [session] = client.folder.glob(SESSIONS[client.NAME])

    suspects = json.loads(sandbox.run(OSMOS, "blame", session, "--json").stdout)["suspects"]

    assert {suspect["agent"] for suspect in suspects} == {"assistant"}
    failed, guess, harmless = [suspect["excerpt"] for suspect in suspects]
    assert "ls nowhere" in failed
    assert guess == "I assume that it is there."
    assert "ls src" in harmless
