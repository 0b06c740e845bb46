"""Stops and their causes, cutter changes, and the sheet that they end up on."""

import subprocess

import pytest
from playwright.sync_api import expect

from edge_runtime.boring.records import Phase
from tests.support.browser import boxes
from tests.support.cab import METRE_S, START_S, fault

STOPPED_S = START_S + 60 * METRE_S  # 12:00, in mid-shift


def stand(cab, seconds, recorded_s=None):
    cab.spend("idle", STOPPED_S, STOPPED_S + (recorded_s or seconds))
    cab.commit()
    cab.set(phase=Phase.IDLE, time_s=STOPPED_S + seconds)


def caused_minutes(cab, query=""):
    hours = cab.get(f"shift{query}")["hours_by_cause"]
    return {name: round(60 * h) for name, h in hours.items() if name in cab.site.stops.causes}


def test_a_stop_is_offered_after_ten_minutes_and_also_with_the_logger_off(cab):
    stand(cab, 300)
    assert cab.get("stop") is None
    cab.set(link="quiet", time_s=STOPPED_S + 8 * 3600)  # into the next shift
    assert cab.get("stop")["from_s"] == STOPPED_S
    cab.request("/api/notes", {"kind": "stop", "cause": "breakdown"})
    assert caused_minutes(cab, "?back=1") == {"breakdown": 360}
    assert caused_minutes(cab) == {"breakdown": 120}


def test_a_stop_on_an_ended_drive_is_corrected_withdrawn_and_restored(cab):
    stand(cab, 3600)
    note = cab.request("/api/notes", {"kind": "stop", "cause": "breakdown"}).json["id"]
    cab.new_drive(500.0)
    for entry, causes in [
        ({"kind": "stop", "cause": "maintenance"}, {"maintenance"}),
        ({"kind": "withdrawn"}, set()),
        ({"kind": "stop", "cause": "breakdown"}, {"breakdown"}),
    ]:
        note = cab.request("/api/notes", entry | {"replaces": note}).json["id"]
        assert caused_minutes(cab, f"?at_s={STOPPED_S}").keys() == causes


@pytest.mark.parametrize(
    ("note", "code"),
    [
        ({"kind": "stop"}, "no_cause"),
        ({"kind": "stop", "cause": "boring"}, "no_cause"),
        ({"kind": "remark", "from_m": 12010, "cause": "other"}, "bad_request"),
        ({"kind": "cutters_changed", "from_m": 12010, "cutters": 57}, "cutters"),
    ],
)
def test_a_bad_cause_or_count_is_refused(cab, note, code):
    assert cab.request("/api/notes", note).json["code"] == code


def test_one_tap_answers_and_the_stop_can_be_corrected_and_split(cab, page):
    cab.enter("weak")
    stand(cab, 3600)
    page.goto(cab.screen.url)
    expect(page.locator("[data-cause]")).to_have_count(10)
    banner, offer = boxes(page, ".banner, .offer", 2)
    assert banner["y"] + banner["height"] < offer["y"]
    page.tap("[data-cause=other]")
    expect(page.locator(".offer")).to_contain_text("Stopped for 1 h 0 min: Other")
    assert caused_minutes(cab) == {"other": 60}

    page.tap("nav [href='#stops']")
    page.locator("#stop-list button").first.tap()
    page.tap("[data-cause=maintenance]")
    expect(page.locator("#stop-list b").first).to_have_text("Maintenance")
    page.tap("#split")
    page.tap("[data-minutes='-5']")
    page.tap("[data-cause=breakdown]")
    expect(page.locator("#stop-list b").first).to_have_text("Breakdown")
    assert list(caused_minutes(cab).items()) == [("breakdown", 35), ("maintenance", 25)]
    page.tap("#clear")
    expect(page.locator("#stop-list b").first).to_have_text("Maintenance")
    assert caused_minutes(cab) == {"maintenance": 60}


def test_the_offer_does_not_insist(cab, page):
    stand(cab, 3600)
    page.goto(cab.screen.url)
    page.tap("#not_now")
    page.tap("nav [href='#history']")
    with page.expect_response("**/api/stop"):
        page.tap("nav [href='#overview']")
    expect(page.locator(".strip .measure").first).to_be_visible()
    expect(page.locator(".offer")).to_be_empty()


def test_cutters_are_counted_and_the_metres_since_are_shown(cab, page):
    page.goto(f"{cab.screen.url}#notes")
    page.tap("[data-kind=cutters_changed]")
    for step in (5, -1):
        page.tap(f"[data-cutters='{step}']")
    page.tap("#save")
    expect(page.locator(".note b")).to_have_text("Cutters changed (4)")
    cab.bore(20)
    page.tap("nav [href='#overview']")
    expect(page.locator(".cutters")).to_have_text("20 m since the last cutter change")
    assert [cab.get(f"shift?back={n}")["since_cutters_m"] for n in (1, 2)] == [11.6, None]


def test_a_shift_with_two_drives_prints_on_one_page(cab, page, tmp_path):
    cab.request("/api/notes", {"kind": "cutters_changed", "from_m": 12055, "cutters": 3})
    cab.bore(2, weak=True)
    for number in range(6):
        cab.tell(fault("plc_quiet"), STOPPED_S + number)
    cab.new_drive(500.0)
    cab.bore(6)
    page.goto(f"{cab.screen.url}#shift")
    expect(page.locator(".sheet .strip")).to_have_count(2)
    page.pdf(path=tmp_path / "shift.pdf", format="Letter")
    printed = subprocess.check_output(["pdftotext", tmp_path / "shift.pdf", "-"], text=True)
    assert printed.count("\f") == 1 and "Time by cause" in printed
