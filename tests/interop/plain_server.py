"""An MCP server on stdio, written without an SDK. Its arguments name the habits of real servers that it has.

initialize-first   exits if its first request is not `initialize`
ignores-unknown    gives no answer to a method that it doesn't know, such as `server/discover`
invalid-params     answers such a method with -32602, in place of -32601
banner             prints a line that is not JSON before anything else
2024-11-05         speaks only that version of the protocol
paged              lists its tools one to a page
awkward-tool       has a tool whose name and schema no provider takes as they are
"""

import base64
import json
import sys
from pathlib import Path

HABITS = sys.argv[1:]


def arguments(**types):
    properties = {name: {"type": kind} for name, kind in types.items()}
    return {"type": "object", "properties": properties, "required": list(types)}


TOOLS = [
    {"name": "photo", "description": "Takes a photo of the shelf.", "inputSchema": arguments()},
    {
        "name": "stock",
        "description": "Says how many of a part are left.",
        "inputSchema": arguments(part="string"),
    },
    {"name": "ticket", "description": "Gets a support ticket.", "inputSchema": arguments(number="integer")},
]
if "awkward-tool" in HABITS:
    union = {"type": "object", "oneOf": [arguments(part="string"), arguments(tags="array")]}
    TOOLS.append({"name": "parts/find.v2", "description": "Finds a part.", "inputSchema": union})


def ticket(number):
    """About 300 tokens, as an issue tracker would give them."""
    comments = [
        ("support", "Thank you for the report. Which version do you run, and did this begin with an update?"),
        ("customer", f"We run 4.{number}.2 on three hosts. It began on Tuesday, and we had changed nothing."),
        ("engineer", "The logs show that the export worker ran out of connections while the backup was on."),
        ("support", "We have moved your backup to a later hour. Please tell us if the export fails again."),
    ]
    fields = {
        "number": number,
        "title": f"The nightly export of warehouse {number} stops before its end",
        "status": "waiting for the customer",
        "labels": ["export", "database", "regression"],
        "description": f"The export stops after about {number * 1300} rows and leaves half a file. Our "
        "accounts team loads that file each morning, so their totals have been wrong for three days. A "
        "second try by hand works, but it takes forty minutes and somebody has to remember to do it.",
        "comments": [
            {"by": by, "at": f"2026-03-{number:02}T09:15:00Z", "text": text} for by, text in comments
        ],
    }
    return json.dumps(fields)


def content(name, given):
    if name == "photo":
        data = base64.b64encode(Path("shelf.png").read_bytes()).decode()
        return {"type": "image", "mimeType": "image/png", "data": data}
    text = ticket(given["number"]) if name == "ticket" else f"12 of {given['part']} are left"
    return {"type": "text", "text": text}


def answer(method, params):
    if method == "initialize":
        version = "2024-11-05" if "2024-11-05" in HABITS else "2025-06-18"
        info = {"name": "shop", "version": "1.0"}
        return {"result": {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info}}
    if method == "tools/list":
        start = int(params.get("cursor") or 0)
        end = start + 1 if "paged" in HABITS else len(TOOLS)
        more = {"nextCursor": str(end)} if end < len(TOOLS) else {}
        return {"result": {"tools": TOOLS[start:end]} | more}
    if method == "tools/call":
        return {"result": {"content": [content(params["name"], params.get("arguments", {}))]}}
    if "ignores-unknown" in HABITS:
        return None
    if "invalid-params" in HABITS:
        return {"error": {"code": -32602, "message": "Invalid request parameters"}}
    return {"error": {"code": -32601, "message": "Method not found"}}


def serve():
    if "banner" in HABITS:
        print("Shop MCP server 1.0 running on stdio", flush=True)
    for number, request in enumerate(map(json.loads, sys.stdin)):
        if "initialize-first" in HABITS and number == 0 and request["method"] != "initialize":
            sys.exit("expected an initialize request")
        if "id" in request and (reply := answer(request["method"], request.get("params") or {})):
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)


if __name__ == "__main__":
    serve()
