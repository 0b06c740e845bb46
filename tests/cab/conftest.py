import pytest
from playwright.sync_api import expect

from edge_runtime.cab import guard
from tests.support.browser import chromium
from tests.support.cab import Cab

expect.set_options(timeout=30_000)


@pytest.fixture
def cab(tmp_path):
    with Cab(tmp_path) as running:
        yield running


@pytest.fixture
def unpaced(monkeypatch):
    monkeypatch.setattr(guard, "REQUESTS_PER_S", 100_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    """A touch screen. A script error, or anything that the page's own policy blocks, fails."""
    context = browser.new_context(viewport={"width": 1024, "height": 768}, has_touch=True)
    opened, errors = context.new_page(), []
    opened.on("pageerror", lambda error: errors.append(error.stack))
    opened.on("console", lambda said: "Security Policy" in said.text and errors.append(said.text))
    yield opened
    context.close()
    assert not errors
