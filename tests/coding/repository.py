"""A scratch git repository with a home of its own, and the user's commands in it."""

import contextlib
import json
import os
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

# Only a hang takes this long.
PATIENCE_S = 180


@dataclass
class Ran:
    code: int
    stdout: str
    stderr: str

    @property
    def text(self):
        return self.stdout + self.stderr

    def ok(self):
        assert self.code == 0, self.text
        return self.stdout.strip()


class Repository:
    def __init__(self, home, files):
        self.home = home
        self.main = home / "repo"
        self.clients = []
        self.environment = {
            "HOME": str(home),
            "PATH": f"{home / 'bin'}:{os.environ['PATH']}",
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_EDITOR": "true",
        }
        self.main.mkdir(parents=True)
        (home / ".gitconfig").write_text("[user]\nname = A scripted user\nemail = user@example.org\n")
        for name, text in files.items():
            (self.main / name).parent.mkdir(parents=True, exist_ok=True)
            (self.main / name).write_text(text)
        self.git("init", "--initial-branch", "main")
        self.git("add", "--all")
        self.git("commit", "--message", "Start")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for client in self.clients:
            client.close()
        self.kill_daemon()

    def set_up(self, *arguments):
        (self.home / "bin").mkdir()
        (self.home / "bin/osmos").symlink_to(Path(os.environ["OSMOS"]).resolve())
        self.run("osmos", "setup", *arguments).ok()

    def run(self, *words):
        ran = subprocess.run(
            [str(word) for word in words],
            cwd=self.main,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
        )
        return Ran(ran.returncode, ran.stdout, ran.stderr)

    def git(self, *words):
        return self.run("git", *words).ok()

    def admin(self, *words):
        return self.run("osmos", *words, "--admin", "--json")

    def add_worktree(self, name):
        self.git("worktree", "add", "-b", name, self.home / name)
        return self.home / name

    def log(self):
        lines = self.admin("tail", "--after", "0", "--all").ok().splitlines()
        return [json.loads(line) for line in lines]

    def kill_daemon(self):
        """Returns whether one was running."""
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            process = json.loads((self.main / ".git/osmos/daemon.json").read_text())["process"]
            # The start time tells the daemon from a later process with its id.
            start = Path(f"/proc/{process['id']}/stat").read_text().rpartition(")")[2].split()[19]
            if start == process["start"]:
                os.kill(process["id"], signal.SIGKILL)
                return True
        return False
