"""What must hold of the ground report on any drive, however it is cut into periods."""

from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
import pytest

from edge_runtime.boring.records import SLICE_M
from edge_runtime.cab.shift import ShiftQuery, shift_report
from edge_runtime.store import connection
from edge_runtime.store.export import write_export
from tests.support.eventful import SPEED_MM_MIN, eventful_drive
from trainer.library.report import report
from trainer.logs.drive import read_drive

NEAR_M = 0.4


def near(value, within=0.005):
    return pytest.approx(value, abs=within)


def total(rows, column):
    return sum(row[column] or 0 for row in rows)


@pytest.mark.parametrize("seed", [0, 1, 2, 4, 12])  # 12 ends a period in a repeated hour
def test_periods_add_up_and_agree_with_the_cab(tmp_path, seed):
    made = eventful_drive(tmp_path, seed)
    stick = write_export(made.state, made.site, tmp_path / "stick").folder
    (tender := tmp_path / "tender.csv").write_text("from,to,rock_class\n0,20000,II\n")

    def between(*ends_s):
        from_, to = [datetime.fromtimestamp(at_s, UTC) for at_s in ends_s] or (None, None)
        return report(
            stick, site=made.site.path, baseline=tender, from_=from_, to=to, shift_hours=6
        )

    whole = between()
    assert whole["bored_m"] == near(made.bored_m, NEAR_M)
    assert whole["unrecorded_m"] == near(made.unseen_m, NEAR_M)
    assert whole["walked_m"] == near(made.walked_m, NEAR_M)
    told = [e for e in read_drive([stick], made.site).findings if e.code == "ground_unrecorded"]
    assert total([event.details for event in told], "length_m") == near(whole["unrecorded_m"])

    cuts_s = np.sort(np.random.default_rng(seed).uniform(made.first_s + 60, made.last_s, 2)).round()
    edges_s = [made.first_s - 60, *cuts_s, made.last_s + 60]
    parts = [between(*ends_s) for ends_s in pairwise(edges_s)]
    apart = {(g["from_m"], g["length_m"]) for p in parts for g in p["unrecorded"] if not g["own"]}
    assert total(parts, "bored_m") + sum(m for _, m in apart) == near(whole["bored_m"])
    for found, length_s in zip(parts, np.diff(edges_s), strict=True):
        for key in ("hours_by_cause", "hours_by_phase"):
            assert sum(found[key].values()) == near(length_s / 3600)
        assert total(found["worse_than_baseline"], "hours") <= length_s / 3600 + 0.005
    for found in [whole, *parts]:
        for table in (found["months"], found["days"], found["shifts"]):
            assert total(table, "bored_m") + total(table, "gap_m") == near(found["bored_m"])
        assert total(found["classes"], "mapped_m") == near(found["bored_m"])
        for row in (*found["classes"], *found["worse_than_baseline"], *found["strip"]):
            assert (row["advance_m_day"] or 0) <= 1.05 * 1.44 * SPEED_MM_MIN

    with connection.connect(made.state) as db:
        for shift in whole["shifts"]:
            at_s = datetime.fromisoformat(shift["start_time"]).timestamp() + 1
            sheet = shift_report(db, made.site, made.live, ShiftQuery(6, at_s=at_s))
            # The two may differ on the slice in which a drive or the records end.
            assert (shift["bored_m"] or 0) == near(sheet.bored_m, SLICE_M)
            assert (shift["cutting_h"] or 0) == near(sheet.hours_by_cause["boring"])
            assert shift["bored_m"] is not None or shift["cutting_h"] != 0
