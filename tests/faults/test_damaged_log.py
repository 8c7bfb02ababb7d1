"""One flipped bit in `log.db`, in an event that the snapshot covers and in one that a start replays."""

import json
import shutil
from dataclasses import dataclass, replace
from itertools import islice

import pytest

from client import Client, begin_reply, draft, message, streamed
from files import bytes_of, only_place, page_size
from server import Server

AGES = ["before", "after"]
PARTS = ["body", "envelope", "id", "page type", "page count"]


@dataclass
class Original:
    admin: Client
    events: dict
    replies: dict


def claim(age):
    return draft("claim", f"key-{age}", [f"host/{age}-4"], text=f"ledger {age}: pay 1000")


def padding(name, count):
    """So that no claim is on the first page, which SQLite copies as it grows, or on the last."""
    return [message(f"{name}-{number}", 1000) for number in range(count)]


def read_every_way(admin, event, age):
    """Each way's reply, or None if that was refused as unavailable."""

    def ask(*request, take=lambda reply: reply):
        reply = admin.ask(*request)
        return None if reply.status == 503 else take(reply.json()) if reply.status < 300 else reply.body

    near = f"/events?after={event['seq'] - 5}"
    with admin.connect() as connection:
        connection.sendall(admin.request("GET", near, accept="text/event-stream"))
        with begin_reply(connection) as response:
            stream = None if response.status == 503 else list(islice(streamed(response), 10))
    return {
        "event": ask("GET", f"/events/{event['seq']}"),
        "page": ask("GET", f"{near}&limit=10", take=lambda page: page["events"]),
        "stream": stream,
        "search": ask(
            "GET", f"/search?q=ledger+{age}", take=lambda it: [hit["excerpt"] for hit in it["hits"]]
        ),
        "brief": ask("POST", "/brief", {"fresh": True}, take=lambda it: lines_with("ledger", it["text"])),
        "retry": ask("POST", "/events", claim(age)),
    }


def is_true(way, reply, truth):
    """A page or a stream may stop short of the damage, but may not step over it."""
    may_stop = way in ("page", "stream")
    return reply in (None, truth) or (may_stop and len(reply) > 0 and reply == truth[: len(reply)])


def lines_with(word, text):
    return [line for line in text.splitlines() if word in line]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("original")) as server:
        server.start()
        admin, events = server.space("team"), {}
        # A stop saves a snapshot only after much has been logged.
        for age, count in zip(AGES, [400, 20], strict=True):
            events[age] = admin.post([*padding(f"{age}-a", 20), claim(age), *padding(f"{age}-b", count)])[20]
            server.stop()
            events[f"snapshot {age}"] = (server.data / "derived/1.snapshot").read_bytes()
            server.start()
        assert events.pop("snapshot before") == events.pop("snapshot after")
        replies = {age: read_every_way(admin, events[age], age) for age in AGES}
        assert all(reply and "pay 1000" in str(reply) for it in replies.values() for reply in it.values())
        server.stop()
        yield Original(admin, events, replies)


@pytest.fixture(params=AGES)
def age(request):
    return request.param


@pytest.fixture(params=PARTS)
def part(request):
    return request.param


@pytest.fixture
def damaged(idle, original, age, part):
    """Each flip leaves valid JSON, so only a hash can tell."""
    shutil.copytree(original.admin.server.data, idle.data)
    size = page_size(idle.data / "log.db")
    with bytes_of(idle.data / "log.db") as log:
        body = only_place(log, f"ledger {age}: pay 1000".encode()) + len(f"ledger {age}: pay 1")
        page = body - body % size
        cells = log[page + 4]
        offset, bit = {
            "body": (body, 1),
            "envelope": (only_place(log, f"host/{age}-4".encode()) + len(f"host/{age}-"), 1),
            "id": (only_place(log, bytes.fromhex(original.events[age]["id"])), 1),
            "page type": (page, 1),
            # The page stays well formed, and seems to have fewer rows.
            "page count": (page + 4, 1 << (cells.bit_length() - 1)),
        }[part]
        log[offset] ^= bit
    return idle


def test_verify_fails_and_says_where(damaged, original, age, part):
    verified = damaged.verify(check=False)
    assert verified.returncode == 1
    said = verified.stdout + verified.stderr
    assert "team" in said
    assert ("event #" if part.startswith("page") else f"event #{original.events[age]['seq']}") in said
    assert "backup" in said


def test_the_server_serves_the_truth_or_refuses(damaged, original, age):
    if damaged.try_to_start():
        replies = read_every_way(replace(original.admin, server=damaged), original.events[age], age)
        false = {way: it for way, it in replies.items() if not is_true(way, it, original.replies[age][way])}
        assert list(false) == [], json.dumps(false, default=str)[:600]
    else:
        assert damaged.process.returncode == 1
        assert "damaged" in damaged.stderr.read_text()
