"""A model agent uses MCP servers as they really are: old, noisy, strict, and with every kind of result."""

import re
import sys
from pathlib import Path

import pytest

from provider import Reply, call, in_turn
from provider_anthropic import Anthropic
from provider_fixtures import at, plain_server
from provider_fixtures import provider_fixture as provider_fixture
from provider_ollama import Ollama
from provider_openai import OpenAI

DEPOT = {"depot": [sys.executable, str(Path(__file__).parent / "depot_server.py")]}
CUT = re.compile(r"\n\[cut: .* Call read_more with call=(\d+) and offset=(\d+)\.\]$")


def results_of(provider, tools, *replies):
    provider.write_team(tools=tools)
    provider.script = in_turn(*replies, Reply("Done."))
    provider.run("Use your tools.")
    return provider.prompts[-1].results


@at(Anthropic)
@pytest.mark.parametrize(
    "habits", ["initialize-first", "ignores-unknown", "invalid-params", "banner 2024-11-05 paged"]
)
def test_every_tool_of_a_server_with_odd_habits_is_offered_and_one_is_called(provider, habits):
    results = results_of(provider, {"shop": plain_server(*habits.split())}, call("shop_stock", part="bolts"))

    assert provider.prompts[0].tools.keys() >= {"shop_photo", "shop_stock", "shop_ticket"}
    assert results == ["12 of bolts are left"]


@at(Anthropic, OpenAI)
def test_a_tool_whose_name_and_schema_providers_refuse_is_offered_in_a_form_that_they_take(provider):
    results = results_of(
        provider, {"shop": plain_server("awkward-tool")}, call("shop_parts_find_v2", part="pins")
    )

    assert provider.prompts[0].tools["shop_parts_find_v2"]["properties"].keys() == {"part", "tags"}
    assert results == ["12 of pins are left"]


@at(Ollama)
def test_nested_pydantic_arguments_are_shown_whole_though_ollama_drops_references(provider):
    parcel = {"to": {"city": "Leeds", "postcode": "LS1"}, "speed": "courier"}

    refused, shipped = results_of(
        provider, DEPOT, call("depot_ship", parcel={"speed": "post"}), call("depot_ship", parcel=parcel)
    )

    shown = provider.prompts[0].tools["depot_ship"]["properties"]["parcel"]["properties"]
    assert shown["to"]["required"] == ["city", "postcode"]
    assert shown["speed"]["enum"] == ["post", "courier"]
    assert shown["return_to"]["anyOf"] == [shown["to"], {"type": "null"}]
    assert refused.startswith("It failed")
    assert shipped == "It goes to Leeds by courier."


@at(Anthropic)
def test_each_kind_of_result_is_shown_or_named(provider):
    tools = ["weigh", "sender", "voicemail", "invoice", "papers"]

    weighed, sender, audio, link, embedded = results_of(
        provider, DEPOT, *(call(f"depot_{it}") for it in tools)
    )

    assert weighed == 'One parcel was weighed.\n{"grams":1250}'
    assert sender.count("9008") == 1
    assert "512 bytes of audio/wav" in audio
    assert "depot://invoice/3" in link
    assert "depot://note" in embedded
    assert "Leave it with the neighbour." in embedded
    assert "bolts,40" in embedded


@at(Anthropic)
def test_a_result_of_200_kb_is_read_to_its_very_end_in_pages(sandbox, provider):
    lines = [f"Parcel {number} left Tromsø for Málaga on the evening boat.\n" for number in range(3500)]
    manifest = "".join(lines) + "The last parcel is a piano."
    assert len(manifest.encode()) > 200_000
    (sandbox.repo / "manifest.txt").write_text(manifest, encoding="utf-8")
    provider.write_team(tools=DEPOT)

    def read_on(prompt):
        if not prompt.results:
            return call("depot_manifest")
        if cut := CUT.search(prompt.results[-1]):
            return call("read_more", call=int(cut[1]), offset=int(cut[2]))
        return Reply("A piano.")

    provider.script = read_on
    provider.run("What is the last parcel?")

    pages = provider.prompts[-1].results
    assert len(pages) > 1
    assert "".join(CUT.sub("", page) for page in pages) == manifest
