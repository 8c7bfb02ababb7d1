"""The "team" arm: gives a goal to Osmos as a new user would, with `osmos init` and then `osmos run`."""

import json
import os
import subprocess
from pathlib import Path

from attempt import MAX_SECONDS, NoReply, Reply, Settings
from goal import Goal

PASSED_ON = [
    "PATH",
    "OLLAMA_HOST",
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_BASE_URL",
]
# Osmos stops itself at MAX_SECONDS. It is killed if it is still running this much later.
GRACE_SECONDS = 120


def binary_path() -> Path:
    repository = Path(__file__).resolve().parents[2]
    return Path(os.environ.get("OSMOS") or repository / "target/release/osmos").absolute()


def ask(goal: Goal, settings: Settings, folder: Path) -> Reply:
    """Runs the goal in `folder`, which must be empty."""
    (folder / "home").mkdir()
    for name, text in goal.files.items():
        path = folder / "files" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")

    init = osmos(["init", "--preset", settings.preset] if settings.preset else ["init"], folder)
    if init.returncode != 0:
        raise NoReply(f"`osmos init` {describe_exit(init)}")

    # A run that is stuck or cut off still prints its report, so the exit code decides nothing.
    run = osmos(run_arguments(goal, settings), folder)
    try:
        report = json.loads(run.stdout)
        return Reply(
            answer=str(report.get("result") or ""),
            status=str(report["status"]),
            reason=str(report.get("reason") or ""),
            calls=int(report["calls"]),
            tokens=int(report["tokens"]),
            agents=report.get("agents"),
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise NoReply(f"`osmos run` gave no usable report ({error}) and {describe_exit(run)}") from error


def run_arguments(goal: Goal, settings: Settings) -> list[str]:
    arguments = ["run", "team.toml", goal.text, "--model", settings.model]
    arguments += ["--context-tokens", str(settings.context_tokens)]
    if settings.temperature is not None:
        arguments += ["--temperature", f"{settings.temperature:g}"]
    arguments += ["--json", "--max-s", str(MAX_SECONDS)]
    if goal.files:
        arguments += ["--in", "files"]
    return arguments


def osmos(arguments: list[str], folder: Path) -> subprocess.CompletedProcess[str]:
    """Runs one command, and saves its output in `folder` under the command's name."""
    command = arguments[0]
    environment = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
    environment["HOME"] = str(folder / "home")
    try:
        process = subprocess.run(
            [str(binary_path()), *arguments],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=MAX_SECONDS + GRACE_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoReply(f"`osmos {command}` did not finish: {error}") from error
    (folder / f"{command}.stdout").write_text(process.stdout, encoding="utf-8")
    (folder / f"{command}.stderr").write_text(process.stderr, encoding="utf-8")
    return process


def describe_exit(process: subprocess.CompletedProcess[str]) -> str:
    last_lines = process.stderr.strip().splitlines()[-5:]
    return f"exited with {process.returncode}: {' '.join(last_lines)}"
