"""The three agents' processes, and the two ways to reach them: by pipes, or through Osmos."""

import os
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

import osmos

T = TypeVar("T")
HERE = Path(__file__).parent
ENVIRONMENTS = {"detector": "frameworks", "maintenance": "crewai", "reviewer": "frameworks"}


class Alone(ExitStack):
    """Each agent reads its job on stdin and prints its result. None knows of the others."""

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__()
        self.agents = {name: start(self, name, env) for name in ENVIRONMENTS}

    def assign(self, agent: str, job: str) -> None:
        print(job, file=self.agents[agent].stdin, flush=True)

    def result(self, agent: str) -> str:
        printed, _ = self.agents[agent].communicate()
        if self.agents[agent].returncode:
            raise SystemExit(f"The {agent} has failed.")
        return printed.strip().splitlines()[-1]

    def question(self) -> str:
        return next(iter(self.agents["detector"].stdout or []), "").strip()

    def answer(self, approve: bool) -> None:
        self.assign("detector", "yes" if approve else "no")


class OnOsmos(ExitStack):
    """Each agent takes its job as a task."""

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__()
        self.medium = self.enter_context(osmos.LocalMedium(HERE / "team.toml"))
        self.oncall, self.tasks = self.medium.client("oncall"), dict[str, osmos.Event]()
        self.agents = {name: start(self, name, {**env, **self.medium.env(name)}) for name in ENVIRONMENTS}

    def assign(self, agent: str, job: str) -> None:
        self.tasks[agent] = self.oncall.post("delegate", {"title": job}, to=agent)

    def result(self, agent: str) -> str:
        end = self._await(agent, lambda: self.oncall.outcome(self.tasks[agent], timeout_s=0))
        if end.type != "task.done":
            raise SystemExit(f"The {agent} has failed: {end.body}")
        return str(end.body["result"])

    def question(self) -> str:
        return str(self._await("detector", self._asked).body["action"])

    def answer(self, approve: bool) -> None:
        self.oncall.post("answer", {"event": self._asked().seq, "approve": approve})

    def _asked(self) -> osmos.Event:
        for event in self.oncall.events():
            if event.needs_human:
                return event
        raise TimeoutError

    def _await(self, agent: str, look: Callable[[], T]) -> T:
        """It looks until the agent's process has ended, so that a crash doesn't hang the night."""
        while True:
            has_ended = self.agents[agent].poll() is not None
            with suppress(TimeoutError):
                return look()
            if has_ended:
                raise SystemExit(f"The {agent} has ended too soon.")
            time.sleep(0.1)


def start(stack: ExitStack, agent: str, env: Mapping[str, str]) -> "subprocess.Popen[str]":
    """Runs an agent in an environment that has its framework, until `stack` closes."""
    environment = HERE.parents[1] / "target/tools" / f"python-{ENVIRONMENTS[agent]}"
    words = [f"{environment}/bin/python", "-u", f"{HERE}/{agent}.py"]
    env = {"PATH": os.environ["PATH"], **env}
    process = subprocess.Popen(words, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    stack.enter_context(process)
    stack.callback(process.kill)
    return process
