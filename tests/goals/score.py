"""Adds up the outcomes, and decides whether the benchmark passes."""

import statistics
from dataclasses import dataclass

from attempt import Attempt
from goal import Kind

MAX_MEDIAN_CALLS = 3
# The status of an attempt that gave nothing to judge. Osmos itself never reports it.
ERROR = "error"


@dataclass(frozen=True)
class Outcome:
    """One goal's attempts. An arm that was not run is None."""

    goal: str
    kind: Kind
    alone: Attempt | None
    team: Attempt | None


@dataclass(frozen=True)
class Totals:
    small_team_run: int
    small_team_solved: int
    small_alone_run: int
    small_alone_solved: int
    median_small_calls: float | None
    large_run: int
    large_solved: int
    stuck: int
    errors: int


def add_up(outcomes: list[Outcome]) -> Totals:
    alone = [outcome.alone for outcome in outcomes if outcome.alone]
    small = [outcome.team for outcome in outcomes if outcome.team and outcome.kind is not Kind.LARGE]
    large = [outcome.team for outcome in outcomes if outcome.team and outcome.kind is Kind.LARGE]
    calls = [attempt.reply.calls for attempt in small if attempt.reply.calls is not None]
    return Totals(
        small_team_run=len(small),
        small_team_solved=sum(attempt.is_right for attempt in small),
        small_alone_run=len(alone),
        small_alone_solved=sum(attempt.is_right for attempt in alone),
        median_small_calls=statistics.median(calls) if calls else None,
        large_run=len(large),
        large_solved=sum(attempt.is_right for attempt in large),
        stuck=sum(attempt.reply.status == "stuck" for attempt in small + large),
        errors=sum(attempt.reply.status == ERROR for attempt in alone + small + large),
    )


def criteria(totals: Totals) -> dict[str, bool | None]:
    """Whether each criterion is met. It is None if `--only` or `--arm` left nothing to measure it by."""
    matches_alone = None
    if totals.small_team_run and totals.small_alone_run:
        matches_alone = totals.small_team_solved >= totals.small_alone_solved

    few_calls = None
    if totals.median_small_calls is not None:
        few_calls = totals.median_small_calls <= MAX_MEDIAN_CALLS

    solves_large = None
    if totals.large_run:
        solves_large = 3 * totals.large_solved >= 2 * totals.large_run

    never_stuck = None
    if totals.small_team_run or totals.large_run:
        never_stuck = totals.stuck == 0

    return {
        "the team solves at least as many small goals as the model alone": matches_alone,
        f"the median small goal takes at most {MAX_MEDIAN_CALLS} calls": few_calls,
        "the team solves at least two thirds of the large goals": solves_large,
        "no run is stuck": never_stuck,
        # Without this, a baseline that can't reach its server would be matched by any team.
        "every attempt gave something to judge": totals.errors == 0,
    }


def passes(totals: Totals) -> bool:
    return False not in criteria(totals).values()
