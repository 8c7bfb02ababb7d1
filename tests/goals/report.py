"""Writes outcomes as text: a line for each goal, a Markdown table, and the totals."""

from attempt import Attempt
from goal import Kind
from score import Outcome, Totals, criteria

COLUMNS = ["goal", "kind", "alone right?", "team right?", "status", "calls", "tokens", "seconds"]
VERDICTS = {True: "Met", False: "NOT MET", None: "Not measured"}


def progress_line(outcome: Outcome) -> str:
    parts = []
    if outcome.alone:
        parts.append(f"alone {describe(outcome.alone)}")
    elif outcome.kind is Kind.LARGE:
        parts.append("too large for the model alone")
    if outcome.team:
        parts.append(f"team {describe(outcome.team)}")
    return f"{outcome.goal}: {'; '.join(parts)}"


def describe(attempt: Attempt) -> str:
    reply = attempt.reply
    verdict = "right" if attempt.is_right else f"wrong, {attempt.fault}"
    status = reply.status
    if reply.reason and reply.status != "done":
        status += f": {' '.join(reply.reason.split())}"
    return f"{verdict} ({status}, calls {figure(reply.calls)}, {attempt.seconds:.0f} s)"


def table(outcomes: list[Outcome]) -> str:
    """The last four columns describe the team's run."""
    rows = [COLUMNS, ["---"] * len(COLUMNS), *map(table_row, outcomes)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def table_row(outcome: Outcome) -> list[str]:
    alone = "too large" if outcome.kind is Kind.LARGE else yes_or_no(outcome.alone)
    row = [outcome.goal, outcome.kind.value, alone, yes_or_no(outcome.team)]
    if team := outcome.team:
        row += [team.reply.status, figure(team.reply.calls), figure(team.reply.tokens), f"{team.seconds:.0f}"]
    return row + ["-"] * (len(COLUMNS) - len(row))


def summary(totals: Totals) -> str:
    lines = [
        f"- Small goals solved by the team: {totals.small_team_solved} of {totals.small_team_run}",
        f"- Small goals solved alone: {totals.small_alone_solved} of {totals.small_alone_run}",
        f"- Median calls on small goals: {figure(totals.median_small_calls)}",
        f"- Large goals solved: {totals.large_solved} of {totals.large_run}",
        f"- Stuck: {totals.stuck}",
        "",
    ]
    lines += [f"- {VERDICTS[met]}: {criterion}" for criterion, met in criteria(totals).items()]
    return "\n".join(lines)


def yes_or_no(attempt: Attempt | None) -> str:
    if attempt is None:
        return "-"
    return "yes" if attempt.is_right else "no"


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:,}"
