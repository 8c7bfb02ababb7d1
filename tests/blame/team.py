"""Drives the Osmos binary for one scenario, in a scratch folder."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from model import Json
from scenario import LEAD, RACERS, WORKERS, Shape
from server import Server

FILE = "team.toml"
TIMEOUT_SECONDS = 300


def binary_path() -> Path:
    repository = Path(__file__).resolve().parents[2]
    return Path(os.environ.get("OSMOS") or repository / "target/release/osmos").absolute()


@dataclass(frozen=True)
class Output:
    data: Json
    stderr: str
    # Counted by the model server, and not by Osmos.
    calls: int


class Team:
    def __init__(self, server: Server, folder: Path) -> None:
        self.server = server
        self.folder = folder
        self.commands = 0
        (folder / "home").mkdir(parents=True)
        (folder / FILE).write_text(team_file(server.model.scenario.shape), encoding="utf-8")

    def run_original(self) -> Output:
        output = self.osmos("run", FILE, self.server.model.scenario.goal)
        self.server.model.end_original_run()
        if output.data["status"] != "done":
            raise RuntimeError(f"the run in {self.folder.name} is not done: {output.data['reason']}")
        return output

    def events(self) -> list[Json]:
        lines = self.execute("tail", "--after", "0", "--admin").stdout.splitlines()
        return [json.loads(line) for line in lines]

    def osmos(self, *arguments: str) -> Output:
        """Runs a command that prints one object, and saves its output with the prompts that it sent."""
        calls_before = len(self.server.prompts)
        process = self.execute(*arguments)
        prompts = self.server.prompts[calls_before:]
        self.commands += 1
        record = [" ".join(arguments), process.stderr, process.stdout, *map(json.dumps, prompts)]
        (self.folder / f"{self.commands}-{arguments[0]}.txt").write_text("\n".join(record), encoding="utf-8")
        return Output(json.loads(process.stdout), process.stderr, len(prompts))

    def execute(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        environment = {
            "HOME": str(self.folder / "home"),
            "OPENAI_API_KEY": "sk-made-up",
            "OPENAI_BASE_URL": f"http://127.0.0.1:{self.server.server_port}",
        }
        process = subprocess.run(
            [str(binary_path()), *arguments, "--json"],
            cwd=self.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=TIMEOUT_SECONDS,
        )
        # Higher codes tell how a run has ended, which is a result.
        if process.returncode in (1, 2) or process.returncode < 0:
            raise RuntimeError(f"`osmos {' '.join(arguments)}` failed: {process.stdout}{process.stderr}")
        return process


def team_file(shape: Shape) -> str:
    lines = [
        f'run.lead = "{LEAD}"',
        'allow = [{ who = "*", post = ["task*", "delegate", "message", "claim"], read = "*" }]',
    ]
    for name in [LEAD, *(WORKERS if shape is Shape.PIPELINE else RACERS)]:
        lines.append(f'agents.{name} = {{ model = "openai/scripted", prompt = "Work on the bill." }}')
    return "\n".join(lines) + "\n"


def goal_span(events: list[Json]) -> tuple[int, int]:
    """The seqs of the goal and of its result."""
    goal = next(it["seq"] for it in events if it["type"] == "delegate")
    end = next(it["seq"] for it in events if it["type"] == "task.done" and it["body"]["task"] == goal)
    return goal, end
