"""One task by its number, and filters on the log."""

from itertools import islice

import pytest

import osmos

TEAM = 'preset = "open"\nagents = { ana = {}, bo = {} }\nrooms.security.members = ["ana", "bo"]'


@pytest.fixture
def osmos_team():
    return TEAM


def test_a_task_is_read_by_its_number_while_it_is_open_and_after(ana, admin):
    task = admin.post("task", {"title": "Drain"})
    later = admin.post("task", {"title": "Restart", "after": [task.seq]})
    assert (admin.task(later.seq).stage, admin.task(later.seq).waits_for) == ("blocked", (task.seq,))

    ana.post("task.take", {"task": task.seq})
    held = admin.task(task.seq)
    assert (held.event, held.stage, held.holder, held.outcome, held.end) == (task, "held", "ana", None, None)

    done = ana.post("task.done", {"result": "Drained."})
    ended = admin.task(task.seq)
    assert (ended.stage, ended.holder, ended.outcome, ended.end) == (None, None, "done", done)
    with pytest.raises(osmos.NotFound):
        admin.task(done.seq)


@pytest.mark.parametrize(
    ("only", "wanted"),
    [
        ({"type": "claim"}, [0, 1]),
        ({"type": ["message", "task*"]}, [2, 3]),
        ({"sender": "bo"}, [1, 2]),
        ({"room": "security"}, [2]),
        ({"about": "host/db-7"}, [0]),
        ({"type": "claim", "sender": "bo"}, [1]),
    ],
)
def test_filters_choose_the_same_events_from_pages_and_streams(ana, bo, only, wanted):
    head = ana.request("GET")["head"]
    posted = [
        ana.post("claim", {"text": "the disk is full"}, about="host/db-7/disk"),
        bo.post("claim", {"text": "it is idle"}, about="host/db-8"),
        bo.post("message", {"text": "a stranger is logged in"}, room="security"),
        ana.post("task", {"title": "Clean up"}),
    ]
    seqs = [posted[index].seq for index in wanted]
    assert [event.seq for event in ana.events(after=head, **only)] == seqs
    assert [event.seq for event in islice(ana.follow(after=head, **only), len(seqs))] == seqs


def test_a_filter_that_names_no_type_is_an_error(ana):
    with pytest.raises(osmos.Invalid, match="names no type"):
        list(ana.events(type=[]))
