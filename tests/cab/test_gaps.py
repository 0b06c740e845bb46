"""The cab after an outage in which the machine bored on, and on a machine with no chainage."""

import math
import sqlite3

import pytest
from playwright.sync_api import expect

from edge_runtime.common.events import Event
from edge_runtime.store import reading
from edge_runtime.store.migrations import create_tables, migrate
from tests.support.cab import START_S, Cab, site_of


def test_an_unconfirmed_chainage_is_shown_and_takes_a_note(cab, page):
    cab.set(unconfirmed_m=12076.4)
    page.goto(f"{cab.screen.url}#notes")
    expect(page.locator("header .chainage")).to_have_text("Chainage, unconfirmed12+076.40")
    page.tap("[data-kind=cutters_changed]")
    page.tap("#save")
    expect(page.locator(".outcome")).to_have_text("Saved: Cutters changed, 12+076.4")
    cab.enter("live")
    cab.metres += 16
    cab.bore(3)
    assert cab.get("notes")["notes"][0]["from_bored_m"] == pytest.approx(76.4, abs=0.05)


def test_history_has_labels_all_along_five_outages(tmp_path, page):
    with Cab(tmp_path, metres=2) as cab:
        for _ in range(5):
            cab.metres += 21
            cab.bore(3)
        page.goto(f"{cab.screen.url}#history")
        page.get_by_text("All", exact=True).tap()
        expect(page.locator(".strip .tick")).to_contain_text(["12+000", "12+050", "12+100"])


def test_a_survey_is_on_the_sheet_of_its_own_time_and_in_the_list(tmp_path, page):
    with Cab(tmp_path, metres=24) as cab:  # until the change of shift
        at_s = START_S + 12 * 3600 - 120
        cab.tell(Event("chainage_entered", "info", "Entered.", {"bored_m": 24.0}), at_s)
        cab.survey(2)
        cab.bore(3)
        (survey,) = cab.get("shift?back=1")["drives"][0]["corrections"]
        assert (survey["time_s"], cab.get("shift")["drives"][0]["corrections"]) == (at_s, [])
        page.goto(f"{cab.screen.url}#notes")
        expect(page.locator(".survey")).to_contain_text("12+026.02026-01-01 17:58")


@pytest.mark.parametrize("face_m", [math.nan, 0.37])
def test_the_start_is_asked_for_and_entered_by_touch(tmp_path, page, face_m):
    (tmp_path / "baseline.csv").write_text("from,to,rock_class\n12000,12036,II\n12036,12200,IV\n")
    with Cab(tmp_path, metres=0, site=site_of(path=tmp_path / "site.toml")) as cab:
        cab.set(chainage_m=face_m)
        page.goto(cab.screen.url)
        expect(page.locator("#poorer")).to_have_text("Enter the face's chainage under Notes")
        page.tap("nav [href='#notes']")
        page.tap("[data-kind=survey]")
        for key in "12+09⌫10.5":
            page.tap(f"[data-key='{key}']")
        page.tap("#save")
        if face_m > 0:
            page.tap("#sure")
        expect(page.locator(".outcome")).to_contain_text("the face is at 12+010.5")
        assert cab.entered == [12010.5]


def test_format_3s_notes_and_late_metres_move_to_their_ground():
    """As it stored a gap from 12073.2 to 12089.2: the distance bored took that up 2 m late."""
    db = sqlite3.connect(":memory:")
    create_tables(db, 3)
    metres = [(n + 1, 12070 + n, 1) for n in range(3)]
    metres += [(3.23, 12073, 0.23), (4, 12089, 0.77), (5, 12090, 1), (22, 12091, 1), (23, 12092, 1)]
    db.executemany(
        "INSERT INTO metres(drive, number, bored_m, from_m, to_m, covered_m) VALUES (1,?,?,?,?,?)",
        [(n, end_m, at_m, at_m + 1, seen_m) for n, (end_m, at_m, seen_m) in enumerate(metres)],
    )
    db.executemany(
        "INSERT INTO notes(drive, kind, from_m, to_m, bored_m, from_bored_m, to_bored_m, entered_s)"
        " VALUES (1, 'mapping', ?, ?, ?, ?, ?, 0)",
        [
            (12075, 12085, 23, -6.77, 3.23),
            (12088, 12090.5, 4.6, 3.23, 4.5),
            (12070, 12072, 3, 0, 2),
        ],
    )
    db.execute("UPDATE metres SET start_s = 1000 * from_m, end_s = 1000 * to_m")
    db.commit()
    migrate(db)
    places = [(note.from_bored_m, note.to_bored_m) for note in reading.note_history(db, 1)]
    assert places == [(5, 15), (18, 20.5), (0, 2)]
    assert [metre.bored_m for metre in reading.ground(db, 1)[1]][3:] == [3.23, 20, 21, 22, 23]
