"""Trials of a fork that changes nothing: a faulty run is forked at random events, and each fork resumed."""

import random
from dataclasses import dataclass
from pathlib import Path

import scenario
from model import Model
from scenario import FAULTS, Shape
from server import serve
from team import FILE, Team, goal_span

FORKS_OF_A_RUN = 3


@dataclass(frozen=True)
class Setting:
    shape: Shape
    delay_ms: int


SETTINGS = [Setting(shape, delay_ms) for shape in Shape for delay_ms in (0, 100)]


@dataclass(frozen=True)
class Trial:
    setting: Setting
    seq: int
    is_same: bool
    calls: int


def run(setting: Setting, seed: int, folder: Path) -> list[Trial]:
    """The seeds go through the faults in turn."""
    plan = scenario.make(setting.shape, FAULTS[seed % len(FAULTS)], seed)
    trials = []
    with serve(Model(plan), setting.delay_ms / 1000) as server:
        team = Team(server, folder)
        original = team.run_original().data
        goal, end = goal_span(team.events())
        for seq in random.Random(seed).sample(range(goal, end), FORKS_OF_A_RUN):
            team.osmos("fork", str(seq), "--space", original["space"])
            resumed = team.osmos("run", FILE)
            trials.append(Trial(setting, seq, resumed.data["result"] == original["result"], resumed.calls))
    return trials
