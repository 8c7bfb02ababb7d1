"""Measures whether a team does as well as its model alone on small goals, and can solve large ones.

    python3 tests/goals/run.py --model ollama/NAME

The binary is $OSMOS, or target/release/osmos. The exit code is 1 if a criterion is not met. A criterion
that --only or --arm leaves nothing to measure by is reported as not measured, and fails nothing.
"""

import argparse
import json
import math
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import alone
import report
import score
import team
from attempt import Attempt, NoReply, Reply, Settings
from goal import Goal, load_set, set_names


def temperature(text: str) -> float | None:
    if text == "default":
        return None
    value = float(text)
    if not 0 <= value < math.inf:
        raise ValueError(text)
    return value


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", required=True, help="ollama/NAME, openai/NAME or anthropic/NAME")
    parser.add_argument("--set", default="first", choices=set_names(), help="the set (default: first)")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="run only these goals")
    parser.add_argument("--context", type=int, default=4096, help="the context in tokens (default: 4096)")
    parser.add_argument("--arm", default="both", choices=["team", "alone", "both"], help="(default: both)")
    parser.add_argument("--preset", metavar="NAME", help="the preset for `osmos init`")
    parser.add_argument(
        "--temperature", type=temperature, default=0.0, help='a number, or "default" to set none (default: 0)'
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the scratch folders and answers here")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results to this file")
    return parser


def find_mistake(options: argparse.Namespace, goals: list[Goal]) -> str | None:
    """Finds a mistake in the options before any model is called, because a run can take hours."""
    names = [goal.name for goal in goals]
    provider, _, model_name = options.model.partition("/")
    binary = team.binary_path()
    if options.context <= 0:
        return "--context must be a positive number of tokens"
    if unknown := [name for name in options.only or [] if name not in names]:
        return f'no goal is called "{unknown[0]}"\n  hint: this set has {", ".join(names)}'
    if options.arm != "team" and (provider not in alone.PROVIDERS or not model_name):
        return f'can\'t ask "{options.model}" alone\n  hint: use ollama/NAME, openai/NAME or anthropic/NAME'
    if options.arm != "alone" and not (binary.is_file() and os.access(binary, os.X_OK)):
        return f"there is no osmos binary at {binary}\n  hint: run `cargo build --release`, or set OSMOS"
    if options.json and (options.json.is_dir() or not options.json.parent.is_dir()):
        return f"can't write {options.json}\n  hint: give --json a file in a folder that exists"
    if options.keep:
        for name in options.only or names:
            if options.keep.is_file() or (options.keep / name).exists():
                return f"can't keep a run at {options.keep / name}\n  hint: give --keep a new folder"
    return None


def try_arm(goal: Goal, ask: Callable[[], Reply], answer_path: Path) -> Attempt:
    started = time.monotonic()
    try:
        reply = ask()
    except NoReply as error:
        reply = Reply(answer="", status=score.ERROR, reason=str(error))
    seconds = time.monotonic() - started
    answer_path.write_text(reply.answer, encoding="utf-8")
    return Attempt(reply, goal.fault(reply.answer), seconds)


def run_goal(goal: Goal, settings: Settings, arm: str, folder: Path) -> score.Outcome:
    folder.mkdir(parents=True)
    # The team goes first, so that the other arm's answer is not yet in its folder.
    by_team = None
    if arm != "alone":
        by_team = try_arm(goal, lambda: team.ask(goal, settings, folder), folder / "team-answer.txt")
    by_model = None
    if arm != "team" and not goal.is_large:
        by_model = try_arm(goal, lambda: alone.ask(goal, settings), folder / "alone-answer.txt")
    return score.Outcome(goal.name, goal.kind, alone=by_model, team=by_team)


def write_json(path: Path, set_name: str, settings: Settings, outcomes: list[score.Outcome]) -> None:
    totals = score.add_up(outcomes)
    results = {
        "set": set_name,
        "settings": asdict(settings),
        "goals": [asdict(outcome) for outcome in outcomes],
        "totals": asdict(totals),
        "criteria": score.criteria(totals),
    }
    path.write_text(json.dumps(results, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    goals = load_set(options.set, options.context)
    if mistake := find_mistake(options, goals):
        parser.error(mistake)
    if options.only:
        goals = [goal for goal in goals if goal.name in options.only]
    settings = Settings(options.model, options.context, options.temperature, options.preset)

    outcomes = []
    with tempfile.TemporaryDirectory(prefix="osmos-goals-") as scratch:
        root = Path(options.keep or scratch).absolute()
        for goal in goals:
            outcomes.append(run_goal(goal, settings, options.arm, root / goal.name))
            print(report.progress_line(outcomes[-1]), flush=True)
            # The file is written after each goal, so that an interrupted run keeps its results.
            if options.json:
                write_json(options.json, options.set, settings, outcomes)

    totals = score.add_up(outcomes)
    print(f"\n{report.table(outcomes)}\n\n{report.summary(totals)}")
    return 0 if score.passes(totals) else 1


if __name__ == "__main__":
    sys.exit(main())
