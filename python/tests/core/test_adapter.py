"""The adapters' core, with no framework."""

import json
import os

import httpx2
import pytest

import osmos
from contract import CLAIM, HOST, Contract, Conversations, idle, ten_steps
from osmos.adapter import Link, MessageFormat, Refused
from provider import CLAUDE
from scripted_model import Call
from stage import logged

GO = [{"role": "user", "content": "Go"}]


def converse(link, tool, messages, keeps_briefs=True):
    """A loop of one's own, on Anthropic's wire format. It returns the history."""
    tools = [{"name": tool.__name__, "input_schema": {"type": "object"}}]
    tools += [
        {"name": it.name, "description": it.description, "input_schema": it.schema} for it in link.tools()
    ]
    link.check_guards(it["name"] for it in tools)
    while True:
        turn = link.before_model(messages)
        asked = {"model": CLAUDE, "tools": tools, "messages": turn.messages}
        url = f"{os.environ['ANTHROPIC_BASE_URL']}/v1/messages"
        reply = httpx2.post(url, json=asked, timeout=None, verify=False).json()
        if "error" in reply:
            raise RuntimeError(reply["error"]["message"])
        link.after_model(turn, usage_of(reply), reply=reply["content"][-1].get("text"))

        history = turn.messages if keeps_briefs else messages
        messages = [*history, {"role": "assistant", "content": reply["content"]}]
        results = [result_of(link, tool, it) for it in reply["content"] if it["type"] == "tool_use"]
        if not results:
            return messages
        messages.append({"role": "user", "content": results})


def usage_of(reply):
    cached = reply["usage"]["cache_read_input_tokens"]
    return osmos.Usage(
        input_tokens=reply["usage"]["input_tokens"] + cached,
        output_tokens=reply["usage"]["output_tokens"],
        cached_tokens=cached,
        model=reply["model"],
    )


def result_of(link, tool, call):
    try:
        if call["name"] == tool.__name__:
            text = link.run_tool(call["name"], call["input"], lambda: tool(**call["input"]))
        else:
            text = link.call_tool(call["name"], call["input"])
    except Refused as refused:
        text = str(refused)
    return {"type": "tool_result", "tool_use_id": call["id"], "content": text}


class TestOwnLoop(Contract, Conversations):
    keeps_briefs = True

    def work(self, client, tool, guard, **limits):
        def handle(task):
            history = converse(link, tool, [{"role": "user", "content": task.prompt}], self.keeps_briefs)
            return history[-1]["content"][-1]["text"]

        link = Link(client, guard=guard)
        link.work(handle, **limits)

    def talk(self, client, tool, saved, text):
        history = [*json.loads(saved or "[]"), {"role": "user", "content": text}]
        return json.dumps(converse(Link(client), tool, history))

    def test_a_model_is_told_how_to_review_and_its_verdict_ends_the_review(self, bo):
        version = bo.submit("plan.md", "Drain, then restart.").seq
        verdict = Call("osmos_post", {"type": "artifact.approved", "body": {}})
        self.script.replies = [[Call("osmos_read", {"event": version})], [verdict]]
        self.work(self.ana, idle, {}, max_tasks=1)
        assert f"Read event #{version}." in self.script.chats[0].texts("user")[0]
        assert "Drain, then restart." in self.results()[0]
        assert [event.body["version"] for event in logged(self.admin, "artifact.approved")] == [version]
        assert logged(self.admin, "task.fail") == []

    def test_the_server_refuses_a_loop_that_drops_each_brief(self, bo):
        self.keeps_briefs = False
        self.script.bound_roles = {"thinking"}
        assert "bound to a different conversation" in self.run(*ten_steps(bo)).body["reason"]
        assert len(self.script.chats) == 1
        self.script.faults.clear()

    def test_a_loop_that_drops_each_brief_misses_the_cache(self, bo):
        self.keeps_briefs = False
        self.script.bound_roles.clear()
        assert self.run(*ten_steps(bo)).type == "task.done"
        assert self.script.cacheable() < 0.8


def answered(link, messages):
    """The history after a call that the model answered."""
    turn = link.before_model(messages)
    link.after_model(turn)
    return [*turn.messages, {"role": "assistant", "content": "Noted."}]


def test_of_two_calls_in_flight_neither_misses_what_the_other_read(ana, bo):
    link = Link(ana)
    slow = link.before_model(GO)
    bo.post("claim", CLAIM, about=HOST)
    fast = link.before_model(GO)
    link.after_model(fast)
    link.after_model(slow)

    assert "40 GB outbound" in link.before_model(slow.messages).brief
    assert link.before_model(fast.messages).brief is None


def test_news_that_is_trimmed_out_of_the_middle_comes_again(ana, bo):
    link = Link(ana)
    opening = answered(link, GO)
    bo.post("claim", CLAIM, about=HOST)
    whole = answered(link, opening)

    assert link.before_model(whole).brief is None
    again = link.before_model(opening).brief
    assert "40 GB outbound" in again
    assert "You are ana" not in again


def test_what_a_delta_leaves_out_adds_no_message_and_is_still_counted(ana, bo):
    link = Link(ana)
    history = answered(link, GO)
    with bo.intent("host/elsewhere", "back up"):
        pass
    assert answered(link, history)[:-1] == history

    bo.post("message", {"text": "mind the replica"}, to="ana")
    assert "Left out: 2" in link.before_model(history).brief


def test_more_mail_than_fits_in_a_brief_all_arrives_once(ana, admin):
    link = Link(ana)
    history = answered(link, GO)
    for number in range(12):
        words = " ".join(f"{number}x{n}" for n in range(150))
        admin.post("message", {"text": f"letter-{number}: {words}"}, to="ana")
    briefs = []
    while brief := link.before_model(history).brief:
        briefs.append(brief)
        history = answered(link, history)

    assert len(briefs) > 1
    assert ["".join(briefs).count(f"letter-{number}:") for number in range(12)] == [1] * 12


def test_agents_that_share_a_history_never_get_each_others_briefs(ana, bo, admin):
    noted = MessageFormat(lambda it: it["text"], lambda text: {"text": text}, note=lambda it: it.get("note"))
    admin.post("message", {"text": "for ana alone"}, to="ana")
    history = [{"text": "Go"}, {"text": "Noted.", "note": Link(ana).before_model([], noted).note}]

    def sent_by(client):
        return "".join(message["text"] for message in Link(client).before_model(history, noted).messages)

    assert sent_by(ana).count("for ana alone") == 1
    assert "for ana alone" not in sent_by(bo)


def test_a_turn_that_was_not_shown_is_paid_for_and_its_mail_comes_again(ana, admin):
    link = Link(ana)
    mail = admin.post("message", {"text": "mind the replica"}, to="ana")
    link.after_model(link.before_model(GO).unshown(), osmos.Usage(input_tokens=5))
    assert [usage.body for usage in logged(admin, "usage")] == [{"input_tokens": 5}]
    assert mail.seq in ana.brief().events


def test_a_link_needs_a_client():
    with pytest.raises(osmos.Invalid, match="not a client"):
        Link(idle)
