"""What a model agent's calls cost: how much a provider's cache serves, and what every call carries.

`pytest -s` shows the measured figures.
"""

import pytest

import o200k
from provider import OUTPUT_TOKENS, Reply, call, compact, in_turn
from provider_anthropic import Anthropic
from provider_fixtures import at, plain_server
from provider_fixtures import provider_fixture as provider_fixture
from provider_openai import OpenAI, Responses
from sandbox import OSMOS

LEAST_CACHED_SHARE = 0.8
MOST_OVERHEAD = 1200
ROLES = {"planner": "You are a capable", "researcher": "Work out what", "critic": "Check what you"}
TOWNS = ["Aberdeen", "Bergen", "Cork", "Dover", "Esbjerg", "Falmouth", "Gdansk", "Hull", "Ibiza", "Jersey"]
FINDING = """\
The harbour of {town} handled about four million tonnes of freight last year, which is six percent more \
than in the year before. Most of the growth came from containers, while bulk cargo such as grain and \
gravel stayed flat. The port has three deep berths, and the longest takes ships of up to two hundred and \
forty metres. Dredging of the outer channel is planned for next spring and should add one metre of \
depth. Fees are close to the regional average, although pilotage costs more at night. The rail link is a \
single track, and shippers name it as the main limit on further growth. Road access is good outside the \
summer season. The workforce is stable, and there has been no strike for nine years. These facts rest on \
the annual report of the port authority and on the national freight statistics, which agree with each \
other to within two percent."""


def prompts_of(provider, agent):
    return [prompt for prompt in provider.prompts if prompt.system.startswith(ROLES[agent])]


def delegate_in_turn(provider, *delegations):
    """The planner makes these delegations, each after the result of the last."""
    planner = in_turn(*delegations, Reply("Here is the comparison."))

    def script(prompt):
        if prompt.system.startswith(ROLES["planner"]):
            return planner(prompt)
        # A worker's prompt ends with its task, and each task here ends with a town.
        return Reply(FINDING.format(town=prompt.text.split()[-1]))

    provider.script = script


def read_tickets(provider, count, settings=""):
    provider.write_team(settings, tools={"shop": plain_server()})
    steps = [call("shop_ticket", number=number) for number in range(1, count + 1)]
    provider.script = in_turn(*steps, Reply("They are all about the nightly export."))
    return provider.run(f"Read the support tickets 1 to {count}, and say what they have in common.")


def cached_share(what, prompts):
    total = sum(prompt.tokens for prompt in prompts)
    cached = sum(prompt.cached for prompt in prompts) / total
    repeated = sum(prompt.repeated for prompt in prompts) / total
    print(
        f"\n{what}: {len(prompts)} calls of {prompts[0].tokens} to {prompts[-1].tokens} {o200k.UNIT}, "
        f"{total} in all. {cached:.1%} are cached, and {repeated:.1%} would be with no minimum."
    )
    return cached


@at(Anthropic, OpenAI, Responses)
def test_four_fifths_of_the_input_of_ten_tool_calls_is_cached(provider):
    read_tickets(provider, 10)

    results = provider.prompts[-1].results
    assert len(results) == 10
    what = f"Ten tool calls at {provider.MODEL}, with results of {o200k.count(results[0])}"
    assert cached_share(what, provider.prompts) >= LEAST_CACHED_SHARE


@at(Anthropic, OpenAI)
def test_four_fifths_of_the_input_of_a_lead_that_delegates_ten_times_repeats_its_prefix(sandbox, provider):
    """Less than that is served from the cache, since its first prompts are under the providers' minimum."""
    sandbox.run(OSMOS, "init")
    parts = [call("delegate", to="researcher", title=f"Describe the harbour of {town}") for town in TOWNS]
    delegate_in_turn(provider, *parts)

    provider.run("Compare ten harbours for a new freight line.", "--model", provider.MODEL)

    lead = prompts_of(provider, "planner")
    assert len(lead) == 11
    assert all(FINDING.format(town=town) in lead[-1].text for town in TOWNS)
    cached_share(f"Ten delegations at {provider.MODEL}, the whole team", provider.prompts)
    cached_share(f"Ten delegations at {provider.MODEL}, the lead", lead)
    repeated = sum(prompt.repeated for prompt in lead) / sum(prompt.tokens for prompt in lead)
    assert repeated >= LEAST_CACHED_SHARE
    assert all(prompt.cached > 0 for prompt in lead[5:])


@at(OpenAI)
def test_the_system_prompt_and_the_tools_are_the_same_for_another_goal_and_roster(sandbox, provider):
    sandbox.run(OSMOS, "init")
    provider.run("Name the capital of Australia.", "--model", provider.MODEL)
    team = sandbox.repo / "team.toml"
    translator = '\n[agents.translator]\ndescription = "Translates"\nprompt = "Translate."\n'
    team.write_text(team.read_text().replace("agents.critic", "agents.auditor") + translator)
    provider.run("Write a limerick about tides.", "--model", provider.MODEL)

    first, second = provider.prompts
    assert "critic" in first.text
    assert "translator" in second.text
    assert first.system == second.system
    assert compact(first.body["tools"]) == compact(second.body["tools"])
    assert first.body["prompt_cache_key"] == second.body["prompt_cache_key"]


# OpenAI's form of a tool is the longer one.
@at(OpenAI)
@pytest.mark.parametrize("files", [0, 300], ids=["no files", "a large folder"])
def test_each_agent_of_the_first_team_has_a_small_fixed_overhead(sandbox, provider, files):
    sandbox.run(OSMOS, "init")
    (sandbox.repo / "reports").mkdir()
    for number in range(files):
        (sandbox.repo / f"reports/{number}.txt").write_text(FINDING.format(town=f"town {number}"))
    delegate_in_turn(
        provider,
        call("delegate", to="researcher", title="Describe the harbour of Cork"),
        call("delegate", to="critic", title="Check that ships can reach Dover"),
    )

    provider.run("Compare two harbours.", "--model", provider.MODEL, *(["--in", "reports"] if files else []))

    overheads = {agent: max(prompt.overhead for prompt in prompts_of(provider, agent)) for agent in ROLES}
    print(f"\nOverhead at {provider.MODEL} with {files} files, in {o200k.UNIT}: {overheads}")
    assert ("read_file" in provider.prompts[0].tools) == (files > 0)
    assert max(overheads.values()) < MOST_OVERHEAD


@pytest.mark.parametrize(
    ("provider", "prices", "read_price", "write_price"),
    [
        pytest.param(Anthropic, "", 0.2, 2.5, id="anthropic"),
        pytest.param(Anthropic, ", cached = 0.1, cache_write = 4", 0.1, 4, id="anthropic, own cache prices"),
        pytest.param(OpenAI, "", 0.2, 2.5, id="openai"),
        pytest.param(Responses, "", 0.2, 2.5, id="responses"),
    ],
    indirect=["provider"],
)
def test_cached_tokens_are_counted_and_priced(provider, prices, read_price, write_price):
    report = read_tickets(provider, 3, f"price = {{ input = 2, output = 10{prices} }}")

    sent = sum(prompt.tokens for prompt in provider.prompts)
    read = sum(prompt.cached for prompt in provider.prompts)
    written = sum(prompt.cache_written for prompt in provider.prompts)
    output = OUTPUT_TOKENS * len(provider.prompts)
    cost = 2 * (sent - read - written) + read_price * read + write_price * written + 10 * output
    ana = report["agents"]["ana"]
    assert ana["cached_tokens"] == read > 0
    assert ana["tokens"] == sent + output
    assert ana["cost"] == pytest.approx(cost / 1e6)
