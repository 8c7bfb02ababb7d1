"""What a model's call has cost."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from ._refusals import Invalid

BYTES_IN_TOKEN = 4


@dataclass(frozen=True, kw_only=True)
class Usage:
    """Tokens and money that an agent has spent."""

    input_tokens: int = 0
    """All of the prompt, with the parts that a cache read or wrote."""
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    cost: float | None = None
    """In the money of the team's `max_cost`. By default, the medium works it out from the agent's `price`."""
    model: str | None = None
    estimated: bool = False

    def __post_init__(self) -> None:
        for name in ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens"):
            count = getattr(self, name)
            if not isinstance(count, int) or count < 0:
                raise Invalid(f"`{name}` is {count!r}", "give a whole number, 0 or more")
        if self.cost is not None and not (isinstance(self.cost, int | float) and 0 <= self.cost < math.inf):
            raise Invalid(f"`cost` is {self.cost!r}", "give a float, 0 or more")


def write_usage(usage: Usage, task: int | None) -> dict[str, Any]:
    """The body of a `usage` event. A cost of zero is kept, since it overrides the agent's price."""
    body = {name: value for name, value in asdict(usage).items() if value}
    if usage.cost is not None:
        body["cost"] = usage.cost
    if task is not None:
        body["task"] = task
    return body


def estimate_tokens(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / BYTES_IN_TOKEN)
