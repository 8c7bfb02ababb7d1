"""`cache.db` and `derived/` can be rebuilt from the log, so no damage to them may change a reply."""

import random
import shutil
from dataclasses import replace

import pytest

from client import draft, message
from files import bytes_of, page_size, query
from server import SEED, Server

KEYS_FILE = "cache.db"
WORDS_FILE = "derived/1.db"
SNAPSHOT_FILE = "derived/1.snapshot"
# More keys than a store keeps in memory, so that a retry has to ask the index.
KEYS = 33_000


def views(ana):
    status = ana.ok("GET", "")
    retry = ana.ask("POST", "/events", message("key-7", 1))
    rival = ana.ask("POST", "/events", draft("task.take"))
    return {
        "agents": [(agent["name"], agent["roles"]) for agent in status["agents"]],
        "intents": [(intent["event"], intent["stage"]) for intent in status["intents"]],
        "tasks": [(task["event"], task["holder"]) for task in ana.pages("tasks")],
        "document": ana.ok("GET", "/docs/notes"),
        "search": ana.ok("GET", "/search?q=orchard"),
        "retry": (retry.status, retry.json()),
        "take": rival.json()["code"],
    }


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("original")) as server:
        server.start()
        admin = server.space("team")
        ana, holder = admin.join("ana"), admin.join("holder-4")
        admin.post([draft("task", title="Water the orchard"), draft("doc.edit", doc="notes", text="dry\n")])
        holder.post([draft("task.take"), draft("intent", about=["host/a"], action="restart")])
        for first in range(0, KEYS, 1000):
            ana.post([message(f"key-{number}", 1) for number in range(first, first + 1000)])
        expected = views(ana)
        assert (expected["retry"][0], expected["take"]) == (200, "nothing_ready")
        assert expected["search"]["hits"]
        server.stop()
        for file, table in [(KEYS_FILE, "keys"), (WORDS_FILE, "pages")]:
            assert query(server.data / file, f"SELECT 1 FROM {table} LIMIT 1"), f"{table} is empty"
        yield ana, expected


def flip_in_snapshot(file):
    snapshot = bytearray(file.read_bytes())
    # It still parses, as another agent's name.
    snapshot[snapshot.index(b"holder-4") + len("holder-")] ^= 1
    file.write_bytes(snapshot)


def cut_in_half(cache):
    with bytes_of(cache) as content:
        del content[len(content) // 2 :]


def scramble_all_but_the_first_page(cache):
    size = page_size(cache)
    with bytes_of(cache) as content:
        content[size:] = random.Random(SEED).randbytes(len(content) - size)


def scramble_the_write_ahead_file(cache):
    cache.with_name(f"{cache.name}-wal").write_bytes(random.Random(SEED).randbytes(100_000))


def zero_the_root_of(table):
    def damage(cache):
        size, [[root]] = (
            page_size(cache),
            query(cache, f"SELECT rootpage FROM sqlite_master WHERE name = '{table}'"),
        )
        with bytes_of(cache) as content:
            content[(root - 1) * size : root * size] = bytes(size)

    damage.__name__ = f"zero_a_page_of_{table}"
    return damage


def zero_the_leaf_that_has_a_key(cache):
    size = page_size(cache)
    [[key]] = query(cache, "SELECT key FROM keys ORDER BY seq LIMIT 1 OFFSET 7")
    with bytes_of(cache) as content:
        page = content.rindex(key) // size * size
        content[page : page + size] = bytes(size)


OF_ANY_INDEX = [
    cut_in_half,
    scramble_all_but_the_first_page,
    scramble_the_write_ahead_file,
]
DAMAGES = [
    (SNAPSHOT_FILE, flip_in_snapshot),
    (KEYS_FILE, zero_the_leaf_that_has_a_key),
    (KEYS_FILE, zero_the_root_of("keys")),
    (KEYS_FILE, zero_the_root_of("marks")),
    (WORDS_FILE, zero_the_root_of("pages")),
    *[(file, damage) for file in (KEYS_FILE, WORDS_FILE) for damage in OF_ANY_INDEX],
]


@pytest.mark.parametrize(("file", "damage"), DAMAGES)
def test_a_damaged_cache_changes_no_reply(idle, original, file, damage):
    ana, expected = original
    shutil.copytree(ana.server.data, idle.data)
    damage(idle.data / file)
    idle.start()
    ana = replace(ana, server=idle)
    assert views(ana) == expected
    assert ana.ask("POST", "/events", message("new")).status == 201
