"""Serves a scripted model on loopback, as OpenAI's chat completions."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from model import Json, Model


class Server(ThreadingHTTPServer):
    def __init__(self, model: Model, delay_seconds: float) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.model = model
        self.delay_seconds = delay_seconds
        self.prompts: list[list[Json]] = []


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_POST(self) -> None:
        messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        self.server.prompts.append(messages)
        time.sleep(self.server.delay_seconds)
        body = json.dumps({"choices": [{"message": self.server.model.reply(messages)}]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def serve(model: Model, delay_seconds: float = 0) -> Iterator[Server]:
    with Server(model, delay_seconds) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
