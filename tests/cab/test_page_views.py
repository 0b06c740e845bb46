"""History, notes, diagnostics and the shift report, worked by touch in a real browser."""

import subprocess

import pytest
from playwright.sync_api import expect

from edge_runtime.store.notes import Note
from tests.support.cab import ASTRAY, MARKUP, SERIAL, Cab, fault, site_of


def view(page, cab, name):
    page.goto(f"{cab.screen.url}#{name}")
    expect(page.locator("#chainage")).to_be_visible()


def point(page, share):
    """On the strip log, that share of the way from its left axis to its right."""
    box = page.locator(".plot").bounding_box()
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
    expect(page.locator("#metre")).to_contain_text(str(SERIAL))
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
    assert line.get_attribute("d").count("M") == 2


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
        page.locator(".stepper").last.get_by_text("−1" if forward > 0 else "+1", exact=True).tap()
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
    assert cab.db.execute("SELECT kind FROM notes").fetchall() == [
        ("cutters_changed",),
        ("withdrawn",),
    ]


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
