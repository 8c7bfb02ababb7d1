"""What this process knows of what an agent's model has read, however many adapters speak for the agent."""

import threading
import weakref
from collections.abc import Hashable, Sequence

from ._address import Address
from ._events import Event

# An `ack` holds 16 receipts, and a result has at most two.
KEPT_RESULTS = 8

_memories: "weakref.WeakValueDictionary[tuple[str, str], Memory]" = weakref.WeakValueDictionary()
_lock = threading.Lock()


def memory_of(address: Address) -> "Memory":
    with _lock:
        return _memories.setdefault((address.url, address.token), Memory())


class Cursor:
    """Which conversation the medium's next delta is right for.

    The medium keeps one place in the log for an agent. So a delta is complete only for the conversation that
    has every brief acknowledged so far. Any other may have missed what its neighbour read.
    """

    def __init__(self) -> None:
        self._conversation: Hashable = None
        self._moves = 0
        self._lock = threading.Lock()

    def look(self) -> tuple[Hashable, int]:
        """The conversation, and how often the cursor has moved."""
        with self._lock:
            return self._conversation, self._moves

    def start_move(self) -> None:
        """Comes before a receipt is sent, since the receipt may count even if the request fails."""
        with self._lock:
            self._conversation = None
            self._moves += 1

    def end_move(self, conversation: Hashable, moves_at_brief: int) -> None:
        """If another receipt was sent since the brief was asked for, no conversation has seen everything."""
        with self._lock:
            if self._moves == moves_at_brief + 1:
                self._conversation = conversation


class Receipts:
    """The receipts of tools' results. One is sent only once a model has answered a call with its result."""

    def __init__(self) -> None:
        self._by_text: dict[str, str] = {}
        self._read: Sequence[str] = ()
        self._lock = threading.Lock()

    def keep(self, text: str, receipt: str | None) -> None:
        if receipt:
            with self._lock:
                self._by_text.pop(text, None)
                self._by_text[text] = receipt
                if len(self._by_text) > KEPT_RESULTS:
                    del self._by_text[next(iter(self._by_text))]

    def shown_in(self, texts: Sequence[str]) -> list[str]:
        with self._lock:
            kept = list(self._by_text.items())
        return [receipt for result, receipt in kept if any(result in text for text in texts)]

    def mark_read(self, receipts: Sequence[str]) -> None:
        self._read = receipts

    def ack(self) -> str | None:
        return " ".join(self._read) or None


class Approvals:
    """The reservations that met a `stale_view` after a human's yes, by the one call that each covers."""

    def __init__(self) -> None:
        self._by_call: dict[str, Event] = {}
        self._lock = threading.Lock()

    def keep(self, call: str, reservation: Event) -> None:
        with self._lock:
            self._by_call[call] = reservation

    def take(self, call: str, standing: set[int]) -> Event | None:
        """It also forgets those whose intents are no longer `standing`."""
        with self._lock:
            self._by_call = {key: event for key, event in self._by_call.items() if event.seq in standing}
            return self._by_call.pop(call, None)


class Memory:
    def __init__(self) -> None:
        self.cursor = Cursor()
        self.receipts = Receipts()
        self.approvals = Approvals()
        self.sees_model = False
        """Whether any link is told of the model's calls."""
        self.may_report: bool | None = None
