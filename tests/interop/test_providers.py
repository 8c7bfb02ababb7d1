"""Model agents at servers that enforce each provider's rules. An unexpected refusal fails a test."""

import os
import re
import signal
import subprocess
import threading

import pytest

from provider import KEY, Reply, call, in_turn
from provider_anthropic import Anthropic
from provider_fixtures import EVERY_DIALECT, at, plain_server
from provider_fixtures import provider_fixture as provider_fixture
from provider_ollama import Ollama
from provider_openai import OpenAI, Responses
from sandbox import OSMOS, TIMEOUT_S, wait_until

SHOP = {"shop": plain_server()}
COUNT_BOLTS = in_turn(call("shop_stock", part="bolts"), Reply("There are twelve."))
ASK_THE_HELPER = in_turn(
    call("shop_stock", part="bolts"),
    call("delegate", to="bo", title="Count the nuts"),
    Reply("Twelve bolts and seven nuts."),
)


def write_team_with_a_helper(provider):
    helper = f'[agents.bo]\nmodel = "{provider.MODEL}"\nprompt = "You are the helper."\n{provider.SETTINGS}'
    provider.write_team(helper, tools=SHOP)


def is_helpers(prompt):
    return prompt.system.startswith("You are the helper.")


def assert_all_reasoning_came_back(prompts):
    earlier = []
    for prompt in prompts:
        assert prompt.replayed == earlier
        earlier = earlier + prompt.reasoned
    assert prompts[-1].replayed


def run_that_fails(sandbox):
    ran = sandbox.run(OSMOS, "run", "team.toml", "Count the bolts.", check=False)
    assert ran.returncode != 0
    return ran.stdout + ran.stderr


@at(*EVERY_DIALECT)
def test_each_of_several_calls_in_one_reply_gets_its_result(provider):
    provider.write_team(tools=SHOP)
    calls = [
        ("shop_stock", {"part": 'Ø8 "wing" nuts'}),
        ("no_such_tool", {}),
        ("shop_stock", {"part": "pins"}),
    ]
    provider.script = in_turn(Reply("I will look.", calls), Reply("Twelve of each — plenty."))

    report = provider.run("Count the nuts and the pins.")

    nuts, unknown, pins = provider.prompts[-1].results
    assert nuts == '12 of Ø8 "wing" nuts are left'
    assert "no tool is called" in unknown
    assert pins == "12 of pins are left"
    assert report["result"] == "Twelve of each — plenty."


@at(Anthropic, Responses, Ollama)
def test_reasoning_comes_back_unchanged_after_a_wait_for_a_teammate(provider):
    provider.shows_thinking = True
    write_team_with_a_helper(provider)
    provider.script = lambda prompt: Reply("Seven nuts.") if is_helpers(prompt) else ASK_THE_HELPER(prompt)

    report = provider.run("Count the bolts and the nuts.")

    leads = [prompt for prompt in provider.prompts if not is_helpers(prompt)]
    assert "Seven nuts." in leads[-1].text
    assert_all_reasoning_came_back(leads)
    assert report["result"] == "Twelve bolts and seven nuts."


@pytest.mark.parametrize(
    ("provider", "victim"),
    [
        pytest.param(Anthropic, "helper", id="anthropic, while the lead waits"),
        pytest.param(Anthropic, "lead", id="anthropic, while the lead thinks"),
        pytest.param(Responses, "helper", id="responses, while the lead waits"),
    ],
    indirect=["provider"],
)
def test_reasoning_comes_back_unchanged_after_a_kill(sandbox, provider, victim):
    provider.shows_thinking = True
    write_team_with_a_helper(provider)
    lost = []
    killed = threading.Event()

    def script(prompt):
        is_the_moment = is_helpers(prompt) if victim == "helper" else prompt.replies == 2
        if is_the_moment and not lost:
            lost.append(prompt)
            killed.wait(TIMEOUT_S)
        return Reply("Seven nuts.") if is_helpers(prompt) else ASK_THE_HELPER(prompt)

    provider.script = script
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with sandbox.start(OSMOS, "run", "team.toml", "Count the bolts and the nuts.", **quiet) as run:
        wait_until(lambda: lost, "the model is in the middle of a call")
        os.kill(run.pid, signal.SIGKILL)
        run.wait()
    killed.set()

    report = provider.run()

    leads = [prompt for prompt in provider.prompts if not is_helpers(prompt) and prompt is not lost[0]]
    assert [prompt.replies for prompt in leads] == [0, 1, 2]
    assert_all_reasoning_came_back(leads)
    assert report["result"] == "Twelve bolts and seven nuts."


@at(Anthropic, Responses, Ollama)
def test_a_task_that_outgrows_its_context_is_compacted_and_goes_on(provider):
    provider.shows_thinking = True
    provider.context = 4096
    provider.write_team("context_tokens = 4096", tools=SHOP)
    unread = list(range(1, 15))

    def script(prompt):
        if "replaced by your notes" in prompt.heard[-1]:
            return Reply("Each ticket so far is about the export.")
        return call("shop_ticket", number=unread.pop(0)) if unread else Reply("It is the export.")

    provider.script = script
    report = provider.run("Read the tickets 1 to 14.")

    assert "Each ticket so far is about the export." in provider.prompts[-1].heard[0]
    for prompt in provider.prompts:
        assert prompt.tokens <= 4096
        assert len(prompt.replayed) >= prompt.replies
    seen = "\n".join(prompt.text for prompt in provider.prompts)
    assert set(map(int, re.findall(r"export of warehouse (\d+)", seen))) == set(range(1, 15))
    assert report["result"] == "It is the export."


@at(OpenAI)
@pytest.mark.parametrize(
    ("model", "settings"),
    [("gpt-5.4-mini", 'reasoning_effort = "high"'), ("gpt-5.6", "")],
    ids=["5.4", "5.6"],
)
def test_a_model_that_takes_tools_only_at_responses_is_moved_there_after_one_refusal(
    provider, model, settings
):
    provider.write_team(settings, tools=SHOP, model=f"openai/{model}")
    provider.script = COUNT_BOLTS

    report = provider.run("Count the bolts.")

    [refusal] = provider.take_refusals()
    assert "use /v1/responses" in refusal
    assert [prompt.path for prompt in provider.prompts] == ["/v1/responses"] * 2
    assert all(prompt.body["store"] is False for prompt in provider.prompts)
    assert_all_reasoning_came_back(provider.prompts)
    assert report["result"] == "There are twelve."


def request_through_a_gateway(provider, dialect, model, settings):
    """Runs an agent whose server is named by its address alone, and gives its one request."""
    provider.sandbox.env["GATEWAY_KEY"] = KEY
    gateway = f'base_url = "{provider.url}/v1"\ndialect = "{dialect}"\nkey_env = "GATEWAY_KEY"'
    provider.write_team("\n".join([gateway, *settings]), model=model)
    provider.run("Say that you are done.")
    [prompt] = provider.prompts
    return prompt


@at(Anthropic)
@pytest.mark.parametrize(
    ("model", "setting", "sent"),
    [
        ("claude-haiku-4-5", "temperature = 0.25", {"temperature": 0.25}),
        ("claude-sonnet-5-5", 'reasoning_effort = "low"', {"output_config": {"effort": "low"}}),
    ],
    ids=["temperature", "effort"],
)
def test_the_anthropic_dialect_has_its_own_path_and_fields(provider, model, setting, sent):
    request = request_through_a_gateway(provider, "anthropic", model, [setting])

    assert request.path == "/v1/messages"
    assert request.body.items() >= sent.items()


@at(OpenAI)
@pytest.mark.parametrize(
    ("dialect", "path", "effort"),
    [
        ("openai", "/v1/chat/completions", {"reasoning_effort": "none"}),
        ("responses", "/v1/responses", {"reasoning": {"effort": "none"}}),
    ],
    ids=["chat", "responses"],
)
def test_each_openai_dialect_has_its_own_path_and_fields(provider, dialect, path, effort):
    settings = ["temperature = 0.25", 'reasoning_effort = "none"']

    request = request_through_a_gateway(provider, dialect, "gpt-5.4-mini", settings)

    assert request.path == path
    assert request.body["temperature"] == 0.25
    assert request.body.items() >= effort.items()


@at(Ollama)
@pytest.mark.parametrize(("effort", "think"), [("low", "low"), ("none", False)])
def test_the_ollama_dialect_has_its_own_path_and_fields(provider, effort, think):
    settings = ["temperature = 0.25", f'reasoning_effort = "{effort}"']

    request = request_through_a_gateway(provider, "ollama", "gemma4:27b", settings)

    assert request.path == "/api/chat"
    assert request.body["options"]["temperature"] == 0.25
    assert request.body["think"] == think


@at(Anthropic)
def test_a_key_that_needs_a_workspace_works_once_headers_names_one(sandbox, provider):
    provider.needs_workspace = True
    provider.write_team()
    assert "anthropic-workspace-id is required" in run_that_fails(sandbox)
    provider.take_refusals()

    provider.write_team('headers = { anthropic-workspace-id = "wrkspc_01" }')
    provider.run("Count the bolts.")

    assert [prompt.headers["anthropic-workspace-id"] for prompt in provider.prompts] == ["wrkspc_01"]


@at(OpenAI)
def test_a_header_that_holds_the_key_is_the_only_place_where_it_goes(sandbox, provider):
    provider.credential = ("api-key", KEY)
    provider.write_team('headers = { api-key = "{key}" }')

    provider.run("Say that you are done.")

    [prompt] = provider.prompts
    assert [name for name, value in prompt.headers.items() if KEY in value] == ["api-key"]
    kept = [path for path in sandbox.repo.rglob("*") if path.is_file()]
    assert not [path for path in kept if KEY.encode() in path.read_bytes()]


@at(Anthropic)
def test_a_temperature_that_the_model_refuses_ends_the_run_in_the_providers_words(sandbox, provider):
    provider.write_team("temperature = 0.25")

    assert "`temperature` is not supported for this model" in run_that_fails(sandbox)
    # The second call has no task in it, and shows that the setting is what is refused.
    assert len(provider.take_refusals()) == 2


@at(Ollama)
def test_with_no_model_named_the_newest_one_that_chats_locally_is_used(sandbox, provider):
    sandbox.run(OSMOS, "init")

    provider.run("Say that you are done.")

    assert [prompt.body["model"] for prompt in provider.prompts] == ["gemma4:27b"]


@at(*EVERY_DIALECT)
def test_nothing_is_kept_of_a_reply_whose_stream_ends_in_an_error(sandbox, provider):
    provider.write_team(tools=SHOP)
    broken = Reply("The answer is certainly", [("shop_stock", {"part": "screws"})], breaks_off=True)
    replies = [broken, call("shop_stock", part="bolts"), Reply("There are twelve.")]
    provider.script = lambda _: replies.pop(0)

    report = provider.run("Count the bolts.")

    assert [made["body"]["args"] for made in sandbox.log("agent.call", "--all")] == [{"part": "bolts"}]
    assert "certainly" not in str(provider.prompts[-1].body)
    assert report["result"] == "There are twelve."
