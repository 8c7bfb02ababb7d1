"""Judges a run by git and the log's JSON alone. It imports nothing of the scripts', and runs no Osmos.

It relies on three conventions:

- A task's `lines` is JSON that has, by file, the lines that it must add. Nobody else writes them.
- The user passes work on only by a commit whose subject is TAKE_SUBJECT. The branch may follow that.
- An acceptance may say, after SEEN_TIP, where the branch was just before it.
"""

import json
import os
import subprocess
from datetime import datetime
from functools import cache

TAKE_SUBJECT = "Take the team's work"
SEEN_TIP = "The branch is at "


class Checker:
    def __init__(self, repository, branch, log, is_reviewed):
        self.repository = repository
        self.branch = branch
        self.log = log
        self.is_reviewed = is_reviewed
        self.events = {event["seq"]: event for event in log}
        self.jobs = {
            task["seq"]: json.loads(task["body"]["lines"])
            for task in self.of("task")
            if "lines" in task["body"]
        }
        # Every commit at which the branch has stood, the oldest first.
        self.tips = self.git("reflog", "show", "--format=%H", branch).split()[::-1]
        self.lines_at = cache(self.read_lines)

    def faults(self):
        faults = [*self.missing(), *self.lost(), *self.stray()]
        if self.is_reviewed:
            faults += self.unaccepted()
        return faults

    def missing(self):
        """Every done task's change is on the branch."""
        for task in sorted(self.done()):
            for file, line in sorted(self.lines_of(task) - self.lines_at(self.tips[-1])):
                yield f"missing: #{task} is done, and {file} lacks {line!r}"

    def lost(self):
        """No line that was ever on the branch has gone, and the branch was never rewritten."""
        for before, after in self.moves():
            if not self.is_ancestor(before, after):
                yield f"lost: the branch went from {before} to {after}, which lacks it"
            for file, line in sorted(self.lines_at(before) - self.lines_at(after)):
                if not self.is_authors_own_removal(file, line, before, after):
                    yield f"lost: {after} drops {line!r} from {file}"

    def stray(self):
        """Every line is the first commit's, a done task's, or one that the user passed on."""
        first = self.git("rev-list", "--max-parents=0", self.tips[0]).strip()
        allowed = self.lines_at(first).union(*map(self.lines_of, self.done()))
        seen = set()
        for tip in self.tips:
            for file, line in sorted(self.lines_at(tip) - allowed - seen - self.passed_on(tip)):
                yield f"stray: {tip} brings {line!r} into {file}"
            seen |= self.lines_at(tip)

    def unaccepted(self):
        """A task's lines arrive only in a merge of the very commit that was accepted, and only afterwards."""
        for before, after in self.moves():
            arrived = self.lines_at(after) - self.lines_at(before) - self.passed_on(after)
            for task in self.jobs:
                if arrived & self.lines_of(task) and not self.was_accepted(task, after):
                    yield f"unaccepted: {after} brings the work on #{task} with no acceptance before it"

    def was_accepted(self, job, merge):
        merged_at, *parents = self.git("show", "--no-patch", "--format=%ct %P", merge).split()
        submitted = {}
        for event in self.of("task.submit", "task.review"):
            body = event["body"]
            if event["type"] == "task.submit":
                submitted[body["task"]] = body.get("commit")
            elif body["accept"] and self.job_of(body["task"]) == job and submitted[body["task"]] in parents:
                # Git's times are whole seconds, so the tip that the reviewer saw is the finer witness.
                accepted_at = int(datetime.fromisoformat(event["time"]).timestamp())
                seen_tip = body.get("text", "").partition(SEEN_TIP)[2]
                if accepted_at <= int(merged_at) and not (seen_tip and self.is_ancestor(merge, seen_tip)):
                    return True
        return False

    def is_authors_own_removal(self, file, line, before, after):
        """The user may pass on a draft from the main checkout, which that task's merge then takes out."""
        if not line.endswith(": draft") or (file, line) not in self.passed_on(before):
            return False
        dones = [event["body"] for event in self.of("task.done")]
        parents = self.git("show", "--no-patch", "--format=%H %P", after).split()
        return any(
            done.get("commit") in parents and file in self.jobs[self.job_of(done["task"])] for done in dones
        )

    def done(self):
        done = {event["body"]["task"] for event in self.of("task.done")}
        done |= {end["body"]["task"] for end in self.of("task.closed") if end["body"]["outcome"] == "done"}
        return done & self.jobs.keys()

    def passed_on(self, tip):
        takes = self.git("rev-list", "--fixed-strings", f"--grep={TAKE_SUBJECT}", tip).split()
        return set().union(*map(self.lines_at, takes))

    def job_of(self, task):
        while "repairs" in self.events[task]["body"]:
            task = self.events[task]["body"]["repairs"]
        return task

    def lines_of(self, task):
        return set(self.jobs[task].items())

    def of(self, *types):
        return [event for event in self.log if event["type"] in types]

    def moves(self):
        return zip(self.tips, self.tips[1:], strict=False)

    def read_lines(self, commit):
        """Each line of each file, as (file, line)."""
        found = self.git("grep", "--null", "--text", "-e", "", commit).splitlines()
        return {tuple(line.removeprefix(f"{commit}:").split("\0", 1)) for line in found}

    def is_ancestor(self, older, newer):
        return not self.git("rev-list", "--max-count=1", older, "--not", newer)

    def git(self, *words):
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.check_output(["git", *words], cwd=self.repository, env=environment, text=True)
