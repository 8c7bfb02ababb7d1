"""Eight scripted agents and their user work on one repository, and an independent checker judges it."""

import json
import os

import pytest

from checker import Checker
from plan import BRANCH, Plan
from repository import Repository
from team import Team


def seeds():
    """OSMOS_SEEDS is one seed, or a range such as 0..20 that leaves out its end."""
    first, _, end = os.environ.get("OSMOS_SEEDS", "1").partition("..")
    return range(int(first), int(end or int(first) + 1))


@pytest.mark.parametrize("seed", seeds(), ids="seed-{}".format)
def test_the_branch_has_all_the_work_that_is_done_and_nothing_else(seed, tmp_path, report):
    plan = Plan(seed)
    with Repository(tmp_path, plan.files()) as repository:
        team = Team(repository, plan)
        team.play()
        log = repository.log()
    (tmp_path / "log.json").write_text(json.dumps(log, indent=1))
    checker = Checker(repository.main, BRANCH, log, is_reviewed=bool(plan.review))

    counts = {
        "tasks": len(checker.jobs),
        "done": len(checker.done()),
        "cancelled": len(checker.of("task.cancel")),
        "repairs": sum("repairs" in task["body"] for task in checker.of("task")),
        "sent back": sum(not review["body"]["accept"] for review in checker.of("task.review")),
        **dict(sorted(team.counts.items())),
    }
    report(f"Seed {seed}, review {plan.review}: {json.dumps(counts)}")
    faults = checker.faults() + team.false_reports
    assert not faults, "\n".join([f"OSMOS_SEEDS={seed}, in {tmp_path}:", *faults])
    # A run in which little gets done would pass for the wrong reason.
    assert len(checker.done()) >= len(plan.jobs) / 3
