"""Hours by cause, from the cab and from the office's table; and cutters by class."""

import math
from datetime import UTC, datetime

import numpy as np
import pytest

from edge_runtime.common.errors import UserError
from edge_runtime.store.export import write_export
from edge_runtime.store.notes import Note
from tests.reports.sites import rock_table
from tests.support.machine import ScriptedMachine
from tests.support.recording import record
from tests.support.runs import drive_site
from trainer.files.writing import write_table
from trainer.library.report import report


def at(hour, minute=0, day=17):
    return datetime(2025, 3, day, hour, minute, tzinfo=UTC)


@pytest.fixture(scope="module")
def of_stick(tmp_path_factory):
    """Strokes of 2 m begin at 20:00, at 22:00, and at 02:00 after the logger has been off."""
    folder = tmp_path_factory.mktemp("stops")
    machine = ScriptedMachine(5000.0, 1, interval_s=10, noise=0.02)
    for start, rest_s in (at(20), 4400), (at(22), 300), (at(2, day=18), 900):
        machine.clock_s = start.timestamp()
        machine.run(20, torque=200, rpm=6).run(60, (4000, 12000), (250, 2300), 6, 40)
        machine.bore(1.96, 12000, 2300, 6, 48).run(30, retract=machine.stroke_mm - 20).run(rest_s)
    time_s, values = machine.log()
    notes = [
        Note("stop", cause="breakdown", time_s=at(21).timestamp()),
        Note("cutters_changed", 5002, 5002, cutters=1, time_s=at(21).timestamp()),
        Note("cutters_changed", 5004, 5004, cutters=4, time_s=at(23).timestamp()),
        Note("cutters_changed", 5004, 5004, cutters=2, time_s=at(23, 30).timestamp()),
        Note("cutters_changed", 5005.9, 5005.9, time_s=time_s[-1]),
    ]
    site = drive_site(folder / "site")
    site.path.write_text(site.path.read_text().replace("[machine]", "[machine]\ndiameter_m = 7.9"))
    record(site, folder / "state", time_s, np.column_stack([time_s, values[:, :6]]), notes)
    write_export(folder / "state", site, folder / "stick")
    rock = rock_table(folder / "map.csv", [(0, 3, "II"), (3, 6, "IV")])
    return lambda **options: report(folder / "stick", site=site.path, rock=rock, **options)


def test_hours_add_up_and_utilisation_is_of_calendar_time(of_stick):
    found = of_stick(from_=at(20), to=at(2, day=18))
    hours = {"boring": 1.39, "cycle": 0, "breakdown": 1.3, "unexplained": 3.3, "unrecorded": 0}
    assert found["hours_by_cause"] == pytest.approx(hours, abs=0.03)
    assert sum(found["hours_by_cause"].values()) == pytest.approx(6, abs=1e-3)
    assert found["boring_share"] == pytest.approx(1.39 / 6, abs=0.01)
    assert [stop["cause"] for stop in found["stops"]] == [None, "breakdown"]


@pytest.mark.parametrize(
    "table",
    [
        "start,end,cause\n2025-03-17 21:30,2025-03-17 22:00,Belt\n"
        "2025-03-17 23:00,2025-03-18 01:00,maintenance\n",
        "Delays, week 12\n\nDate;From;To;Reason\n"
        "17.03.2025;21:30;22:00;Belt\n;23:00;1:00;MAINTENANCE\n",
        "开始时间,结束时间,停机原因\n2025/3/17 21:30,22:00,Belt\n"
        "2025年3月17日 23:00,01:00,维修保养\n",
        "start;Duration (h);Delay cause\n2025-03-17 21:30;0,5;Belt\n"
        "2025-03-17 23:00;2;Maintenance\n",
        "start,minutes,cause\n2025-03-17 21:30,30,Belt\n2025-03-17 23:00,2 h,Maintenance\n",
        "开始时间,时长,原因\n2025-03-17 21:30,0:30,Belt\n2025-03-17 23:00,120分钟,维修保养\n",
        "Start date,Start time,End date,End time,Cause\n2025-03-17,21:30,2025-03-17,22:00,Belt\n"
        "2025-03-17,23:00,2025-03-18,01:00,Maintenance\n",
        [
            [at(21, 30), at(22), "Belt"],
            [at(23), at(1, day=18), "Maintenance"],
            [at(20), at(23), "Boring"],
        ],
    ],
)
def test_the_offices_table_adds_and_corrects_however_it_is_saved(of_stick, tmp_path, table):
    path = tmp_path / ("stops.csv" if isinstance(table, str) else "stops.xlsx")
    if isinstance(table, str):
        path.write_text(table, "gbk")
    else:
        write_table(path, ["Start", "End", "Cause"], table)
    hours = of_stick(stops=path)["hours_by_cause"]
    assert (hours["Belt"], hours["maintenance"]) == (0.5, 2)
    assert hours["breakdown"] == pytest.approx(0.8, abs=0.03)


def test_a_time_alone_names_its_whole_stop_and_a_time_of_boring_is_told(of_stick, tmp_path):
    path = tmp_path / "stops.csv"
    path.write_text(
        "time,cause,remark\n2025-03-18 00:00,Belt,torn at 0:05\n2025-03-17 20:15,Belt\n"
    )
    found = of_stick(stops=path)
    assert found["hours_by_cause"]["Belt"] == pytest.approx(3.3, abs=0.03)
    assert any("row 3: the records show no stop then" in text for text in found["findings"])


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_workbooks_own_sheet_of_stops_reads_back(of_stick, tmp_path, language):
    hours = of_stick(out=tmp_path, language=language)["hours_by_cause"]
    again = of_stick(stops=tmp_path / "ground.xlsx")["hours_by_cause"]
    assert again == pytest.approx(hours, abs=1e-3)


@pytest.mark.parametrize(
    ("table", "told"),
    [
        ("start,end,remark\n2025-03-17 21:30,2025-03-17 22:00,x", 'no column "cause"'),
        ("start,duration,cause\n2025-03-17 21:30,30,Belt", "does not say how long"),
        ("start,hours,cause\n2025-03-17 21:30,1800.0,Belt", "does not say how long"),
        ("start,Resumed,cause\n2025-03-17 21:30,22:00,Belt", '"Resumed" holds times'),
        ("start,cause\n21:30,Belt", 'row 2: "21:30" is not a date and time'),
        ("start,end,cause\n2025-03-17 21:30,2025-03-17 21:00,Belt", "row 2: it ends at"),
        ("start,cause\n03/04/2025 21:30,Belt", "more than one way"),
    ],
)
def test_a_table_that_cannot_be_read_is_refused(of_stick, tmp_path, table, told):
    (tmp_path / "stops.csv").write_text(table)
    with pytest.raises(UserError, match=told):
        of_stick(stops=tmp_path / "stops.csv")


def test_cutters_are_shared_among_the_classes_that_wore_them(of_stick):
    found, face_m2 = of_stick(), math.pi * 7.9**2 / 4
    assert (found["cutters_changed"], found["changes_not_counted"]) == (7, 1)
    rows = {row.pop("rock_class"): list(row.values()) for row in found["cutters"]}
    assert rows == {
        "II": pytest.approx([3, 4, face_m2 * 3 / 4], rel=0.03),
        "IV": pytest.approx([1, 3, face_m2 / 3], rel=0.03),
    }
    assert sum(row["cutters"] for row in of_stick(from_=at(22))["cutters"]) == pytest.approx(6)
