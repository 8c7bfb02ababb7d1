"""Scripted stand-ins for OpenAI's, Google's and Anthropic's model servers. No real model takes part.

A script is a list of steps, one for each request. A step may be a function that gives the step, for
what has to happen while the model is thinking. Past its end, a script answers "Done."
"""

import json
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from threading import Event
from uuid import uuid4

from sandbox import TIMEOUT_S, wait_until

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


@dataclass
class Shell:
    """Runs a command, with the client's own tool."""

    command: str


@dataclass
class Tool:
    """Calls any tool of Claude Code or OpenCode, by the client's name for it."""

    name: str
    args: dict


@dataclass
class Subagent:
    """Starts a subagent of Claude Code or OpenCode, which follows a script of its own."""

    script: list
    # More arguments for the client's tool, such as Claude Code's `run_in_background` or `isolation`.
    args: dict = field(default_factory=dict)
    heard: list = field(default_factory=list)
    # The model knows the subagent's requests by this text.
    prompt: str = field(default_factory=lambda: f"Do errand {uuid4()}.")


class UsageLimit:
    """Refuses the request, as when a plan is used up."""


class Pause:
    """A step at which the model thinks until the test lets it go on, and then takes `step`."""

    def __init__(self, step):
        self.step = step
        self.reached = Event()
        self.ended = Event()

    def __call__(self):
        self.reached.set()
        self.ended.wait(TIMEOUT_S)
        return self.step

    def wait(self):
        wait_until(self.reached.is_set, "the model pauses")

    def end(self):
        self.ended.set()


class ScriptedModel:
    def __init__(self):
        self.script = []
        # For each request, all the text of its conversation.
        self.heard = []
        # Every request whole, with those of subagents.
        self.requests = []
        self.errors = []

    def speaker(self, request):
        """Whose `script` and `heard` the request belongs to."""
        return self

    def answer(self, request):
        self.requests.append(request)
        speaker = self.speaker(request)
        step = speaker.script.pop(0) if speaker.script else Say("Done.")
        speaker.heard.append("\n".join(strings(request[self.CONVERSATION])))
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
            do_GET = do_HEAD = do_CONNECT = refuse

            def reply(self, status, content_type, text):
                self.send_response(status)
                self.send_header("Content-Type", content_type)
                self.send_header("Content-Length", str(len(text.encode())))
                # A client that was interrupted has hung up.
                with suppress(ConnectionError):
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
            case Shell(command):
                item = {"type": "function_call", "call_id": id, "name": "exec_command"}
                item["arguments"] = json.dumps({"cmd": command, "login": False})
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
        events = [
            {"type": "response.created", "response": {"id": id}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": id, "usage": usage}},
        ]
        return named_events(events)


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
            case Shell(command):
                part = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
        usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
        usage["totalTokenCount"] = INPUT_TOKENS + OUTPUT_TOKENS
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        return f"data: {json.dumps({'candidates': [candidate], 'usageMetadata': usage})}\n\n"


class ScriptedAnthropic(ScriptedModel):
    """The Messages API. Each client that speaks it has a subclass, whose `tools` gives a step's calls."""

    ROUTE, CONVERSATION = "/v1/messages", "messages"

    def __init__(self):
        super().__init__()
        self.subagents = []
        # A test may set these. Every answer reports them, beside its other tokens.
        self.cache_read_tokens = 0
        self.cache_write_tokens = 0

    def answer(self, request):
        if "max_tokens" not in request:
            return 200, "application/json", json.dumps({"input_tokens": INPUT_TOKENS})
        # A request with no tools is the client's own, such as for a title, and uses no step.
        if not request.get("tools"):
            return 200, "text/event-stream", self.stream(Say("Untitled"))
        return super().answer(request)

    def speaker(self, request):
        opening = "\n".join(strings(request["messages"][0]))
        for subagent in self.subagents:
            if subagent.prompt in opening:
                return subagent
        return self

    def usage_limit(self):
        return {"type": "rate_limit_error", "message": "You have reached your usage limit."}

    def blocks(self, step):
        """Each block of the answer, as it starts and as it is then filled in."""
        if isinstance(step, Say):
            yield {"type": "text", "text": ""}, {"type": "text_delta", "text": step.text}
            return
        for tool in [step] if isinstance(step, Tool) else self.tools(step):
            start = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": tool.name, "input": {}}
            yield start, {"type": "input_json_delta", "partial_json": json.dumps(tool.args)}

    def stream(self, step):
        if isinstance(step, Subagent):
            self.subagents.append(step)
        usage = {
            "input_tokens": INPUT_TOKENS,
            "output_tokens": 0,
            "cache_read_input_tokens": self.cache_read_tokens,
            "cache_creation_input_tokens": self.cache_write_tokens,
        }
        message = {
            "id": f"msg_{uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": self.MODEL,
            "content": [],
            "usage": usage,
        }
        events = [{"type": "message_start", "message": message}]
        for index, (start, delta) in enumerate(self.blocks(step)):
            events.append({"type": "content_block_start", "index": index, "content_block": start})
            events.append({"type": "content_block_delta", "index": index, "delta": delta})
            events.append({"type": "content_block_stop", "index": index})
        end = {"stop_reason": "end_turn" if isinstance(step, Say) else "tool_use"}
        events.append({"type": "message_delta", "delta": end, "usage": {"output_tokens": OUTPUT_TOKENS}})
        events.append({"type": "message_stop"})
        return named_events(events)


class ScriptedForClaude(ScriptedAnthropic):
    MODEL = "claude-sonnet-5"

    def tools(self, step):
        match step:
            case Call(tool, args):
                yield Tool(f"mcp__osmos__{tool}", args)
            case Edit(path, old, new):
                # Claude Code edits only a file that it has read.
                yield Tool("Read", {"file_path": path})
                yield Tool("Edit", {"file_path": path, "old_string": old, "new_string": new})
            case Shell(command):
                yield Tool("Bash", {"command": command})
            case Subagent(prompt=prompt, args=args):
                errand = {"description": "Errand", "prompt": prompt, "subagent_type": "general-purpose"}
                yield Tool("Agent", errand | args)


class ScriptedForOpenCode(ScriptedAnthropic):
    MODEL = "claude-sonnet-5"

    def tools(self, step):
        match step:
            case Call(tool, args):
                yield Tool(f"osmos_{tool}", args)
            case Edit(path, old, new):
                yield Tool("edit", {"filePath": path, "oldString": old, "newString": new})
            case Shell(command):
                yield Tool("bash", {"command": command})
            case Subagent(prompt=prompt, args=args):
                errand = {"description": "Errand", "prompt": prompt, "subagent_type": "general"}
                yield Tool("task", errand | args)


def named_events(events):
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from strings(part)
