"""What the medium sends. Fields that a later release adds are passed over."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Event:
    """An entry of the log, as this reader may see it. `sender` is what the API calls `from`."""

    seq: int
    type: str
    sender: str
    body: dict[str, Any] = field(hash=False)
    about: tuple[str, ...]
    to: tuple[str, ...]
    room: str = field(repr=False)
    parents: tuple[int, ...] = field(repr=False)
    needs_human: bool = field(repr=False)
    suspect: bool = field(repr=False)
    time: datetime = field(repr=False)
    id: str = field(repr=False)
    key: str | None = field(repr=False)
    thread: str | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class Brief:
    """What an agent needs to know now. The same events come again until `receipt` is sent as an `ack`."""

    text: str
    tokens: int
    events: tuple[int, ...]
    cut: tuple[int, ...]
    omitted: int
    wakes: bool
    receipt: str


@dataclass(frozen=True, kw_only=True)
class TaskStatus:
    """Where a task stands. An open one has a `stage`, and one that has ended has an `outcome`."""

    event: Event
    """The task. While it is open, it reads as it was last edited."""
    stage: str | None
    holder: str | None
    waits_for: tuple[int, ...]
    outcome: str | None
    end: Event | None
    """The event that ended it."""


def read_event(sent: Mapping[str, Any]) -> Event:
    return Event(
        seq=sent["seq"],
        type=sent["type"],
        sender=sent["from"],
        body=sent["body"],
        about=tuple(sent["about"]),
        to=tuple(sent["to"]),
        room=sent["room"],
        parents=tuple(sent["parents"]),
        needs_human=sent["needs_human"],
        suspect=sent.get("suspect", False),
        time=datetime.fromisoformat(sent["time"]),
        id=sent["id"],
        key=sent.get("key"),
        thread=sent.get("thread"),
    )


def read_task_status(sent: Mapping[str, Any]) -> TaskStatus:
    while_open = sent["open"] or {}
    return TaskStatus(
        event=read_event(sent["event"]),
        stage=while_open.get("stage"),
        holder=while_open.get("holder"),
        waits_for=tuple(while_open.get("waits_for", ())),
        outcome=sent["outcome"],
        end=read_event(sent["end"]) if sent["end"] else None,
    )


def read_brief(sent: Mapping[str, Any]) -> Brief:
    return Brief(
        text=sent["text"],
        tokens=sent["tokens"],
        events=tuple(sent["events"]),
        cut=tuple(sent["cut"]),
        omitted=sent["omitted"],
        wakes=sent["wakes"],
        receipt=sent["receipt"],
    )
