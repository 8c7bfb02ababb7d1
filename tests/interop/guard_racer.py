"""One agent of the race. It makes its calls in turn, and tries each again until it is let through.

Its arguments are a version of MCP, its steps as JSON, and the address or the command of its MCP server.
It prints the code of each refusal.
"""

import json
import os
import random
import re
import subprocess
import sys
import threading
import time

from guard_client import HttpClient, StdioClient, text_of


def connect(server, version):
    if server[0].startswith("http://"):
        return HttpClient(server[0], os.environ["OSMOS_TOKEN"], version)
    guard = subprocess.Popen(server, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    return StdioClient(guard, version)


def refusal_of(client, step):
    """Makes the call. If it is one to cancel, that is done as soon as the server reports progress."""
    token = f"{step['name']}@{time.monotonic()}"
    id = client.begin(
        "tools/call", name="restart", arguments=step | {"host": "db-7"}, _meta={"progressToken": token}
    )
    answered = threading.Event()
    client.responses[id].add_done_callback(lambda _: answered.set())
    while not answered.wait(0.01):
        if step["fate"] == "cancel" and client.told("notifications/progress", token):
            client.cancel(id)
            return None
    result = client.outcome(id)
    return text_of(result) if result.get("isError") else None


def main(version, steps, *server):
    client = connect(server, version)
    client.open()
    for step in json.loads(steps):
        pauses = random.Random(step["name"])
        while refusal := refusal_of(client, step):
            code = re.match(r"The call was not made \((conflict|stale_view|unavailable)\)", refusal)
            assert code, f"trying again won't help: {refusal}"
            print(code[1], flush=True)
            time.sleep(pauses.uniform(0.05, 0.4))
    if isinstance(client, StdioClient):
        client.process.stdin.close()
        client.process.wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
