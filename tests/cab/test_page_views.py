"""History, notes, diagnostics and the shift report, worked by touch in a real browser."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from edge_runtime.site.rock import Rock
from edge_runtime.store.notes import Note
from tests.support.browser import boxes
from tests.support.cab import ASTRAY, MARKUP, START_S, Cab, fault, site_of


def view(page, cab, name):
    page.goto(f"{cab.screen.url}#{name}")
    expect(page.locator("nav [aria-current]")).to_have_attribute("href", f"#{name}")
    expect(page.locator("#chainage")).to_be_visible()


def point(page, share):
    """On the strip log, that share of the way from its left axis to its right."""
    (box,) = boxes(page, ".plot", 1)
    return box["x"] + 64 + share * (box["width"] - 86.4), box["y"] + 200


def ticks(page):
    return page.locator(".strip .tick")


def test_history_zooms_from_the_whole_drive_to_one_metre(cab, page):
    cab.bore(2940)
    view(page, cab, "history")
    expect(page.locator(".key h2")).to_have_text("3000 m")
    expect(ticks(page).first).to_have_text("12+000")
    page.touchscreen.tap(*point(page, 0.5))
    expect(page.locator("#metre h2")).to_contain_text("13+")
    picked = page.inner_text("#metre h2")
    assert abs(float(picked[3:8]) - 500) < 10
    for _ in range(8):
        page.tap("#zoom_in")
    expect(page.locator(".key h2")).to_have_text("10 m")
    expect(page.locator(".strip .selected")).to_be_visible()
    expect(page.locator("#metre")).to_contain_text("made 2026-01-01")
    page.tap("#metre_after")
    expect(page.locator("#metre h2")).to_contain_text(f"{picked[-8:]} –")


def test_history_pans_by_dragging_and_zooms_by_pinching(cab, page):
    cab.bore(440)
    view(page, cab, "history")
    page.tap("#latest")
    expect(ticks(page).last).to_have_text("12+500")
    page.mouse.move(*point(page, 0.1))
    page.mouse.down()
    page.mouse.move(*point(page, 0.9), steps=5)
    page.mouse.up()
    expect(ticks(page).last).to_have_text("12+420")
    session = page.context.new_cdp_session(page)
    for kind, shares in (("Start", (0.4, 0.6)), ("Move", (0.3, 0.7)), ("End", ())):
        fingers = [dict(zip("xy", point(page, share), strict=True)) for share in shares]
        session.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers})
    expect(page.locator(".key h2")).to_have_text("50 m")
    expect(page.locator("#metre h2")).to_have_text("12+499.0 – 12+500.0")


def test_the_strip_leaves_a_gap_where_nothing_was_recorded(cab, page):
    cab.metres += 10
    cab.bore(10)
    view(page, cab, "overview")
    line = page.locator("[data-track=ucs_mpa] .estimate")
    expect(line).to_have_attribute("d", re.compile("^M[^M]+M[^M]+$"))


@pytest.mark.parametrize("forward", [1, -1])
def test_the_geologist_maps_a_stretch_and_corrects_it(tmp_path, page, forward):
    def stored():
        return [(n["from_m"], n["to_m"], n["rock_class"]) for n in cab.get("notes")["notes"]]

    with Cab(tmp_path, site=site_of(forward)) as cab:
        view(page, cab, "notes")
        page.tap("[data-kind=mapping]")
        page.tap("#save")
        expect(page.locator(".outcome")).to_have_text("Choose the class.")
        page.tap("[data-class=IV]")
        page.locator(".entry").last.get_by_text("−1" if forward > 0 else "+1", exact=True).tap()
        page.tap("#save")
        expect(page.locator(".outcome")).to_contain_text("Saved: Mapped class IV")
        ends_m = (12000 + forward * 50, 12000 + forward * 59)
        assert stored() == [(*ends_m, "IV")]

        page.tap(".note button")
        page.tap("[data-class=III]")
        page.tap("#save")
        expect(page.locator(".note b")).to_have_text(["Mapped class III"])
        assert stored() == [(*ends_m, "III")]

        page.tap("[data-kind=mapping]")
        assert float(page.input_value("#from").replace("+", "")) == ends_m[1]
        page.tap("nav [href='#overview']")
        expect(page.locator(".cell-name.mapped")).to_have_text(["III"])


def test_the_operator_marks_a_cutter_change_in_two_touches_and_can_take_it_back(cab, page):
    view(page, cab, "notes")
    page.tap("[data-kind=cutters_changed]")
    page.dblclick("#save")
    expect(page.locator(".note p")).to_have_text(["12+060.4"])
    page.tap(".note button")
    page.tap("#remove")
    expect(page.locator(".note")).to_have_count(0)
    page.tap("#undo")
    expect(page.locator(".note p")).to_have_text(["12+060.4"])
    page.tap(".note button")
    page.tap("#remove")
    page.tap(".removed button")
    expect(page.locator(".note")).to_have_count(1)
    kinds = [kind for (kind,) in cab.db.execute("SELECT kind FROM notes")]
    assert kinds == ["cutters_changed", *["withdrawn", "cutters_changed"] * 2]


def test_a_likely_slip_is_asked_about_first(cab, page):
    view(page, cab, "notes")
    page.tap("[data-kind=mapping]")
    page.tap("[data-class=IV]")
    page.fill("#from", "11+050")
    page.dblclick("#save", force=True)
    expect(page.locator(".outcome")).to_have_text("That stretch is 1010 m long. Is that right?")
    page.fill("#to", "11+060")
    page.tap("#save")
    expect(page.locator(".outcome")).to_contain_text("1000 m behind the face")
    assert cab.get("notes")["notes"] == []
    page.tap("#sure")
    expect(page.locator(".note p")).to_have_text(["11+050.0 – 11+060.0"])


def test_an_overlap_is_warned_of_and_listed(cab, page):
    cab.submit_note(Note("mapping", 12040, 12055, "II"))
    view(page, cab, "notes")
    page.tap("[data-kind=mapping]")
    page.tap("[data-class=IV]")
    page.fill("#from", "12045")
    page.fill("#to", "12050")
    where = "12+045.0 – 12+050.0"
    expect(page.locator(".outcome")).to_have_text(f"This overrides class II on {where}.")
    page.tap("#save")
    expect(page.locator(".overridden")).to_have_text(f"Overridden by IV on {where}")
    page.locator(".note button").last.tap()
    expect(page.locator(".outcome")).to_have_text(f"The later class IV stands on {where}.")
    page.fill("#text", "granite")
    page.tap("#save")
    expect(page.locator(".note").last).to_contain_text("corrected")
    page.tap("nav [href='#history']")
    expect(page.locator(".cell-name.mapped")).to_have_text(["II", "IV", "II"])


def test_a_note_that_another_screen_has_corrected_says_so(cab, page):
    first = cab.submit_note(Note("blocky_ground", 12010, 12010))
    view(page, cab, "notes")
    page.tap(".note button")
    cab.submit_note(Note("blocky_ground", 12011, 12011, replaces=first))
    page.tap("#save")
    expect(page.locator(".outcome")).to_contain_text("another screen")


def test_the_form_follows_the_face_until_touched_and_survives_a_look_elsewhere(cab, page):
    view(page, cab, "notes")
    page.tap("[data-kind=blocky_ground]")
    expect(page.locator("#from")).to_have_value("12+060.4")
    cab.set(link="quiet", bored_m=60.81, chainage_m=12060.81)
    expect(page.locator("#from")).to_have_value("12+060.8")
    page.get_by_text("−1", exact=True).tap()
    page.fill("#text", "slabs")
    page.tap("#hour_earlier")
    cab.changes = {}
    cab.bore(2)
    page.tap("nav [href='#history']")
    expect(page.locator("#chainage")).to_have_text("12+062.37")
    page.tap("nav [href='#notes']")
    page.tap("#save")
    expect(page.locator(".note")).to_contain_text("12+059.8slabs2026-01-02 11:15")


def test_the_form_offers_the_sites_classes_and_takes_a_survey(tmp_path, page):
    with Cab(tmp_path, site=site_of(rock=Rock(classes=("A", "B", "C"), weak_from="C"))) as cab:
        view(page, cab, "notes")
        page.tap("[data-kind=mapping]")
        expect(page.locator("[data-class]")).to_have_text(["A", "B", "C"])
        page.tap("[data-kind=survey]")
        for key in "12160.4":
            page.tap(f"[data-key='{key}']")
        page.tap("#save")
        page.tap("#sure")
        expect(page.locator(".outcome")).to_have_text("Saved: the face is at 12+160.4")
        assert cab.entered == [12160.4]


def test_two_notes_at_one_chainage_are_both_drawn_and_listed(cab, page):
    for kind in ("cutters_changed", "blocky_ground"):
        cab.submit_note(Note(kind, 12059.5, 12059.5))
    for name in ("shift", "history"):
        view(page, cab, name)
        expect(page.locator(".flag-mark.noted")).to_have_text(["●", "■"])
    lower, upper = boxes(page, ".flag.noted", 2)
    assert lower["y"] - upper["y"] >= 15
    expect(page.locator("#metre .typed b")).to_have_text(["Cutters changed", "Blocky ground"])
    expect(page.locator("#metre")).to_contain_text("made 2026-01-01 00:00")


def test_a_correction_is_on_the_strip_and_on_the_sheet(cab, page):
    cab.submit_note(Note("cutters_changed", 12058.5, 12058.5, bored_m=59))
    cab.survey(-3)
    cab.bore(6)
    view(page, cab, "shift")
    expect(page.locator(".apart")).to_have_text(
        "2026-01-02 12:00 Survey correction of −3 m: 12+060.0 became 12+057.0."
    )
    expect(page.locator(".flag-mark.noted")).to_have_text(["−3 m", "●"])


def test_history_keeps_the_picked_metre_in_view_and_opens_earlier_drives(cab, page):
    cab.new_drive(500.0)
    cab.bore(20)
    view(page, cab, "history")
    expect(page.locator("#metre h2")).to_have_text("0+519.0 – 0+520.0")
    page.tap("#drive")
    expect(page.locator("#drive")).to_have_text("Drive 1")
    expect(page.locator("#metre h2")).to_have_text("12+059.0 – 12+060.0")
    for name in ("zoom_in", "zoom_in", "pan_back"):
        page.tap(f"#{name}")
    page.touchscreen.tap(*point(page, 0.97))
    expect(page.locator("#metre h2")).to_have_text("12+054.0 – 12+055.0")
    page.tap("#metre_after")
    expect(page.locator("#metre h2")).to_have_text("12+055.0 – 12+056.0")
    expect(page.locator(".strip .selected")).to_be_visible()


def test_another_length_of_shift_keeps_the_date(cab, page):
    cab.bore(200)
    view(page, cab, "shift")
    times = page.locator("#shift-times")
    expect(times).to_contain_text("2026-01-06 06:00 –")
    for _ in range(6):
        page.tap("#shift_before")
    for end in ("2026-01-03 18:00", "2026-01-03 14:00", "2026-01-04 06:00"):
        expect(times).to_contain_text(f"2026-01-03 06:00 – {end}")
        page.tap("#shift_length")
    page.tap("#language")
    expect(page.locator(".sheet .heading")).to_contain_text("班报 · TBM 22026-01-03 06:00")


def test_chainage_is_read_as_people_type_it(cab, page):
    view(page, cab, "notes")
    for typed in ("12034.5", "DK12+34,5", " 12 + 034.5", "１２０３４．５"):
        page.tap("[data-kind=blocky_ground]")
        page.fill("#from", typed)
        page.tap("#save")
        expect(page.locator(".outcome")).to_have_text("Saved: Blocky ground, 12+034.5")
    for typed, said in (("", "Write the"), ("12,034", "Write the"), ("13000", "not been bored")):
        page.tap("[data-kind=blocky_ground]")
        page.fill("#from", typed)
        page.tap("#save")
        expect(page.locator(".outcome")).to_contain_text(said)


def test_a_note_that_was_not_stored_says_so_and_stays_in_the_form(cab, page):
    cab.stores_notes = False
    view(page, cab, "notes")
    page.tap("[data-kind=blocky_ground]")
    page.fill("#text", "slabs at the crown")
    page.tap("#save")
    expect(page.locator(".outcome")).to_contain_text("Not saved")
    cab.stores_notes = True
    page.tap("#save")
    expect(page.locator(".note")).to_contain_text("slabs at the crown")


def test_a_viewer_who_may_not_write_is_offered_no_form(cab, page):
    cab.submit_note(Note("blocky_ground", 12010, 12010))
    page.set_extra_http_headers({"Via": "1.1 proxy"})
    view(page, cab, "notes")
    expect(page.locator(".note")).to_have_count(1)
    expect(page.locator(".form")).to_contain_text("only on the cab's own screen")
    expect(page.locator("main button")).to_have_count(0)


def test_notes_names_and_events_stay_text(cab, page):
    cab.submit_note(Note("blocky_ground", 12055, 12055, text=MARKUP))
    cab.tell(fault("channel_no_value", channel=MARKUP), cab.live().time_s)
    cab.enter("everything")
    for name in ("overview", "notes", "shift", "diagnostics"):
        page.goto(f"{cab.screen.url}?language=zh#{name}")
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.evaluate("[window.ran, document.images.length]") == [None, 0]


def test_diagnostics_put_the_fault_and_the_bad_channels_first(cab, page):
    cab.tell(fault("usb_unreadable", cause="ntfs"), cab.live().time_s)
    cab.set(refused=("torque",))
    view(page, cab, "diagnostics")
    rows = page.locator("#channels tr")
    expect(rows.nth(0)).to_contain_text("Refused")
    expect(rows.nth(1).locator("td")).to_have_text(
        ["oil_temperature", "4", "95 °C", "Out of limits"]
    )
    expect(page.locator(".facts")).to_contain_text("86400, with 3 lost and 0 missed")
    expect(page.locator(".facts")).to_contain_text("GB free")
    expect(page.locator("#events")).to_contain_text("usb_unreadable")
    cab.set(channel_faults=(ASTRAY,))
    expect(rows.nth(0).locator("td")).to_have_text(["oil_temperature", "4", "95 °C", "At fault"])
    expect(page.locator(".state")).not_to_contain_text("show no fault")
    cab.enter("no_plc")
    expect(page.locator(".state")).to_contain_text("Check the cable")
    expect(page.locator("#channels tr.ok")).to_have_count(0)


def test_the_shift_report_prints_on_one_light_page(cab, page, tmp_path):
    cab.bore(2, weak=True)
    cab.submit_note(Note("cutters_changed", 12055, 12055, text="centre cutters"))
    page.goto(f"{cab.screen.url}?theme=dim#shift")
    expect(page.locator("#shift_bored")).to_have_text("14.4 m")
    page.emulate_media(media="print")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.pdf(path=tmp_path / "shift.pdf", format="A4")
    printed = subprocess.check_output(
        ["pdftotext", "-layout", tmp_path / "shift.pdf", "-"], text=True
    )
    for words in (
        "14.4 m",
        "4 h 40 min",
        "Weak ground 12+060.0 – 12+062.0",
        "centre cutters",
        "UCS",
    ):
        assert words in " ".join(printed.split())
    assert (printed.count("\f"), "Diagnostics" in printed) == (1, False)
    page.emulate_media(media="screen")
    page.tap("#shift_before")
    expect(page.locator("#shift_bored")).to_have_text("24.0 m")
    page.tap("#shift_length")
    expect(page.locator("#shift_bored")).to_have_text("16.0 m")


def test_a_shift_outside_the_records_is_not_known(tmp_path, page):
    with Cab(tmp_path, metres=12) as cab:  # half a shift
        cab.set(time_s=START_S + 13 * 3600)
        assert [cab.get(f"shift?back={n}")["bored_known"] for n in range(3)] == [False, True, False]
        page.goto(f"{cab.screen.url}#shift")
        figures = page.locator("#shift_bored, #shift_boring, #utilisation")
        expect(figures).to_have_text(["Not known"] * 3)
