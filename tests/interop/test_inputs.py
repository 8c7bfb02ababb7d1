"""Images and PDFs on their way to a model."""

import zlib

import pytest

from provider import Reply, call, in_turn
from provider_anthropic import Anthropic
from provider_fixtures import EVERY_DIALECT, at, plain_server, png
from provider_fixtures import provider_fixture as provider_fixture
from provider_ollama import Ollama
from provider_openai import OpenAI
from sandbox import OSMOS

LABEL = png(255, 0, 0)
SHELF = png(0, 0, 255)
NO_VISION = "An image is left out, because this model takes none"
DRAWING = b"0 0 1 rg 72 72 200 200 re f"


def compare_images(sandbox, provider):
    """One image comes from --in, and one from a tool that is called beside another."""
    (sandbox.repo / "label.png").write_bytes(LABEL)
    (sandbox.repo / "shelf.png").write_bytes(SHELF)
    provider.write_team(tools={"shop": plain_server()})
    calls = [("shop_photo", {}), ("shop_stock", {"part": "bolts"})]
    provider.script = in_turn(Reply(calls=calls), Reply("They differ."))
    return provider.run("Does the shelf match the label?", "--in", "label.png")


@at(*EVERY_DIALECT)
def test_images_from_the_inputs_and_from_a_tool_reach_the_model(sandbox, provider):
    compare_images(sandbox, provider)

    assert [prompt.images for prompt in provider.prompts] == [[LABEL], [LABEL, SHELF]]


@pytest.mark.parametrize(("provider", "refusals"), [(Ollama, 0), (OpenAI, 1)], indirect=["provider"])
def test_a_model_without_vision_gets_a_note_in_place_of_each_image(sandbox, provider, refusals):
    provider.has_vision = False

    report = compare_images(sandbox, provider)

    # Ollama lists what its model can do. OpenAI shows it only by refusing.
    assert len(provider.take_refusals()) == refusals
    last = provider.prompts[-1]
    assert last.images == []
    assert NO_VISION in last.heard[0]
    assert NO_VISION in last.results[0]
    assert report["result"] == "They differ."


def writing(line):
    return b"BT /F1 12 Tf 72 720 Td (%s) Tj ET" % line.encode("cp1252")


def pdf(*pages):
    """A PDF with a compressed stream of drawing commands for each page."""
    kids = b" ".join(b"%d 0 R" % (4 + 2 * n) for n in range(len(pages)))
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Kids [%s] /Count %d >>" % (kids, len(pages)),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ]
    for commands in map(zlib.compress, pages):
        page = b"/Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources << /Font << /F1 3 0 R >> >>"
        objects.append(b"<< %s /Contents %d 0 R >>" % (page, len(objects) + 2))
        objects.append(
            b"<< /Length %d /Filter /FlateDecode >>\nstream\n%s\nendstream" % (len(commands), commands)
        )

    file = b"%PDF-1.4\n"
    table = b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, content in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    trailer = b"trailer\n<< /Size %d /Root 1 0 R >>\nstartxref\n%d\n" % (len(objects) + 1, len(file))
    return file + table + trailer + b"%%EOF\n"


LEASE = pdf(writing("The rent of the café is 950 a month."), writing("Notice is due by 30 June."))


@at(Anthropic)
def test_the_text_of_each_page_of_a_pdf_reaches_the_model(sandbox, provider):
    (sandbox.repo / "lease.pdf").write_bytes(LEASE)
    provider.write_team()

    provider.run("What is the rent?", "--in", "lease.pdf")

    [prompt] = provider.prompts
    assert "The rent of the café is 950 a month." in prompt.text
    assert "Notice is due by 30 June." in prompt.text


@at(Anthropic)
def test_a_pdf_among_many_files_can_be_searched(sandbox, provider):
    (sandbox.repo / "papers").mkdir()
    (sandbox.repo / "papers/lease.pdf").write_bytes(LEASE)
    (sandbox.repo / "papers/diary.txt").write_text("Nothing happened today.\n" * 10_000)
    provider.write_team()
    provider.script = in_turn(call("grep", pattern="notice"), Reply("By 30 June."))

    provider.run("When must we tell the landlord?", "--in", "papers")

    [found] = provider.prompts[-1].results
    assert "lease.pdf" in found
    assert "Notice is due by 30 June." in found


@at(Anthropic)
@pytest.mark.parametrize(
    ("content", "cause"),
    [(pdf(DRAWING), "no text"), (LEASE[:200], "it is damaged")],
    ids=["no text", "damaged"],
)
def test_the_user_and_the_model_are_told_of_a_pdf_that_cannot_be_read(sandbox, provider, content, cause):
    (sandbox.repo / "lease.pdf").write_bytes(content)
    (sandbox.repo / "note.txt").write_text("The rent went up in May.")
    provider.write_team()

    ran = sandbox.run(OSMOS, "run", "team.toml", "What is the rent?", "--in", "lease.pdf", "--in", "note.txt")

    [warning] = [line for line in ran.stderr.splitlines() if line.startswith("Models can't read")]
    assert "lease.pdf" in warning
    assert cause in warning
    assert "panicked" not in ran.stderr
    [prompt] = provider.prompts
    assert "lease.pdf can't be read" in prompt.text
    assert "%PDF" not in prompt.text
    assert "The rent went up in May." in prompt.text
