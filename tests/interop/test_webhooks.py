"""A webhook's signature, checked by the Standard Webhooks library."""

import json
from http.server import BaseHTTPRequestHandler

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from sandbox import on_loopback, wait_until


def test_a_delivery_verifies_and_one_that_is_changed_does_not(door):
    deliveries = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            deliveries.append((body, dict(self.headers)))
            self.send_response(204)
            self.end_headers()

    with on_loopback(Receiver) as url:
        [made] = json.loads(door.sandbox.admin("webhook", "mine", url, "--json"))["webhooks"]
        door.sandbox.admin("halt", "caf\u00e9 is on fire")
        [(body, headers)] = wait_until(lambda: deliveries, "it is delivered")

    receiver = Webhook(made["secret"])
    assert receiver.verify(body, headers)["data"]["event"]["body"]["reason"] == "caf\u00e9 is on fire"
    with pytest.raises(WebhookVerificationError):
        receiver.verify(body.replace(b"fire", b"time"), headers)
