"""Data stored by a release opens, whole, in every later one. story.py says what is in it.

No claim lives for more than a year, and no approval for more than an hour. So a server's clock starts where
the fixture's log ends, whatever today's date is.
"""

import gzip
import json
import re
import tarfile
from datetime import datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from medium import Refused, clock_at, serving, verified
from of_source import read
from sandbox import OSMOS
from story import BLOB

FIXTURES = sorted(Path(__file__).parent.glob("format-*"))
NEWEST = int(re.search(r"const FORMAT: \w+ = (\d+);", read("crates/*/src/**/*.rs"))[1])


def unpacked(fixture, name):
    return gzip.decompress((fixture / f"{name}.gz").read_bytes())


def assert_holds(found, expected, path):
    """A later release may add fields, except to a body."""
    if isinstance(expected, dict) and isinstance(found, dict) and not path.endswith(".body"):
        for key, value in expected.items():
            assert key in found, f"{path}.{key} is gone"
            assert_holds(found[key], value, f"{path}.{key}")
    elif isinstance(expected, list) and isinstance(found, list):
        assert len(found) == len(expected), path
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_holds(*pair, f"{path}[{index}]")
    else:
        # As text, so that 1, 1.0 and true differ.
        assert json.dumps(found) == json.dumps(expected), path


def refusal(code, call, *args, **envelope):
    with pytest.raises(Refused, match=f"^{code}:") as refused:
        call(*args, **envelope)
    return refused.value.refusal


class Copy:
    """A server on a copy of a fixture, with a caller for each token and the seqs that the story named."""

    def __init__(self, admin, expected):
        self.admin, self.expected, self.seqs = admin, expected, expected["seqs"]
        vars(self).update({name: admin.with_token(token) for name, token in expected["tokens"].items()})

    def news(self, kind):
        head = self.expected["logs"]["night"][-1]["seq"]
        return [event["body"] for event in self.admin.log(head) if event["type"] == kind]


@pytest.fixture(params=FIXTURES, ids=lambda path: path.name)
def fixture(request):
    return request.param


@pytest.fixture
def expected(fixture):
    return json.loads(unpacked(fixture, "expected.json"), object_hook=as_read_today)


def as_read_today(fields):
    """A webhook's address and secret are still stored, but its event shows only the host."""
    webhook = fields["body"].get("webhook") if fields.get("type") == "webhook.set" else None
    if webhook and "url" in webhook:
        webhook.pop("secret", None)
        webhook["host"] = urlsplit(webhook.pop("url")).netloc
    return fields


@pytest.fixture(params=["folder", "postgres"])
def store(request, fixture, sandbox):
    """The flags that open a copy."""
    if request.param == "postgres":
        return ["--store", request.getfixturevalue("database").create(unpacked(fixture, "postgres.sql"))]
    with tarfile.open(fixture / "data.tar.gz") as archive:
        archive.extractall(sandbox.repo / "data", filter="data")
    return ["--data", "data"]


@pytest.fixture
def end(expected):
    return datetime.fromisoformat(expected["logs"]["night"][-1]["time"]) + timedelta(seconds=1)


@pytest.fixture
def copy(sandbox, store, expected, end):
    with serving(sandbox, *store, env=clock_at(end)) as admin:
        yield Copy(admin, expected)
    verified(sandbox, *store)


def test_every_format_has_a_fixture():
    formats = {f"format-{number}" for number in range(1, NEWEST + 1)}
    assert {path.name for path in FIXTURES} == formats, "Run: .ci/promises --make-data"


def test_verify_gives_the_same_heads(sandbox, store, expected):
    assert_holds(verified(sandbox, *store), expected["verified"], "verify")


def test_a_server_raises_the_format_and_verify_does_not(sandbox, fixture, store, end):
    for _ in range(2):
        assert f"format-{verified(sandbox, *store)['format']}" == fixture.name
    with serving(sandbox, *store, env=clock_at(end)) as admin:
        # It listens before it has opened its store.
        admin.get("")
    assert verified(sandbox, *store)["format"] == NEWEST


def test_an_erasure_reaches_its_events_and_the_log_still_replays(copy):
    copy.admin.post("erase", {"event": copy.seqs["claim"], "fields": ["evidence"]})
    assert copy.admin.get(f"events/{copy.seqs['claim']}")["body"]["evidence"] == "[erased]"


def test_it_reads_the_same_by_replay_and_after_a_restart(sandbox, store, expected, end):
    for _ in range(2):
        with serving(sandbox, *store, env=clock_at(end)) as admin:
            for space, log in expected["logs"].items():
                assert_holds(admin.in_space(space).log(), log, space)
            for name, views in expected["views"].items():
                for path, view in views.items():
                    assert_holds(getattr(Copy(admin, expected), name).get(path), view, f"{name}: /{path}")
            assert admin.get("artifacts/logo.bin") == BLOB


def test_ten_years_later_only_what_had_a_time_has_run_out(sandbox, store, expected, end):
    with serving(sandbox, *store, env=clock_at(end + timedelta(days=3653))) as admin:
        copy, log = Copy(admin, expected), expected["logs"]["night"]
        for event in log:
            # The mark ends when its claim would have.
            event.pop("suspect", None)
        assert_holds(admin.log()[: len(log)], log, "night")
        copy.gated.post("intent", {"action": "restart"}, about=["host/db-7"])
        refusal("awaiting_human", copy.dee.post, "intent", {"action": "unseal"}, about=["host/vault"])
        refusal("awaiting_human", copy.dee.post, "intent", {"action": "restart"}, about=["host/mail"])
        copy.cy.post("task.done", {"task": copy.seqs["held"], "lease": copy.seqs["lease"]})


def test_its_export_imports(sandbox, fixture, expected, end):
    for space in expected["logs"]:
        (sandbox.repo / "export.jsonl").write_bytes(unpacked(fixture, f"{space}.jsonl"))
        sandbox.run(OSMOS, "import", "export.jsonl", "--data", "data", "--admin", env=clock_at(end))
    verified(sandbox, "--data", "data")
    with serving(sandbox, "--data", "data", env=clock_at(end + timedelta(minutes=5))) as admin:
        for space, log in expected["logs"].items():
            assert_holds(admin.in_space(space).log()[: len(log)], log, space)
        assert_holds(admin.get("docs/fleet"), expected["views"]["admin"]["docs/fleet"], "fleet")
        assert admin.get("artifacts/logo.bin") == BLOB
        refusal("unauthenticated", Copy(admin, expected).ana.get)


def test_tokens_keys_and_receipts_work_as_they_did(copy):
    for caller in [copy.revoked, copy.removed, copy.archived]:
        refusal("unauthenticated", caller.get)
    assert copy.invitation.call("POST", "agents", {"name": "late"})["agent"] == "late"
    refusal("denied", copy.gated.post, "message", {"text": "Hello"})
    refusal("invalid", copy.bo.post, "deploy", {"build": "latest"})

    for retry in copy.expected["retries"]:
        assert getattr(copy, retry["agent"]).call("POST", "events", retry["draft"])["seq"] == retry["seq"]
    refusal("key_reused", copy.ana.post, "message", {"text": "Something else"}, key="greeting")

    shown = copy.joined.call("POST", "brief")["events"]
    assert copy.seqs["unread"] in shown
    assert copy.seqs["read"] not in shown
    receipt = copy.expected["receipts"]["joined"]
    assert copy.seqs["unread"] not in copy.joined.call("POST", "brief", {"ack": receipt})["events"]
    assert "The runbook is out of date" in copy.cy.call("POST", "brief", {"fresh": True})["text"]


@pytest.mark.parametrize("fixture", FIXTURES[3:], ids=lambda path: path.name, indirect=True)
def test_edits_and_reviews_of_commits_go_on(copy):
    accepted, submitted = copy.seqs["accepted"], copy.seqs["submitted"]
    refusal("nothing_ready", copy.bo.post, "task.take", {"task": copy.seqs["edited"]})
    refusal("taken", copy.ana.post, "task.take", {"task": submitted})
    copy.oncall.post("task.review", {"task": submitted, "accept": True})
    for task in [accepted, submitted]:
        copy.ana.post("task.take", {"task": task})
        copy.ana.post("task.done", {"task": task, "commit": "c0ffee"})

    refusal("conflict", copy.ana.post, "intent", {"action": "edit", "checkout": "/work"}, about=["file/docs"])
    copy.ana.post("intent", {"action": "edit", "checkout": "/other"}, about=["file/docs"])


def test_tasks_and_reviews_go_on(copy):
    held, blocked = copy.seqs["held"], copy.seqs["blocked"]
    assert refusal("taken", copy.bo.post, "task.take", {"task": held})["holder"] == "cy"
    refusal("taken", copy.bo.post, "task.take", {"task": copy.seqs["done"]})
    refusal("nothing_ready", copy.bo.post, "task.take", {"task": blocked})
    copy.cy.post("task.done", {"task": held, "lease": copy.seqs["lease"]})
    copy.bo.post("task.take", {"task": blocked})
    copy.dee.post("task.take", {"task": copy.seqs["delegated"]})
    copy.bo.post(
        "task.take", {"task": copy.ana.post("task", {"title": "Go on", "after": [copy.seqs["done"]]})}
    )

    records = {record["agent"]: record for record in copy.admin.get("who?class=sql")["agents"]}
    assert (round(records["bo"]["successes"]), round(records["cy"]["failures"])) == (1, 1)
    copy.admin.in_space("restored").post("task.take")

    copy.bo.post("artifact.approved", {"version": copy.seqs["version"]})
    outcomes = {body["task"]: body["outcome"] for body in copy.news("task.closed")}
    assert outcomes[copy.seqs["in_review"]] == "done"


def test_claims_holds_and_approvals_still_guard(copy):
    act = {"action": "restart"}
    stale = refusal("stale_view", copy.gated.post, "intent", act, about=["service/orders"])
    assert {claim["seq"] for claim in stale["claims"]} == {copy.seqs["claim"], copy.seqs["rival"]}
    assert not any("conclusion" in claim["body"] for claim in stale["claims"])
    # It had read those claims.
    copy.dee.post("intent", act, about=["host/db-7"])
    refusal("awaiting_human", copy.dee.post, "intent", act, about=["host/mail"])
    refusal("awaiting_human", copy.ana.post, "intent", act, about=["queue/audit"])
    assert refusal("conflict", copy.ana.post, "intent", act, about=["host/web"])["holder"] == "bo"
    copy.ana.post("intent", {"action": "read", "mode": "shared"}, about=["file/src/api"])

    refusal("awaiting_human", copy.bo.post, "intent.begin", {"intent": copy.seqs["contested"]})
    copy.oncall.post("answer", {"event": copy.seqs["contest"], "approve": True})
    assert [body["intent"] for body in copy.news("intent.ended")] == [copy.seqs["contested"]]
    copy.ana.post("intent.begin", {"intent": copy.seqs["approved"]})
    copy.dee.post("intent", {"action": "unseal"}, about=["host/vault"])
    refusal("awaiting_human", copy.dee.post, "intent", {"action": "reseal"}, about=["host/vault"])


def test_votes_documents_and_reactions_go_on(copy):
    copy.bo.post("vote", {"proposal": copy.seqs["proposal"], "option": "b"})
    assert [decision["outcome"] for decision in copy.news("decision")] == ["b"]

    copy.dee.post(
        "doc.edit", {"doc": "plan", "base": copy.seqs["base"], "text": "one\ntwo\nthree\nfour\nfive\n"}
    )
    assert copy.ana.get("docs/plan")["text"] == "ONE\ntwo\nTHREE\nfour\nfive\n"
    assert copy.ana.get("search?q=certificate")["hits"]
    assert not copy.admin.get("search?q=password")["hits"]

    # Half of a join and of a quorum had come, and the third reaction has used up its rounds.
    copy.dee.post("tested")
    copy.dee.post("claim", {"status": "down"}, about=["region/east"])
    copy.dee.post(
        "claim", {"severity": "high", "evidence": "More", "conclusion": "theft"}, about=["host/db-7"]
    )
    assert [task["title"] for task in copy.news("task")] == ["Ship it", "Fail over region/east"]

    copy.ana.post("message", {"text": "In the room that we voted for"}, room="east")
    copy.dee.post("group.plan", {"group": copy.seqs["group"], "objectives": ["Finish by six"]})


def test_what_was_stopped_stays_so_until_a_human_ends_that(copy):
    refusal("halted", copy.eve.post, "message", {"text": "Hello"})
    copy.oncall.post("resume", {"event": copy.seqs["halt"]})
    copy.eve.post("message", {"text": "Hello"})

    ana = copy.archived.in_space("closed")
    refusal("halted", ana.post, "task.take")
    copy.admin.in_space("closed").call("DELETE", "archive")
    ana.post("task.take")
