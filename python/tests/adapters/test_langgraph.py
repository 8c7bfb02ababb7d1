import asyncio
import json
import time
from typing import TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelRetryMiddleware,
    SummarizationMiddleware,
)
from langchain.agents.structured_output import ToolStrategy
from langchain_anthropic import ChatAnthropic
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import messages_from_dict, messages_to_dict
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt
from report import Report

import osmos
from contract import RESTART, Contract, Conversations, check_sample, idle
from osmos.langgraph import OsmosMiddleware, aresume, awork, resume, work
from pages import run_worker_sample
from provider import CLAUDE, FAILURE
from scripted_model import Call
from stage import TIMEOUT_S, answer, logged, meanwhile, wait_until


def scripted():
    return ChatOpenAI(model="scripted")


def claude():
    return ChatAnthropic(model=CLAUDE)


class TestAgent(Contract, Conversations):
    def work(self, client, tool, guard, **limits):
        agent = create_agent(claude(), [tool], middleware=[OsmosMiddleware(client, guard=guard)])
        work(client, agent, **limits)

    def talk(self, client, tool, saved, text):
        agent = create_agent(claude(), [tool], middleware=[OsmosMiddleware(client)])
        state = agent.invoke({"messages": [*messages_from_dict(json.loads(saved or "[]")), text]})
        return json.dumps(messages_to_dict(state["messages"]))


class TestAsyncAgent(Contract):
    wire = "chat"
    replays_thinking = False

    def work(self, client, tool, guard, **limits):
        agent = create_agent(scripted(), [tool], middleware=[OsmosMiddleware(client, guard=guard)])
        asyncio.run(awork(client, agent, **limits))


class TestOwnGraph(Contract):
    def work(self, client, tool, guard, **limits):
        medium = OsmosMiddleware(client, guard=guard)
        tools = [tool, *medium.tools]
        model = medium.wrap_model(claude().bind_tools(tools))
        graph = StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": model.invoke(state["messages"])})
        graph.add_node("tools", ToolNode(tools, wrap_tool_call=medium.wrap_tool_call))
        graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge(
            "tools", "model"
        )
        work(client, graph.compile(), **limits)

    def test_a_guard_for_no_tool_is_an_error(self):
        assert "there is a guard for 'restrat'" in self.run([RESTART], name="restrat").body["reason"]
        assert self.restarted == []


class Release(TypedDict, total=False):
    title: str
    first: object
    second: object


def asking(*questions, **options):
    """A graph with no model, whose nodes ask side by side."""
    graph = StateGraph(Release)
    for name, question in zip(["first", "second"], questions, strict=False):
        graph.add_node(name, lambda _, name=name, question=question: {name: interrupt(question)})
        graph.add_edge(START, name)
    return graph.compile(**options)


@pytest.mark.parametrize(
    ("question", "answered", "value"),
    [
        ("Deploy?", {"approve": True}, True),
        ("Deploy?", {"approve": False, "text": "Not on a Friday."}, False),
        ({"question": "Where?", "options": ["eu", "us"]}, {"option": "EU"}, "eu"),
        ({"draft": "Dear all"}, {"text": "Shorter."}, "Shorter."),
        ("It is built. What shall I call it?", {"text": "No. 5"}, "No. 5"),
        ({"question": "Any remarks?", "free_text": True}, {"text": "no"}, "no"),
    ],
)
def test_a_humans_answer_resumes_an_interrupt(ana, admin, question, answered, value):
    task = admin.post("task", {"title": "Release"})
    meanwhile(answer, admin, **answered)
    work(ana, asking(question), max_tasks=1)
    assert admin.outcome(task).body["result"] == {"title": "Release", "first": value}


def test_prose_never_passes_for_a_yes(ana, admin):
    task = admin.post("task", {"title": "Release"})
    working = meanwhile(work, ana, asking("Deploy what we built?"), max_tasks=1)
    for count, answered in enumerate([{"text": "not now"}, {"text": "not now"}, {"approve": False}], 1):
        asked = wait_until(lambda count=count: logged(admin, "message")[count - 1 :])
        admin.post("answer", {"event": asked[0].seq} | answered)
    working.result(TIMEOUT_S)
    assert admin.outcome(task).body["result"]["first"] is False


def test_answers_out_of_order_each_reach_their_own_interrupt(ana, admin):
    task = admin.post("task", {"title": "Release"})
    working = meanwhile(asyncio.run, awork(ana, asking("one", "two"), max_tasks=1))
    asked = wait_until(lambda: len(found := logged(admin, "message")) == 2 and found)
    for question in reversed(asked):
        admin.post("answer", {"event": question.seq, "text": f"to {question.body['text']}"})
    working.result(TIMEOUT_S)
    assert admin.outcome(task).body["result"] == {"title": "Release", "first": "to one", "second": "to two"}


def test_the_next_holder_of_a_task_finds_its_question_again(ana, admin):
    task, graph = admin.post("task", {"title": "Release"}), asking("Deploy?", checkpointer=InMemorySaver())
    first = meanwhile(work, ana, graph, max_tasks=1)
    wait_until(lambda: logged(admin, "message"))
    ana.request("POST", "lapse", {})
    first.result(TIMEOUT_S)

    answer(admin, approve=True)
    work(ana, graph, input=pytest.fail, output=lambda state: state["first"], max_tasks=1)
    assert admin.outcome(task).body["result"] is True
    assert len(logged(admin, "message")) == 1


@pytest.mark.parametrize("ask", [resume, lambda *given: asyncio.run(aresume(*given))])
def test_a_loop_of_your_own_can_ask_the_humans(ana, admin, ask):
    graph, config = asking("Deploy?", checkpointer=InMemorySaver()), {"configurable": {"thread_id": "1"}}
    meanwhile(answer, admin, approve=True)
    assert graph.invoke(ask(ana, graph.invoke({}, config)["__interrupt__"]), config) == {"first": True}


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize(("answered", "calls"), [({"approve": True}, ["db-7"]), ({"text": "yes"}, [])])
def test_langchains_approvals_take_a_yes_and_never_prose(ana, admin, script, mode, answered, calls):
    restarted = []

    def restart(host: str) -> None:
        """Restarts a host."""
        restarted.append(host)

    script.replies = [[RESTART]]
    task, answering = admin.post("task", {"title": "Patch"}), meanwhile(answer, admin, **answered)
    approvals = HumanInTheLoopMiddleware({"restart": True}, interrupt_mode=mode)
    work(ana, create_agent(scripted(), [restart], middleware=[approvals]), max_tasks=1)
    assert answering.result(TIMEOUT_S).body["text"] == 'May I call restart {"host": "db-7"}?'
    assert (restarted, admin.outcome(task).type) == (calls, "task.done")


def test_a_breakpoint_is_not_taken_for_the_end(ana, admin):
    task = admin.post("task", {"title": "Release"})
    work(ana, asking("Deploy?", interrupt_before=["first"]), max_tasks=1)
    assert "breakpoint" in admin.outcome(task).body["reason"]


def test_a_cancellation_stops_a_graph_that_knows_nothing_of_osmos(ana, admin):
    task, steps = admin.post("task", {"title": "Release"}), []

    def step(state):
        steps.append(admin.post("task.cancel", {"task": task.seq}, key="once"))
        time.sleep(0.05)

    graph = StateGraph(Release).add_node(step).add_edge(START, "step").add_edge("step", "step")
    meanwhile(work, ana, graph.compile(), max_tasks=1).result(TIMEOUT_S)
    assert steps
    assert logged(admin, "task.fail") == []


def test_a_refusal_that_the_model_never_got_is_not_acknowledged(ana, bo, script):
    def restart(host: str) -> None:
        """Restarts a host."""
        pytest.fail("the claim was never read")

    bo.post("claim", {"log": " ".join(f"{n:x}" for n in range(1500))}, about="host/db-7")
    middleware = OsmosMiddleware(ana, guard={"restart": osmos.Guard(lambda given: [f"host/{given['host']}"])})
    agent = create_agent(scripted(), [restart], middleware=[middleware])
    for _ in range(2):
        # One at a time, so the second call starts when the first one's receipt is already at hand.
        script.replies = [[RESTART, RESTART]]
        state = agent.invoke({"messages": "Patch db-7"}, {"max_concurrency": 1})
        assert all("Refused (stale_view)" in message.text for message in state["messages"][2:4])
    assert [message.type for message in state["messages"]] == ["human", "ai", "tool", "tool", "ai"]


def test_an_async_tool_is_stopped_when_its_hold_is_lost(ana, admin, script):
    async def restart(host: str) -> None:
        """Restarts a host."""
        admin.post("intent.release", {"intent": logged(admin, "intent")[0].seq})
        await asyncio.Event().wait()

    script.replies = [[RESTART]]
    guard = {"restart": osmos.Guard("host/{host}", action="restart {host}", mode="shared")}
    agent = create_agent(scripted(), [restart], middleware=[OsmosMiddleware(ana, guard=guard)])
    assert "stopped half-way" in asyncio.run(agent.ainvoke({"messages": "Patch db-7"}))["messages"][2].text
    assert logged(admin, "intent")[0].body == {"action": "restart db-7", "mode": "shared"}


def test_a_list_never_stands_for_one_resource(ana, script):
    def restart(hosts: list[str]) -> None:
        """Restarts hosts."""
        pytest.fail("it ran under a hold on none of its hosts")

    script.replies = [[Call("restart", {"hosts": ["db-7", "db-8"]})]]
    middleware = OsmosMiddleware(ana, guard={"restart": "host/{hosts}"})
    state = create_agent(scripted(), [restart], middleware=[middleware]).invoke({"messages": "Patch"})
    assert "as one value" in state["messages"][2].text


@pytest.mark.parametrize("heir", ["ana", "bo"])
def test_the_next_holder_goes_on_from_a_checkpoint_with_only_its_own_briefs(
    osmos_medium, admin, script, heir
):
    def hold(name):
        client = osmos_medium.client(name)
        middleware = [OsmosMiddleware(client)]
        work(client, create_agent(claude(), [idle], middleware=middleware, checkpointer=saver), max_tasks=1)

    def crash():
        osmos_medium.client("ana").request("POST", "lapse", {})
        return [Call("idle", {})]

    # This is Anthropic's own rule, since the briefs of another agent must leave the prefix.
    script.bound_roles = {"thinking"}
    saver = InMemorySaver()
    osmos_medium.client("ana")
    admin.post("message", {"text": "for ana alone"}, to="ana")
    task = admin.post("task", {"title": "Patch db-7"})
    script.replies = [[Call("idle", {})], crash, [Call("idle", {})], "All patched."]
    hold("ana")
    hold(heir)

    last = script.chats[-1]
    assert admin.outcome(task, timeout_s=0).body["result"] == "All patched."
    assert len(last.texts("tool")) == 3
    assert f"You are {heir}" in last.briefs[0]
    assert "".join(last.briefs).count("You are") == 1
    assert last.thinking_blocks == (3 if heir == "ana" else 1)


def test_a_summarised_history_gets_a_fresh_brief(ana, bo, script):
    script.bound_roles.clear()
    bo.post("claim", {"evidence": "40 GB outbound"}, about="host/db-7")
    summaries = GenericFakeChatModel(messages=iter(["It has idled."]))
    summarise = SummarizationMiddleware(summaries, trigger=("messages", 7), keep=("messages", 2))
    script.replies = [[Call("idle", {})]] * 3
    create_agent(scripted(), [idle], middleware=[summarise, OsmosMiddleware(ana)]).invoke({"messages": "Go"})

    last = script.chats[-1]
    assert "It has idled." in last.texts("user")[0]
    assert last.briefs == [last.texts("user")[-1]]
    assert "You are ana" in last.briefs[0]
    assert "40 GB outbound" in last.briefs[0]


def test_a_call_that_is_retried_shows_its_news_once(ana, bo, script):
    def send_mail():
        bo.post("message", {"text": "mind the replica"}, to="ana")
        return [Call("idle", {})]

    script.replies = [send_mail, FAILURE, [Call("idle", {})]]
    retry = ModelRetryMiddleware(initial_delay=0, retry_on=(Exception,))
    create_agent(claude(), [idle], middleware=[retry, OsmosMiddleware(ana)]).invoke({"messages": "Go"})
    assert ["".join(chat.briefs).count("mind the replica") for chat in script.chats] == [0, 1, 1, 1]


def test_langchains_cache_marks_keep_the_prefix(ana, script):
    script.replies = [[Call("idle", {})]] * 2
    middleware = [AnthropicPromptCachingMiddleware(), OsmosMiddleware(ana)]
    create_agent(claude(), [idle], middleware=middleware).invoke({"messages": "Go"})
    assert ["cache_control" in json.dumps(chat.body) for chat in script.chats] == [True] * 3


def test_a_wrapped_model_works_on_one_event_loop_after_another(ana, admin, script):
    middleware = OsmosMiddleware(ana)
    for _ in range(2):
        model = middleware.wrap_model(GenericFakeChatModel(messages=iter(["Done."])))
        assert asyncio.run(model.ainvoke("Patch db-7")).text == "Done."
    assert len(logged(admin, "usage")) == 2


def test_structured_output_is_the_result(ana, admin, script):
    script.replies, task = [[Call("Report", {"patched": 1})]], admin.post("task", {"title": "Patch"})
    agent = create_agent(scripted(), response_format=ToolStrategy(Report), middleware=[OsmosMiddleware(ana)])
    work(ana, agent, max_tasks=1)
    assert admin.outcome(task).body["result"] == {"patched": 1}


def test_the_sample_of_interrupts_runs(osmos_medium, admin, tmp_path):
    meanwhile(answer, admin, approve=True)
    assert run_worker_sample("Interrupts", osmos_medium, tmp_path).body["result"]["approved"] is True


@pytest.mark.parametrize("heading", ["LangGraph", "A graph of your own"])
def test_the_sample_in_the_docs_runs(heading, script, osmos_medium, tmp_path):
    check_sample(heading, script, osmos_medium, tmp_path)
