"""The official MCP conformance suite, against the HTTP door."""

import http.client
import json
import re
from contextlib import closing
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

import pytest

from sandbox import TIMEOUT_S, on_loopback

# Each scenario that applies, with the protocol versions that the suite has it for.
RUN = {
    "server-initialize": ["2025-06-18", "2025-11-25"],
    "ping": ["2025-06-18", "2025-11-25"],
    "tools-list": ["2025-06-18", "2025-11-25", "2026-07-28"],
    "dns-rebinding-protection": ["2025-11-25", "2026-07-28"],
    "server-stateless": ["2026-07-28"],
    "http-header-validation": ["2026-07-28"],
    "caching": ["2026-07-28"],
    "input-required-result-unsupported-methods": ["2026-07-28"],
}

# Within those, the checks that can't be made. Every other check must succeed.
CHECKS_LEFT_OUT = {
    "they call the suite's own fixture tools": """
        sep-2575-server-rejects-undeclared-capability sep-2575-missing-capability-http-400
        sep-2575-http-server-no-independent-requests-on-stream sep-2575-server-no-log-without-loglevel
    """,
    "Osmos offers no subscriptions": """
        sep-2575-server-sends-subscription-ack sep-2575-server-tags-subscription-id
        sep-2575-server-honors-notification-filter sep-2575-server-sends-prompts-list-changed-on-subscription
        sep-2575-server-sends-tools-list-changed-on-subscription
    """,
    "Osmos offers no prompts or resources": """
        sep-2549-prompts-list-caching-hints sep-2549-resources-list-caching-hints
        sep-2549-resources-templates-list-caching-hints sep-2549-resources-read-caching-hints
    """,
}

LEFT_OUT = {
    "they need the suite's own fixture tools": """
        tools-call-simple-text tools-call-image tools-call-audio tools-call-embedded-resource
        tools-call-mixed-content tools-call-error tools-call-with-progress json-schema-2020-12
        http-custom-header-server-validation
    """,
    "they need a session id, which is optional, and which the door doesn't issue": """
        server-session-lifecycle server-sse-polling server-sse-multiple-streams
    """,
    "Osmos offers no resources": """
        resources-list resources-read-text resources-read-binary resources-templates-read resources-subscribe
        resources-unsubscribe sep-2164-resource-not-found
    """,
    "Osmos offers no prompts, and so no completions": """
        prompts-list prompts-get-simple prompts-get-with-args prompts-get-embedded-resource
        prompts-get-with-image completion-complete
    """,
    "Osmos offers no logging": "logging-set-level tools-call-with-logging",
    "they need fixtures that ask the client for sampling, elicitation or roots, which Osmos never does": """
        tools-call-sampling tools-call-elicitation elicitation-sep1034-defaults elicitation-sep1330-enums
        input-required-result-basic-elicitation input-required-result-basic-sampling
        input-required-result-basic-list-roots input-required-result-request-state
        input-required-result-multiple-input-requests input-required-result-multi-round
        input-required-result-missing-input-response input-required-result-non-tool-request
        input-required-result-result-type input-required-result-tampered-state
        input-required-result-capability-check input-required-result-ignore-extra-params
        input-required-result-validate-input
    """,
    "Osmos doesn't offer MCP's tasks extension": """
        tasks-lifecycle tasks-capability-negotiation tasks-wire-fields tasks-request-state-removal
        tasks-mrtr-input tasks-request-headers tasks-dispatch-and-envelope tasks-status-notifications
        tasks-required-task-error tasks-mrtr-composition
    """,
    "Osmos doesn't offer MCP's skills extension": """
        sep-2640-skills-directory sep-2640-skills-enumeration sep-2640-skills-manifest
    """,
}


def names(by_reason):
    return " ".join(by_reason.values()).split()


@pytest.fixture
def url(door):
    """The suite can't send a token, so a proxy adds it. All else passes as it is, Host and Origin too."""
    target = urlsplit(door.url)

    class Proxy(BaseHTTPRequestHandler):
        def relay(self):
            with closing(http.client.HTTPConnection(target.netloc, timeout=TIMEOUT_S)) as server:
                server.putrequest(self.command, self.path, skip_host=True, skip_accept_encoding=True)
                for header in [*self.headers.items(), ("Authorization", f"Bearer {door.token}")]:
                    server.putheader(*header)
                server.endheaders(self.rfile.read(int(self.headers.get("Content-Length", 0))))
                reply = server.getresponse()
                self.send_response_only(reply.status)
                for name, value in reply.getheaders():
                    if name.lower() not in ("connection", "transfer-encoding"):
                        self.send_header(name, value)
                self.send_header("Connection", "close")
                self.end_headers()
                self.wfile.write(reply.read())

        do_GET = do_POST = do_DELETE = relay

    with on_loopback(Proxy) as address:
        yield address + target.path


def test_every_scenario_is_either_run_or_left_out_for_a_reason(sandbox):
    listing = sandbox.run("conformance", "list", "--server").stdout
    scenarios = dict(re.findall(r"^  - (\S+) \[(.*)\]$", listing, re.MULTILINE))

    assert len(scenarios) == listing.count("  - ")
    assert sorted(scenarios) == sorted([*RUN, *names(LEFT_OUT)])
    assert {name: scenarios[name].split(",") for name in RUN} == RUN


@pytest.mark.parametrize(("scenario", "version"), [(name, each) for name in RUN for each in RUN[name]])
def test_the_door_conforms(sandbox, url, tmp_path, scenario, version):
    results = tmp_path / "results"
    flags = ["--url", url, "--scenario", scenario, "--spec-version", version, "--output-dir", results]

    # Its exit code counts the checks that are left out, so its report decides.
    ran = sandbox.run("conformance", "server", *flags, check=False)

    reports = list(results.glob("*/checks.json"))
    assert len(reports) == 1, ran.stdout + ran.stderr
    checks = [check for check in json.loads(reports[0].read_text()) if check["status"] != "INFO"]
    checks = [check for check in checks if check["id"] not in names(CHECKS_LEFT_OUT)]
    assert checks
    assert [check for check in checks if check["status"] != "SUCCESS"] == []
