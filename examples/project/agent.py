"""A scripted stand-in for any persona. It hands in the files under work/, and reviews by running them."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

WORK = Path(__file__).parent / "work"
FILES = Path(os.environ["OSMOS_FILES"])
TRIAL = "assert to_roman(9) == 'IX', f'9 gives {to_roman(9)}, and not IX'"


def osmos(*args: str) -> Any:
    ran = subprocess.run(["osmos", *args, "--json"], capture_output=True, text=True, check=False)
    return json.loads(ran.stdout) if ran.returncode == 0 else None


def held_task() -> Any:
    """The task that this agent holds, if it has one or can take one."""
    me = os.environ["OSMOS_AGENT"]
    held = [task["event"] for task in osmos("tasks")["tasks"] if task["holder"] == me]
    if held:
        return held[0]
    taken = osmos("post", "task.take")
    return taken and osmos("show", str(taken["body"]["task"]))


def write(task: dict[str, Any]) -> dict[str, Any]:
    name = task["artifact"]
    text = (WORK / name).read_text() if (WORK / name).exists() else f"# {task['title']}\n"
    if name == "roman.py" and "reason" not in task:
        # The first attempt has a fault, for QA to find.
        text = text.replace('(9, "IX"), ', "")
    (FILES / name).write_text(text)
    return {"type": "artifact.submitted", "body": {"artifact": name}}


def review(version: int) -> dict[str, Any]:
    submitted = osmos("show", str(version))["body"]
    if submitted["artifact"] == "roman.py":
        trial = f"{submitted['text']}\n{TRIAL}"
        ran = subprocess.run([sys.executable, "-"], input=trial, capture_output=True, text=True, check=False)
        if ran.returncode != 0:
            return {"type": "artifact.rejected", "body": {"reason": ran.stderr.splitlines()[-1]}}
    return {"type": "artifact.approved", "body": {}}


if __name__ == "__main__" and (task := held_task()):
    body = task["body"]
    print(json.dumps(write(body) if "artifact" in body else review(body["version"])))
