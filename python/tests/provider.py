"""A scripted model behind a server that keeps Anthropic's rules on prefixes, on each of three wire formats.

- A reply is bound to the tools, the system prompt and the messages before it. A request that replays the
  reply after any of those has changed is refused. Anthropic checks only replies that have thinking. This
  server also knows a reply by the ids of its tool calls, so a framework that drops thinking is checked too.
- The cache stores a prefix at the end of the system prompt, and at the end of each request. A request's
  cacheable tokens are those of the longest stored prefix that it starts with.
"""

import json
import re
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import wires

CLAUDE = "claude-sonnet-5-5"
FAILURE = object()
"""A reply that is an error, which no client retries by itself."""
BRIEF_STARTS = ("You share this work with other agents", "News from Osmos")
# No provider's tokenizer is at hand offline. A token here is a word, or a mark that is not a space.
TOKEN = re.compile(r"\w+|[^\w\s]")


class BadRequestError(Exception):
    pass


class Chat:
    """What the model is sent."""

    def __init__(self, wire, body):
        self.wire = wire
        self.body = body
        self.parts = list(wires.READERS[wire](body))
        self.tools = [part.text for part in self.parts if part.role == "definition"]
        self.briefs = [text for text in self.texts("user") if text.startswith(BRIEF_STARTS)]
        self.thinking_blocks = len(self.texts("thinking"))

    def texts(self, role):
        return [part.text for part in self.parts if part.role == role]

    def prefix(self, end=None):
        """Other thinking is no part of what a reply is bound to."""
        return tuple((part.role, part.sent) for part in self.parts[:end] if part.role != "thinking")

    def goes_on_from(self, earlier):
        return self.prefix()[: len(earlier.prefix())] == earlier.prefix()


class Script:
    """The replies, in order. One may be a function, for what happens meanwhile."""

    def __init__(self):
        self.replies = []
        self.chats = []
        self.usage = {"input": 100, "output": 7, "cached": 0}
        self.bound_roles = {"thinking", "assistant"}
        self.counts = []
        """The next answers to a request to count tokens, which CrewAI makes before each call."""
        self.faults = []
        self._bindings = {}

    def answer(self, chat):
        """Returns the reply, and the id with which every id in it starts."""
        self._check(chat)
        self.chats.append(chat)
        reply = self.replies.pop(0) if self.replies else "Done."
        reply = reply() if callable(reply) else reply
        if reply is FAILURE:
            raise BadRequestError("The script says that this call fails.")
        reply_id = uuid.uuid4().hex
        self._bindings[reply_id] = chat.prefix()
        return reply, reply_id

    def cacheable(self):
        """The share of all input tokens so far that a cache could have served."""
        stored = set()
        cached = 0
        total = 0
        for chat in self.chats:
            parts = tuple((part.role, part.sent) for part in chat.parts)
            sizes = [len(TOKEN.findall(part.sent)) for part in chat.parts]
            cached += sum(sizes[: max(end for end in range(len(parts) + 1) if parts[:end] in {(), *stored})])
            total += sum(sizes)
            static = sum(part.role in ("definition", "system") for part in chat.parts)
            stored |= {parts[:static], parts}
        return cached / total

    def _check(self, chat):
        if '"osmos": {' in json.dumps(chat.body):
            self._refuse("osmos: Extra inputs are not permitted")
        reply_start = 0
        for index, part in enumerate(chat.parts):
            if part.role not in ("assistant", "thinking"):
                reply_start = index + 1
            elif part.id and part.role in self.bound_roles:
                bound_to = self._bindings.get(part.id.partition("_")[0])
                if bound_to != chat.prefix(reply_start):
                    self._refuse(f"Block {index} is bound to a different conversation.")

    def _refuse(self, message):
        self.faults.append(message)
        raise BadRequestError(message)


@contextmanager
def serve(script):
    """Gives the variables that point the providers' clients at it."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            path = self.path.partition("?")[0]
            if path.endswith("/count_tokens"):
                count = script.counts.pop(0) if script.counts else script.usage["input"]
                return self.send(200, "application/json", json.dumps({"input_tokens": count}))
            wire = wires.BY_PATH[path]
            try:
                reply, reply_id = script.answer(Chat(wire, body))
            except BadRequestError as error:
                refusal = {"type": "error", "error": {"type": "invalid_request_error", "message": str(error)}}
                return self.send(400, "application/json", json.dumps(refusal))
            whole, events = wires.WRITERS[wire](reply, reply_id, body["model"], script.usage)
            if body.get("stream"):
                return self.send(200, "text/event-stream", "".join(map(wires.frame, events)))
            self.send(200, "application/json", json.dumps(whole))

        def send(self, status, media_type, text):
            self.send_response(status)
            self.send_header("Content-Type", media_type)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *words):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield {
                "ANTHROPIC_BASE_URL": url,
                "ANTHROPIC_API_KEY": "none",
                "OPENAI_BASE_URL": f"{url}/v1",
                "OPENAI_API_KEY": "none",
            }
        finally:
            server.shutdown()
    # A framework may swallow a refusal, or retry past it.
    assert script.faults == []
