import asyncio
import json

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core.tools import FunctionTool, StaticWorkbench
from autogen_ext.models.openai import OpenAIChatCompletionClient
from report import Report

from contract import Contract, Conversations, check_sample
from osmos.autogen import OsmosModelClient, OsmosWorkbench, work

INFO = {
    "family": "unknown",
    "function_calling": True,
    "json_output": False,
    "structured_output": True,
    "vision": False,
}


def scripted(client):
    return OsmosModelClient(client, OpenAIChatCompletionClient(model="scripted", model_info=INFO))


def assistant(model, workbench, **options):
    return AssistantAgent("operator", model, workbench=workbench, max_tool_iterations=10, **options)


class AutoGenContract(Contract):
    # AutoGen's client for Anthropic fails with Anthropic's current SDK, and replays no thinking.
    wire = "chat"
    replays_thinking = False
    knows_model_and_cache = False


class TestAgent(AutoGenContract):
    def work(self, client, tool, guard, **limits):
        workbench = OsmosWorkbench(client, [tool], guard=guard)
        asyncio.run(work(client, assistant(scripted(client), workbench), **limits))


class TestStreamingTeamWithItsOwnWorkbench(AutoGenContract, Conversations):
    model = None

    def talk(self, client, tool, saved, text):
        async def talk():
            agent = assistant(self.model, OsmosWorkbench(client, [tool]))
            if saved:
                await agent.load_state(json.loads(saved))
            await agent.run(task=text)
            return json.dumps(await agent.save_state())

        # AutoGen saves no briefs, so they last as long as the model's client does.
        self.model = self.model or scripted(client)
        return asyncio.run(talk())

    def work(self, client, tool, guard, **limits):
        workbench = OsmosWorkbench(client, StaticWorkbench([FunctionTool(tool, "")]), guard=guard)
        team = RoundRobinGroupChat(
            [assistant(scripted(client), workbench, model_client_stream=True)], max_turns=1
        )
        asyncio.run(work(client, team, **limits))


def test_structured_output_is_the_result(ana, admin, script):
    script.replies, task = ['{"patched": 1}'], admin.post("task", {"title": "Patch"})
    asyncio.run(work(ana, assistant(scripted(ana), None, output_content_type=Report), max_tasks=1))
    assert admin.outcome(task).body["result"] == {"patched": 1}


def test_the_sample_in_the_docs_runs(script, osmos_medium, tmp_path):
    check_sample("AutoGen", script, osmos_medium, tmp_path)
