"""Tests every set's goals and checks, with no model: `pytest tests/goals`."""

import re

import pytest
from check import number, words
from goal import CHARS_PER_TOKEN, LARGE_CONTEXTS, SMALL_TOKENS, Goal, load_set, set_names

CONTEXT = 4096
SETS = set_names()
every_set = pytest.mark.parametrize("set_name", SETS)
every_goal = pytest.mark.parametrize(
    "goal",
    [pytest.param(goal, id=f"{name}-{goal.name}") for name in SETS for goal in load_set(name, CONTEXT)],
)


def tokens(goal: Goal) -> float:
    return sum(map(len, goal.files.values())) / CHARS_PER_TOKEN


def test_the_first_set_is_found() -> None:
    assert "first" in SETS


@every_goal
def test_the_right_answer_passes(goal: Goal) -> None:
    assert goal.fault(goal.right) is None


@every_goal
def test_a_wrong_or_empty_answer_fails(goal: Goal) -> None:
    assert goal.fault(goal.wrong)
    assert goal.fault("")


@every_goal
def test_repeating_the_goal_fails(goal: Goal) -> None:
    assert goal.fault(goal.text)


@every_goal
def test_dumping_the_input_fails(goal: Goal) -> None:
    assert goal.fault("\n".join(goal.files.values()))
    for name, text in goal.files.items():
        assert goal.fault(text), name


@every_set
@pytest.mark.parametrize("context", [1024, CONTEXT, 32768])
def test_inputs_have_the_size_of_their_kind(set_name: str, context: int) -> None:
    for goal in load_set(set_name, context):
        if goal.is_large:
            assert tokens(goal) >= LARGE_CONTEXTS * context, goal.name
        else:
            assert tokens(goal) < SMALL_TOKENS, goal.name


@every_set
def test_generation_is_deterministic(set_name: str) -> None:
    assert load_set(set_name, CONTEXT) == load_set(set_name, CONTEXT)


@every_set
def test_names_are_distinct(set_name: str) -> None:
    names = [goal.name for goal in load_set(set_name, CONTEXT)]
    assert len(names) == len(set(names))


@pytest.mark.parametrize("text", ["1250", "1,250.", "1.250", "1 250", "$1,250.00", "1250kg", "1{,}250"])
def test_a_number_matches_however_it_is_written(text: str) -> None:
    assert re.search(number(1250), text)


@pytest.mark.parametrize("text", ["11250", "12500", "1250.5", "1250.05", "0.1250", "1,250,000", "3,1,250"])
def test_a_number_does_not_match_part_of_another(text: str) -> None:
    assert not re.search(number(1250), text)


def test_words_match_only_whole() -> None:
    assert re.search(words("Cork"), "in _Cork_.")
    assert not re.search(words("Cork"), "Corkscrew")
