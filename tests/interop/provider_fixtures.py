"""The fixtures and the material that the tests of model agents share."""

import struct
import sys
import zlib
from pathlib import Path

import pytest

from provider_anthropic import Anthropic
from provider_ollama import Ollama
from provider_openai import OpenAI, Responses

EVERY_DIALECT = [Anthropic, OpenAI, Responses, Ollama]


@pytest.fixture(name="provider")
def provider_fixture(request, sandbox):
    with request.param(sandbox).serving() as server:
        yield server


def at(*kinds):
    """Runs a test once at each of these providers."""
    return pytest.mark.parametrize("provider", kinds, indirect=True, ids=lambda kind: kind.__name__.lower())


def plain_server(*habits):
    """The command of the MCP server that needs no SDK, and so starts at once."""
    return [sys.executable, "-S", str(Path(__file__).parent / "plain_server.py"), *habits]


def png(red, green, blue):
    """An image of one pixel."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 2, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes([0, red, green, blue])))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")
