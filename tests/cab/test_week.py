"""The sheets of a recorded week, against what the machine did, the export and the report."""

import csv
import json
from datetime import datetime

import numpy as np
import pytest

import trainer
from edge_runtime.store.export import write_export
from tests.support.cab_week import DAY_S, record_week
from tests.support.service import RunningService


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    folder = tmp_path_factory.mktemp("week")
    site, state_dir, time_s, moved_m = record_week(folder)
    exported = {}
    with RunningService(site.path, state_dir) as service:
        sheets = [service.api(f"shift?at_s={time_s[0] + n * DAY_S / 2}") for n in range(14)]
        for drive in (1, 2):
            service.command("export", "--drive", drive, "--out", folder / "metres.csv")
            with (folder / "metres.csv").open(encoding="utf-8-sig") as file:
                exported[drive] = list(csv.DictReader(file))
    (folder / "stick").mkdir()
    write_export(state_dir, site, folder / "stick")
    return sheets, exported, lambda at_s: np.interp(at_s, time_s, moved_m), folder


def test_each_sheet_has_what_was_bored_in_its_shift(week):
    sheets, _, moved_m, _ = week
    for sheet in sheets:
        true_m = moved_m(sheet["to_s"]) - moved_m(sheet["from_s"])
        assert sheet["recorded_m"] == pytest.approx(true_m, abs=0.3)
        assert sum(sheet["phase_s"].values()) == pytest.approx(DAY_S / 2)
    parts = [part for sheet in sheets for part in sheet["drives"]]
    steps_m = [one["to_m"] - one["from_m"] for part in parts for one in part["corrections"]]
    assert steps_m == pytest.approx([-3, 4], abs=0.2)
    assert [n for n, sheet in enumerate(sheets) if len(sheet["drives"]) == 2] == [10]
    assert [n for n, sheet in enumerate(sheets) if sheet["unrecorded"]] == [4, 5]
    assert sheets[5]["to_m"] - sheets[5]["from_m"] == pytest.approx(
        sheets[5]["recorded_m"], abs=0.3
    )
    assert "no_advance" in [told["event"]["code"] for told in sheets[2]["events"]]


def test_the_sheets_agree_with_the_export(week):
    sheets, exported, *_ = week
    (unseen_m,) = {gap["length_m"] for sheet in sheets for gap in sheet["unrecorded"]}
    whole_m = sum(float(rows[-1]["bored_m"]) for rows in exported.values())
    assert sum(sheet["recorded_m"] for sheet in sheets) + unseen_m == pytest.approx(
        whole_m, abs=0.1
    )
    for sheet in sheets:
        ended = [
            row
            for row in (*exported[1], *exported[2])
            if sheet["from_s"]
            <= datetime.fromisoformat(row["end_time"]).timestamp()
            < sheet["to_s"]
        ]
        covered_m = sum(float(row["covered_m"]) for row in ended)
        assert sheet["recorded_m"] == pytest.approx(covered_m, abs=1)
        weak = [found for found in sheet["warnings"] if found["flag"] == "weak_ground"]
        warned_m = sum(found["to_m"] - found["from_m"] for found in weak)
        assert warned_m == sum(row["weak_ground"] == "1" for row in ended)
    assert any(sheet["warnings"] for sheet in sheets)


def test_the_sheets_agree_with_the_ground_report(week):
    sheets, *_, folder = week
    trainer.report(folder / "stick", site=folder, out=folder / "report")
    shifts = json.loads((folder / "report/ground.json").read_text(encoding="utf-8"))["shifts"]
    bored_m = [sheet["bored_m"] for sheet in sheets[:13]]
    assert [shift["bored_m"] for shift in shifts] == pytest.approx(bored_m, abs=0.15)
    # The report's last shift ends with the records, and the cab's with the clock.
    for name, count in ("utilisation", 13), ("boring_share", 12):
        shares = [sheet[name] for sheet in sheets[:count]]
        assert [shift[name] for shift in shifts[:count]] == pytest.approx(shares, abs=0.001)
