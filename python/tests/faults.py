"""Faults that a healthy medium won't produce on demand."""

import json
import os
import subprocess
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import osmos
from stage import wait_until


class Proxy(ThreadingHTTPServer):
    """Passes requests to the medium. Each of `faults` handles one request in its stead, first to last."""

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Relay)
        self.upstream, self.url = upstream.removeprefix("http://"), f"http://127.0.0.1:{self.server_port}"
        self.faults, self.bodies, self.is_cut = [], [], False
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.bodies.append(self.body)
        if self.server.faults:
            self.server.faults.pop(0)(self)
        elif not self.server.is_cut:
            self.reply(*self.forward())

    do_GET = do_POST = do_PUT = relay

    def forward(self):
        upstream = HTTPConnection(self.server.upstream)
        upstream.request(self.command, self.path, self.body, self.headers)
        response = upstream.getresponse()
        content = response.read()
        upstream.close()
        return response.status, {"Content-Type": response.getheader("Content-Type")}, content

    def reply(self, status, headers, content):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *words):
        pass


def lose_reply(relay):
    relay.forward()


def replying(status, content=b"", **headers):
    return lambda relay: relay.reply(status, {k.replace("_", "-"): v for k, v in headers.items()}, content)


def refusing(status, code, facts=None, **headers):
    problem = json.dumps({"code": code, "detail": "a cause", "hint": "a hint", **(facts or {})})
    return replying(status, problem.encode(), Content_Type="application/problem+json", **headers)


class RestartableMedium:
    """A server that comes back at the same address, with one agent, `ana`."""

    ADMIN_TOKEN = "the-admin-token-of-a-test-server"

    def __init__(self, folder):
        self.folder, self.listen = folder, "127.0.0.1:0"
        self.start()
        self.admin = osmos.Client(url=self.url, space="team", token=self.ADMIN_TOKEN)
        self.admin.request("PUT", "", b'preset = "open"\nagents.ana = {}')
        self.ana = osmos.Client(url=self.url, token=self.admin.request("POST", "agents/ana/tokens")["token"])

    def start(self):
        address = self.folder / "url"
        address.unlink(missing_ok=True)
        words = [os.environ["OSMOS_BINARY"], "serve", "--listen", self.listen, "--data", self.folder]
        self.process = subprocess.Popen(words, env={"OSMOS_ADMIN_TOKEN": self.ADMIN_TOKEN})
        self.url = wait_until(lambda: address.exists() and address.read_text())
        self.listen = self.url.removeprefix("http://")

    def crash(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.admin.close()
        self.ana.close()
        self.crash()
