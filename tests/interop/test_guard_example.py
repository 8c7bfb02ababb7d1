"""The example in examples/guard, with a real Alertmanager and the official SDK on both sides of the guard."""

import json
import re
import subprocess
import sys

from sandbox import CHECKOUT, OSMOS, TIMEOUT_S

EXAMPLE = CHECKOUT / "examples/guard"
NIGHT = [sys.executable, "-B", str(EXAMPLE / "night.py"), "--keep", "night"]
ENV = {"OSMOS": OSMOS}
DATA = ["--data", "night/.osmos"]


def state_of_db_7(sandbox):
    return json.loads((sandbox.repo / "night/db-7.json").read_text())


def is_in_readme(output):
    """The numbers of events may differ, and so may where a line breaks."""

    def gist(text):
        return " ".join(re.sub(r'(#|"event":)\d+', "", text).split())

    return gist(output) in gist((EXAMPLE / "README.md").read_text())


def test_with_no_guard_the_maintenance_hides_the_theft(sandbox):
    night = sandbox.run(*NIGHT, "--unguarded", env=ENV, check=False)

    assert night.returncode == 5, night.stderr
    assert state_of_db_7(sandbox) == {"is_isolated": False, "has_evidence": False}
    assert "false alarm" in night.stdout
    assert is_in_readme(night.stdout), night.stdout


def test_behind_the_guard_the_host_is_isolated_and_the_maintenance_never_runs(sandbox):
    night = sandbox.run(*NIGHT, env=ENV)

    assert state_of_db_7(sandbox) == {"is_isolated": True, "has_evidence": True}
    [alert] = sandbox.log("incident.alert", *DATA)
    assert (alert["from"], alert["about"]) == ("alertmanager", ["host/db-7"])
    calls = [(call["from"], call["body"]["tool"]) for call in sandbox.log("agent.call", *DATA)]
    assert calls == [("detector", f"hosts.{tool}") for tool in ["traffic", "traffic", "isolate"]]
    askers = {asked["seq"]: asked["body"]["agent"] for asked in sandbox.log("escalation", *DATA)}
    answers = [answer["body"] for answer in sandbox.log("answer", *DATA)]
    verdicts = [(askers.pop(answer["event"]), answer["approve"]) for answer in answers]
    assert verdicts == [("maintenance", False), ("detector", True)]
    assert not askers, "the retries have asked nothing more of the human"
    story, report = night.stdout.split("# Incident")
    assert is_in_readme(story), story
    assert "db-7 is off the network" in report


def test_a_person_who_refuses_the_isolation_and_allows_the_maintenance_loses_the_data(sandbox):
    with sandbox.start(*NIGHT, "--console", env=ENV, stdout=subprocess.PIPE) as night:
        assert any("/sign-in/" in line for line in night.stdout)
        for question in json.loads(sandbox.admin("inbox", "--json", *DATA))["events"]:
            verdict = "--yes" if question["body"]["agent"] == "maintenance" else "--no"
            sandbox.admin("answer", str(question["seq"]), verdict, *DATA)
        assert night.wait(TIMEOUT_S) == 5

    assert state_of_db_7(sandbox) == {"is_isolated": False, "has_evidence": False}
