import os
import signal
import sys
import tempfile
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
HOME = tempfile.TemporaryDirectory(prefix="osmos-home-")
KEPT = ("PATH", "LANG", "TMPDIR", "OSMOS_BINARY", "PYTHONDONTWRITEBYTECODE")

# Frameworks read the environment as they are imported, so this can't wait for a fixture.
for name in os.environ.keys() - set(KEPT):
    del os.environ[name]
os.environ.setdefault("OSMOS_BINARY", str(CHECKOUT / "target/debug/osmos"))
os.environ["HOME"] = HOME.name
# A shell's background job ignores Ctrl-C, and so would every process that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)

import provider  # noqa: E402
from scripted_model import NO_TELEMETRY  # noqa: E402

os.environ.update(NO_TELEMETRY, OPENAI_AGENTS_DISABLE_TRACING="1", PYDANTIC_AI_NO_VERSION_CHECK="1")
pytest.register_assert_rewrite("contract", "stage", "pages")


strays = []


def stay_on_loopback(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1", "localhost"):
        strays.append(arguments[0])
        raise OSError("the tests talk only to servers that they started")


sys.addaudithook(stay_on_loopback)


@pytest.fixture(autouse=True)
def nothing_calls_home():
    """Telemetry swallows its errors, so a blocked call has to be looked for."""
    yield
    assert not strays


def pytest_unconfigure():
    HOME.cleanup()


@pytest.fixture
def script(monkeypatch):
    script = provider.Script()
    with provider.serve(script) as env:
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        yield script


@pytest.fixture
def ana(osmos_medium):
    return osmos_medium.client("ana")


@pytest.fixture
def bo(osmos_medium):
    return osmos_medium.client("bo")


@pytest.fixture
def admin(osmos_medium):
    return osmos_medium.admin
