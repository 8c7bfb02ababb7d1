"""What a goal is, and how a set of goals is found.

A set is a module in this folder with a function `goals(context_tokens: int) -> list[Goal]`. The function
must return the same goals each time that it is called with the same context.
"""

import importlib
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from check import Check

CHARS_PER_TOKEN = 4
# A large goal's input fills the model's context at least this many times.
LARGE_CONTEXTS = 10
# Generators overshoot by this factor, because plain prose can take more than 4 characters a token.
LARGE_MARGIN = 1.25
# A small goal's files take fewer tokens than this in all.
SMALL_TOKENS = 1200


class Kind(StrEnum):
    QUESTION = "question"
    LOOKUP = "lookup"
    JOIN = "join"
    LANGUAGE = "language"
    LARGE = "large"


@dataclass(frozen=True)
class Goal:
    name: str
    kind: Kind
    # What the user types.
    text: str
    check: Check
    # Sample answers, which only the tests of the check use.
    right: str
    wrong: str
    # The text of each input file, by its relative path.
    files: dict[str, str] = field(default_factory=dict)

    @property
    def is_large(self) -> bool:
        return self.kind is Kind.LARGE

    def fault(self, answer: str) -> str | None:
        """Says why the answer is wrong, or returns None if it is right."""
        return self.check.fault(answer, self.files.values())


def large_chars(context_tokens: int) -> int:
    """How many characters to generate for a large goal."""
    return int(context_tokens * LARGE_CONTEXTS * CHARS_PER_TOKEN * LARGE_MARGIN)


def set_names() -> list[str]:
    modules = sorted(path.stem for path in Path(__file__).parent.glob("*.py"))
    candidates = [name for name in modules if name != "run" and not name.startswith("test_")]
    return [name for name in candidates if hasattr(importlib.import_module(name), "goals")]


def load_set(name: str, context_tokens: int) -> list[Goal]:
    loaded: list[Goal] = importlib.import_module(name).goals(context_tokens)
    return loaded
