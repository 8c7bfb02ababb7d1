"""A program written against a release keeps working in every later one."""

import json

import pytest

import surface
from sandbox import OSMOS, Sandbox

NAMES = sorted(path.stem for path in surface.SNAPSHOTS.glob("*.txt"))


@pytest.fixture(scope="module")
def facts(tmp_path_factory):
    return surface.facts(Sandbox(tmp_path_factory.mktemp("surface")))


@pytest.mark.parametrize("name", NAMES)
def test_nothing_is_removed_or_changed(facts, name):
    if gone := sorted(surface.recorded(name) - facts[name]):
        lines = [f"This breaks programs that rely on these lines of surface/{name}.txt:", *gone]
        pytest.fail("\n  ".join(lines), pytrace=False)


def test_every_addition_is_recorded(facts):
    added = [f"{name}: {line}" for name in facts for line in sorted(facts[name] - surface.recorded(name))]
    if added:
        lines = ["These are new. To promise them for good, run `.ci/promises --record`.", *added]
        pytest.fail("\n  ".join(lines), pytrace=False)


def test_the_binary_knows_each_key_of_the_team_file(sandbox):
    """The keys are read from the names of fields, which an attribute could rename."""
    for path in {line.partition(" = ")[0] for line in surface.recorded("team-file")} | {"no_such_key"}:
        value = "0"
        for key in reversed(path.replace("*", "claude").split(".")):
            value = f"{{ {key.removesuffix('[]')} = {f'[{value}]' if key.endswith('[]') else value} }}"
        (sandbox.repo / "team.toml").write_text(value[1:-1])
        detail = json.loads(sandbox.run(OSMOS, "check", "--json", check=False).stdout).get("detail", "")
        assert ("is unknown" in detail) == (path == "no_such_key"), f"{path}: {detail}"
