"""How soon the cab page opens a long history, and how soon it withdraws an estimate.

python -m benchmarks.cab
"""

import random
import statistics
import tempfile
import time
from pathlib import Path

from tests.support.browser import chromium
from tests.support.cab import Cab
from tests.support.cab_service import boring_machine, mishaps

OPENINGS = 7
MISHAPS_EACH = 3
_UNTIL = """([selector, wanted]) => new Promise((done) => {
    const look = () => !!document.querySelector(selector) === wanted
        ? requestAnimationFrame(() => setTimeout(done)) : setTimeout(look, 10);
    look();
})"""


def history_s(browser, metres):
    """From the touch on History until the whole drive is painted."""
    with tempfile.TemporaryDirectory() as folder, Cab(Path(folder), metres) as cab:
        page, times_s = browser.new_page(viewport={"width": 1280, "height": 800}), []
        page.goto(cab.screen.url)
        for _ in range(OPENINGS):
            page.evaluate(_UNTIL, [".overview .band", True])
            began_s = time.monotonic()
            page.evaluate("location.hash = 'history'")
            page.evaluate(_UNTIL, [".history .strip .band", True])
            times_s.append(time.monotonic() - began_s)
            page.evaluate("location.hash = 'overview'")
        page.close()
    return statistics.median(times_s)


def print_withdrawals(browser):
    chance = random.Random(0)
    with (
        tempfile.TemporaryDirectory() as folder,
        boring_machine(Path(folder), poll_interval_s=1.0) as (service, plc, _),
    ):
        page = browser.new_page()
        page.goto(service.url)
        for name, (cause, end, _) in mishaps(service, plc).items():
            times_s = []
            for _ in range(MISHAPS_EACH):
                page.evaluate(_UNTIL, ["#now-ucs_mpa .value", True])
                time.sleep(2 + chance.random())  # at any point of the polling cycle
                began_s = time.monotonic()
                cause()
                page.evaluate(_UNTIL, [".value", False])
                times_s.append(time.monotonic() - began_s)
                end()
            print(f"{name}: withdrawn after {min(times_s):.1f} to {max(times_s):.1f} s at 1 Hz")


if __name__ == "__main__":
    with chromium() as started:
        short_s, long_s = (history_s(started, metres) for metres in (2000, 20_000))
        print(f"History of 20 km: {long_s:.2f} s, {long_s / short_s:.1f} times that of 2 km")
        print_withdrawals(started)
