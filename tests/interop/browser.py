"""Real Chromium, and a run of the incident example for it to watch."""

import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from sandbox import CHECKOUT, OSMOS, TOOLS, wait_until

WIDE = {"width": 1280, "height": 800}
PHONE = {"width": 375, "height": 740}


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        # Chromium's own services would call home.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[offline])
        try:
            yield browser
        finally:
            browser.close()


def open_page(browser, link, **options):
    """A page in a profile of its own. Its `errors` are those of the browser's log."""
    page = browser.new_context(**({"viewport": WIDE} | options)).new_page()
    page.errors = []
    page.on("console", lambda said: page.errors.append(said.text) if said.type == "error" else None)
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    follow(page, link)
    return page


def follow(page, link):
    """A sign-in link takes a click."""
    page.goto(link)
    if "/sign-in/" in link:
        with page.expect_navigation():
            page.get_by_role("button", name="Sign in").click()


def serious_findings(page):
    page.evaluate((TOOLS / "npm/node_modules/axe-core/axe.min.js").read_text())
    found = page.evaluate("axe.run()")["violations"]
    serious = [it for it in found if it["impact"] in ("serious", "critical")]
    return [(page.url, it["id"], it["nodes"][0]["html"]) for it in serious]


@contextmanager
def incident(sandbox, *flags, env=None):
    """The running example, and the link that it prints."""
    log = sandbox.home / "run.log"
    words = [OSMOS, "run", str(CHECKOUT / "examples/incident"), "--attended", *flags]
    with log.open("w") as output, sandbox.start(*words, env=env, stdout=output, stderr=output) as run:
        yield run, wait_until(lambda: re.search(r"Console: (\S+)\n", log.read_text()), "it prints a link")[1]
