"""The ground report's sums, on drives whose right answers are known by construction."""

import json
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from edge_runtime.cab.shift import ShiftQuery, shift_report
from edge_runtime.common.errors import UserError
from edge_runtime.live.state import LiveState
from edge_runtime.models.bundle import write_bundle
from edge_runtime.models.keys import generate_keys, load_signing_key
from edge_runtime.store.connection import connect
from edge_runtime.store.export import write_export
from edge_runtime.store.notes import Note
from tests.reports.sites import logged_drive, rock_table, row_drive
from tests.support.bundles import small_bundle
from tests.support.drives import SITE, invent
from tests.support.machine import ScriptedMachine
from tests.support.recording import record
from tests.support.runs import drive_site, install_model, stored_metres
from trainer.cli import commands
from trainer.files.writing import write_table
from trainer.library.report import report

BOTH_WAYS = pytest.mark.parametrize("forward", [1, -1])
# As distances from the start of a drive of 200 m.
MAPPING = [(-50, 40, "II"), (40, 70.5, "IV"), (70.5, 90, "V"), (120, 180, "III")]
TENDER = [(0, 60, "III"), (60, 150, "IV"), (150, 400, "II")]


def near(values, within=1e-3):
    return pytest.approx(values, abs=within)


def of_rows(folder, forward=1, rows=None, site="", **options):
    log = row_drive(folder, forward, site=site, **(rows or {}))
    rock = rock_table(folder / "map.csv", MAPPING, forward)
    baseline = rock_table(folder / "tender.csv", TENDER, forward)
    return report(log, site=folder, **{"rock": rock, "baseline": baseline} | options)


@BOTH_WAYS
@pytest.mark.parametrize("form", ["chainage", "length", "from-to"])
def test_classes_and_the_tender_in_every_form_of_row(tmp_path, forward, form):
    found = of_rows(tmp_path, forward, {"form": form})
    assert found["bored_m"] == near(200)
    assert (found["from_m"], found["to_m"]) == near((5000, 5000 + forward * 200))
    by_class = found["metres_by_class"]
    assert by_class["mapped"] == near({"II": 40, "III": 60, "IV": 30.5, "V": 19.5})
    assert by_class["baseline"] == near({"II": 50, "III": 60, "IV": 90})
    assert found["worse_than_baseline_m"] == near(20 + 19.5 + 30)
    assert found["better_than_baseline_m"] == near(40 + 30)
    worse = [(forward * (s["from_m"] - 5000), s["mapped"]) for s in found["worse_than_baseline"]]
    assert worse == [(40, "IV"), (70.5, "V"), (150, "III")]
    assert found["worse_than_baseline"][2]["speed_mm_min"] == pytest.approx(56, rel=0.02)
    assert found["worse_than_baseline"][2]["advance_m_day"] == near(48)
    assert [forward * (s["to_m"] - 5000) for s in found["unmapped"]] == near([120, 200])
    table = found["against_baseline"]
    assert sum(row["expected_m"] for row in table) == near(found["compared_with_baseline_m"])
    assert sum(row["difference_m"] for row in table) == near(0)


@BOTH_WAYS
def test_ground_between_rows_was_bored_but_has_no_estimate_and_no_day(tmp_path, forward):
    found = of_rows(tmp_path, forward, {"missing": range(50, 80)})
    assert (found["bored_m"], found["unrecorded_m"]) == near((200, 62))
    assert found["metres_by_class"]["mapped"]["III"] == near(60)
    assert sum(found["metres_by_class"]["estimated"].values()) <= 200 - 42
    assert sum(day["bored_m"] for day in found["days"]) == near(138)
    assert [shift["bored_m"] for shift in found["shifts"][4:8]] == [16, None, None, 18]
    assert [gap["length_m"] for gap in found["unrecorded"]] == near([62])
    assert max(stop["hours"] for stop in found["stops"]) == 1
    assert found["hours_by_phase"] == {"unrecorded": 100}
    assert found["utilisation"] is None


@pytest.mark.parametrize(("minute", "forward"), [(1, 1), (2940, -1), (2941, 1), (4801, -1)])
def test_two_periods_add_up_to_the_whole(tmp_path, minute, forward):
    folder, cut = tmp_path, datetime(2025, 3, 17) + timedelta(minutes=minute)
    rows = {"missing": range(50, 80)}
    parts = [of_rows(folder, forward, rows, **ends) for ends in ({"to": cut}, {"from_": cut})]
    in_gap = 49 * 60 < minute <= 80 * 60
    assert [part["shared_m"] for part in parts] == [62 * in_gap] * 2
    assert sum(part["bored_m"] for part in parts) == near(200 - 62 * in_gap)
    assert sum(part["worse_than_baseline_m"] for part in parts) == near(69.5 - 10 * in_gap)
    assert sum(len(part["strokes"]) for part in parts) == 71
    for part in parts:
        for source, by_class in part["metres_by_class"].items():
            rest_m = part["metres_without_class"][source]
            assert sum(by_class.values()) + rest_m == near(part["bored_m"])


@pytest.mark.parametrize("day", ["2025-03-18", "18.03.2025", "2025年3月18日", date(2025, 3, 18)])
def test_a_date_is_that_whole_day_on_the_sites_clock(tmp_path, day):
    found = of_rows(tmp_path, site='time_zone = "Asia/Shanghai"', from_=day, to=day)
    assert found["start_time"] == "2025-03-18T00:00:00+08:00"
    assert (found["bored_m"], found["hours_by_phase"]) == (48, {"unrecorded": 24})
    assert [shift["bored_m"] for shift in found["shifts"]] == [12, 24, 12]
    assert [one["bored_m"] for one in found["days"]] == [48]


def test_rows_with_bare_dates_give_days_but_no_shifts_or_stops(tmp_path):
    log = row_drive(tmp_path, form="from-to")
    pl.read_csv(log).with_columns(pl.col("time").str.head(10)).write_csv(log)
    found = report(log, site=tmp_path)
    assert [day["bored_m"] for day in found["days"]] == [48, 48, 48, 48, 8]
    assert found["shifts"] == found["stops"] == []


@pytest.mark.parametrize("typed_m", [5031, 5131])
def test_a_mistyped_chainage_moves_no_ground(tmp_path, typed_m):
    log = row_drive(tmp_path)
    pl.read_csv(log).with_columns(pl.col("chainage").replace(5100, typed_m)).write_csv(log)
    found = report(log, site=tmp_path, rock=rock_table(tmp_path / "map.csv", MAPPING))
    assert found["metres_by_class"]["mapped"] == near({"II": 40, "III": 60, "IV": 30.5, "V": 19.5})
    assert found["corrections"] == []


@pytest.mark.parametrize("missing", [(), range(25, 35)])
def test_a_declared_walk_is_in_no_figure_of_the_rock(tmp_path, missing):
    walk = "[boring]\nwalked = [[5050, 5070]]"
    found = of_rows(tmp_path, 1, {"form": "from-to", "missing": missing}, walk)
    assert (found["bored_m"], found["walked_m"], found["unrecorded_m"]) == near((180, 20, 0))
    assert found["metres_by_class"]["mapped"] == near({"II": 40, "III": 60, "IV": 10.5, "V": 19.5})
    assert found["worse_than_baseline_m"] == near(69.5 - 10)
    assert sum(found["metres_without_class"].values()) + sum(
        sum(by_class.values()) for by_class in found["metres_by_class"].values()
    ) == near(3 * 180)


def test_rings_keep_their_own_numbers(field_data):
    found = report(field_data / "epb-rings/rings.csv", site=field_data / "epb-rings")
    assert [found["strokes"][end]["stroke"] for end in (0, -1)] == [2, 461]
    assert (found["bored_m"], found["unrecorded_m"]) == near((460 * 1.2, 7 * 1.2))
    assert found["hours_by_phase"] == {}
    assert (
        [found["unmapped"][0][end] for end in ("from_ring", "to_ring")]
        == found["rings"]
        == [2, 461]
    )


def test_dates_far_outside_mean_the_whole_drive(tmp_path):
    assert of_rows(tmp_path, from_="1990-01-01", to="2100-01-01") == of_rows(tmp_path)


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"from_": "03/04/2025"}, "could be more than one"),
        ({"to": "soon"}, "no date"),
        ({"from_": "2025-03-19", "to": "2025-03-18"}, "not before"),
        ({"from_": "2026-01-01"}, "2025-03-17 00:00 to 2025-03-21 04:00"),
        ({"to": "2025-03-18", "rows": {"timed": False}}, "no dates"),
        ({"shift_hours": 7}, "Shifts last"),
        ({"language": "de"}, '"en" or "zh"'),
    ],
)
def test_what_cannot_be_reported_is_refused(tmp_path, options, told):
    with pytest.raises(UserError, match=told):
        of_rows(tmp_path, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_mapping_needs_no_cores_although_the_site_file_names_their_column(tmp_path):
    site = "[rock]\nucs_mpa = 'Lab result'\njf_per_m = 'Counted'"
    assert of_rows(tmp_path, site=site)["worse_than_baseline_m"] == 69.5
    (joints := tmp_path / "joints.csv").write_text("chainage,Counted\n5010,4\n")
    found = of_rows(tmp_path, site=site, rock=[tmp_path / "map.csv", joints])
    assert (found["worse_than_baseline_m"], len(found["samples"])) == (69.5, 1)
    joints.write_text("chainage,Countd\n5010,4\n")
    with pytest.raises(UserError, match="there is no column"):
        of_rows(tmp_path, site=site, rock=joints)


def test_a_sites_own_classes_are_compared_in_its_order(tmp_path):
    rock = rock_table(tmp_path / "a.csv", [(0, 100, "Zed"), (100, 200, "Alpha")])
    baseline = rock_table(tmp_path / "b.csv", [(0, 200, "Mid")])
    with pytest.raises(UserError, match="best first"):
        report(row_drive(tmp_path), site=tmp_path, rock=rock, baseline=baseline)
    unordered = report(row_drive(tmp_path), site=tmp_path, rock=rock)
    assert unordered["metres_by_class"]["mapped"] == {"Alpha": 100, "Zed": 100}
    log = row_drive(tmp_path, site='[rock]\nclasses = ["Zed", "Mid", "Alpha"]\nweak_from = "Alpha"')
    (worse,) = report(log, site=tmp_path, rock=rock, baseline=baseline)["worse_than_baseline"]
    assert (worse["from_m"], worse["to_m"], worse["mapped"]) == (5100, 5200, "Alpha")


def test_neither_the_baseline_nor_an_earlier_report_is_taken_for_a_mapping(tmp_path):
    row_drive(tmp_path)
    rock_table(tmp_path / "baseline.csv", TENDER)
    for _ in range(2):
        found = report(tmp_path, site=tmp_path, out=tmp_path / "report")
        assert found["metres_by_class"]["mapped"] == {}
        assert (found["bored_m"], found["compared_with_baseline_m"]) == (200, 0)
    rock_table(tmp_path / "map.csv", MAPPING)
    assert report(tmp_path, site=tmp_path)["worse_than_baseline_m"] == 69.5


def test_a_mapping_that_has_the_workbooks_name_is_not_overwritten(tmp_path):
    write_table(
        mine := tmp_path / "ground.xlsx", ["from", "to", "rock_class"], [[5000, 5050, "II"]]
    )
    before = mine.read_bytes()
    with pytest.raises(UserError, match="one of the files being read"):
        report(row_drive(tmp_path), site=tmp_path, rock=mine, out=tmp_path)
    assert mine.read_bytes() == before


def test_points_reach_halfway_and_yield_to_intervals(tmp_path):
    points = [(10, 10, "II"), (14, 14, "IV"), (100, 100, "V"), (102, 110, "III")]
    found = of_rows(tmp_path, rock=rock_table(tmp_path / "points.csv", points))
    assert found["metres_by_class"]["mapped"] == near({"II": 7, "IV": 7, "V": 7, "III": 8})


@BOTH_WAYS
def test_each_warned_zone_is_held_against_the_mapping(tmp_path, forward):
    found = of_rows(tmp_path, forward, {"weak": [*range(30, 34), 50, 51, 70, 71]})
    zones = [zone for zone in found["warned_zones"] if zone["warning"] == "weak_ground"]
    told = [(forward * (z["from_m"] - 5000), z["length_m"], z["verdict"]) for z in zones]
    assert told == [(59, 8, "weak"), (99, 4, "unmapped"), (139, 4, "good")]
    assert [(s["length_m"], s["warned_m"]) for s in found["weak_stretches"]] == [(50, 8)]
    scores = {row["method"]: row for row in found["class_scores"]}
    assert {"weak_ground", "commonest", "last-mapping", "fpi"} <= scores.keys()
    assert len({row["count"] for row in scores.values()}) == 1
    assert scores["weak_ground"]["weak_called_good"] == near(1 - 4 / 25)


def test_the_next_sample_is_where_the_ground_is_new(tmp_path):
    cores = tmp_path / "cores.csv"
    cores.write_text("chainage,ucs_mpa\n5010,90\n5150,95\n")
    rows = {"weak": range(30, 36)}
    first = of_rows(tmp_path, rows=rows, rock=cores)["sample_next"][0]
    assert 5059 <= first["from_m"] < first["to_m"] <= 5071
    cores.write_text("chainage,ucs_mpa\n5010,90\n5064,15\n")
    assert of_rows(tmp_path, rows=rows, rock=cores)["sample_next"] == []


def test_a_model_is_scored_only_on_ground_that_it_has_not_seen(tmp_path):
    invented = invent(metres=600, driving=0.2, run_m=15)
    rock = invented.samples(36, scatter=0.1)
    invented.write(tmp_path, rock)
    manifest, files = small_bundle(SITE)
    generate_keys(tmp_path)
    key, path = load_signing_key(tmp_path / "site.key"), tmp_path / "model.tbmmodel"
    write_bundle(path, replace(manifest, trained_to_m=1400.0), files, key)
    found = report(tmp_path / "log.csv", site=tmp_path, rock=tmp_path / "rock.csv", model=path)
    assert found["estimated_by"] == "model"
    assert sum(found["metres_by_class"]["estimated"].values()) > 500
    assert 150 < found["class_scores"][0]["count"] <= 200
    ucs = {row["method"]: row for row in found["number_scores"] if row["target"] == "ucs_mpa"}
    assert ucs.keys() == {"estimate", "median", "last-sample", "fpi"}
    assert 8 < ucs["estimate"]["count"] <= sum(x.from_m > 1400 for x in rock.labels["ucs_mpa"])
    assert ucs["estimate"]["mape"] < ucs["median"]["mape"]


def eventful(forward=1):
    """12 m: a stop of an hour after 2, a correction of -3 m after 4, and 4 unseen after 6."""
    machine = ScriptedMachine(5000.0, forward, interval_s=5, noise=0.02)
    machine.clock_s = datetime(2025, 3, 17, 5, 40, tzinfo=UTC).timestamp()
    for stroke in range(6):
        machine.recording = stroke not in (3, 4)
        machine.chainage_m -= 3 * forward * (stroke == 2)
        machine.run(3600 if stroke == 1 else 10).run(20, torque=200, rpm=6)
        machine.run(60, (4000, 12000), (250, 2300), 6, 40).bore(1.96, 12000, 2300, 6, 48)
        machine.run(10, torque=200, rpm=6).run(30, retract=machine.stroke_mm - 20)
    return machine.log()


@BOTH_WAYS
def test_samples_with_a_stop_a_correction_and_an_outage(tmp_path, forward):
    time_s, values = eventful(forward)
    log = logged_drive(tmp_path, time_s, values, forward)
    rock = rock_table(tmp_path / "map.csv", [(0, 2, "II"), (2, 6, "IV"), (6, 20, "III")], forward)
    found = report(log, site=tmp_path, rock=rock)
    assert (found["bored_m"], found["unrecorded_m"]) == near((12, 4), 0.15)
    assert found["metres_by_class"]["mapped"] == near({"II": 3, "IV": 6, "III": 3}, 0.15)
    assert sum(found["hours_by_phase"].values()) == near((time_s[-1] - time_s[0]) / 3600)
    assert found["hours_by_phase"]["unrecorded"] == near(np.diff(time_s).max() / 3600)
    (stop,) = found["stops"]
    assert (stop["hours"], stop["chainage_m"]) == near((1, 5000 + 2 * forward), 0.05)
    assert len(found["strokes"]) == 4
    (jump,) = found["corrections"]
    assert forward * (jump["to_m"] - jump["from_m"]) == near(-3, 0.05)


def test_a_drive_whose_chainage_never_came_is_counted_from_its_first_record(tmp_path):
    time_s, values = eventful()
    values[:, 0] = np.nan
    log, site = logged_drive(tmp_path, time_s, values), tmp_path / "site.toml"
    site.write_text(site.read_text() + "end_chainage_m = 9000")
    found = report(log, site=site)
    assert (found["has_chainage"], found["forecast_withheld"]) == (False, "no_chainage")
    assert (found["from_m"], found["to_m"]) == near((0, 8), 0.1)


def test_a_stick_agrees_with_the_shift_sheet_and_scores_what_the_cab_showed(tmp_path):
    site, state = drive_site(tmp_path / "site"), tmp_path / "state"
    time_s, values = eventful()
    install_model(site, state, serial=7)
    notes = [Note("cutters_changed", 5002, 5002, text="four", time_s=time_s[900])]
    record(site, state, time_s, np.column_stack([time_s, values[:, :6]]), notes)
    write_export(state, site, tmp_path / "stick")
    (tmp_path / "cores.csv").write_text("chainage,ucs_mpa\n5000.5,100\n")
    found = report(tmp_path / "stick", site=site.path, rock=tmp_path / "cores.csv")

    assert found["stops"][0]["notes"] == [{"note": "cutters_changed", "text": "four"}]
    assert (found["estimated_by"], found["scored"], found["models"]) == ("cab", "cab", [7])
    (score,) = found["number_scores"]
    assert score["mae"] == near(
        abs(stored_metres(state)[0].estimate.numbers["ucs_mpa"].value - 100)
    )
    live = LiveState(published_at_s=0, time_s=time_s[-1], bored_m=found["bored_m"])
    assert len(found["shifts"]) == 2
    for shift in found["shifts"]:
        asked = ShiftQuery(at_s=datetime.fromisoformat(shift["start_time"]).timestamp() + 1)
        with connect(state) as db:
            sheet = shift_report(db, site, live, asked)
        assert shift["bored_m"] == near(sheet.bored_m, 0.011)
        assert shift["cutting_h"] == near(
            (sheet.phase_s["steady"] + sheet.phase_s["ramp_up"]) / 3600
        )


def test_the_command_writes_the_three_files(tmp_path):
    log, out = row_drive(tmp_path), tmp_path / "week"
    done = CliRunner().invoke(
        commands, ["report", str(log), "--site", str(tmp_path), "--out", str(out)]
    )
    assert done.exit_code == 0, done.output
    assert sorted(path.name for path in out.iterdir()) == [
        "ground.html",
        "ground.json",
        "ground.xlsx",
    ]
    found = json.loads((out / "ground.json").read_text("utf-8"))
    assert found == report(log, site=tmp_path)
    assert found["worse_than_baseline_m"] is None


def test_yinchuo_is_summed_as_its_rock_log_says(field_data, tmp_path):
    folder = field_data / "yinchuo-cycles"
    found = report(folder / "cycles.csv", site=folder, rock=folder / "rock-log.csv")
    ends = pl.col("from", "to").clip(60000.56, 66136.92)
    log = pl.read_csv(folder / "rock-log.csv").with_columns(ends)
    lengths = log.group_by("rock_class").agg((pl.col("from") - pl.col("to")).abs().sum())
    assert found["bored_m"] == near(66136.92 - 60000.56)
    for shift in (one for one in found["shifts"] if one["bored_m"]):
        assert shift["from_m"] - shift["to_m"] >= shift["bored_m"] - 0.01
    assert found["metres_by_class"]["mapped"] == near(dict(lengths.iter_rows()), 0.05)
