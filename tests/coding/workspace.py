"""A scripted agent's edits and git commands, under the edit guard and the git guard."""

import re
import time

import conflicts
from plan import BRANCH, SHARED_FILES

PAUSE_S = 0.4
TRIES_ON_A_HELD_FILE = 8
SHELL_EDIT_SHARE = 0.2
CARELESS_MERGE_SHARE = 0.15


class Blocked(Exception):
    """Another agent has been in the way for too long."""


class Workspace:
    def __init__(self, team, client, choices):
        self.team = team
        self.client = client
        self.choices = choices

    @property
    def is_main(self):
        return self.client.folder == self.team.repository.main

    def git(self, *words):
        ran = self.client.run("git", *words)
        self.team.trace(self.client.session, f"git {' '.join(map(str, words))} -> {ran.code} {ran.text}")
        return ran

    def discard_uncommitted(self):
        """What a killed agent has left uncommitted is in no record of Osmos's, so the next one clears it."""
        self.git("reset", "--hard", "--quiet").ok()
        self.git("clean", "--force", "--quiet").ok()

    def move_to_new_worktree(self, start):
        with self.team.new_worktree() as folder:
            self.git("worktree", "add", "--quiet", "--detach", folder, start).ok()
        self.client.folder = folder
        self.client.hook("after-tool", tool_name="EnterWorktree")
        self.team.count("moves")

    def follow_commands_in(self, text):
        """Runs the git commands that a text from Osmos gives, in their order. Returns whether it has any."""
        commands = re.findall(r"`git ((?:merge|switch|rebase|worktree) [^`]+)`", text)
        for command in commands:
            words = command.split()
            if words[0] == "worktree":
                self.move_to_new_worktree(words[-1])
                continue
            assert not self.is_main, f"an agent is told to change its user's branch: {text}"
            if words[0] == "merge":
                self.merge(words[1])
            elif words[0] == "rebase":
                self.rebase(words)
            else:
                self.git(*words).ok()
        return bool(commands)

    def merge(self, commit):
        merged = self.git("merge", "--quiet", "--no-commit", commit)
        if merged.code:
            assert conflicts.resolve(self.client.run, self.client.folder), merged.text
            self.team.count("conflicts resolved")
        if self.git("rev-parse", "--quiet", "--verify", "MERGE_HEAD").code:
            return
        if commit == BRANCH and self.choices.random() < CARELESS_MERGE_SHARE:
            added = self.git("diff", "--cached", "--name-only", "--diff-filter=A").ok().split()
            if added:
                self.git("rm", "--quiet", "--force", added[0]).ok()
                self.team.count("careless merges")
        self.git("commit", "--quiet", "--no-edit").ok()

    def rebase(self, words):
        ran = self.git(*words)
        while ran.code:
            assert conflicts.resolve(self.client.run, self.client.folder), ran.text
            self.team.count("conflicts resolved")
            ran = self.git("rebase", "--continue")

    def remove_markers(self):
        for file in SHARED_FILES:
            path = self.client.folder / file
            if "<<<<<<<" in path.read_text():
                path.write_text(conflicts.first_sides(path.read_text()))
                self.team.count("conflicts resolved")

    def write(self, job, extra_lines):
        """Adds whichever of the job's lines this checkout lacks."""
        self.remove_markers()
        own = self.client.folder / job.own_file
        content = "".join(f"{line}\n" for line in [job.lines[job.own_file], *extra_lines])
        if not own.exists() or own.read_text() != content:
            self.ask_to_edit(job, "Write", {"file_path": str(own), "content": content})
            own.write_text(content)

        for file, section in job.sections.items():
            path = self.client.folder / file
            if job.lines[file] in path.read_text().splitlines():
                continue
            old = f"end of {section}\n"
            new = f"{job.lines[file]}\n{old}"
            self.ask_to_edit(job, "Edit", {"file_path": str(path), "old_string": old, "new_string": new})
            path.write_text(path.read_text().replace(old, new))

    def ask_to_edit(self, job, tool, arguments):
        """Returns once the edit may be made, or the agent has chosen to make it in its shell."""
        for _ in range(TRIES_ON_A_HELD_FILE):
            if self.choices.random() < SHELL_EDIT_SHARE:
                self.client.objection("Bash", {"command": "sed"})
                self.team.count("shell edits")
                return
            refusal = self.client.objection(tool, arguments)
            self.team.trace(self.client.session, f"{tool} {arguments['file_path']} -> {refusal}")
            if not refusal:
                return
            self.team.count("edits refused")
            if "merged already" in refusal and not self.is_main and self.choices.random() < 0.5:
                self.commit(job)
                self.follow_commands_in(refusal)
            elif "anyway, it passes" not in refusal:
                time.sleep(PAUSE_S)
            self.client.hook("after-tool", tool_name="Read")
        raise Blocked

    def commit(self, job):
        self.git("add", "--all").ok()
        if self.git("diff", "--cached", "--quiet").code == 0:
            return
        for _ in range(TRIES_ON_A_HELD_FILE):
            ran = self.git("commit", "--quiet", "--message", f"Work on {job.name}")
            if ran.code == 0:
                self.client.hook("after-tool", tool_name="Bash")
                return
            self.team.count("commits refused")
            time.sleep(PAUSE_S)
        raise Blocked
