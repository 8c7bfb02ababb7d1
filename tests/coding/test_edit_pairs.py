"""Pairs of real features, played through the real hooks on generated files.

The data has only the ranges of old lines that each feature replaces. So every generated line is unique, and
each range is replaced by one new line.
"""

import json
import os
from collections import Counter
from pathlib import Path

import pytest

from client import Client
from repository import Repository

TRACES = Path(os.environ.get("OSMOS_TRACES", Path(__file__).parents[3] / "shared/data"))
PAIRS = TRACES / "edit-pairs.jsonl"
# Of the pairs that conflict, and again of the rest. One wrong stop among these is still within 10%.
SAMPLE_SIZES = {"claude": 15, "codex": 10}
LINES_AFTER_LAST_EDIT = 20


def generated_files(pairs):
    lengths = Counter()
    for pair in pairs:
        for side in pair["changes"]:
            for file, ranges in side.items():
                lengths[file] = max(lengths[file], ranges[-1][1] + LINES_AFTER_LAST_EDIT)
    return {file: "".join(f"old({line})\n" for line in range(length)) for file, length in lengths.items()}


def sample_of(pairs, size):
    """Evenly spaced pairs: `size` that conflict, and as many that don't."""
    sample = []
    for conflicts in (True, False):
        group = [pair for pair in pairs if pair["conflict"] == conflicts]
        sample += group[:: len(group) // size][:size]
    return sample


def as_edit(path, before, old, new, after):
    old_string = "".join(before + old + after)
    new_string = "".join(before + new + after)
    return "Edit", {"file_path": str(path), "old_string": old_string, "new_string": new_string}


def as_patch(path, before, old, new, after):
    parts = [(" ", before), ("-", old), ("+", new), (" ", after)]
    chunk = "".join(mark + line for mark, lines in parts for line in lines)
    return "apply_patch", {"command": f"*** Begin Patch\n*** Update File: {path}\n@@\n{chunk}*** End Patch\n"}


def make_edits(client, changes, label):
    """Tries each edit in turn, and applies those that pass. Returns the refusals."""
    as_tool = as_edit if client.kind == "claude" else as_patch
    refusals = []
    for file, ranges in changes.items():
        path = client.folder / file
        lines = path.read_text().splitlines(keepends=True)
        shift = 0
        for first, last in ranges:
            start = first + shift
            end = last + shift
            new = [f"new({label}, {first}, {last})\n"]
            call = as_tool(path, lines[:start][-1:], lines[start:end], new, lines[end : end + 1])
            if refusal := client.objection(*call):
                refusals.append(refusal)
                continue
            lines[start:end] = new
            shift += len(new) - (last - first)
            path.write_text("".join(lines))
    return refusals


def is_stopped(agents, pair, number, files):
    first, second = agents
    for agent in agents:
        agent.hook("prompt")
    assert make_edits(first, pair["changes"][0], f"first of {number}") == []
    refusals = make_edits(second, pair["changes"][1], f"second of {number}")
    # A refusal for another cause, such as a rate limit, must not count as a catch.
    for refusal in refusals:
        assert f"+new(first of {number}," in refusal

    for agent, changes in zip(agents, pair["changes"], strict=True):
        for file in changes:
            (agent.folder / file).write_text(files[file])
        agent.end_turn()
    return bool(refusals)


@pytest.mark.skipif(not PAIRS.exists(), reason=f"LEFT OUT: there is no {PAIRS}. See CONTRIBUTING.md.")
@pytest.mark.parametrize("kind", SAMPLE_SIZES)
def test_pairs_that_conflict_are_stopped_and_few_others_are(kind, tmp_path, report):
    pairs = [json.loads(line) for line in PAIRS.read_text().splitlines()]
    files = generated_files(pairs)
    if not os.environ.get("OSMOS_LONG"):
        pairs = sample_of(pairs, SAMPLE_SIZES[kind])
    played = Counter()
    stopped = Counter()
    with Repository(tmp_path, files) as repository:
        repository.set_up(kind)
        agents = [Client(repository, repository.add_worktree(name), name, kind) for name in ("one", "two")]
        for agent in agents:
            agent.hook("start", source="startup")
        for number, pair in enumerate(pairs):
            group = "conflicting" if pair["conflict"] else "clean"
            played[group] += 1
            stopped[group] += is_stopped(agents, pair, number, files)

    report(
        f"As {kind}: stopped {stopped['conflicting']} of {played['conflicting']} pairs that conflict, "
        f"and {stopped['clean']} of {played['clean']} that don't."
    )
    assert stopped["conflicting"] >= 0.99 * played["conflicting"]
    assert stopped["clean"] <= 0.10 * played["clean"]
