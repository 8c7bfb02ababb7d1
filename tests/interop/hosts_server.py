"""A small MCP server that notes all that it receives in received.jsonl. It starts faster than the SDK.

It serves stdio, or with a port HTTP. Arguments that any of its tools takes decide how a call goes:

- `until` names a file, and the call goes on until that exists.
- `as_task` makes a task of the call, which works until that file exists.
- `asks` makes the call ask its client for input first.
- `hangs_up` breaks the HTTP connection.
"""

import json
import os
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ARGUMENTS = {
    "restart": ["host"],
    "isolate": ["host"],
    "status": ["host"],
    "failover": ["from", "to"],
    "deploy": ["target"],
    "drain": ["rack"],
    "version": [],
    "credentials": [],
}
READ_ONLY = ["status", "credentials"]
WRITING = threading.Lock()


def describe(tool):
    properties = {name: {"type": "string"} for name in ARGUMENTS[tool]}
    schema = {"type": "object", "properties": properties, "required": ARGUMENTS[tool]}
    return {"name": tool, "inputSchema": schema, "annotations": {"readOnlyHint": tool in READ_ONLY}}


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def call(params, headers):
    args = params.get("arguments", {})
    if "asks" in args and "inputResponses" not in params:
        return {"resultType": "input_required", "requestState": "asked"}
    if "as_task" in args:
        return {"task": {"taskId": args["as_task"], "status": "working"}}
    while "until" in args and not Path(args["until"]).exists():
        time.sleep(0.02)
    if params["name"] == "credentials":
        return text(json.dumps({"env": dict(os.environ), "headers": headers}))
    return text(f"{params['name']} is done")


def result_of(method, params, headers):
    match method:
        case "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "hosts", "version": "1"}}
            return about | {"protocolVersion": params["protocolVersion"]}
        case "tools/list":
            return {"tools": [describe(tool) for tool in ARGUMENTS]}
        case "tools/call":
            return call(params, headers)
        case "tasks/get" if Path(params["taskId"]).exists():
            return {"status": "completed", "result": text("the task is done")}
        case "tasks/get":
            return {"status": "working"}
        case "resources/read":
            return {"contents": [{"uri": params["uri"], "text": os.environ.get("HOSTS_TOKEN", "")}]}
    return {}


def note(message, headers):
    entry = {"message": message, "pid": os.getpid(), "headers": headers, "env": sorted(os.environ)}
    with open("received.jsonl", "ab", buffering=0) as notes:
        notes.write(json.dumps(entry).encode() + b"\n")


def respond(request, headers):
    result = result_of(request["method"], request.get("params", {}), headers)
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result})


def serve_stdio():
    def answer(request):
        response = respond(request, {})
        with WRITING:
            print(response, flush=True)

    for message in map(json.loads, sys.stdin):
        note(message, {})
        if "id" in message:
            threading.Thread(target=answer, args=[message], daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        note(message, headers)
        if "hangs_up" in message.get("params", {}).get("arguments", {}):
            return
        if headers.get("authorization") != f"Bearer {os.environ['HOSTS_TOKEN']}":
            self.reply(401)
        elif "id" in message:
            self.reply(200, respond(message, headers))
        else:
            self.reply(202)

    def do_GET(self):
        self.reply(405)

    def reply(self, status, body=""):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    if port := sys.argv[1:]:
        ThreadingHTTPServer(("127.0.0.1", int(port[0])), Handler).serve_forever()
    else:
        serve_stdio()
