import re
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace

from edge_runtime.cab import strip
from edge_runtime.cab.shift import shift_bounds
from edge_runtime.common.events import Event
from edge_runtime.store import schema
from edge_runtime.store.records import ShownMetre
from tests.support.cab import METRE_S, SERIAL, START_S, Cab, fault, metre_of, site_of

MAPPING = {"kind": "mapping", "from_m": 12010, "to_m": 12020, "rock_class": "IV"}


def rows_of(cab, query=""):
    found = cab.get(f"strip?{query}")
    return [dict(zip(found["columns"], row, strict=True)) for row in found["rows"]]


@pytest.mark.parametrize("forward", [1, -1])
def test_the_strip_has_a_row_for_each_metre(tmp_path, forward):
    with Cab(tmp_path, site=site_of(forward)) as cab:
        rows = rows_of(cab, "from_m=10&to_m=20")
    assert [(row["start_m"], row["bored_m"]) for row in rows] == [(m, m + 1) for m in range(10, 20)]
    assert rows[0]["chainage_m"] == 12000 + forward * 11
    assert all(row["ucs_mpa_low"] < row["ucs_mpa"] < row["ucs_mpa_high"] for row in rows)


def test_a_long_drive_gives_few_rows_and_hides_no_warning_and_no_gap(cab):
    cab.bore(1200)
    cab.bore(1, weak=True)
    cab.metres += 500
    cab.bore(1200)
    rows = rows_of(cab)
    assert strip.MOST_ROWS / 4 < len(rows) <= strip.MOST_ROWS
    assert sum(row["metres"] for row in rows) == 2461
    (weak,) = [row for row in rows if row["weak_ground"]]
    assert weak["start_m"] <= 1260 < weak["bored_m"]
    assert weak["rock_class"] == "IV"
    assert not any(row["start_m"] < 1500 < row["bored_m"] for row in rows)


def test_history_shows_no_estimate_that_the_cab_did_not(cab):
    cab.bore(1, familiar=False)
    cab.bore(1, channel_fault=True)
    rows = rows_of(cab, "from_m=60")
    assert [(row["unfamiliar"], row["doubted"]) for row in rows] == [(1, 0), (0, 1)]
    for name in ("ucs_mpa", "jf_per_m_high", "rock_class", "group", "expected_speed_mm_min"):
        assert [row[name] for row in rows] == [None, None]
    assert cab.get("metre?near_m=60.5")["metre"]["rock"]["numbers"] == {}
    assert cab.get("metre?near_m=61.5")["metre"]["rock"] is None


@pytest.mark.parametrize(
    ("query", "bored_m"),
    [
        ("", 60),
        ("near_m=10.2", 11),
        ("near_m=11&step=-1", 10),
        ("near_m=11&step=1", 12),
        ("near_m=1&step=-1", 1),
        ("near_m=60&step=1", 60),
    ],
)
def test_picking_a_metre(cab, query, bored_m):
    picked = cab.get(f"metre?{query}")
    assert (picked["bored_m"], picked["metre"]["rock"]["model"]) == (bored_m, str(SERIAL))


def test_an_empty_drive_answers_everything(tmp_path):
    with Cab(tmp_path, metres=0) as cab:
        cab.set(time_s=float("nan"), sample_at_s=None, chainage_m=float("nan"), bored_m=0.0)
        assert (rows_of(cab), cab.get("metre"), cab.get("notes")["notes"]) == ([], None, [])
        assert cab.get("shift")["to_bored_m"] == 0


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
        cab.insert("phases", phase="steady", start_s=change_s - 900, end_s=change_s)
        cab.insert("phases", phase="idle", start_s=change_s, end_s=change_s + 3000)
        cab.store(ShownMetre(replace(metre, stretch=late)))
        cab.db.execute("DELETE FROM phases WHERE first > (SELECT max(first) - 2 FROM phases)")
        cab.insert("phases", phase="steady", start_s=change_s + 8000, end_s=change_s + 8300)
        cab.commit()
        cab.set(time_s=change_s + 8300, bored_m=24.0, chainage_m=12024.0)
        assert cab.get("shift?back=1")["to_bored_m"] == cab.get("shift")["from_bored_m"] == 23.75


def test_shifts_follow_the_wall_clock_through_summer_time():
    zone = ZoneInfo("Europe/Zurich")
    start_s, end_s = shift_bounds(
        datetime(2026, 3, 29, 4, 30, tzinfo=zone).timestamp(), zone.key, 12, 6, 0
    )
    assert datetime.fromtimestamp(start_s, zone) == datetime(2026, 3, 28, 18, tzinfo=zone)
    assert end_s - start_s == 11 * 3600


def test_a_clock_at_1970_still_gives_a_report(cab):
    cab.set(time_s=90.0)
    assert cab.get("shift?back=3")["to_s"] < 0


def test_a_note_is_corrected_then_withdrawn(cab):
    first = cab.request("/api/notes", MAPPING).json["id"]
    second = cab.request("/api/notes", MAPPING | {"rock_class": "V", "replaces": first}).json["id"]
    assert [note["rock_class"] for note in cab.get("notes")["notes"]] == ["V"]
    cab.request("/api/notes", {"kind": "withdrawn", "replaces": second})
    assert cab.get("notes")["notes"] == cab.get("strip")["notes"] == []


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (MAPPING | {"rock_class": "VII"}, "no_class"),
        (MAPPING | {"to_m": 12010}, "no_length"),
        (MAPPING | {"to_m": 12070}, "off_drive"),
        (MAPPING | {"from_m": 1201}, "off_drive"),
        (MAPPING | {"text": "x" * 501}, "bad_request"),
        (MAPPING | {"time_s": 0}, "bad_request"),
        (MAPPING | {"kind": "blocky_ground"}, "bad_request"),
        ({"kind": "cutters_changed"}, "chainage"),
        ({"kind": "withdrawn"}, "bad_request"),
        (b'{"kind": "remark", "from_m": NaN}', "bad_request"),
        (b'{"kind": "remark", "from_m": 12010, "text": "\xff"}', "bad_request"),
        (b'{"kind": "remark", "from_m": 12010, "text": "\\ud800"}', "bad_request"),
        (b"[" * 8000, "bad_request"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_note_is_refused_with_its_cause(cab, body, code):
    response = cab.request("/api/notes", body)
    assert (response.status, response.json["code"]) == (400, code)
    assert cab.get("notes")["notes"] == []


@pytest.mark.parametrize(
    "query", ["strip?to_m=nan", "metre?step=2", "shift?hours=5", "shift?back=x"]
)
def test_a_bad_query_names_its_field(cab, query):
    response = cab.request(f"/api/{query}")
    assert response.status == 400
    assert re.split("[?=]", query)[1] in response.json["text"]


def test_the_present_and_diagnostics_need_no_database(cab):
    schema.database_path(cab.folder).rename(cab.folder / "aside")
    cab.set(refused=("torque",), recent_events=((0.0, fault("disk_full")),))
    assert cab.get("now")["standing"] == "live"
    found = cab.get("diagnostics")
    qualities = ["good", "refused", "out_of_limits", "no_value", "good", "not_polled"]
    assert [quality for _, quality in found["channels"]] == qualities
    assert found["events"][0]["event"]["code"] == "disk_full"
    assert cab.request("/api/strip").json["code"] == "unreadable"


def keys_in(found):
    if isinstance(found, list):
        return set().union(*map(keys_in, found))
    if not isinstance(found, dict):
        return set()
    open_ended = ("class_probabilities", "details", "phase_s")
    return set(found).union(*(keys_in(v) for k, v in found.items() if k not in open_ended))


def test_every_field_is_documented(cab):
    doc = (Path(__file__).parents[2] / "docs/api.md").read_text(encoding="utf-8")
    cab.bore(1, weak=True)
    cab.request("/api/notes", MAPPING)
    cab.tell(fault("plc_quiet"), cab.live().time_s)
    paths = ["site", "now", "strip", "metre", "shift", "diagnostics", "notes"]
    names = keys_in([cab.get(path) for path in paths]) | set(cab.get("strip")["columns"])
    assert {name for name in names if f"`{name}`" not in doc} == set()
    assert all(f"/api/{path}" in doc for path in paths)
