import asyncio
import json

import pytest
from agent_framework import Agent, AgentSession, WorkflowBuilder, tool
from agent_framework.anthropic import AnthropicClient
from agent_framework.openai import OpenAIChatCompletionClient
from report import Report

import osmos
from contract import RESTART, Contract, Conversations, check_sample
from osmos.agent_framework import OsmosContextProvider, work
from provider import CLAUDE


def agent(client, own, guard=None):
    providers = [OsmosContextProvider(client, guard=guard)]
    model = AnthropicClient(model=CLAUDE)
    return Agent(client=model, name="operator", tools=[own], context_providers=providers)


def session_from(saved):
    return AgentSession.from_dict(json.loads(saved)) if saved else AgentSession()


class TestAgent(Contract, Conversations):
    def talk(self, client, tool, saved, text):
        session = session_from(saved)
        asyncio.run(agent(client, tool).run(text, session=session))
        return json.dumps(session.to_dict())

    def work(self, client, tool, guard, **limits):
        asyncio.run(work(client, agent(client, tool, guard), **limits))


class TestStreaming(Contract, Conversations):
    def talk(self, client, tool, saved, text):
        session = session_from(saved)
        asyncio.run(agent(client, tool).run(text, session=session, stream=True).get_final_response())
        return json.dumps(session.to_dict())

    def work(self, client, tool, guard, **limits):
        streaming = agent(client, tool, guard)

        async def handle(task):
            return (await streaming.run(task.prompt, stream=True).get_final_response()).text

        async def serve():
            async with self.medium.async_client("ana") as ana:
                await ana.work(handle, **limits)

        asyncio.run(serve())


class TestWorkflow(Contract):
    def work(self, client, tool, guard, **limits):
        def build():
            return WorkflowBuilder(start_executor=agent(client, tool, guard)).build().as_agent()

        with pytest.raises(osmos.Invalid, match="history"):
            asyncio.run(work(client, build()))
        asyncio.run(work(client, build, **limits))


def test_a_run_that_waits_for_its_user_is_not_done(ana, admin, script):
    @tool(approval_mode="always_require")
    def restart(host: str) -> str:
        """Restarts a host."""
        return f"{host} is up"

    script.replies = [[RESTART]]
    task = admin.post("task", {"title": "Patch db-7"})
    asyncio.run(work(ana, agent(ana, restart), max_tasks=1))
    assert "needs_human" in admin.outcome(task).body["reason"]


def test_structured_output_is_the_result(ana, admin, script):
    script.replies, task = ['{"patched": 1}'], admin.post("task", {"title": "Patch"})
    model = OpenAIChatCompletionClient(model="scripted")
    asyncio.run(work(ana, Agent(model, default_options={"response_format": Report}), max_tasks=1))
    assert admin.outcome(task).body["result"] == {"patched": 1}


def test_the_sample_in_the_docs_runs(script, osmos_medium, tmp_path):
    check_sample("Agent Framework", script, osmos_medium, tmp_path)
