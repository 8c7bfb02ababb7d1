"""An interactive program, in a tmux server of its own."""

from uuid import uuid4

from sandbox import wait_until


class Terminal:
    def __init__(self, sandbox, words):
        self.sandbox = sandbox
        self.words = words
        self.socket = sandbox.home / uuid4().hex[:8]

    def __enter__(self):
        self.tmux("new-session", "-d", "-x", "160", "-y", "60", *self.words)
        self.pid = int(self.tmux("display-message", "-p", "#{pane_pid}"))
        return self

    def __exit__(self, kind, error, traceback):
        if error:
            error.add_note(f"The screen was:\n{self.screen()}")
        self.tmux("kill-server", check=False)
        wait_until(self.has_ended, "the program ends with its terminal")

    def tmux(self, *words, check=True):
        options = ["-u", "-f", "/dev/null", "-S", self.socket]
        return self.sandbox.run("tmux", *options, *words, check=check).stdout

    def has_ended(self):
        state = self.sandbox.run("ps", "-o", "stat=", "-p", str(self.pid), check=False).stdout.strip()
        return not state or state.startswith("Z")

    def screen(self):
        return self.tmux("capture-pane", "-p", "-J", check=False)

    def wait_for(self, text):
        wait_until(lambda: text in self.screen(), f"the screen shows {text!r}")

    def press(self, key):
        """Takes tmux's name for a key, such as `Escape` or `C-c`."""
        self.tmux("send-keys", key)

    def prompt(self, text):
        """Types one short line and sends it."""
        shown = self.screen().count(text)
        self.tmux("send-keys", "-l", "--", text)
        # An Enter that arrives together with the text would be taken as part of a paste.
        wait_until(lambda: self.screen().count(text) > shown, f"{text!r} is typed")
        self.press("Enter")
