"""Splits text into `o200k_base` tokens, by byte pair encoding.

The vocabulary is the one that Cargo fetched to build Osmos. Where there is none, a token is 3.5 bytes.
"""

import base64
import gzip
import math
import os
import re
from functools import cache
from pathlib import Path

CARGO = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
VOCABULARY = next(CARGO.glob("registry/src/*/bpe-openai-*/data/o200k_base.tiktoken.gz"), None)
UNIT = "o200k tokens" if VOCABULARY else "tokens of 3.5 bytes"

# No token crosses the edge of one of these pieces. The pattern is exact for ASCII.
WORD = r"[^\r\nA-Za-z0-9]?(?:[A-Z]*[a-z]+|[A-Z]+)(?i:'(?:s|t|re|ve|m|ll|d))?"
PIECE = re.compile(WORD + r"|[0-9]{1,3}| ?[^\sA-Za-z0-9]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+")


def tokens(text):
    if VOCABULARY:
        return [token for piece in PIECE.findall(text) for token in merged(piece.encode())]
    data = text.encode()
    return [data[int(n * 3.5) : int((n + 1) * 3.5)] for n in range(math.ceil(len(data) / 3.5))]


@cache
def count(text):
    return len(tokens(text))


@cache
def ranks():
    lines = map(bytes.split, gzip.decompress(VOCABULARY.read_bytes()).splitlines())
    return {base64.b64decode(token): int(rank) for token, rank in lines}


@cache
def merged(piece):
    """Joins the two neighbours whose token has the lowest rank, until no two make a token."""
    if piece in ranks():
        return [piece]
    parts = [bytes([byte]) for byte in piece]
    while len(parts) > 1:
        rank, at = min((ranks().get(parts[n] + parts[n + 1], math.inf), n) for n in range(len(parts) - 1))
        if rank == math.inf:
            break
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
    return parts
