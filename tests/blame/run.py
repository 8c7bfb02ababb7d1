"""Measures how often blame finds an injected fault, with and without --test, and whether a fork that
changes nothing is free.

    python3 tests/blame/run.py

The binary is $OSMOS, or target/release/osmos. The models are scripted, so no key is needed.
"""

import argparse
import os
import sys
import tempfile
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

import blame
import forks
import report
import team
from scenario import FAULTS


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=["blame", "forks"], help="make only this table")
    parser.add_argument("--seeds", type=int, default=8, help="runs for each row (default: 8)")
    parser.add_argument("--jobs", type=int, default=2, help="runs side by side (default: 2)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the runs and their prompts here")
    return parser


def find_mistake(options: argparse.Namespace) -> str | None:
    binary = team.binary_path()
    if options.seeds < 1 or options.jobs < 1:
        return "--seeds and --jobs must be at least 1"
    if not (binary.is_file() and os.access(binary, os.X_OK)):
        return f"there is no osmos binary at {binary}\n  hint: run `cargo build --release`, or set OSMOS"
    if options.keep and options.keep.exists():
        return f"{options.keep} exists\n  hint: give --keep a new folder"
    return None


def measure_blame(pool: Executor, seeds: int, root: Path) -> str:
    pending = {}
    for seed in range(seeds):
        for fault in FAULTS:
            name = f"{fault.kind.name.lower()}-{'persistent' if fault.persists else 'once'}-{seed}"
            pending[name] = pool.submit(blame.run, fault, seed, root / name)
    trials = []
    for name, future in pending.items():
        trial = future.result()
        steps = f"true #{trial.truth.seq}, untested #{trial.untested.seq}, tested #{trial.tested.seq}"
        print(f"{name}: {steps}, forks {trial.forks}", file=sys.stderr)
        trials.append(trial)
    return report.blame_table(trials)


def measure_forks(pool: Executor, seeds: int, root: Path) -> str:
    pending = {}
    for seed in range(seeds):
        for setting in forks.SETTINGS:
            name = f"{setting.shape.name.lower()}-{setting.delay_ms}ms-{seed}"
            pending[name] = pool.submit(forks.run, setting, seed, root / name)
    trials = []
    for name, future in pending.items():
        for trial in future.result():
            result = "the same result" if trial.is_same else "another result"
            print(f"{name} at #{trial.seq}: {result}, calls {trial.calls}", file=sys.stderr)
            trials.append(trial)
    return report.fork_table(trials)


def main() -> None:
    parser = make_parser()
    options = parser.parse_args()
    if mistake := find_mistake(options):
        parser.error(mistake)

    with tempfile.TemporaryDirectory(prefix="osmos-blame-") as scratch:
        root = Path(options.keep or scratch).absolute()
        pool = ThreadPoolExecutor(options.jobs)
        try:
            if options.only != "forks":
                print(measure_blame(pool, options.seeds, root), end="\n\n", flush=True)
            if options.only != "blame":
                print(measure_forks(pool, options.seeds, root))
        finally:
            pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    main()
