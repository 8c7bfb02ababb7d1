"""The process of a scripted client. It reads a request on each line, and prints the reply on a line.

Osmos knows an agent by this process, so its hooks, its shell and its MCP server are all its children.
"""

import json
import subprocess
import sys


def run(request):
    ran = subprocess.run(
        request["run"], cwd=request["folder"], input=request["input"], capture_output=True, text=True
    )
    return {"code": ran.returncode, "stdout": ran.stdout, "stderr": ran.stderr}


def relay(server, message):
    print(json.dumps(message), file=server.stdin, flush=True)
    if "id" not in message:
        return {}
    for line in server.stdout:
        reply = json.loads(line)
        if reply.get("id") == message["id"]:
            return reply
    return {"error": "the MCP server has ended"}


def main():
    server = None
    for line in sys.stdin:
        request = json.loads(line)
        if "serve" in request:
            server = subprocess.Popen(
                request["serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
            reply = {}
        elif "mcp" in request:
            reply = relay(server, request["mcp"])
        else:
            reply = run(request)
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
