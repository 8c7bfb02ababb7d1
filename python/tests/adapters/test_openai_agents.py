import asyncio
import json

import pytest
from agents import Agent, AgentHooks, OpenAIProvider, RunConfig, Runner, SQLiteSession, function_tool
from report import Report

import osmos
from contract import RESTART, Contract, Conversations, check_sample, idle
from osmos.openai_agents import attach, work
from scripted_model import Call
from stage import logged


def agent(client, tool, guard=None, **options):
    made = Agent("operator", model="scripted", tools=[function_tool(tool)], **options)
    attach(client, made, guard=guard)
    return made


class TestAgent(Contract, Conversations):
    wire = "responses"

    def work(self, client, tool, guard, **limits):
        asyncio.run(work(client, agent(client, tool, guard), **limits))

    def talk(self, client, tool, saved, text):
        history = [*json.loads(saved or "[]"), {"role": "user", "content": text}]
        return json.dumps(asyncio.run(Runner.run(agent(client, tool), history)).to_input_list())


class TestStreamingWithASession(Contract, Conversations):
    wire = "responses"

    async def stream(self, agent, text, session=None):
        run = Runner.run_streamed(agent, text, session=session)
        async for _ in run.stream_events():
            pass
        return run.final_output

    def work(self, client, tool, guard, **limits):
        async def serve():
            async with self.medium.async_client("ana") as ana:
                await ana.work(lambda task: self.stream(streaming, task.prompt), **limits)

        streaming = agent(client, tool, guard)
        asyncio.run(serve())

    def talk(self, client, tool, saved, text):
        async def talk():
            session = SQLiteSession("saved")
            await session.add_items(json.loads(saved or "[]"))
            await self.stream(agent(client, tool), text, session)
            items = await session.get_items()
            session.close()
            return json.dumps(items)

        return asyncio.run(talk())


def test_a_runs_own_provider_is_used(ana, admin, script):
    script.replies = [[Call("idle", {})], [Call("idle", {})]]
    admin.post("task", {"title": "Patch"})
    config = RunConfig(model_provider=OpenAIProvider(use_responses=False))
    asyncio.run(work(ana, agent(ana, idle), max_tasks=1, run_config=config))
    assert [(chat.wire, len(chat.briefs)) for chat in script.chats] == [("chat", 1)] * 3


def test_an_agent_that_is_handed_off_to_is_briefed_and_guarded(ana, bo, script):
    def restart(host: str) -> str:
        """Restarts a host."""
        pytest.fail("bo holds the host")

    # A handoff changes the tools and the system prompt.
    script.bound_roles.clear()
    script.replies = [[Call("transfer_to_fixer", {})], [RESTART]]
    fixer = Agent("fixer", model="scripted", tools=[function_tool(restart)])
    triage = Agent("triage", model="scripted", handoffs=[fixer])
    fixer.handoffs.append(triage)
    attach(ana, triage, guard={"restart": "host/{host}"})
    with bo.intent("host/db-7", "back up"):
        asyncio.run(Runner.run(triage, "Patch db-7"))
    assert "Refused (conflict)" in script.chats[-1].texts("tool")[-1]
    assert "".join(script.chats[-1].briefs).count("You are ana") == 1
    with pytest.raises(osmos.Invalid, match="attached already"):
        attach(ana, fixer)


def test_runs_at_one_time_are_each_briefed_and_counted(ana, admin, script):
    async def both():
        await asyncio.gather(Runner.run(shared, "One"), Runner.run(shared, "Other"))

    shared = agent(ana, idle)
    asyncio.run(both())
    assert [len(chat.briefs) for chat in script.chats] == [1, 1]
    assert len(logged(admin, "usage")) == 2


def test_an_agents_own_hooks_still_run(ana, script):
    called = []

    class Own(AgentHooks):
        async def on_start(self, context, agent):
            called.append("start")

        async def on_llm_end(self, context, agent, response):
            called.append("reply")

    asyncio.run(Runner.run(agent(ana, idle, hooks=Own()), "Patch"))
    assert called == ["start", "reply"]


def test_a_run_that_waits_for_its_user_is_not_done(ana, admin, script):
    script.replies = [[Call("idle", {})]]
    task = admin.post("task", {"title": "Patch"})
    asking = Agent("operator", model="scripted", tools=[function_tool(idle, needs_approval=True)])
    asyncio.run(work(ana, asking, max_tasks=1))
    assert "needs_human" in admin.outcome(task).body["reason"]


def test_structured_output_is_the_result(ana, admin, script):
    script.replies = ['{"patched": 1}']
    task = admin.post("task", {"title": "Patch"})
    asyncio.run(work(ana, agent(ana, idle, output_type=Report), max_tasks=1))
    assert admin.outcome(task).body["result"] == {"patched": 1}


def test_the_sample_in_the_docs_runs(script, osmos_medium, tmp_path):
    check_sample("OpenAI Agents SDK", script, osmos_medium, tmp_path)


def test_the_sample_of_a_loop_over_openais_client_runs(script, osmos_medium, tmp_path):
    check_sample("Writing an adapter", script, osmos_medium, tmp_path)
