"""An MCP client that keeps each message as it came, where an SDK's would drop the fields it doesn't know."""

import http.client
import itertools
import json
import socket
import threading
from concurrent.futures import Future
from contextlib import closing, suppress
from urllib.parse import urlsplit

WITH_SESSIONS = "2025-11-25"
STATELESS = "2026-07-28"
PATIENCE_S = 30
INFO = {"name": "tester", "version": "1"}


class Client:
    """`answers` has the result that it gives by itself to each method of the server's requests."""

    def __init__(self, version, capabilities=None, answers=None):
        self.version = version
        self.capabilities = capabilities or {}
        self.answers = answers or {}
        self.ids = itertools.count(1)
        self.responses = {}
        self.heard = []
        self.news = threading.Condition()

    def open(self):
        """Returns what the server says of itself."""
        if self.version == STATELESS:
            return self.ask("server/discover")
        opened = self.ask(
            "initialize", protocolVersion=self.version, capabilities=self.capabilities, clientInfo=INFO
        )
        self.listen()
        self.notify("notifications/initialized")
        return opened

    def begin(self, method, **params):
        """Sends a request, and returns its id."""
        if self.version == STATELESS:
            params["_meta"] = params.get("_meta", {}) | {
                "io.modelcontextprotocol/protocolVersion": self.version,
                "io.modelcontextprotocol/clientInfo": INFO,
                "io.modelcontextprotocol/clientCapabilities": self.capabilities,
            }
        id = next(self.ids)
        self.responses[id] = Future()
        self.send({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
        return id

    def outcome(self, id):
        """The result, or else `{"error": ...}`."""
        response = self.responses[id].result(PATIENCE_S)
        return response["result"] if "result" in response else {"error": response["error"]}

    def ask(self, method, **params):
        return self.outcome(self.begin(method, **params))

    def call(self, tool, arguments=None, **params):
        return self.ask("tools/call", name=tool, arguments=arguments or {}, **params)

    def notify(self, method, **params):
        self.send({"jsonrpc": "2.0", "method": method, "params": params})

    def cancel(self, id):
        self.notify("notifications/cancelled", requestId=id)

    def told(self, method, containing=""):
        """The parameters of the server's notifications or requests of one method, in order."""
        every = [message.get("params", {}) for message in self.heard if message["method"] == method]
        return [params for params in every if containing in json.dumps(params)]

    def wait_for(self, method, containing=""):
        with self.news:
            found = self.news.wait_for(lambda: self.told(method, containing), PATIENCE_S)
        assert found, f"no {method} came with {containing!r}"
        return found[0]

    def receive(self, message):
        if "method" not in message:
            self.responses[message["id"]].set_result(message)
            return
        with self.news:
            self.heard.append(message)
            self.news.notify_all()
        if message["method"] in self.answers:
            self.answer(message, self.answers[message["method"]])

    def answer(self, request, result):
        self.send({"jsonrpc": "2.0", "id": request["id"], "result": result})

    def listen(self):
        """Opens the way for what the server sends by itself, if the transport needs that."""


class StdioClient(Client):
    def __init__(self, process, *args, **options):
        super().__init__(*args, **options)
        self.process = process
        self.writing = threading.Lock()
        in_background(self.read)

    def send(self, message):
        with self.writing:
            print(json.dumps(message), file=self.process.stdin, flush=True)

    def read(self):
        # The pipe may be closed under it when the test ends.
        with suppress(ValueError):
            for line in self.process.stdout:
                self.receive(json.loads(line))


class HttpClient(Client):
    def __init__(self, url, token, *args, **options):
        super().__init__(*args, **options)
        self.url = urlsplit(url)
        self.headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
        if token:
            self.headers["Authorization"] = f"Bearer {token}"
        self.sockets = {}
        self.statuses = {}
        self.last_event = None

    def send(self, message):
        connection = self.connect("POST", self.headers | self.routing_headers(message), json.dumps(message))
        if "id" in message and "method" in message:
            self.sockets[message["id"]] = connection.sock
            in_background(self.read_response, connection, message)
        else:
            with closing(connection):
                assert connection.getresponse().status == 202

    def routing_headers(self, message):
        if self.version != STATELESS:
            return {}
        headers = {"MCP-Protocol-Version": self.version, "Mcp-Method": message["method"]}
        for key in ["name", "uri", "taskId"]:
            if key in message["params"]:
                headers["Mcp-Name"] = message["params"][key]
        return headers

    def cancel(self, id):
        """A stateless request is cancelled by hanging up."""
        if self.version == STATELESS:
            self.hang_up(id)
        else:
            super().cancel(id)

    def hang_up(self, id):
        with suppress(OSError):
            self.sockets[id].shutdown(socket.SHUT_RDWR)

    def listen(self, after=None):
        """With the id of an event, it resumes the stream that had that event."""
        resumption = {"Last-Event-ID": after} if after else {}
        reply = self.connect("GET", self.headers | resumption).getresponse()
        if reply.status == 200:
            in_background(self.read_stream, reply)

    def connect(self, verb, headers, body=None):
        connection = http.client.HTTPConnection(self.url.netloc)
        connection.request(verb, self.url.path, body, headers)
        return connection

    def read_response(self, connection, request):
        with closing(connection), suppress(OSError, http.client.HTTPException):
            reply = connection.getresponse()
            self.statuses[request["id"]] = reply.status
            if request["method"] == "initialize":
                self.headers["MCP-Protocol-Version"] = self.version
                if session := reply.getheader("Mcp-Session-Id"):
                    self.headers["Mcp-Session-Id"] = session
            if reply.getheader("Content-Type", "").startswith("text/event-stream"):
                self.read_stream(reply)
            elif body := reply.read():
                # An error of the transport may lack the request's id.
                message = json.loads(body)
                self.receive(message if reply.status == 200 else message | {"id": request["id"]})

    def read_stream(self, reply):
        with closing(reply), suppress(OSError, http.client.HTTPException):
            event = {}
            for line in reply:
                if line.strip():
                    field, _, value = line.decode().partition(":")
                    event[field] = value.strip()
                    continue
                if data := event.get("data"):
                    self.last_event = event.get("id")
                    self.receive(json.loads(data))
                event = {}


def in_background(work, *args):
    threading.Thread(target=work, args=args, daemon=True).start()


def text_of(result):
    return "\n".join(part["text"] for part in result["content"] if part["type"] == "text")
