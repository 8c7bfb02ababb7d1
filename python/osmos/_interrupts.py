"""LangGraph's interrupts as questions for the humans, and their answers as values to resume with."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

from ._client import AsyncClient
from ._connection import given
from ._events import Event

OPEN_QUESTION = re.compile(r"(^|[.:,!?]\s+)(what|which|who|whom|whose|when|where|why|how)\b", re.IGNORECASE)
CLOSED_QUESTION = re.compile(r"\?|\b(approve|confirm|proceed)\b", re.IGNORECASE)


async def answer_all(client: AsyncClient, interrupts: Mapping[str, Any]) -> dict[str, Any]:
    """Every question is asked before any is awaited, so the humans may answer in any order."""
    asked = {
        id: [await _ask(client, f"{id} {index}", body) for index, body in enumerate(_questions(value))]
        for id, value in interrupts.items()
    }
    resumptions = {}
    for id, questions in asked.items():
        answers = [await _answer(client, question) for question in questions]
        resumption = _resumption(interrupts[id], answers)
        # Any text is true to `if interrupt(…)`, "not now" too.
        while isinstance(resumption, str) and _wants_yes_or_no(interrupts[id]):
            again = {"text": f"Please answer with a yes or a no. {questions[0].body['text']}"}
            question = await _ask(client, f"{id} after {json.dumps(answers)}", again)
            answers.append(await _answer(client, question))
            resumption = _resumption(interrupts[id], answers[-1:])
        resumptions[id] = resumption
    return resumptions


def _wants_yes_or_no(value: Any) -> bool:
    match value:
        case {"options": [*_]} | {"free_text": True}:
            return False
        case str(text) | {"question": str(text)} | {"text": str(text)}:
            return bool(CLOSED_QUESTION.search(text)) and not OPEN_QUESTION.search(text)
    return False


def _questions(value: Any) -> list[dict[str, Any]]:
    match value:
        case {"action_requests": [*calls]}:
            return [_approval(call) for call in calls]
        case {"type": "tool_approval"}:
            return [_approval(value)]
        case str(text):
            return [{"text": text}]
        case {"question": str(text), **rest} | {"text": str(text), **rest}:
            options = rest.pop("options") if isinstance(rest.get("options"), list) else None
            return [given({"text": text, "options": options, "details": rest or None})]
    return [{"text": json.dumps(value, ensure_ascii=False)}]


def _approval(call: Mapping[str, Any]) -> dict[str, Any]:
    return {"text": f"May I call {call['name']} {json.dumps(call['args'], ensure_ascii=False)}?"}


def _resumption(value: Any, answers: list[Mapping[str, Any]]) -> Any:
    match value, answers:
        case {"action_requests": [*_]}, _:
            return {"decisions": [_decision(answer) for answer in answers]}
        case {"type": "tool_approval"}, [answer]:
            return _decision(answer)
        case _, [{"approve": False}]:
            return False
        case _, [{"option": str(option)}]:
            return option
        case _, [{"approve": True}]:
            return True
    return answers[0]["text"]


def _decision(answer: Mapping[str, Any]) -> dict[str, Any]:
    """Only a yes approves. Prose never does."""
    if answer.get("approve") is True:
        return {"type": "approve"}
    return given({"type": "reject", "message": answer.get("text")})


async def _ask(client: AsyncClient, place: str, body: dict[str, Any]) -> Event:
    """The key makes a graph that is resumed by a new process find its question, and any answer, again."""
    digest = hashlib.sha256(json.dumps([place, body], sort_keys=True).encode()).hexdigest()
    return await client.post("message", body, needs_human=True, key=f"interrupt-{digest}")


async def _answer(client: AsyncClient, question: Event) -> Mapping[str, Any]:
    return (await client.outcome(question)).body
