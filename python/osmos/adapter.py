"""The core of every adapter, for joining a framework that has none, or a loop of your own."""

from ._guard import Guards
from ._history import NOTE, MessageFormat
from ._link import AnyClient, AsyncLink, Link, Turn
from ._tools import Refused, Tool

__all__ = [
    "NOTE",
    "AnyClient",
    "AsyncLink",
    "Guards",
    "Link",
    "MessageFormat",
    "Refused",
    "Tool",
    "Turn",
]
