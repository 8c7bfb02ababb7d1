"""The checker passes a sound history, and catches each kind of planted fault. No Osmos runs here."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from checker import SEEN_TIP, TAKE_SUBJECT, Checker
from repository import Repository


class History:
    """A branch and a log, written as Osmos would write them. Task 1 is done already."""

    def __init__(self, home):
        self.repository = Repository(home, {"first": "first\n"})
        self.git = self.repository.git
        self.log = []
        self.git("branch", "team")
        self.finish(self.add_task())

    def post(self, type, **body):
        now = datetime.now(UTC).isoformat()
        self.log.append({"seq": len(self.log) + 1, "time": now, "type": type, "body": body})
        return len(self.log)

    def add_task(self):
        name = f"job-{len(self.log) + 1}"
        return self.post("task", lines=json.dumps({name: name}))

    def commit(self, files, start="team", subject="Work"):
        self.git("switch", "--detach", start)
        for name, text in files.items():
            (self.repository.main / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--message", subject)
        return self.git("rev-parse", "HEAD")

    def submit(self, task, start="team", **other_files):
        commit = self.commit({f"job-{task}": f"job-{task}\n", **other_files}, start)
        self.post("task.submit", task=task, commit=commit)
        return commit

    def accept(self, task):
        self.post("task.review", task=task, accept=True, text=SEEN_TIP + self.git("rev-parse", "team"))

    def merge(self, commit):
        self.git("switch", "team")
        self.git("merge", "--no-ff", commit)
        self.git("switch", "--detach")

    def finish(self, task, start="team", **other_files):
        commit = self.submit(task, start, **other_files)
        self.accept(task)
        self.merge(commit)
        self.post("task.done", task=task, commit=commit)

    def kinds_of_fault(self):
        faults = Checker(self.repository.main, "team", self.log, is_reviewed=True).faults()
        return {fault.partition(":")[0] for fault in faults}


@pytest.fixture
def history(tmp_path):
    return History(tmp_path)


def test_accepted_work_and_what_the_user_passes_on_are_no_fault(history):
    note = history.commit({"notes": "a note\n"}, "main", "WIP")
    history.merge(history.commit({"job-1": "job-1\n"}, note, TAKE_SUBJECT))
    history.finish(history.add_task())
    assert history.kinds_of_fault() == set()


@pytest.mark.parametrize("end", ["task.done", "task.closed"])
def test_a_task_that_is_done_with_nothing_merged_is_caught(history, end):
    history.post(end, task=history.add_task(), outcome="done")
    assert history.kinds_of_fault() == {"missing"}


def test_a_merged_line_that_is_lost_is_caught_even_if_it_comes_back(history):
    history.finish(history.add_task(), first="")
    history.finish(history.add_task(), first="first\n")
    assert history.kinds_of_fault() == {"lost"}


def test_a_branch_that_is_rewritten_is_caught(history):
    history.git("commit", "--amend", "--message", "The same files")
    history.git("branch", "--force", "team")
    assert history.kinds_of_fault() == {"lost"}


@pytest.mark.parametrize("end", ["task.cancel", "task.fail"])
def test_work_on_a_task_that_ended_undone_is_caught(history, end):
    task = history.add_task()
    commit = history.submit(task)
    history.accept(task)
    history.post(end, task=task)
    history.finish(history.add_task(), start=commit)
    assert history.kinds_of_fault() == {"stray", "unaccepted"}


def test_a_line_of_a_version_that_was_sent_back_is_caught(history):
    task = history.add_task()
    commit = history.submit(task, draft="job: draft\n")
    history.post("task.review", task=task, accept=False)
    history.merge(commit)
    history.post("task.done", task=task, commit=commit)
    assert history.kinds_of_fault() == {"stray", "unaccepted"}


def test_a_users_commit_after_the_one_that_took_the_work_is_caught(history):
    take = history.commit({"job-1": "job-1\n"}, "main", TAKE_SUBJECT)
    history.merge(history.commit({"notes": "a note\n"}, take, "WIP"))
    assert history.kinds_of_fault() == {"stray"}


def test_a_merge_just_before_its_acceptance_is_caught(history):
    task = history.add_task()
    commit = history.submit(task)
    history.merge(commit)
    history.accept(task)
    history.post("task.done", task=task, commit=commit)
    assert history.kinds_of_fault() == {"unaccepted"}


def test_a_merge_is_caught_by_its_time_where_the_acceptance_names_no_tip(history):
    task = history.add_task()
    commit = history.submit(task)
    history.merge(commit)
    history.post("task.review", task=task, accept=True)
    history.log[-1]["time"] = (datetime.now(UTC) + timedelta(seconds=2)).isoformat()
    history.post("task.done", task=task, commit=commit)
    assert history.kinds_of_fault() == {"unaccepted"}


def test_a_merge_of_another_commit_than_the_accepted_one_is_caught(history):
    task = history.add_task()
    history.submit(task)
    history.accept(task)
    other = history.commit({f"job-{task}": f"job-{task}\n"}, subject="Another version")
    history.merge(other)
    history.post("task.done", task=task, commit=other)
    assert history.kinds_of_fault() == {"unaccepted"}
