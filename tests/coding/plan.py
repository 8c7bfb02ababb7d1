"""What a seed decides before a run: the team, its files, and each job's lines and fate.

A *job* is a task that the user posts. Its repairs are further tasks for the same job. Its lines are unique.
"""

import enum
import random
from dataclasses import dataclass

AGENTS = 8
JOBS = 24
BRANCH = "team"
SHARED_FILES = [f"shared/{name}.txt" for name in "abc"]
SECTIONS = ["[one]", "[two]", "[three]"]
USERS_FILE = "notes.txt"
FLAKY_SHARE = 0.06
# No run has this many checks.
MOST_CHECKS = 2_000

# The queue runs one check at a time, so counting the runs needs no lock.
CHECK = """\
echo >> ~/checks
if grep -qx "$(wc -l < ~/checks)" ~/flaky; then echo | tee -a ~/flakes; echo flaky; exit 1; fi
for name in $(ls ~/gates); do
  test -e "own/$name" || continue
  mv ~/gates/"$name" ~/reached/
  while test -e ~/reached/"$name"; do sleep 0.05; done
done
! grep -r broken own
"""


class Fate(enum.Enum):
    """What befalls a job, once."""

    KILLED_BEFORE_COMMIT = enum.auto()
    KILLED_AFTER_COMMIT = enum.auto()
    KILLED_IN_FINISH = enum.auto()
    KILLED_AT_MERGE = enum.auto()
    CANCELLED_AFTER_COMMIT = enum.auto()
    CANCELLED_IN_CHECK = enum.auto()
    CANCELLED_IN_REVIEW = enum.auto()
    FAILED = enum.auto()
    RELEASED = enum.auto()
    BREAKS_CHECK = enum.auto()


@dataclass
class Job:
    name: str
    # Each shared file that gets a line, and the section for it.
    sections: dict
    after: "Job | None"
    fate: Fate | None
    # While this is set, its work has a line that makes a reviewer send it back.
    is_draft: bool
    task: int = 0

    @property
    def own_file(self):
        return f"own/{self.name}"

    @property
    def lines(self):
        return {file: f"{self.name}: in {file}" for file in [self.own_file, *self.sections]}

    def meets(self, fate):
        if self.fate is not fate:
            return False
        self.fate = None
        return True


class Plan:
    def __init__(self, seed):
        self.seed = seed
        self.review = [None, "agent", "human"][seed % 3]
        choices = self.choices("plan")
        fates = [*Fate, Fate.KILLED_IN_FINISH]
        fates += [None] * (JOBS - len(fates))
        choices.shuffle(fates)
        self.jobs = []
        for number, fate in enumerate(fates):
            files = choices.sample(SHARED_FILES, choices.choice([0, 1, 1, 1, 2]))
            job = Job(
                name=f"job-{number}",
                sections={file: choices.choice(SECTIONS) for file in files},
                after=choices.choice(self.jobs) if self.jobs and choices.random() < 0.15 else None,
                fate=fate,
                is_draft=bool(self.review) and choices.random() < 0.25,
            )
            self.jobs.append(job)

        # Two failures in a row make the branch itself look broken.
        self.flaky_checks = set()
        for number in range(1, MOST_CHECKS):
            if choices.random() < FLAKY_SHARE:
                self.flaky_checks.update(range(number, number + choices.choice([1, 1, 2])))

    def choices(self, who):
        return random.Random(f"{self.seed} {who}")

    def files(self):
        team = f"preset = 'coding'\n[repo]\nbranch = '{BRANCH}'\ncheck = ['sh', 'check.sh']\n"
        if self.review:
            team += f"review = '{self.review}'\n"
        shared = "".join(f"{section}\nend of {section}\n" for section in SECTIONS)
        files = {"team.toml": team, "check.sh": CHECK, "own/README": "A file for each job\n", USERS_FILE: ""}
        return files | dict.fromkeys(SHARED_FILES, shared)
