"""One seeded run: the scripted agents and the user, each on a thread, and what they share.

The seed decides every choice. How the threads interleave is up to the machine, so a failure may take a few
runs to show again. `trace.txt`, in the run's folder, has what each one did and was told.
"""

import contextlib
import itertools
import json
import threading
import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

from agent import Agent
from checker import SEEN_TIP
from plan import AGENTS, BRANCH, Fate
from user import User

TRIES_WITHOUT_A_DAEMON = 20


class Team:
    def __init__(self, repository, plan):
        self.repository = repository
        self.plan = plan
        self.home = repository.home
        self.counts = Counter()
        # What agents were told that is untrue. It is in no log, so the checker can't see it.
        self.false_reports = []
        self.is_over = threading.Event()
        self.main_checkout = threading.Lock()
        self.records = threading.Lock()
        self.worktrees = threading.Lock()
        self.worktree_numbers = itertools.count()

    def play(self):
        self.set_up()
        folders = [self.repository.main]
        folders += [self.repository.add_worktree(f"tree-{number}") for number in range(1, AGENTS)]
        agents = [Agent(self, f"scripted-{number}", folder) for number, folder in enumerate(folders)]
        parts = [User(self).live, self.cancel_at_gates, *(agent.live for agent in agents)]
        with ThreadPoolExecutor(len(parts)) as threads:
            running = [threads.submit(part) for part in parts]
            try:
                ended, _ = wait(running, return_when=FIRST_COMPLETED)
            finally:
                self.is_over.set()
                self.open_gates()
        # The first to end has the cause of any later failure.
        for part in [*ended, *running]:
            part.result()
        self.counts["flaky failures"] = len((self.home / "flakes").read_text())

    def set_up(self):
        (self.home / "gates").mkdir()
        (self.home / "reached").mkdir()
        (self.home / "flakes").touch()
        (self.home / "flaky").write_text("".join(f"{number}\n" for number in self.plan.flaky_checks))
        self.repository.set_up("claude", "--git-guard")
        for job in self.plan.jobs:
            fields = [f"lines={json.dumps(job.lines)}"]
            if job.after:
                fields.append(f"after=[{job.after.task}]")
            job.task = json.loads(self.repository.admin("post", "task", job.name, *fields).ok())["seq"]
            if job.fate is Fate.CANCELLED_IN_CHECK:
                (self.home / "gates" / job.name).touch()

    def count(self, what):
        with self.records:
            self.counts[what] += 1

    def trace(self, who, what):
        with self.records, (self.home / "trace.txt").open("a") as file:
            print(f"{time.time():.2f} {who}: {what.strip()}".replace("\n", "\n    "), file=file)

    def insist(self, *words):
        """Runs a command as the user. It tries again, since the daemon may have just been killed."""
        for _ in range(TRIES_WITHOUT_A_DAEMON):
            ran = self.repository.admin(*words)
            if ran.code == 0 or '"unavailable"' not in ran.stdout:
                break
            time.sleep(0.2)
        return ran.ok()

    def body_of(self, task):
        return json.loads(self.insist("show", task))["body"]

    def job_of(self, task):
        jobs = {job.task: job for job in self.plan.jobs}
        while task not in jobs:
            task = self.body_of(task)["repairs"]
        return jobs[task]

    @contextlib.contextmanager
    def new_worktree(self):
        """Gives a folder. Git fails if it meets a half-made worktree, so they are made one at a time."""
        with self.worktrees:
            yield self.home / f"moved-{next(self.worktree_numbers)}"

    def cancel(self, job):
        self.insist("post", "task.cancel", f"task={job.task}", "--key", f"cancel-{job.task}")
        self.trace("user", f"cancels {job.name}")

    def cancel_at_gates(self):
        """The check waits at a job's gate until the job has been cancelled."""
        while not self.is_over.wait(0.05):
            for job in self.plan.jobs:
                gate = self.home / "reached" / job.name
                if gate.exists():
                    self.cancel(job)
                    gate.unlink(missing_ok=True)

    def open_gates(self):
        for gate in [*(self.home / "gates").iterdir(), *(self.home / "reached").iterdir()]:
            gate.unlink(missing_ok=True)

    def wait_for_merge(self, job, stop):
        """Returns as soon as the branch has the job's file, or `stop` is set."""
        reference = self.repository.main / ".git/refs/heads" / BRANCH
        seen = reference.read_text()
        while not stop.wait(0.001):
            if reference.read_text() != seen:
                seen = reference.read_text()
                if self.repository.run("git", "cat-file", "-e", f"{BRANCH}:{job.own_file}").code == 0:
                    return

    def judge(self, task):
        """The verdict on a task's diff, or None if the task is cancelled instead."""
        job = self.job_of(task)
        if job.meets(Fate.CANCELLED_IN_REVIEW):
            self.cancel(job)
            return None
        if f"+{job.name}: draft" in self.insist("review", task):
            job.is_draft = False
            return {"task": task, "accept": False, "text": "Take the draft line out"}
        return {"task": task, "accept": True, "text": SEEN_TIP + self.repository.git("rev-parse", BRANCH)}
