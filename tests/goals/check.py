"""Judges an answer by patterns, with no model. Both arms are judged by the same rules."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

# The alone arm may write 1,024 tokens, and this leaves room for all of them.
MAX_ANSWER_CHARS = 6000
# Copying is measured in shingles: runs of this many consecutive words.
SHINGLE_WORDS = 5
# An answer may quote its evidence. It is a dump if it holds this share of a file, or this many shingles.
MAX_SHARE_COPIED = 0.8
MAX_SHINGLES_COPIED = 150

# These differ from \b in that an underscore is no letter, because Markdown uses it for emphasis.
WORD_START = r"(?<![^\W_])"
WORD_END = r"(?![^\W_])"
THOUSANDS_SEPARATOR = r"(?:[,.' \u00a0\u202f]|\{,\}|\\,)?"


def words(*spellings: str) -> str:
    """A pattern for any one of the spellings, as whole words."""
    choices = [r"\s+".join(map(re.escape, spelling.split())) for spelling in spellings]
    return f"{WORD_START}(?:{'|'.join(choices)}){WORD_END}"


def number(value: int) -> str:
    """A pattern for a whole number: 1250 matches "1,250.00" and "1250kg", but not "11250" or "1250.5"."""
    digits = THOUSANDS_SEPARATOR.join(f"{value:,}".split(","))
    return rf"{WORD_START}(?<!\d[.,]){digits}(?:[.,]00?)?(?![.,]?\d)"


def in_order(*items: str) -> str:
    """A pattern for a list of words, with only punctuation, numbering or "and" between them."""
    return r"(?:[\W\d_]|and)+".join(words(item) for item in items)


@dataclass(frozen=True)
class Check:
    """Every `required` pattern must match, and no `distractors` pattern may. Case is ignored.

    A pattern can't tell an aside from a second guess, so any mention of a distractor fails. Use as
    distractors only values that a right answer has no reason to mention.
    """

    required: list[str]
    distractors: list[str] | None = None

    def fault(self, answer: str, files: Iterable[str]) -> str | None:
        """Says why the answer is wrong, or returns None if it is right. `files` is the input's text."""
        for pattern in self.required:
            if not re.search(pattern, answer, re.IGNORECASE):
                return "lacks the expected answer"
        for pattern in self.distractors or []:
            if found := re.search(pattern, answer, re.IGNORECASE):
                return f"offers the distractor {found.group()}"
        if len(answer) > MAX_ANSWER_CHARS:
            return "is too long to be an answer"
        if is_dump(answer, files):
            return "copies the input"
        return None


def is_dump(answer: str, files: Iterable[str]) -> bool:
    in_answer = shingles(answer)
    all_copied: set[tuple[str, ...]] = set()
    for text in files:
        in_file = shingles(text)
        copied = in_file & in_answer
        if len(copied) > MAX_SHARE_COPIED * len(in_file):
            return True
        all_copied |= copied
    return len(all_copied) > MAX_SHINGLES_COPIED


def shingles(text: str) -> set[tuple[str, ...]]:
    found = re.findall(r"\w+", text.casefold())
    return {tuple(found[start : start + SHINGLE_WORDS]) for start in range(len(found) - SHINGLE_WORDS + 1)}
