"""What both arms are given, and what they give back."""

from dataclasses import dataclass

# How long either arm may spend on one goal.
MAX_SECONDS = 1200


@dataclass(frozen=True)
class Settings:
    # The provider and the model's name, as in "ollama/NAME".
    model: str
    context_tokens: int
    # None leaves the temperature to the provider.
    temperature: float | None
    preset: str | None


@dataclass(frozen=True)
class Reply:
    answer: str
    status: str
    reason: str = ""
    calls: int | None = None
    tokens: int | None = None
    agents: object = None


class NoReply(Exception):
    """An arm gave nothing that can be judged: it crashed, timed out or could not reach its server."""


@dataclass(frozen=True)
class Attempt:
    """One arm's reply to one goal, judged and timed."""

    reply: Reply
    # Why the answer is wrong, or None if it is right.
    fault: str | None
    seconds: float

    @property
    def is_right(self) -> bool:
        return self.fault is None
