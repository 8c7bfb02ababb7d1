from threading import Barrier, Event

import pytest
from crewai import LLM, Agent, Crew, Process, Task
from crewai.tools import tool as as_tool
from report import Report

import osmos
from contract import RESTART, Contract, check_sample
from osmos.crewai import attach, work
from provider import CLAUDE
from stage import TIMEOUT_S, logged, meanwhile, wait_until


def agent(role="Operator", tools=(), model="openai/gpt-scripted"):
    llm = LLM(model=model)
    return Agent(role=role, goal="Keep hosts up", backstory="Scripted.", llm=llm, tools=list(tools))


def job(**fields):
    return Task(description="{task}", expected_output="One line", **fields)


class TestCrew(Contract):
    replays_thinking = False

    def work(self, client, tool, guard, **limits):
        operator = agent(tools=[as_tool(tool)], model=f"anthropic/{CLAUDE}")
        crew = Crew(agents=[operator], tasks=[job(agent=operator)], cache=True)
        attach(client, crew, guard=guard)
        work(client, crew, **limits)


@pytest.fixture
def restart():
    @as_tool
    def restart(host: str) -> str:
        """Restarts a host."""
        return f"{host} is up"

    return restart


def test_a_crew_that_has_run_before_is_briefed_and_one_not_attached_is_left_alone(ana, script):
    own, other = (Crew(agents=[it], tasks=[job(agent=it)]) for it in (agent(), agent()))
    own.kickoff({"task": "Patch"})
    attach(ana, own)
    own.kickoff({"task": "Patch"})
    other.kickoff({"task": "Patch"})
    assert ["You are ana" in chat.texts("user")[-1] for chat in script.chats] == [False, True, False]
    with pytest.raises(osmos.Invalid, match="attached already"):
        attach(ana, own)


def test_a_tasks_own_tool_is_guarded_and_its_refusal_is_no_final_answer(ana, bo, script, restart):
    restart.result_as_answer, operator = True, agent()
    crew = Crew(agents=[operator], tasks=[job(agent=operator, tools=[restart])])
    attach(ana, crew, guard={"restart": "host/{host}"})
    script.replies = [[RESTART], "Postponed."]
    with bo.intent("host/db-7", "back up"):
        assert crew.kickoff({"task": "Patch"}).raw == "Postponed."


def test_a_manager_is_briefed_and_its_usage_reported(ana, admin, script):
    manager = LLM(model="openai/gpt-scripted")
    crew = Crew(agents=[agent()], tasks=[job()], process=Process.hierarchical, manager_llm=manager)
    attach(ana, crew)
    task = admin.post("task", {"title": "Patch {db-7}", "hosts": [{"name": "db-7"}], "owner": None})
    work(ana, crew, max_tasks=1)
    assert admin.outcome(task).body["result"] == "Done."
    assert "You are ana" in script.chats[0].texts("user")[-1]
    assert len(logged(admin, "usage")) == len(script.chats)


def test_calls_that_share_an_llm_at_one_time_are_each_counted_once(ana, admin, script):
    llm, both_asked, one_counted = LLM(model="openai/gpt-scripted"), Barrier(2), Event()

    def first():
        both_asked.wait(TIMEOUT_S)
        return "Done."

    def second():
        both_asked.wait(TIMEOUT_S)
        one_counted.wait(TIMEOUT_S)
        return "Done."

    script.replies, runs = [first, second], []
    for role in ("One", "Other"):
        member = Agent(role=role, goal="Keep hosts up", backstory="Scripted.", llm=llm)
        crew = Crew(agents=[member], tasks=[job(agent=member)])
        attach(ana, crew)
        runs.append(meanwhile(crew.kickoff, inputs={"task": "Patch"}))
    wait_until(lambda: logged(admin, "usage"))
    one_counted.set()
    for run in runs:
        run.result(TIMEOUT_S)
    reported = [usage.body["input_tokens"] for usage in logged(admin, "usage")]
    assert reported == [script.usage["input"]] * 2


def test_a_brief_that_is_summarised_away_is_not_acknowledged(ana, bo, script, restart):
    def call_restart():
        bo.post("message", {"text": "mind the replica"}, to="ana")
        # CrewAI counts the tool's result, and then the whole history.
        script.counts = [10, 10_000_000]
        return [RESTART]

    script.replies = [call_restart, "It restarted db-7.", [RESTART]]
    operator = agent(tools=[restart], model=f"anthropic/{CLAUDE}")
    crew = Crew(agents=[operator], tasks=[job(agent=operator)])
    attach(ana, crew)
    crew.kickoff({"task": "Patch"})

    *_, summarised, last = script.chats
    assert (summarised.briefs, "restart" in summarised.tools) == ([], True)
    assert "For you:\n" in last.briefs[0]
    assert "mind the replica" in last.briefs[0]


def test_structured_output_is_the_result(ana, admin, script):
    script.replies, task = ['{"patched": 1}'], admin.post("task", {"title": "Patch"})
    operator = agent()
    work(ana, Crew(agents=[operator], tasks=[job(agent=operator, output_pydantic=Report)]), max_tasks=1)
    assert admin.outcome(task).body["result"] == {"patched": 1}


def test_the_sample_in_the_docs_runs(script, osmos_medium, tmp_path):
    check_sample("CrewAI", script, osmos_medium, tmp_path)
