import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from edge_runtime.models.estimate import Interval
from edge_runtime.site.channels import Channel
from edge_runtime.site.rock import Rock
from edge_runtime.store import schema
from edge_runtime.store.strip_rows import MOST_ROWS
from tests.support.cab import (
    CHANNELS,
    SERIAL,
    Cab,
    estimate_of,
    fault,
    site_of,
)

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
    assert MOST_ROWS / 4 < len(rows) <= MOST_ROWS
    assert sum(row["metres"] for row in rows) == 2461
    (weak,) = [row for row in rows if row["weak_ground"]]
    assert weak["start_m"] <= 1260 < weak["bored_m"]
    assert weak["rock_class"] == "IV"
    assert not any(row["start_m"] < 1500 < row["bored_m"] for row in rows)


def test_a_sites_own_target_and_classes_reach_the_strip(tmp_path):
    rock = Rock(classes=("sound", "fair", "poor"), weak_from="poor")
    with Cab(tmp_path, metres=0, site=site_of(rock=rock)) as cab:
        for rock_class in rock.classes[1:] + rock.classes[:1]:
            cab.bore(
                1,
                estimate=estimate_of(numbers={"rqd": Interval(70, 60, 85)}, rock_class=rock_class),
            )
        cab.metres += 4000
        cab.bore(1)
        merged = rows_of(cab)[0]
        assert cab.get("strip")["targets"] == ["ucs_mpa", "jf_per_m", "rqd"]
    names = ("metres", "rqd", "rqd_low", "rqd_high", "rock_class", "weak_chance")
    assert [merged[name] for name in names] == [3, 70, 60, 85, "poor", 0.28]


@pytest.mark.parametrize("forward", [1, -1])
def test_the_tender_is_told_from_the_face_on(tmp_path, forward):
    def write(*rows):
        lines = (f"{12000 + forward * a},{12000 + forward * b},{name}\n" for a, b, name in rows)
        (tmp_path / "baseline.csv").write_text("from,to,rock_class\n" + "".join(lines))

    with Cab(tmp_path, site=site_of(forward, path=tmp_path / "site.toml")) as cab:
        assert cab.get("ahead") is None
        write((0, 80, "III"), (80, 190, "II"), (190, 200, "IV"))
        ahead = cab.get("ahead")
        near = [(one["ahead_m"], one["length_m"], one["rock_class"]) for one in ahead["expected"]]
        assert near == [(0, 19.63, "III"), (19.63, 110, "II")]
        poorer = ahead["poorer"]
        assert (poorer["ahead_m"], poorer["chainage_m"]) == (129.63, 12000 + forward * 190)
        cab.enter("position_fault")
        assert cab.get("ahead") is None
        write((0, 80, "granite"))
        assert "baseline.csv" in cab.get("ahead")["fault"]


def test_a_chainage_is_taken_only_where_no_channel_gives_one(cab, tmp_path):
    assert cab.request("/api/chainage", {"chainage_m": 12061.5}).status == 200
    assert cab.request("/api/chainage", {"chainage_m": "far"}).status == 400
    assert cab.entered == [12061.5]
    guided = replace(cab.site, channels=(*CHANNELS, Channel("at", "chainage", "m", 10)))
    (tmp_path / "guided").mkdir()
    with Cab(tmp_path / "guided", metres=1, site=guided) as other:
        assert other.request("/api/chainage", {"chainage_m": 1}).json["code"] == "has_chainage"
        assert (other.entered, other.get("site")["takes_chainage"]) == ([], False)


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
    cab.request("/api/notes", MAPPING | {"rock_class": "V"})
    cab.survey(4)
    cab.metres += 2
    cab.bore(1)
    cab.tell(fault("plc_quiet"), cab.live().time_s)
    paths = ["site", "now", "drives", "strip", "metre", "ahead", "shift", "diagnostics", "notes"]
    names = keys_in([cab.get(path) for path in paths]) | set(cab.get("strip")["columns"])
    assert {name for name in names if f"`{name}`" not in doc} == set()
    assert all(f"/api/{path}" in doc for path in paths)


def test_a_follower_gets_each_finished_metre_once(tmp_path):
    def follow():
        while True:
            page = cab.get(f"metres?after={got[-1]['cursor'] if got else 0}")
            assert len(page["metres"]) <= 200
            got.extend(page["metres"])
            if not page["more"]:
                return

    with Cab(tmp_path, metres=205) as cab:
        got = []
        follow()
        cab.survey(-2)
        cab.bore(2)
        cab.new_drive(500.0)
        cab.bore(1)
        follow()
        follow()
        assert cab.request("/api/metres?after=x").status == 400
    assert [metre["from_m"] for metre in got] == [*range(12000, 12205), 12203, 12204, 500]
    assert (got[0]["end_time"], got[-1]["drive"]) == ("2026-01-01T06:29:59Z", 2)
