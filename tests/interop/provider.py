"""What the scripted servers of Anthropic, OpenAI and Ollama share. No real model takes part.

Each server checks a request against its provider's published rules, reads it into a `Prompt`, asks the
test's script for a `Reply`, and streams that in the provider's form.
"""

import itertools
import json
import threading
import traceback
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

import o200k
from sandbox import OSMOS, on_loopback

KEY = "scripted-key-0123456789"
OUTPUT_TOKENS = 40
# Neither Anthropic nor OpenAI caches a shorter prefix.
CACHE_MINIMUM = 1024
# A stream's deltas have so many characters, and the network cuts it elsewhere, every so many bytes.
DELTA_CHARS = 11
PACKET_BYTES = 157


@dataclass
class Reply:
    text: str = ""
    # The name and the arguments of each tool call.
    calls: list = field(default_factory=list)
    # Whether an error takes the place of the stream's end.
    breaks_off: bool = False


def call(tool, /, **arguments):
    return Reply(calls=[(tool, arguments)])


def in_turn(*replies):
    """A script that gives a conversation's nth reply, however often it is asked for it."""
    return lambda prompt: replies[prompt.replies]


@dataclass
class Prompt:
    """One request that was accepted, in terms that all providers share."""

    path: str
    headers: object
    body: dict
    system: str = ""
    # The schema of each tool, by its name, as far as the provider shows it to the model.
    tools: dict = field(default_factory=dict)
    # The text of each user's message and each tool's result, in order.
    heard: list = field(default_factory=list)
    results: list = field(default_factory=list)
    images: list = field(default_factory=list)
    replies: int = 0
    # The reasoning that came back in this request, and that which its reply was given.
    replayed: list = field(default_factory=list)
    reasoned: list = field(default_factory=list)
    tokens: int = 0
    cached: int = 0
    cache_written: int = 0
    # What would have been read from a cache that took a prefix of any length.
    repeated: int = 0

    @property
    def text(self):
        return "\n".join(self.heard)

    @property
    def overhead(self):
        """The tokens of the system prompt and the tools."""
        return o200k.count(self.system) + o200k.count(compact(self.body.get("tools", [])))


class Refused(Exception):
    def __init__(self, message, status=400, **details):
        super().__init__(message)
        self.status = status
        self.details = details


def require(rule_holds, message, status=400, **details):
    if not rule_holds:
        raise Refused(message, status, **details)


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def deltas(text):
    return [text[start : start + DELTA_CHARS] for start in range(0, len(text), DELTA_CHARS)]


def event(kind, **fields):
    return f"event: {kind}\ndata: {compact({'type': kind, **fields})}\n\n"


class Provider:
    """A subclass has `route`, `error_body`, `environment` and a usual `MODEL`."""

    STREAM_TYPE = "text/event-stream"
    # What an agent needs in the team file, besides its model.
    SETTINGS = ""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.script = in_turn(Reply("Done."))
        self.prompts = []
        self.refusals = []
        self.crashes = []
        self.numbers = itertools.count(1)
        self.lock = threading.Lock()

    @contextmanager
    def serving(self):
        """Points the sandbox at this server. A refusal that the test has not taken fails the test."""
        with on_loopback(self.handler()) as self.url:
            self.sandbox.env |= self.environment()
            yield self
        assert not self.crashes, self.crashes[0]
        assert not self.refusals

    def take_refusals(self):
        taken, self.refusals = self.refusals, []
        return taken

    def write_team(self, settings="", tools=None, model=None):
        """A team of one agent, `ana`. `tools` gives the command of each MCP server by its name."""
        tools = tools or {}
        lines = ['preset = "open"', 'run.lead = "ana"']
        lines += [f"tools.{name}.mcp = {json.dumps(words)}" for name, words in tools.items()]
        lines += ["[agents.ana]", f'model = "{model or self.MODEL}"', f"tools = {json.dumps(list(tools))}"]
        (self.sandbox.repo / "team.toml").write_text("\n".join([*lines, self.SETTINGS, settings, ""]))

    def run(self, *words):
        """Runs the team to its end, and gives the report."""
        return json.loads(self.sandbox.run(OSMOS, "run", "team.toml", *words, "--json").stdout)

    def reply_to(self, prompt):
        self.prompts.append(prompt)
        return self.script(prompt)

    def new_id(self, prefix):
        return f"{prefix}_{next(self.numbers):08}"

    def handler(self):
        provider = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle(self):
                # Some tests kill the client while it waits.
                with suppress(ConnectionError):
                    super().handle()

            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
                try:
                    answer = provider.route(Prompt(self.path, self.headers, body))
                except Refused as refusal:
                    provider.refusals.append(str(refusal))
                    return self.send_json(refusal.status, provider.error_body(refusal))
                except Exception:
                    # Osmos would wait out a 500, so a fault in the test is given a status that ends the run.
                    provider.crashes.append(traceback.format_exc())
                    return self.send_json(418, {"error": provider.crashes[-1][-300:]})
                if isinstance(answer, dict):
                    self.send_json(200, answer)
                else:
                    self.send_stream("".join(answer).encode())

            do_GET = do_POST

            def send_json(self, status, value):
                data = compact(value).encode()
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

            def send_stream(self, data):
                self.send_response(200)
                self.send_header("Content-Type", provider.STREAM_TYPE)
                self.send_header("Transfer-Encoding", "chunked")
                self.end_headers()
                for start in range(0, len(data), PACKET_BYTES):
                    packet = data[start : start + PACKET_BYTES]
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(packet), packet))
                self.wfile.write(b"0\r\n\r\n")

            def log_message(self, *_):
                pass

        return Handler
