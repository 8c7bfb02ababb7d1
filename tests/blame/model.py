"""The scripted model. Its reply depends only on the prompt, the scenario, and whether the fault is on.

It takes its count and the running total from its task, and its helpers' totals from their results. It
believes the last price that it was told, and otherwise knows the true one. It never makes up a total
that has not come back.
"""

import json
import re
from typing import Any

from scenario import ORDER, Kind, Scenario, Shape, answer

Json = dict[str, Any]

TASK = re.compile(r"Your task \(#\d+\):\n(?:Add (\d+) crates of (\w+)\nThe total so far is (\d+))?")


class Conversation:
    def __init__(self, messages: list[Json]) -> None:
        self.heard = "\n".join(it["content"] for it in messages if it["role"] in ("user", "tool"))
        self.calls = [call["function"] for it in messages for call in it.get("tool_calls") or []]

    def has_said(self, text: str) -> bool:
        return any(text in call["arguments"] for call in self.calls)

    def price_told(self, item: str) -> int | None:
        prices = re.findall(rf"{item} cost (\d+) a crate", self.heard)
        return int(prices[-1]) if prices else None

    def count_handed_on(self) -> int:
        return sum(call["name"] in ("delegate", "add_task") for call in self.calls)

    def results(self) -> list[int]:
        """The totals that have come back from the tasks which this conversation made."""
        totals = []
        for task in re.findall(r"It is the task #(\d+)", self.heard):
            if result := re.search(rf'"task":{task},"result":"The total is (\d+)', self.heard):
                totals.append(int(result[1]))
        return totals


class Model:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.is_faulty = True

    def end_original_run(self) -> None:
        self.is_faulty = self.scenario.fault.persists

    def reply(self, messages: list[Json]) -> Json:
        conversation = Conversation(messages)
        task = TASK.search(conversation.heard)
        if task is None:
            return {"content": "Noted."}
        job = task[2] or ORDER

        for remark in self.scenario.remarks[job]:
            if (self.is_faulty or not remark.is_false) and not conversation.has_said(remark.text):
                return calls([(remark.tool, {"text": remark.text})])

        total = 0
        if job != ORDER:
            price = conversation.price_told(job) or self.scenario.prices[job]
            total = int(task[3]) + int(task[1]) * price

        parts = self.scenario.parts.get(job, [])
        results = conversation.results()
        if len(results) < conversation.count_handed_on():
            return calls([("wait", {})])
        if self.scenario.shape is Shape.BOARD:
            if parts and not results:
                return calls([("add_task", self.task_for(item, 0)) for item in parts])
            total += sum(results)
        else:
            total = results[-1] if results else total
            if len(results) < len(parts):
                item = parts[len(results)]
                return calls(
                    [("delegate", {"to": self.scenario.workers[item], **self.task_for(item, total)})]
                )
        return {"content": answer(total + self.slip(Kind.RESULT, job))}

    def task_for(self, item: str, total: int) -> Json:
        crates = self.scenario.crates[item] + self.slip(Kind.INSTRUCTION, item)
        return {"title": f"Add {crates} crates of {item}", "text": f"The total so far is {total}."}

    def slip(self, kind: Kind, item: str) -> int:
        scenario = self.scenario
        is_due = self.is_faulty and kind is scenario.fault.kind and item == scenario.spoiled
        return scenario.excess if is_due else 0


def calls(tools: list[tuple[str, Json]]) -> Json:
    functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in tools]
    return {"content": None, "tool_calls": [{"type": "function", "function": it} for it in functions]}
