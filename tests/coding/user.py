"""The scripted user, who commits meanwhile, takes the team's work, reviews, and kills the daemon."""

import json
import time

import conflicts
from checker import TAKE_SUBJECT
from plan import BRANCH, JOBS, USERS_FILE

PAUSE_S = 0.7
# A board that stays the same for this long is stuck.
STUCK_S = 120


class User:
    def __init__(self, team):
        self.team = team
        self.repository = team.repository
        self.choices = team.plan.choices("user")
        self.commits = 0

    def live(self):
        """Each of its acts is due once so many jobs have ended. It returns when no task is open."""
        acts = [self.commit] * 6
        acts += [self.take_work] * self.choices.choice([1, 2])
        acts += [self.kill_daemon] * self.choices.choice([1, 2])
        self.choices.shuffle(acts)
        moments = sorted(self.choices.randrange(1, JOBS - 2) for _ in acts)
        # The team's branch starts at the user's commit, which would pass any earlier one on.
        while self.repository.run("git", "rev-parse", "--verify", BRANCH).code:
            if self.team.is_over.wait(PAUSE_S):
                return
        self.commit()

        last_stages = None
        while not self.team.is_over.wait(PAUSE_S):
            board = json.loads(self.team.insist("tasks"))["tasks"]
            stages = {task["event"]["seq"]: task["stage"] for task in board}
            while moments and moments[0] <= sum(job.task not in stages for job in self.team.plan.jobs):
                moments.pop(0)
                acts.pop()()
            if not stages:
                return
            self.attend_to(stages)
            if stages != last_stages:
                last_stages = stages
                changed = time.monotonic()
            assert time.monotonic() - changed < STUCK_S, f"the board is stuck: {stages}"

    def attend_to(self, stages):
        for task, stage in stages.items():
            if stage == "in_review" and self.team.plan.review == "human":
                self.review(task)
        if "accepted" in stages.values():
            self.command("merge", "--accepted")

    def review(self, task):
        verdict = self.team.judge(task)
        if not verdict:
            return
        if not verdict["accept"]:
            self.command("review", task, "--send-back", verdict["text"])
        elif self.choices.random() < 0.5:
            self.command("review", task, "--accept")
        else:
            # As in the console: an agent that is running merges it.
            self.command("post", "task.review", f"task={task}", "accept=true", f"text={verdict['text']}")

    def command(self, *words):
        self.team.trace("user", f"osmos {words} -> {self.repository.admin(*words).text}")

    def commit(self):
        self.commits += 1
        with self.team.main_checkout:
            with (self.repository.main / USERS_FILE).open("a") as file:
                print(f"user: note {self.commits}", file=file)
            self.repository.git("commit", "--message", "WIP", "--", USERS_FILE)
        self.team.count("user's commits")

    def take_work(self):
        git = self.repository.git
        with self.team.main_checkout:
            # An agent that was killed here may have left edits.
            git("reset", "--hard")
            git("clean", "--force")
            self.repository.run("git", "merge", "--squash", BRANCH)
            conflicts.resolve(self.repository.run, self.repository.main)
            if git("status", "--porcelain"):
                git("commit", "--message", TAKE_SUBJECT)
                self.team.count("squash merges")
                self.team.trace("user", f"takes the team's work, as {git('rev-parse', 'HEAD')}")
            git("reset", "--hard")

    def kill_daemon(self):
        if self.repository.kill_daemon():
            self.team.count("daemons killed")
            self.team.trace("user", "kills the daemon")
