"""A scripted agent that the official A2A SDK serves joins a team by its URL."""

import json
import subprocess
import sys
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import pytest

from sandbox import CHECKOUT, OSMOS, TOOLS, free_port, is_listening, on_loopback, wait_until

SDKS = {"1.0": [sys.executable, "a2a_new.py"], "0.3": [TOOLS / "a2a-0.3/bin/python", "a2a_old.py"]}


def write_team(sandbox, url, more=""):
    (sandbox.repo / "team.toml").write_text(f'preset = "open"\n[agents.remote]\na2a = "{url}"\n{more}')


@contextmanager
def serving(sandbox, sdk, port):
    """Gives the file in which the agent writes what it is sent."""
    (python, program), heard = SDKS[sdk], sandbox.home / "heard"
    words = [python, "-B", CHECKOUT / "tests/interop" / program, "serve", str(port)]
    with heard.open("w") as out, sandbox.start(*words, stdout=out):
        wait_until(lambda: is_listening(port), "the agent listens")
        yield heard


@contextmanager
def watching(sandbox, **options):
    with sandbox.start(OSMOS, "run", "team.toml", "--watch", **options) as run:
        wait_until(lambda: "remote" in sandbox.run(OSMOS, "status", "--admin", check=False).stdout, "it runs")
        yield run


@pytest.fixture(params=SDKS)
def heard(sandbox, request):
    port = free_port()
    write_team(sandbox, f"http://127.0.0.1:{port}")
    with serving(sandbox, request.param, port) as heard:
        yield heard


def run(sandbox, *goal, **options):
    return json.loads(sandbox.run(OSMOS, "run", "team.toml", *goal, "--json", check=False, **options).stdout)


def test_it_does_tasks_answers_requests_and_earns_a_record(sandbox, heard):
    with watching(sandbox):
        done, _ = [sandbox.admin("post", "task", title, "class=words") for title in ["hello", "Fail"]]
        sandbox.admin("post", "request", "are you there?", "--to", "remote")
        ends = ["task.done", "task.fail", "reply"]
        wait_until(lambda: all(sandbox.log(type) for type in ends), "it has answered all three")
        sandbox.admin("post", "task.verify", f"task={done}", "ok=true")
    [result], [failure], [reply] = [[event["body"] for event in sandbox.log(type)] for type in ends]
    assert (result["result"], failure["reason"], reply["text"]) == ("HELLO", "I can't.", "ARE YOU THERE?")
    [record] = json.loads(sandbox.admin("who", "words", "--json"))["agents"]
    assert (record["agent"], record["successes"], record["failures"]) == ("remote", 1, 1)


def test_it_is_sent_what_bears_on_its_task_and_none_of_the_teams_other_talk(sandbox, heard):
    with watching(sandbox):
        sandbox.admin("post", "claim", "text=the merger is on Friday")
        source = sandbox.admin("post", "claim", "text=the glossary says colour")
        sandbox.admin("post", "task", "Repeat", "--parent", source)
        wait_until(lambda: sandbox.log("task.done"), "the task is done")
    assert "glossary" in heard.read_text()
    assert "merger" not in heard.read_text()


def test_its_question_goes_to_a_human_and_a_resumed_run_sends_only_the_answer(sandbox, heard):
    assert run(sandbox, "Ask")["status"] == "stuck"
    [question] = sandbox.log("message")
    assert (question["needs_human"], question["body"]["text"]) == (True, "In which language?")
    sandbox.admin("answer", str(question["seq"]), "french")
    assert (run(sandbox)["result"], heard.read_text()) == ("FRENCH", "Ask\nfrench\n")


def test_a_cancellation_reaches_it(sandbox, heard):
    with watching(sandbox):
        task = sandbox.admin("post", "task", "Dawdle")
        wait_until(heard.read_text, "it has begun")
        sandbox.admin("post", "task.cancel", f"task={task}")
        wait_until(lambda: heard.read_text() == "Dawdle\ncancelled\n", "it is cancelled")


def test_while_it_is_down_it_takes_nothing_and_past_its_timeout_it_fails(sandbox):
    port = free_port()
    write_team(sandbox, f"http://127.0.0.1:{port}", "timeout_s = 3")
    with watching(sandbox, stderr=subprocess.PIPE) as running:
        sandbox.admin("post", "task", "Dawdle")
        assert any("is paused" in line for line in running.stderr)
        assert sandbox.log("task.take") == []
        with serving(sandbox, "1.0", port):
            [failure] = wait_until(lambda: sandbox.log("task.fail"), "it fails")
    assert "timeout_s" in failure["body"]["reason"]


def test_its_key_goes_to_no_other_origin(sandbox):
    asked = []

    class Card(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((self.path, self.headers["authorization"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"url": elsewhere}).encode())

        do_POST = do_GET

    with on_loopback(Card) as elsewhere, on_loopback(Card) as url:
        write_team(sandbox, url, 'key_env = "THEIRS"')
        assert "its key is not for" in run(sandbox, "hello", env={"THEIRS": "s3cret"})["reason"]
    assert asked == [("/.well-known/agent-card.json", "Bearer s3cret")]
