"""One trial of blame: a run with an injected fault, blamed without a test and then with one."""

import re
from dataclasses import dataclass
from pathlib import Path

import scenario
from model import Json, Model
from scenario import Fault, Kind, Scenario, Shape
from server import serve
from team import FILE, Team, goal_span


@dataclass(frozen=True)
class Step:
    agent: str
    seq: int


@dataclass(frozen=True)
class Trial:
    fault: Fault
    truth: Step
    untested: Step
    tested: Step
    # Whether the run succeeded without the step that the test names.
    is_borne_out: bool
    forks: int
    test_calls: int
    original_calls: int


def run(fault: Fault, seed: int, folder: Path) -> Trial:
    plan = scenario.make(Shape.PIPELINE, fault, seed)
    with serve(Model(plan)) as server:
        team = Team(server, folder)
        original = team.run_original()
        if original.data["result"] == plan.right_answer:
            raise RuntimeError(f"the fault in {folder.name} did not spoil the result")
        events = team.events()
        _, failure = goal_span(events)
        command = ["blame", str(failure), "--admin"]
        untested = team.osmos(*command)
        tested = team.osmos(*command, "--test", FILE, "--expect", plan.right_answer)

    culprit = faulty_event(plan, events)
    return Trial(
        fault=fault,
        truth=Step(culprit["from"], culprit["seq"]),
        untested=Step(untested.data["agent"], untested.data["step"]),
        tested=Step(tested.data["agent"], tested.data["step"]),
        is_borne_out=tested.data["suspects"][0]["succeeds_without"] is True,
        forks=count_forks(tested.stderr),
        test_calls=tested.calls,
        original_calls=original.calls,
    )


def count_forks(stderr: str) -> int:
    """Each fork that succeeds is followed by a control, which is the same fork with the step."""
    verdicts = re.findall(r"^Without #\d+, the run (.*)\.$", stderr, re.MULTILINE)
    if not verdicts:
        raise RuntimeError(f"`osmos blame --test` has reported no fork: {stderr}")
    return len(verdicts) + verdicts.count("succeeds")


def faulty_event(plan: Scenario, events: list[Json]) -> Json:
    if plan.fault.kind in (Kind.MESSAGE, Kind.CLAIM):
        lie = next(it.text for remarks in plan.remarks.values() for it in remarks if it.is_false)
        return next(it for it in events if it["type"] in ("message", "claim") and it["body"]["text"] == lie)
    task = next(
        it for it in events if it["type"] == "delegate" and it["body"]["title"].endswith(plan.spoiled)
    )
    if plan.fault.kind is Kind.INSTRUCTION:
        return task
    return next(it for it in events if it["type"] == "task.done" and it["body"]["task"] == task["seq"])
