"""A guidance system that is dead at the first start costs no metre."""

import numpy as np
import pytest

from edge_runtime.store.connection import connect
from tests.support.recording import record
from tests.support.runs import drive_site, short_drive, stored_metres


@pytest.mark.parametrize("unset", [0.0, np.nan])
def test_metres_are_stored_with_no_chainage_and_labelled_when_it_comes(tmp_path, unset):
    site, state = drive_site(tmp_path / "site"), tmp_path / "state"
    time_s, values = short_drive(8.5, chainage_m=500.3)
    row = int(np.argmax(values[:, 1] > 506.6))
    values[:row, 1] = unset
    record(site, state, time_s[:row], values[:row])
    before = [shown.metre for shown in stored_metres(state)]
    assert len(before) == 6 and all(np.isnan(metre.stretch.from_m) for metre in before)
    assert "no valid value" in before[-1].fault and before[-1].stretch.has_cut_rock

    record(site, state, time_s[row:], values[row:])
    after = [shown.metre for shown in stored_metres(state)]
    ends_m = [metre.stretch.to_m for metre in after]
    assert ends_m[:6] == pytest.approx(500.33 + np.arange(1, 7), abs=0.05)
    assert ends_m[-2:] == [507, 508] and not any(metre.fault for metre in after[:6])
    with connect(state) as db:
        rows = db.execute("SELECT to_m, fault FROM metres ORDER BY number").fetchall()
    assert [tuple(row) for row in rows[:6]] == [(end_m, None) for end_m in ends_m[:6]]
