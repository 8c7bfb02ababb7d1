import asyncio
import json
from decimal import Decimal

from pydantic_ai import Agent, DeferredToolRequests, Tool
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage
from report import Report

from contract import Contract, Conversations, check_sample, idle
from osmos.pydantic_ai import OsmosCapability, work
from provider import CLAUDE, FAILURE
from scripted_model import Call
from stage import logged

MODEL = f"anthropic:{CLAUDE}"


def agent(client, tool, guard=None, **options):
    return Agent(MODEL, tools=[tool], capabilities=[OsmosCapability(client, guard=guard)], **options)


class TestAgent(Contract, Conversations):
    def work(self, client, tool, guard, **limits):
        asyncio.run(work(client, agent(client, tool, guard), **limits))

    def talk(self, client, tool, saved, text):
        history = ModelMessagesTypeAdapter.validate_json(saved or "[]")
        return asyncio.run(agent(client, tool).run(text, message_history=history)).all_messages_json()


class TestStreaming(Contract, Conversations):
    async def stream(self, agent, text, history=None):
        async with agent.run_stream(text, message_history=history) as run:
            return await run.get_output(), run.all_messages_json()

    def work(self, client, tool, guard, **limits):
        async def handle(task):
            return (await self.stream(agent(client, tool, guard), task.prompt))[0]

        async def serve():
            async with self.medium.async_client("ana") as ana:
                await ana.work(handle, **limits)

        asyncio.run(serve())

    def talk(self, client, tool, saved, text):
        history = ModelMessagesTypeAdapter.validate_json(saved or "[]")
        return asyncio.run(self.stream(agent(client, tool), text, history))[1]


def test_a_trimmed_history_always_has_one_fresh_brief(ana, script):
    def trim(messages):
        return [messages[0], *messages[1:][-2:]]

    script.bound_roles.clear()
    script.replies = [[Call("idle", {})]] * 4
    trimming = Agent(MODEL, tools=[idle], capabilities=[OsmosCapability(ana), ProcessHistory(trim)])
    asyncio.run(trimming.run("Go"))
    assert len(script.chats[-1].texts("tool")) == 1
    assert ["".join(chat.briefs).count("You are ana") for chat in script.chats] == [1] * 5


def test_a_fallback_model_gets_the_brief_that_the_first_failed_on(ana, bo, admin, script):
    bo.post("message", {"text": "mind the replica"}, to="ana")
    script.replies = [FAILURE]
    asyncio.run(Agent(FallbackModel(MODEL, "openai:scripted"), capabilities=[OsmosCapability(ana)]).run("Go"))
    assert ["".join(chat.briefs).count("mind the replica") for chat in script.chats] == [1, 1]
    assert [usage.body["model"] for usage in logged(admin, "usage")] == ["scripted"]


def test_its_own_cache_marks_keep_the_prefix(ana, script):
    script.replies = [[Call("idle", {})]] * 2
    asyncio.run(agent(ana, idle, model_settings={"cache": True}).run("Go"))
    assert ["cache_control" in json.dumps(chat.body) for chat in script.chats] == [True] * 3


def test_a_cost_that_the_provider_gives_is_reported(ana, admin):
    reply = ModelResponse([TextPart("Done.")], usage=RequestUsage(input_tokens=9, cost=Decimal("0.25")))
    asyncio.run(Agent(FunctionModel(lambda *_: reply), capabilities=[OsmosCapability(ana)]).run("Go"))
    assert [usage.body["cost"] for usage in logged(admin, "usage")] == [0.25]


def test_a_run_that_waits_for_its_user_is_not_done(ana, admin, script):
    script.replies = [[Call("idle", {})]]
    task = admin.post("task", {"title": "Patch"})
    asking = agent(ana, Tool(idle, requires_approval=True), output_type=[str, DeferredToolRequests])
    asyncio.run(work(ana, asking, max_tasks=1))
    assert "needs_human" in admin.outcome(task).body["reason"]


def test_structured_output_is_the_result_and_options_reach_the_run(ana, admin, script):
    script.replies = [[Call("final_result", {"patched": 1})]]
    task = admin.post("task", {"title": "Patch"})
    asyncio.run(work(ana, agent(ana, idle), max_tasks=1, model="openai:scripted", output_type=Report))
    assert admin.outcome(task).body["result"] == {"patched": 1}


def test_the_sample_in_the_docs_runs(script, osmos_medium, tmp_path):
    check_sample("Pydantic AI", script, osmos_medium, tmp_path)
