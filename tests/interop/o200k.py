"""Splits text into `o200k_base` tokens, by byte pair encoding.

The vocabulary is the one that the build of Osmos wrote. Where there is none, a token is 3.5 bytes.
"""

import math
import re
import struct
from functools import cache
from itertools import pairwise
from pathlib import Path

VOCABULARY = next(Path(__file__).parents[2].glob("target/*/build/osmos-tokens-*/out/bytes"), None)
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
    data = VOCABULARY.read_bytes()
    ends = [end for (end,) in struct.iter_unpack("<I", VOCABULARY.with_name("ends").read_bytes())]
    return {data[start:end]: rank for rank, (start, end) in enumerate(pairwise(ends))}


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
