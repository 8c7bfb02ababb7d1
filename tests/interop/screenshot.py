"""Makes the README's screenshot from a run of the incident example. CONTRIBUTING.md has the command."""

import tempfile
from pathlib import Path

from browser import chromium, incident, open_page
from sandbox import CHECKOUT, Sandbox


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        chromium() as browser,
        incident(Sandbox(Path(folder)), env={"WINDOW_S": "180"}) as (_, link),
    ):
        page = open_page(browser, link, viewport={"width": 1280, "height": 706}, device_scale_factor=1.5)
        page.get_by_text("detector contests maintenance").wait_for()
        page.screenshot(path=CHECKOUT / "docs/console.png")


if __name__ == "__main__":
    main()
