"""What every adapter must do, on the real framework and the real medium. Only the model is scripted.

Its server refuses any call in which something before an earlier reply has changed, so every test checks that.
"""

import json
from unittest.mock import ANY

import pytest

import osmos
from pages import run_worker_sample
from provider import FAILURE
from scripted_model import Call
from stage import TIMEOUT_S, answer, logged, meanwhile, wait_until

HOST = "host/db-7"
RESTART = Call("restart", {"host": "db-7"})
CLAIM = {"evidence": "40 GB outbound"}
NO_USAGE_TEAM = 'agents.ana = {}\nallow = [{ who = "*", post = ["task*"], read = ["*"] }]'
PRICED_TEAM = 'preset = "open"\nagents.ana.price = { input = 3, output = 15 }'


def idle() -> str:
    """Does nothing."""
    return "Done nothing."


def ten_steps(bo):
    """Nine calls of tools and an answer. Before every other reply, a teammate has sent some news."""

    def step(number):
        if number % 2:
            bo.post("message", {"text": f"replica {number} is drained, and may be restarted"}, to="ana")
        if number % 3 == 0:
            return [Call("osmos_claim", {"text": f"db-{number} needs the new kernel"})]
        return [Call("restart", {"host": f"db-{number}"})]

    return [*(lambda number=number: step(number) for number in range(1, 10)), "All patched."]


class Contract:
    wire = "anthropic"
    replays_thinking = True
    knows_model_and_cache = True

    def work(self, client, tool, guard, **limits):
        """Builds an agent whose own tool is `tool`, and lets it take tasks."""
        raise NotImplementedError

    @pytest.fixture(autouse=True)
    def _stage(self, script, osmos_medium, ana, admin):
        self.script, self.medium, self.ana, self.admin = script, osmos_medium, ana, admin
        self.restarted, self.while_restarting = [], lambda: None

    def run(self, *replies, guard="host/{host}", name="restart", **task):
        """Gives `ana` one task, and returns its outcome."""

        def restart(host: str) -> str:
            """Restarts a host."""
            self.restarted.append([it["event"]["about"] for it in self.admin.request("GET")["intents"]])
            self.while_restarting()
            return f"{host} is up"

        self.script.replies = list(replies)
        self.task = self.admin.post("task", {"title": "Patch db-7", **task})
        self.work(self.ana, restart, {name: guard}, max_tasks=1)
        return self.admin.outcome(self.task, timeout_s=0)

    def results(self):
        return self.script.chats[-1].texts("tool")

    def after(self, act, reply):
        """A reply, before which something happens that the model has not been told."""
        return lambda: (act(), reply)[1]

    def test_it_takes_a_task_and_its_last_words_are_the_result(self):
        assert self.run("All patched.", text="Use the new kernel").body["result"] == "All patched."
        assert any("Patch db-7\n\nUse the new kernel" in it for it in self.script.chats[0].texts("user"))

    def delivery(self, mail):
        return self.admin.request("GET", f"events/{mail.seq}/delivery")["to"]["ana"]

    def test_a_fresh_brief_comes_first_and_then_only_news(self, bo):
        mail = bo.post("message", {"text": "mind the replica"}, to="ana")
        more = self.after(lambda: bo.post("message", {"text": "and the cache"}, to="ana"), [RESTART])
        self.run(more, [RESTART])

        first, second, third = (chat.briefs for chat in self.script.chats)
        [fresh] = first
        assert "You are ana" in fresh
        assert "mind the replica" in fresh
        assert second[:-1] == [fresh]
        assert "and the cache" in second[-1]
        assert "mind the replica" not in second[-1]
        assert third == second, "nothing was new"
        assert self.delivery(mail) == "acknowledged"

    def test_ten_steps_keep_their_prefix_and_most_of_their_tokens_are_cacheable(self, bo):
        outcome = self.run(*ten_steps(bo))

        chats = self.script.chats
        print(f"\n{type(self).__module__} {type(self).__name__}: {self.script.cacheable():.1%} cacheable")
        assert (outcome.body.get("result"), len(chats)) == ("All patched.", 10)
        assert self.script.cacheable() >= 0.8
        assert {chat.wire for chat in chats} == {self.wire}
        assert chats[-1].thinking_blocks == (9 if self.replays_thinking else 0)
        assert "".join(chats[-1].briefs).count("is drained") == 5

    def test_mail_is_not_acknowledged_by_a_call_that_fails(self, bo):
        mail = bo.post("message", {"text": "mind the replica"}, to="ana")
        assert self.run(*[FAILURE] * 10).type == "task.fail"
        assert "mind the replica" in self.script.chats[0].briefs[0]
        assert self.delivery(mail) != "acknowledged"

        self.run()
        [brief] = self.script.chats[-1].briefs
        assert "mind the replica" in brief
        assert self.delivery(mail) == "acknowledged"

    def test_its_last_words_are_the_artifact_that_its_task_asks_for(self):
        task = self.admin.post("task", {"title": "Write the plan", "artifact": "plan.md"})
        self.script.replies = ["Drain, then restart."]
        self.work(self.ana, idle, {}, max_tasks=1)
        assert self.admin.task(task.seq).stage == "in_review"
        assert self.admin.request("GET", "artifacts/plan.md") == b"Drain, then restart."
        assert any("becomes the file plan.md" in it for it in self.script.chats[0].texts("user"))

    def test_the_model_calls_the_mediums_tools_and_reads_their_refusals(self):
        claim = Call("osmos_claim", {"text": "the disk is full", "about": [HOST]})
        self.run([claim], [Call("osmos_send", {"text": "hello", "to": ["nobody"]})])

        [posted] = logged(self.admin, "claim")
        assert (posted.sender, posted.about, posted.body) == ("ana", (HOST,), {"text": "the disk is full"})
        assert "Refused (unknown_agent)" in self.results()[1]
        assert {"restart", "osmos_search", "osmos_add_task"} <= set(self.script.chats[0].tools)
        assert '"ack"' not in json.dumps(self.script.chats[0].body["tools"])

    def test_a_guarded_tool_runs_under_an_intent(self):
        self.run([RESTART])
        assert (self.restarted, self.results()) == ([[[HOST]]], ["db-7 is up"])
        [intent] = logged(self.admin, "intent")
        assert intent.body == {"action": 'restart {"host": "db-7"}'}
        assert len(logged(self.admin, "intent.release")) == 1

    def test_a_conflict_goes_to_the_model_and_the_tool_does_not_run(self, bo):
        with bo.intent(HOST, "back up"):
            assert self.run([RESTART], "Postponed.").body["result"] == "Postponed."
        assert self.restarted == []
        assert "Refused (conflict): bo holds" in self.results()[0]

    def test_a_claim_in_the_brief_counts_as_read(self, bo):
        bo.post("claim", CLAIM, about=HOST)
        self.run([RESTART])
        assert "40 GB outbound" in self.script.chats[0].briefs[0]
        assert len(self.restarted) == 1

    def test_an_unread_claim_stops_every_call_until_the_model_has_seen_it(self, bo):
        # The claim is too long for a brief, so only the refusal's receipt can make it count as read.
        claim = CLAIM | {"log": " ".join(f"{n:x}" for n in range(1500))}
        self.run(self.after(lambda: bo.post("claim", claim, about=HOST), [RESTART, RESTART]), [RESTART])

        *refusals, result = self.results()
        assert ["Refused (stale_view)" in it and claim["log"] in it for it in refusals] == [True, True]
        assert (len(self.restarted), result.startswith("db-7 is up")) == (1, True)

    def test_one_approval_outlasts_a_stale_view_and_covers_one_call(self, bo):
        def on_call():
            wait_until(lambda: logged(self.admin, "intent"))
            bo.post("claim", CLAIM, about=HOST)
            answer(self.admin, approve=True)
            answer(self.admin, approve=False, text="Once is enough.")

        answering = meanwhile(on_call)
        self.run([RESTART], [RESTART], [RESTART], guard=osmos.Guard("host/{host}", needs_human=True))
        answering.result(TIMEOUT_S)
        stale, done, denied = self.results()
        assert "Refused (stale_view)" in stale
        assert (done.startswith("db-7 is up"), len(self.restarted)) == (True, 1)
        assert "admin said no" in denied
        assert "Once is enough." in denied

    def test_a_guard_that_lacks_its_argument_fails_closed(self):
        self.run([RESTART], guard="host/{name}")
        assert self.restarted == []
        assert "its guard needs the argument 'name'" in self.results()[0]

    def test_a_guard_for_no_tool_is_an_error(self):
        try:
            said = self.run([RESTART], name="restrat").body["reason"]
        except osmos.Invalid as refusal:
            said = str(refusal)
        assert "there is a guard for 'restrat'" in said
        assert self.script.chats == []

    def test_usage_is_charged_to_the_task_for_each_call(self):
        usage = {"input_tokens": 100, "output_tokens": 7}
        if self.knows_model_and_cache:
            self.script.usage["cached"] = 60
            usage |= {"cached_tokens": 60, "model": ANY}
        self.run([RESTART])
        bodies = [event.body for event in logged(self.admin, "usage")]
        assert bodies == [usage | {"task": self.task.seq}] * 2

    @pytest.mark.parametrize("osmos_team", [PRICED_TEAM], ids=["priced"])
    def test_past_its_money_no_model_is_called(self):
        assert self.run([RESTART], [RESTART], max_cost=0.0001).body["outcome"] == "cut_off"
        assert len(self.script.chats) == 1
        assert logged(self.admin, "usage")[0].body["cost"] == pytest.approx((100 * 3 + 7 * 15) / 1e6)

    def test_usage_that_the_provider_leaves_out_is_estimated(self):
        self.script.usage.update(dict.fromkeys(self.script.usage, 0))
        self.run()
        [usage] = logged(self.admin, "usage")
        assert usage.body["estimated"] is True
        assert usage.body["input_tokens"] > usage.body["output_tokens"] > 0

    @pytest.mark.parametrize("osmos_team", [NO_USAGE_TEAM], ids=["gates"])
    def test_the_gates_decide_its_tools_and_whether_it_reports(self, caplog):
        mail = self.admin.post("message", {"text": "mind the replica"}, to="ana")
        assert self.run([RESTART]).type == "task.done"
        assert "osmos_claim" not in self.script.chats[0].tools
        assert (self.restarted, "Refused (denied)" in self.results()[0]) == ([], True)
        assert caplog.text.count("Usage is not reported") == 1
        assert self.delivery(mail) == "acknowledged"

    def test_past_its_budget_no_tool_or_model_is_called(self):
        outcome = self.run([RESTART], [RESTART], [RESTART], max_tokens=150)
        assert outcome.body["outcome"] == "cut_off"
        assert (len(self.script.chats), len(self.restarted)) == (2, 1)

    def test_a_cancellation_ends_a_wait_for_a_human(self):
        def cancel():
            wait_until(lambda: logged(self.admin, "intent"))
            self.admin.post("task.cancel", {"task": self.task.seq})

        meanwhile(cancel)
        assert self.run([RESTART], guard=osmos.Guard(HOST, needs_human=True)).type in (
            "task.cancel",
            "task.closed",
        )
        assert (len(self.script.chats), self.restarted) == (1, [])
        assert self.admin.request("GET")["intents"] == []

    def test_a_cancellation_lets_nobody_walk_in_on_a_tool_that_is_running(self, bo):
        def cancel():
            self.admin.post("task.cancel", {"task": self.task.seq})
            with pytest.raises(osmos.Refusal) as refused, bo.intent(HOST, "back up"):
                pass
            codes.append(refused.value.code)

        self.while_restarting, codes = cancel, []
        self.run([RESTART])
        # An async adapter may have given up on the tool by then, and left word that the outcome is unknown.
        assert wait_until(lambda: codes)[0] in ("conflict", "stale_view")

    def test_no_model_is_called_during_a_halt(self):
        def resume():
            halt = wait_until(lambda: logged(self.admin, "halt"))[0]
            wait_until(lambda: logged(self.admin, "intent.release"))
            with pytest.raises(TimeoutError):
                self.admin.outcome(self.task, timeout_s=0.5)
            calls = len(self.script.chats)
            self.admin.post("resume", {"event": halt.seq})
            return calls

        self.while_restarting, resuming = lambda: self.admin.post("halt"), meanwhile(resume)
        assert self.run([RESTART]).type == "task.done"
        assert resuming.result(TIMEOUT_S) == 1

    def test_a_task_starts_with_nothing_of_the_last_ones_history(self):
        self.script.replies = [[Call("osmos_status", {})], "One.", "Two."]
        tasks = [self.admin.post("task", {"title": title}) for title in ("First", "Second")]
        self.work(self.ana, idle, {}, idle_s=0)
        assert [self.admin.outcome(task).body["result"] for task in tasks] == ["One.", "Two."]
        assert self.results() == []


class Conversations:
    """What an adapter must also do if its framework saves a conversation and goes on with it later."""

    def talk(self, client, tool, saved, text):
        """Says `text` to a new agent that has the history `saved`, and returns its history as JSON."""
        raise NotImplementedError

    def test_a_saved_conversation_goes_on_and_catches_up_with_its_neighbour(self, bo):
        bo.post("message", {"text": "mind the replica"}, to="ana")
        self.script.replies = [[Call("idle", {})], "One."]
        saved = self.talk(self.ana, idle, None, "First")
        before = self.script.chats[-1]

        bo.post("claim", CLAIM, about=HOST)
        self.talk(self.ana, idle, None, "Another conversation")
        [neighbours] = self.script.chats[-1].briefs
        assert "You are ana" in neighbours
        assert "40 GB outbound" in neighbours

        saved = self.talk(self.ana, idle, saved, "Second")
        resumed = self.script.chats[-1]
        assert resumed.goes_on_from(before)
        assert resumed.briefs[:-1] == before.briefs
        assert "40 GB outbound" in resumed.briefs[-1]
        assert "mind the replica" not in resumed.briefs[-1]

        self.talk(self.ana, idle, saved, "Third")
        assert self.script.chats[-1].goes_on_from(resumed)
        assert self.script.chats[-1].briefs == resumed.briefs


def check_sample(heading, script, medium, folder):
    """A sample of the docs, whose agent has the guarded tool `restart`, does a task."""
    script.replies = [[RESTART], "All patched."]
    assert run_worker_sample(heading, medium, folder).body["result"] == "All patched."
    assert [event.about for event in logged(medium.admin, "intent")] == [(HOST,)]
    assert "You are ana" in script.chats[0].briefs[0]
