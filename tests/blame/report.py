"""Writes trials as Markdown tables."""

import blame
import forks
from scenario import FAULTS

BLAME_COLUMNS = [
    "Injected fault",
    "Runs",
    "Untested: agent",
    "Step",
    "Tested: agent",
    "Step",
    "Wrong step borne out",
    "Mean forks",
    "Calls",
]
FORK_COLUMNS = ["Team and model", "Forks", "Same result", "No call to the model"]


def blame_table(trials: list[blame.Trial]) -> str:
    rows = []
    for fault in FAULTS:
        name = f"{fault.kind.value}, {'persistent' if fault.persists else 'one-off'}"
        rows.append([name, *blame_figures([it for it in trials if it.fault == fault])])
    return table(BLAME_COLUMNS, [*rows, ["All", *blame_figures(trials)]])


def blame_figures(trials: list[blame.Trial]) -> list[str]:
    counts = [
        len(trials),
        sum(it.untested.agent == it.truth.agent for it in trials),
        sum(it.untested == it.truth for it in trials),
        sum(it.tested.agent == it.truth.agent for it in trials),
        sum(it.tested == it.truth for it in trials),
        sum(it.is_borne_out and it.tested != it.truth for it in trials),
    ]
    mean_forks = sum(it.forks for it in trials) / len(trials)
    # A run from scratch is taken to make as many calls as the original did.
    from_scratch = sum(it.forks * it.original_calls for it in trials)
    share = sum(it.test_calls for it in trials) / from_scratch
    return [*map(str, counts), f"{mean_forks:.1f}", f"{share:.0%}"]


def fork_table(trials: list[forks.Trial]) -> str:
    rows = []
    for setting in forks.SETTINGS:
        own = [it for it in trials if it.setting == setting]
        pace = f"in {setting.delay_ms} ms" if setting.delay_ms else "at once"
        counts = [len(own), sum(it.is_same for it in own), sum(it.calls == 0 for it in own)]
        rows.append([f"{setting.shape.value}, answers {pace}", *map(str, counts)])
    return table(FORK_COLUMNS, rows)


def table(columns: list[str], rows: list[list[str]]) -> str:
    rule = ["---"] + ["---:"] * (len(columns) - 1)
    return "\n".join(f"| {' | '.join(row)} |" for row in [columns, rule, *rows])
