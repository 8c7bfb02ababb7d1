"""Scripted stand-ins for OpenAI's and Google's model servers. No real model takes part in this suite.

A script is a list of steps, one for each request. A step may be a function that gives the step, for
what has to happen while the model is thinking. Past its end, a script answers "Done."
"""

import json
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler

INPUT_TOKENS, OUTPUT_TOKENS = 100, 7


@dataclass
class Say:
    text: str


@dataclass
class Call:
    """Calls one of Osmos's tools."""

    tool: str
    args: dict


@dataclass
class Edit:
    """Replaces the only line of a file, with the client's own tool."""

    path: str
    old: str
    new: str


class UsageLimit:
    """Refuses the request, as when a plan is used up."""


class ScriptedModel:
    def __init__(self):
        self.script = []
        # For each request, all the text of its conversation.
        self.heard = []
        self.errors = []

    def answer(self, request):
        self.heard.append("\n".join(strings(request[self.CONVERSATION])))
        step = self.script.pop(0) if self.script else Say("Done.")
        try:
            step = step() if callable(step) else step
        except Exception as error:
            self.errors.append(error)
            step = Say("The script has failed.")
        if isinstance(step, UsageLimit):
            return 429, "application/json", json.dumps({"error": self.usage_limit()})
        return 200, "text/event-stream", self.stream(step)

    def handler(self):
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                if model.ROUTE in self.path:
                    self.reply(*model.answer(json.loads(request)))
                else:
                    self.refuse()

            def refuse(self):
                self.reply(404, "text/plain", "")

            # It is the clients' proxy too, so whatever they try to reach elsewhere ends here.
            do_GET = do_CONNECT = refuse

            def reply(self, status, content_type, text):
                self.send_response(status)
                self.send_header("Content-Type", content_type)
                self.send_header("Content-Length", str(len(text.encode())))
                self.end_headers()
                self.wfile.write(text.encode())

        return Handler


class ScriptedOpenAI(ScriptedModel):
    ROUTE, CONVERSATION = "/v1/responses", "input"

    def usage_limit(self):
        return {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": int(time.time()) + 3600}

    def stream(self, step):
        id = f"step{len(self.heard)}"
        match step:
            case Say(text):
                content = [{"type": "output_text", "text": text}]
                item = {"type": "message", "id": id, "role": "assistant", "content": content}
            case Call(tool, args):
                item = {"type": "function_call", "call_id": id, "namespace": "mcp__osmos", "name": tool}
                item["arguments"] = json.dumps(args)
            case Edit(path, old, new):
                patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n"
                item = {"type": "custom_tool_call", "call_id": id, "name": "apply_patch", "input": patch}
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
        events = [
            {"type": "response.created", "response": {"id": id}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": id, "usage": usage}},
        ]
        return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


class ScriptedGoogle(ScriptedModel):
    ROUTE, CONVERSATION = ":streamGenerateContent", "contents"

    def usage_limit(self):
        violations = [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]
        details = [{"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": violations}]
        return {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Quota exceeded", "details": details}

    def stream(self, step):
        match step:
            case Say(text):
                part = {"text": text}
            case Call(tool, args):
                part = {"functionCall": {"name": f"mcp_osmos_{tool}", "args": args}}
            case Edit(path, old, new):
                args = {"file_path": path, "instruction": "Change it", "old_string": old, "new_string": new}
                part = {"functionCall": {"name": "replace", "args": args}}
        usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
        usage["totalTokenCount"] = INPUT_TOKENS + OUTPUT_TOKENS
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        return f"data: {json.dumps({'candidates': [candidate], 'usageMetadata': usage})}\n\n"


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from strings(part)
