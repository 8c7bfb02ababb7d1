"""A scripted stand-in for an OpenAI-compatible model server, on loopback. No real model takes part."""

import json
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

NO_TELEMETRY = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
}
USAGE = {"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107}


@dataclass
class Chat:
    """What the model is sent."""

    request: dict[str, Any]

    @property
    def tools(self) -> list[str]:
        return [tool["function"]["name"] for tool in self.request.get("tools", [])]

    def texts(self, *roles: str) -> list[str]:
        contents = (it.get("content") or "" for it in self.request["messages"] if it["role"] in roles)
        return [it if isinstance(it, str) else "".join(part["text"] for part in it) for it in contents]

    def result(self, tool: str) -> str | None:
        """What the last call of `tool` gave, if there was one."""
        messages = self.request["messages"]
        names = {
            call["id"]: call["function"]["name"] for it in messages for call in it.get("tool_calls") or []
        }
        called = [names[it["tool_call_id"]] for it in messages if it["role"] == "tool"]
        return dict(zip(called, self.texts("tool"), strict=True)).get(tool)


@dataclass
class Call:
    tool: str
    arguments: dict[str, Any]


Reply = str | list[Call]


@contextmanager
def serve(script: Callable[[Chat], Reply]) -> Iterator[dict[str, str]]:
    """Gives the variables that point OpenAI's clients at it."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            text = json.dumps(_completion(script(Chat(request)), request))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *words: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield {"OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1", "OPENAI_API_KEY": "none"}
        finally:
            server.shutdown()


def _completion(reply: Reply, request: dict[str, Any]) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": reply if isinstance(reply, str) else None}
    if not isinstance(reply, str):
        functions = ({"name": call.tool, "arguments": json.dumps(call.arguments)} for call in reply)
        message["tool_calls"] = [
            {"index": index, "id": uuid.uuid4().hex, "type": "function", "function": function}
            for index, function in enumerate(functions)
        ]
    choice = {"index": 0, "finish_reason": "stop" if isinstance(reply, str) else "tool_calls"}
    head = {"id": uuid.uuid4().hex, "created": 0, "model": request["model"]}
    return head | {"object": "chat.completion", "choices": [choice | {"message": message}], "usage": USAGE}
