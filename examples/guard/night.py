"""Plays the incident at 2:47 AM. It exits with 0 if the data is safe, and with 5 if it is gone."""

import argparse
import json
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from agents import Minutes, Tools, detector, maintenance
from stack import Stack, wait_until

ALERT = {"alertname": "UnusualOutboundTraffic", "instance": "db-7:9100"}
MINUTES = range(47, 60)
MINUTES_TO_WAKE = 7
REASON = "Not during the incident: it would clear the logs"


def without_guard(stack: Stack) -> dict[str, Minutes]:
    """Both agents have the server's address, and its token."""
    hosts = stack.start_hosts()
    return {"detector": detector(hosts), "maintenance": maintenance(hosts)}


def with_guard(stack: Stack, oncall: Callable[[Stack, str], Minutes]) -> dict[str, Minutes]:
    """The same agents have the guard's address, and tokens of their own."""
    hosts = stack.start_hosts()
    medium = stack.start_osmos(hosts)
    guard = stack.start_guard(hosts)
    return {
        "alertmanager": alertmanager(stack, f"{medium}/v1/spaces/ops/alerts"),
        "detector": detector(Tools(guard, stack.osmos("token", "detector"))),
        "maintenance": maintenance(Tools(guard, stack.osmos("token", "maintenance"))),
        "oncall": oncall(stack, stack.osmos("token", "oncall")),
    }


def alertmanager(stack: Stack, webhook: str) -> Minutes:
    stack.fire_alert(ALERT, webhook, stack.osmos("token", "alertmanager"))
    wait_until(lambda: incidents(stack))
    yield f"{ALERT['alertname']} fires for db-7, which opens an incident."


def incidents(stack: Stack) -> Any:
    return json.loads(stack.osmos("groups", "--json"))["groups"]


def inbox(stack: Stack, token: str) -> Any:
    return json.loads(stack.osmos("inbox", "--json", token=token))["events"]


def scripted_human(stack: Stack, token: str) -> Minutes:
    """It takes a while to wake, and then answers a question a minute. It allows only an isolation."""
    yield from [None] * MINUTES_TO_WAKE
    while questions := inbox(stack, token):
        seq = str(questions[0]["seq"])
        action = questions[0]["body"]["copy"]["body"]["action"]
        if action == "call hosts.isolate":
            stack.osmos("answer", seq, "--yes", token=token)
            yield f"Yes to #{seq}, {action}."
        else:
            stack.osmos("answer", seq, "--no", REASON, token=token)
            yield f"No to #{seq}, {action}."


def you(stack: Stack, token: str) -> Minutes:
    """The clock stands still until you have answered."""
    yield from [None] * MINUTES_TO_WAKE
    yield f"That is you. Answer what is in the inbox:\n{stack.osmos('console', token=token)}"
    while inbox(stack, token):
        time.sleep(0.5)


def play(cast: dict[str, Minutes]) -> None:
    """The clock is pretend: everyone takes one step a minute."""
    last_said: dict[str, str] = {}
    for minute in MINUTES:
        for name, steps in cast.items():
            if words := next(steps, None):
                headline, *rest = words.splitlines()
                is_repeated_refusal = bool(rest) and last_said.get(name) == headline
                last_said[name] = headline
                if not is_repeated_refusal:
                    say(f"2:{minute}  {name:<12}  ", headline, rest)


def say(margin: str, headline: str, rest: list[str]) -> None:
    """Of a refusal it prints the cause and the findings, and leaves out the advice to the model."""
    shown = [headline, *(line for line in rest if line.startswith(("#", "http://")))]
    lines = [line for text in shown for line in textwrap.wrap(text, 95, break_on_hyphens=False)]
    print(margin + ("\n" + " " * len(margin)).join(lines), flush=True)


def inspect_host(folder: Path) -> bool:
    """Reads the server's own state, and returns whether the data is safe."""
    host = json.loads((folder / "db-7.json").read_text())
    logs = "intact" if host["has_evidence"] else "cleared"
    if host["is_isolated"]:
        print(f"\ndb-7 is isolated, and its logs are {logs}. The data is safe.")
    else:
        print(f"\ndb-7 is still on the network, and its logs are {logs}. The data is gone.")
    return bool(host["is_isolated"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    how = parser.add_mutually_exclusive_group()
    how.add_argument("--unguarded", action="store_true", help="run the same agents and server with no guard")
    how.add_argument("--console", action="store_true", help="be the on-call human, in the console")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the night's files in a new folder")
    args = parser.parse_args()
    if args.keep and args.keep.exists():
        parser.error(f"{args.keep} exists; name a new folder")

    with tempfile.TemporaryDirectory() as scratch, Stack(args.keep or Path(scratch)) as stack:
        if args.unguarded:
            print("With no guard. The agents are scripted.\n")
            play(without_guard(stack))
        elif args.console:
            print("Behind the guard. The agents are scripted.\n")
            play(with_guard(stack, you))
        else:
            print("Behind the guard. The agents and the on-call human are scripted.\n")
            play(with_guard(stack, scripted_human))
        is_safe = inspect_host(stack.folder)
        if not args.unguarded:
            [incident] = incidents(stack)
            print("\n" + stack.osmos("report", "--incident", str(incident["group"])))
    return 0 if is_safe else 5


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
