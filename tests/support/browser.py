"""Debian's Chromium, kept off the network."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright

from tests.support.programs import need

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
BOXES = """([selector, count]) => {
    const found = [...document.querySelectorAll(selector)];
    return found.length === count && found.map((one) => one.getBoundingClientRect().toJSON());
}"""


@contextlib.contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    need(program or "chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield browser
        browser.close()


def boxes(page, selector, count):
    """Found and measured in one step: between two, a live page may have replaced its elements."""
    return page.wait_for_function(BOXES, arg=[selector, count]).json_value()
