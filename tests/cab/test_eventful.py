"""What must hold of any drive, whatever befalls it."""

import pytest

from edge_runtime.boring.records import SLICE_M
from edge_runtime.cab.shift import ShiftQuery, shift_report
from edge_runtime.cab.strip import DriveView
from edge_runtime.store import connection
from edge_runtime.store.export import write_export
from edge_runtime.store.export_reader import read_exports
from tests.support.eventful import SPEED_MM_MIN, eventful_drive

NEAR_M = 0.15


@pytest.fixture(scope="module", params=range(6))
def made(request, tmp_path_factory):
    return eventful_drive(tmp_path_factory.mktemp("eventful"), request.param)


def sheets(made, hours, start_hour):
    with connection.connect(made.state) as db:
        found = []
        while not found or found[-1].from_s > made.first_s:
            asked = ShiftQuery(hours, start_hour, back=len(found))
            found.append(shift_report(db, made.site, made.live, asked))
    return found


@pytest.mark.parametrize(("hours", "start_hour"), [(6, 1), (6, 4), (24, 0)])
def test_shifts_add_up_to_the_drive_and_hours_to_the_shift(made, hours, start_hour):
    shifts = sheets(made, hours, start_hour)
    slack_m = NEAR_M * len(made.happened) ** 0.5 + SLICE_M * made.happened.count("walk")
    gaps = {gap for shift in shifts for gap in shift.unrecorded}
    apart = [g for g in gaps if not any(s.from_s <= g.from_s and g.to_s < s.to_s for s in shifts)]
    assert sum(gap.length_m for gap in gaps) == pytest.approx(made.unseen_m, abs=slack_m)
    total_m = sum(shift.bored_m for shift in shifts) + sum(gap.length_m for gap in apart)
    assert total_m == pytest.approx(made.bored_m, abs=slack_m)
    for shift in shifts:
        length_h = (min(shift.to_s, made.live.time_s) - shift.from_s) / 3600
        assert sum(shift.hours_by_cause.values()) == pytest.approx(length_h, abs=0.02)
        if "clock" not in made.happened:  # which has two hours pass as one
            most_m = 1.1 * SPEED_MM_MIN * 0.06 * shift.hours_by_cause["boring"]
            assert shift.recorded_m <= most_m + slack_m


def test_each_note_is_on_the_ground_that_was_typed_in_the_cab_and_in_the_export(made, tmp_path):
    exported = read_exports([write_export(made.state, made.site, tmp_path).folder])
    in_export = {note.id: note for drive in exported for note in drive.notes}
    assert made.notes
    with connection.connect(made.state) as db:
        for key, (drive, true_m) in made.notes.items():
            (note,) = (n for n in DriveView(db, made.site, made.live, drive).history if n.id == key)
            for one in note, in_export[key]:
                assert [one.from_bored_m, one.to_bored_m] == pytest.approx(true_m, abs=NEAR_M)
