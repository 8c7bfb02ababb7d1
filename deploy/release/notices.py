"""Writes the licences and notices of the crates that are built into `osmos`."""

import argparse
import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[2]
LEGAL = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
# Only the build uses this crate, but its data ends up in the binary.
VOCABULARY = "tiktoken-vocab-openai"
NOT_BUILT = {"benches", "examples", "test", "tests"}
RULE = "\n" + "=" * 100 + "\n"
PREFACE = """Third-party notices

Osmos is built with Rust's standard library (MIT OR Apache-2.0) and these crates, all unchanged. The source of
each is published under its name and version in Rust's package registry, and at the address given.
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", help="a target triple, or all")
    parser.add_argument("out", type=Path, help="the file to write")
    args = parser.parse_args()

    index, holders = [PREFACE], defaultdict(list)
    for crate in crates(args.target):
        name, texts = f"{crate['name']} {crate['version']}", legal_texts(crate)
        index.append(f"{name}: {crate['license'] or 'see below'}. {crate['repository'] or ''}".rstrip())
        if not texts:
            authors = ", ".join(crate["authors"]) or "its authors"
            index.append(f"    Copyright {authors}. It comes with no file, so the standard text applies.")
        for text in texts:
            holders[text].append(name)
    sections = [f"{', '.join(names)}\n\n{text}\n" for text, names in holders.items()]
    args.out.write_text(RULE.join(["\n".join(index) + "\n", *sections]), encoding="utf-8")


def crates(target: str) -> list[dict[str, Any]]:
    """`cargo metadata` alone would add those that only tests, or the operator, switch on."""
    tree = cargo("tree", "--package=osmos", "--edges=normal", f"--target={target}", "--prefix=none")
    built = set(re.findall(r"^(\S+) v(\S+)", tree, re.MULTILINE))
    known = json.loads(cargo("metadata", "--format-version=1"))["packages"]
    built |= {(crate["name"], crate["version"]) for crate in known if crate["name"] == VOCABULARY}
    return [crate for crate in known if crate["source"] and (crate["name"], crate["version"]) in built]


def legal_texts(crate: dict[str, Any]) -> list[str]:
    """From any depth, since a crate may bundle C under a licence of its own."""
    folder = Path(crate["manifest_path"]).parent
    paths = [folder / crate["license_file"]] if crate["license_file"] else []
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        if (
            path.is_file()
            and path.suffix != ".rs"
            and any(map(LEGAL.match, parts))
            and NOT_BUILT.isdisjoint(parts)
        ):
            paths.append(path)
    return list(dict.fromkeys(path.read_text(encoding="utf-8", errors="replace").strip() for path in paths))


def cargo(*words: str) -> str:
    return subprocess.check_output(
        ["cargo", *words, "--locked", "--color=never"], cwd=CHECKOUT, encoding="utf-8"
    )


if __name__ == "__main__":
    main()
