import time
import tracemalloc

import pytest
from msgspec.structs import replace

from edge_runtime.common.events import Event
from edge_runtime.store.records import ShownMetre
from tests.support.cab import METRE_S, SERIAL, START_S, Cab, fault, metre_of

HOUR_S = 3600


def test_a_shift_adds_up(cab):
    cab.tell(fault("plc_quiet"), START_S + 13 * 3600)
    cab.tell(Event("plc_live", "info", "Back."), START_S + 14 * 3600)
    cab.tell(fault("disk_full"), START_S + 25 * 3600)
    report = cab.get("shift?back=1")
    assert (report["from_s"], report["under_way"]) == (START_S + 12 * 3600, False)
    assert (report["from_bored_m"], report["to_bored_m"]) == (24, 48)
    assert (report["from_m"], report["to_m"], report["models"]) == (12024, 12048, [str(SERIAL)])
    assert report["phase_s"] == {"idle": 4 * 3600, "steady": 8 * 3600, "unrecorded": 0}
    assert [told["event"]["code"] for told in report["events"]] == ["plc_quiet"]


def test_the_shift_under_way_counts_the_unfinished_metre_and_joins_warnings(cab):
    cab.bore(2, weak=True)
    cab.bore(1)
    cab.bore(1, weak=True)
    report = cab.get("shift")
    assert (report["under_way"], report["from_bored_m"], report["to_bored_m"]) == (True, 48, 64.37)
    spans = [(found["from_m"], found["to_m"]) for found in report["warnings"]]
    assert spans == [(12060, 12062), (12063, 12064)]
    assert report["phase_s"]["unrecorded"] == pytest.approx(METRE_S / 2, abs=5)


def test_a_metre_across_a_change_of_shift_is_shared_by_cutting_time(tmp_path):
    with Cab(tmp_path, metres=23) as cab:
        change_s, metre = START_S + 12 * 3600, metre_of(23)
        late = replace(metre.stretch, start_s=change_s - 900, end_s=change_s + 8300)
        cab.spend("steady", change_s - 900, change_s)
        cab.spend("idle", change_s, change_s + 3000)
        cab.store(ShownMetre(replace(metre, stretch=late)))
        cab.db.execute("DELETE FROM phases WHERE first > (SELECT max(first) - 2 FROM phases)")
        cab.spend("steady", change_s + 8000, change_s + 8300)
        cab.commit()
        cab.set(time_s=change_s + 8300, bored_m=24.0, chainage_m=12024.0)
        assert cab.get("shift?back=1")["to_bored_m"] == cab.get("shift")["from_bored_m"] == 23.75


def test_a_clock_at_1970_still_gives_a_report(cab):
    cab.set(time_s=90.0)
    assert cab.get("shift?back=3")["to_s"] < 0


def test_a_new_drive_leaves_earlier_sheets_as_they_were(cab):
    cab.bore(2, weak=True)
    cab.request("/api/notes", {"kind": "cutters_changed", "from_m": 12061})
    cab.bore(16)
    at_s = START_S + 25 * HOUR_S
    sheet = cab.get(f"shift?at_s={at_s}")
    assert (sheet["recorded_m"], len(sheet["warnings"]), len(sheet["notes"])) == (24, 1, 1)
    cab.new_drive(500.0)
    assert cab.get(f"shift?at_s={at_s}") == sheet
    cab.bore(20)
    assert cab.get(f"shift?at_s={at_s}") == sheet

    both = cab.get("shift?back=1")
    ends = [(part["drive"], part["from_m"], part["to_m"]) for part in both["drives"]]
    assert (both["recorded_m"], ends) == (24, [(1, 12072, 12078), (2, 500, 518)])
    assert cab.get("drives") == [{"drive": 1, "bored_m": 78}, {"drive": 2, "bored_m": 20.37}]
    assert cab.get("metre?drive=1")["metre"]["to_m"] == 12078
    assert [note["from_bored_m"] for note in cab.get("strip?drive=1")["notes"]] == [61]


def test_ground_that_was_not_recorded_is_shown_apart_on_both_sheets(tmp_path):
    with Cab(tmp_path, metres=12) as cab:  # until 12:00
        cab.metres += 18
        cab.bore(20)  # from 21:00
        day, night = cab.get("shift?back=2"), cab.get("shift?back=1")
    assert (day["recorded_m"], night["recorded_m"]) == (12, 18)
    assert (day["to_m"], night["from_m"]) == (12012, 12030)
    gap = {"from_s": START_S + 6 * HOUR_S, "to_s": START_S + 15 * HOUR_S, "length_m": 18}
    assert day["unrecorded"] == night["unrecorded"] == [gap]
    assert day["phase_s"]["unrecorded"] == 6 * HOUR_S
    assert day["utilisation"] == pytest.approx(2 / 3, abs=0.001)


def test_a_survey_correction_is_on_its_sheet_and_adds_no_ground(cab):
    cab.survey(-3)
    cab.bore(14)
    sheet = cab.get("shift?back=1")
    assert (sheet["recorded_m"], sheet["from_m"], sheet["to_m"]) == (24, 12048, 12069)
    assert sheet["drives"][0]["corrections"] == [
        {"bored_m": 60, "from_m": 12060, "to_m": 12057, "time_s": START_S + 30 * HOUR_S}
    ]
    assert cab.get("shift")["drives"][0]["corrections"] == []


@pytest.mark.parametrize("restarted", [False, True])
def test_a_note_saved_after_the_plc_went_off_is_in_the_shift_that_entered_it(tmp_path, restarted):
    with Cab(tmp_path, metres=23) as cab:
        off_s, then_s = START_S + 12 * HOUR_S - 60, time.monotonic() - 600
        cab.set(link="quiet", time_s=off_s, sample_at_s=then_s)
        if restarted:
            cab.set(sample_at_s=None, clock_offset_s=off_s - then_s)
        cab.request("/api/notes", {"kind": "cutters_changed", "from_m": 12023})
        (note,) = cab.get("shift")["notes"]
        assert note["time_s"] == pytest.approx(off_s + 600, abs=50)
        assert cab.get("shift?back=1")["notes"] == []


@pytest.mark.parametrize("back_metres", [2400, 100_000])
def test_after_a_clock_is_set_far_back_the_shift_reads_only_its_own_metres(tmp_path, back_metres):
    with Cab(tmp_path, metres=2400) as cab:
        cab.start_s -= back_metres // 24 * 24 * METRE_S
        cab.bore(10)
        cab.get("shift")
        tracemalloc.start()
        report = cab.get("shift")
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert (report["from_bored_m"], report["to_bored_m"]) == (2400, 2410.37)
    assert peak_bytes < 600_000
