"""Resolves conflicts as a careful person would, in files whose lines are all different."""

import re

MARKS = ("<<<<<<<", "=======", ">>>>>>>", "|||||||")


def resolve(run, folder):
    """Keeps what either side added, and drops what either removed. Returns the files, which it has staged."""
    files = run("git", "diff", "--name-only", "--diff-filter=U").ok().splitlines()
    for file in files:
        base, ours, theirs = (set(run("git", "show", f":{n}:{file}").stdout.splitlines()) for n in (1, 2, 3))
        removed = base - (ours & theirs)
        lines = dict.fromkeys((folder / file).read_text().splitlines())
        kept = [line for line in lines if line not in removed and not line.startswith(MARKS)]
        (folder / file).write_text("".join(f"{line}\n" for line in kept))
        run("git", "add", file).ok()
    return files


def first_sides(text):
    """A text that was committed with its markers, with only the first side of each conflict."""
    return re.sub(r"(?ms)^<{7} [^\n]*\n(.*?)^={7}\n.*?^>{7} [^\n]*\n", r"\1", text)
