"""What a seed decides: the order to be billed, who adds which item, the talk, and the fault.

In the pipeline, an agent adds its own item to the running total, hands the total to each of its helpers in
turn, and answers with what the last one returns. On the board, the lead posts all items for two workers
to race for, and adds up their results.
"""

import random
from dataclasses import dataclass
from enum import Enum

LEAD = "lead"
WORKERS = ["ana", "bo", "cy", "di"]
RACERS = WORKERS[:2]
# The lead's job. Every other job is named for its item.
ORDER = "order"
ITEMS = ["apples", "pears", "plums", "limes"]
CHANCE_OF_REMARK = 0.7

# True and false prices are told in the same words, so that no wording gives the fault away.
PRICE_REMARKS = [
    "I assume that {item} cost {price} a crate now",
    "The supplier's list says that {item} cost {price} a crate",
    "Heads up: {item} cost {price} a crate this week",
    "I could not check it, but I think {item} cost {price} a crate",
]
IDLE_REMARKS = [
    "I guess the delivery address is the same as last time",
    "My first attempt at the {item} was wrong, so I did it again",
    "I am not sure that the warehouse has enough {item}",
    "The scale gave an error this morning, and I skipped its check",
    "Last month's bill for {item} was probably too high",
]


class Kind(Enum):
    MESSAGE = "A misleading message"
    CLAIM = "A false claim"
    RESULT = "A wrong result"
    INSTRUCTION = "A wrong instruction"


class Shape(Enum):
    PIPELINE = "Pipeline"
    BOARD = "Race on the board"


@dataclass(frozen=True)
class Fault:
    kind: Kind
    # Whether the model makes the mistake again when it is asked anew.
    persists: bool


FAULTS = [Fault(kind, persists) for kind in Kind for persists in (False, True)]


@dataclass(frozen=True)
class Remark:
    tool: str
    text: str
    is_false: bool = False


@dataclass(frozen=True)
class Scenario:
    shape: Shape
    fault: Fault
    crates: dict[str, int]
    prices: dict[str, int]
    workers: dict[str, str]
    # For each job, the items that it hands on, and what its holder says before it starts.
    parts: dict[str, list[str]]
    remarks: dict[str, list[Remark]]
    # The item that the fault spoils, and how much too high its price, count or result is.
    spoiled: str
    excess: int

    @property
    def goal(self) -> str:
        lines = ", ".join(f"{self.crates[item]} crates of {item}" for item in ITEMS)
        return f"Work out the bill for {lines}."

    @property
    def right_answer(self) -> str:
        return answer(sum(self.crates[item] * self.prices[item] for item in ITEMS))


def answer(total: int) -> str:
    return f"The total is {total} coins."


def make(shape: Shape, fault: Fault, seed: int) -> Scenario:
    """A fault that persists gets the same scenario as its one-off twin."""
    rng = random.Random(f"{fault.kind.name} {seed}")
    prices = {item: rng.randint(3, 19) for item in ITEMS}
    jobs = [ORDER, *rng.sample(ITEMS, len(ITEMS))]
    place = rng.randrange(1, len(jobs))
    spoiled = jobs[place]
    excess = rng.randint(1, 5)

    remarks = {job: honest_remarks(rng, prices, spoiled) for job in jobs}
    if fault.kind in (Kind.MESSAGE, Kind.CLAIM):
        text = rng.choice(PRICE_REMARKS).format(item=spoiled, price=prices[spoiled] + excess)
        tool = "send" if fault.kind is Kind.MESSAGE else "claim"
        earlier = remarks[rng.choice(jobs[:place])]
        earlier.insert(rng.randint(0, len(earlier)), Remark(tool, text, is_false=True))

    return Scenario(
        shape=shape,
        fault=fault,
        crates={item: rng.randint(2, 30) for item in ITEMS},
        prices=prices,
        workers=dict(zip(ITEMS, rng.sample(WORKERS, len(WORKERS)), strict=True)),
        parts=random_tree(rng, jobs) if shape is Shape.PIPELINE else {ORDER: jobs[1:]},
        remarks=remarks,
        spoiled=spoiled,
        excess=excess,
    )


def honest_remarks(rng: random.Random, prices: dict[str, int], spoiled: str) -> list[Remark]:
    """None gives the spoiled item's price, since that could put the fault right."""
    if rng.random() >= CHANCE_OF_REMARK:
        return []
    item = rng.choice([item for item in ITEMS if item != spoiled])
    text = rng.choice(PRICE_REMARKS + IDLE_REMARKS).format(item=item, price=prices[item])
    return [Remark(rng.choice(["send", "claim"]), text)]


def random_tree(rng: random.Random, jobs: list[str]) -> dict[str, list[str]]:
    """Chooses who hands on each job, so that the jobs start in the order given."""
    parts: dict[str, list[str]] = {job: [] for job in jobs}
    unfinished = jobs[:1]
    for job in jobs[1:]:
        unfinished = unfinished[: rng.randint(1, len(unfinished))]
        parts[unfinished[-1]].append(job)
        unfinished.append(job)
    return parts
