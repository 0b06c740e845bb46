"""One log, as historians export it: each must give the metres of the plain one."""

import zipfile
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from edge_runtime.common.errors import UserError
from edge_runtime.site.config import load_site
from tests.support.logs import HEADER, as_text, figures, log_rows, read, said, write, write_site
from tests.support.newcomer import Newcomer
from trainer.files import reshaping
from trainer.logs.logs import read_samples

TAGS = HEADER[1:]
THRUST = HEADER.index("thrust")


def values(rows, on_change=False):
    """A tag, a time and a value, in order of time."""
    return [
        (tag, row[0], row[n])
        for before, row in zip([None, *rows], rows, strict=False)
        for n, tag in enumerate(TAGS, start=1)
        if not (on_change and before and before[n] == row[n])
    ]


def samples(site, *paths):
    return np.concatenate([batch for _, batch in read_samples(paths, site)])


ROW_FORMS = {
    "wonderware": ("DateTime,TagName,Value,vValue,Quality", lambda n, t, v: [t, n, v, v, 0]),
    "pi": ("Tag,Time,Value,Status,Units", lambda n, t, v: [n, f"{t:%d-%b-%y %H:%M:%S}", v, 0, ""]),
    "influx": (
        ",result,table,_time,_value,_field,_measurement",
        lambda n, t, v: ["", "_result", 0, f"{t.isoformat()}Z", v, n, "tbm"],
    ),
    "ignition": (
        "tagpath,intvalue,floatvalue,dataintegrity,t_stamp",
        lambda n, t, v: [n, "", v, 192, int(t.replace(tzinfo=UTC).timestamp() * 1000)],
    ),
    "factorytalk": (
        "Date,Time,Tagname,Value,Status,Marker",
        lambda n, t, v: [f"{t:%m/%d/%Y}", f"{t:%H:%M:%S}", n, v, "", ""],
    ),
    "chinese": (
        "序号,采集时间,测点名称,数值,质量",
        lambda n, t, v: [7, t, n.upper() if t.second % 4 else n, v, "好"],
    ),
    "chinese, with its own words": (
        "序号,参数名称,参数值,采集时间",
        lambda n, t, v: [t.second, n, v, t],
    ),
    "kepware": (
        "id,TBM_NAME,TBM_NUMERICID,TBM_VALUE,TBM_TIMESTAMP,TBM_QUALITY",
        lambda n, t, v: [t.second, n, 0, v, t, 192],
    ),
    "italian": ("Data e ora,Segnale,Misura", lambda n, t, v: [f"{t:%d/%m/%Y %H:%M:%S}", n, v]),
}


@pytest.mark.parametrize("form", ROW_FORMS)
def test_a_row_for_each_tag(tmp_path, site, rows, clean, form):
    header, row = ROW_FORMS[form]
    found = values(rows) if len(form) % 2 else sorted(values(rows))
    path = write(tmp_path / "log.csv", as_text([row(*one) for one in found], header.split(",")))
    assert figures(read(site, path)) == clean
    user = Newcomer(tmp_path / "new")
    user.log = path
    assert user.init().roles.keys() == {*HEADER} - {"oil"}


def test_exports_may_overlap_and_span_any_time(tmp_path, site, rows, clean, monkeypatch):
    monkeypatch.setattr(reshaping, "_CHUNK_S", 1000)
    for name, some in ("b", rows[:900]), ("a", rows[700:]):
        write(
            tmp_path / "logs" / f"{name}.csv", as_text(values(some)[::-1], ["Tag", "Time", "Value"])
        )
    assert figures(read(site, tmp_path / "logs")) == clean


def test_each_tag_goes_through_the_end_of_summer_time(tmp_path):
    site = write_site(tmp_path / "site", 'time_zone = "Europe/Berlin"')
    rows = log_rows(3, 10.0, datetime(2024, 10, 26, 23, 55))
    local = [row[0].replace(tzinfo=UTC).astimezone(ZoneInfo("Europe/Berlin")) for row in rows]
    rows = [[at.replace(tzinfo=None), *row[1:]] for at, row in zip(local, rows, strict=True)]
    by_tag = sorted(values(rows), key=lambda one: one[0])
    long = write(tmp_path / "long.csv", as_text(by_tag, ["Tag", "Time", "Value"]))
    assert figures(read(site, long)) == figures(
        read(site, write(tmp_path / "a.csv", as_text(rows)))
    )


@pytest.mark.parametrize("name", ["{}.csv", "{}_2024-03-14.csv", "{}/20240314.csv"])
def test_a_file_named_for_each_tag(tmp_path, site, rows, clean, name):
    for n, tag in enumerate(TAGS, start=1):
        text = as_text(
            [[row[0], row[n], "Good"] for row in rows], ["Timestamp", "Value", "Quality"]
        )
        write(tmp_path / "logs" / name.format(tag), text)
    assert figures(read(site, tmp_path / "logs")) == clean


def test_a_sheet_for_each_tag(tmp_path, site, rows, clean):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        for n, tag in enumerate(TAGS, start=1):
            sheet = book.add_worksheet(tag)
            sheet.write_column(0, 0, ["Zeit", *(str(row[0]) for row in rows)])
            sheet.write_column(0, 1, ["Wert", *(row[n] for row in rows)])
    assert figures(read(site, tmp_path / "log.xlsx")) == clean


@pytest.mark.parametrize(
    "header",
    [
        [[name for tag in TAGS for name in ("Time", tag)]],
        [[name for tag in TAGS for name in (f"{tag} time", "Value")]],
        [[name for tag in TAGS for name in (tag, "")], ["Timestamp", "Value"] * len(TAGS)],
    ],
)
@pytest.mark.parametrize("time", [str, lambda at: str(at.replace(tzinfo=UTC).timestamp())])
def test_a_time_for_each_tag(tmp_path, site, rows, clean, header, time):
    lines = [[*(cell for value in row[1:] for cell in (row[0], value)), "seen"] for row in rows]
    for line, other in zip(lines, rows[::-1], strict=True):
        line[4:6] = other[0], other[THRUST]
    header = [*header[:-1], [*header[-1], "Remark"]]
    path = write(tmp_path / "log.csv", as_text(header + lines, [], time=time))
    assert figures(read(site, path)) == clean


def test_a_value_logged_on_change_holds_into_the_next_file(tmp_path, site, rows):
    rows = [[*row[:5], round(row[5]), *row[6:]] for row in rows]
    plain = samples(site, write(tmp_path / "plain.csv", as_text(rows)))
    sparse = [rows[0]] + [
        [cell if cell != old else "" for cell, old in zip(row, before, strict=True)]
        for before, row in pairwise(rows)
    ]
    write(tmp_path / "logs/a.csv", as_text(sparse[:600]))
    write(tmp_path / "logs/b.csv", as_text(sparse[600:]))
    site = write_site(tmp_path / "site", '[log]\nblanks = "unchanged"')
    held = samples(site, tmp_path / "logs")
    assert held.tolist() == plain[: len(held)].tolist() and len(held) > 0.95 * len(plain)


def test_a_tag_logged_by_the_clock_goes_stale(tmp_path, site, rows):
    found = [one for one in values(rows) if one[0] != "thrust" or one[1] <= rows[300][0]]
    path = write(tmp_path / "log.csv", as_text(found, ["Tag", "Time", "Value"]))
    thrust = samples(site, path)[:, THRUST]
    assert np.flatnonzero(np.isfinite(thrust)).tolist() == list(range(308))  # for 15 s


def test_a_dead_sensor_is_not_held(tmp_path, site, rows):
    for row in rows[100:]:
        row[THRUST] = ""
    assert np.isnan(samples(site, write(tmp_path / "log.csv", as_text(rows)))[100:, THRUST]).all()


@pytest.mark.parametrize("long", [True, False])
@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        *(("Quality", 192, 0), ("Quality", 0, 1), ("Quality", "Good", "Bad_Stale")),
        *(("StatusCode", "Good", "Uncertain"), ("Validity", 1, 0), ("QC", "0x80", "0x18")),
    ],
)
def test_a_quality_is_obeyed(tmp_path, site, rows, long, name, good, bad):
    codes = [bad if 20 <= n < 60 else good for n in range(len(rows))]
    text = as_text(
        [[*row, code] for row, code in zip(rows, codes, strict=True)], [*HEADER, f"thrust.{name}"]
    )
    if long:
        code_at = {("thrust", row[0]): code for row, code in zip(rows, codes, strict=True)}
        found = [[*one, code_at.get(one[:2], good)] for one in values(rows)]
        text = as_text(found, ["Tag", "Time", "Value", name])
    path = write(tmp_path / "log.csv", text)
    blank = np.isnan(samples(site, path))
    assert np.argwhere(blank).tolist() == [[n, THRUST] for n in range(20, 60)]
    assert "marked as bad: 40" in said(read(site, path))


@pytest.mark.parametrize(
    ("name", "cells"), [("thrust status", [0, 1]), ("Quality", ["Good", "Fair", "Bad"])]
)
def test_a_state_or_the_rocks_quality_blanks_nothing(tmp_path, site, rows, clean, name, cells):
    rows = [[*row, cells[n % len(cells)]] for n, row in enumerate(rows)]
    assert figures(read(site, write(tmp_path / "log.csv", as_text(rows, [*HEADER, name])))) == clean


def test_two_machines_are_not_merged(tmp_path, site, rows, clean):
    header = ["Tag", "Time", "Value", "TBM"]
    north = [[*one, "N"] for one in values(rows)]
    south = [[tag, at, 1.2 * value, "S"] for tag, at, value in values(rows)]
    both = write(tmp_path / "both.csv", as_text(north + south, header))
    with pytest.raises(UserError, match='"TBM" has "N" and "S"'):
        read(site, both)
    paths = [write(tmp_path / f"{n}.csv", as_text(s, header)) for n, s in enumerate((north, south))]
    with pytest.raises(UserError, match="two machines"):
        read(site, *paths)
    assert figures(read(write_site(tmp_path / "n", '[log]\nonly = { TBM = "N" }'), both)) == clean


@pytest.mark.parametrize(
    ("column", "kinds"), [("host", ("S-1", "S-2")), ("Of", ("Max", "Mean")), ("Id", ("0", "1"))]
)
@pytest.mark.parametrize("form", ["by time", "one after the other", "a plain log"])
def test_any_column_whose_names_take_turns_must_be_chosen_from(
    tmp_path, site, rows, clean, column, kinds, form
):
    header, ours = (HEADER, rows) if "plain" in form else (["Tag", "Time", "Value"], values(rows))
    theirs = [[1.2 * c if isinstance(c, float) else c for c in row] for row in ours]
    both = [[*row, kind] for kind, some in zip(kinds, (theirs, ours), strict=True) for row in some]
    if "after" not in form:
        both.sort(key=lambda row: row["plain" not in form])
    path = write(tmp_path / "log.csv", as_text(both, [*header, column]))
    with pytest.raises(UserError, match=f'"{column}" has "{kinds[0]}" and "{kinds[1]}"'):
        read(site, path)
    chosen = write_site(tmp_path / "one", f'[log]\nonly = {{ {column} = "{kinds[1]}" }}')
    assert figures(read(chosen, path)) == clean


def test_two_machines_that_no_column_tells_apart(tmp_path, site, rows):
    theirs = [(tag, at, 1.2 * value) for tag, at, value in values(rows)]
    path = write(tmp_path / "log.csv", as_text(values(rows) + theirs, ["Tag", "Time", "Value"]))
    with pytest.raises(UserError, match="two different values for each time"):
        read(site, path)


@pytest.mark.parametrize("a_second", [2, 5])
def test_several_values_in_a_second_are_one_machines(tmp_path, site, a_second):
    found = [
        (tag, at.replace(microsecond=0), value, at.microsecond // 1000 + 100)
        for tag, at, value in values(log_rows(2, 1 / a_second))
    ]
    path = write(tmp_path / "log.csv", as_text(found, ["Tag", "Time", "Value", "Millitm"]))
    assert any(metre.stretch.complete for metre in read(site, path).metres)


@pytest.mark.parametrize(
    "name", ["Channel1.Device1.{}", "Gripper TBM/PLC/{}", "Assets/{}", "FIX.{}.F_CV"]
)
def test_a_tags_path_says_nothing_of_its_role(tmp_path, rows, name):
    found = [(name.format(tag), at, value) for tag, at, value in values(rows)]
    user = Newcomer(tmp_path / "new")
    user.log = write(tmp_path / "log.csv", as_text(found, ["Tag", "Time", "Value"]))
    assert user.init().roles == {"time": "Time"} | {t: name.format(t) for t in TAGS if t != "oil"}


def test_factorytalks_status_beside_each_value(tmp_path, site, rows):
    found = [[row[0], *(cell for value in row[1:] for cell in (value, ""))] for row in rows]
    found[300][2 * THRUST] = "S"
    header = ["time", *(name for n, tag in enumerate(TAGS) for name in (tag, f"Sts_{n:02}"))]
    blank = np.isnan(samples(site, write(tmp_path / "log.csv", as_text(found, header))))
    assert np.argwhere(blank).tolist() == [[300, THRUST]]


def test_a_state_beside_the_tags_is_no_second_machine(tmp_path, site, rows, clean):
    found = [[*one, "Advance" if one[1].minute % 2 else "Regrip"] for one in values(rows)]
    path = write(tmp_path / "log.csv", as_text(found, ["Tag", "Time", "Value", "Mode"]))
    assert figures(read(site, path)) == clean


@pytest.mark.parametrize(
    ("column", "first", "good", "bad"),
    [("Good", "True", "True", "False"), ("Status", "", "", "E"), ("Quality", 133, 0, 1)],
)
def test_qualities_of_pi_factorytalk_and_wonderware(tmp_path, site, rows, column, first, good, bad):
    codes = [first, *[good] * 299, *[bad] * 20, *[good] * len(rows)]
    found = [[*one, codes[n // len(TAGS)]] for n, one in enumerate(values(rows))]
    path = write(tmp_path / "log.csv", as_text(found, ["Tag", "Time", "Value", column]))
    assert np.flatnonzero(np.isnan(samples(site, path)[:, THRUST])).tolist() == [*range(300, 320)]


@pytest.mark.parametrize(("column", "good", "bad"), [("Validity", 1, 0), ("Good", "True", "False")])
def test_a_plain_logs_row_may_say_that_it_is_valid(tmp_path, site, rows, column, good, bad):
    found = [[*row, bad if n == 300 else good] for n, row in enumerate(rows)]
    path = write(tmp_path / "log.csv", as_text(found, [*HEADER, column]))
    assert np.flatnonzero(np.isnan(samples(site, path)[:, THRUST])).tolist() == [300]


def annotated(rows):
    notes = "#group,false,true,false,false\n#datatype,string,string,dateTime:RFC3339,double\n"
    header = ["", "result", "_field", "_time", "_value"]
    found = [["", "", *one] for one in sorted(values(rows))]
    return {"log.csv": notes + "#default,_result,,,\n" + as_text(found, header)}


def named_once(rows):
    found = [[tag * (at == rows[0][0]), at, value] for tag, at, value in sorted(values(rows))]
    return {"log.csv": as_text(found, ["Tag", "Time", "Value"])}


def chainage_beside(rows):
    along = {row[0]: row[HEADER.index("chainage")] for row in rows}
    found = [[*one, along[one[1]]] for one in values(rows) if one[0] != "chainage"]
    return {"log.csv": as_text(found, ["Tag", "Time", "Value", "chainage"])}


def names_over_pairs(rows):
    found = [[cell for value in row[1:] for cell in (row[0], value)] for row in rows]
    return {"log.csv": as_text(found, [cell for tag in TAGS for cell in (tag, "")])}


def with_extremes(rows):
    header = ["Time", "Min", "Avg", "Max"]
    return {
        f"{tag} (2024-03-14).csv": as_text([[r[0], r[n] - 1, r[n], r[n] + 1] for r in rows], header)
        for n, tag in enumerate(TAGS, start=1)
    }


def counted_rows(rows):
    return {
        f"{n}.csv": as_text([[k, r[0], r[n]] for k, r in enumerate(rows)], ["No", "Time", tag])
        for n, tag in enumerate(TAGS, start=1)
    }


def times_with_no_heading(rows):
    return {"log.csv": as_text(rows, ["", *TAGS])}


def logix_trend(rows):
    found = [["Data", f"{row[0]:%m/%d/%Y}", f"{row[0]:%T};000", *row[1:]] for row in rows]
    return {"log.csv": "Trend Name:,Bore\n" + as_text(found, ["Header:", "Date", "Time", *TAGS])}


def units_beside(rows):
    header, units = ["Timestamp", "Value", "Abbreviation"], {"rpm": "rpm"}
    return {
        f"{tag}.csv": as_text([[row[0], row[n], units.get(tag, "")] for row in rows], header)
        for n, tag in enumerate(TAGS, start=1)
    }


@pytest.mark.parametrize(
    "form",
    [
        times_with_no_heading,
        logix_trend,
        units_beside,
        annotated,
        named_once,
        chainage_beside,
        names_over_pairs,
        with_extremes,
        counted_rows,
    ],
)
def test_what_else_stands_in_an_export(tmp_path, site, rows, clean, form):
    for name, text in form(rows).items():
        write(tmp_path / "logs" / name, text)
    assert figures(read(site, tmp_path / "logs")) == clean
    user = Newcomer(tmp_path / "new")
    user.log = tmp_path / "logs"
    assert user.init().roles.keys() == {*HEADER} - {"oil"}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (lambda tag, at, value: [f"PLC1.{tag}", at, value, ""], "nearest names are"),
        (lambda tag, at, value: [tag, at, value, "MN" * (tag == "thrust")], "in MN"),
        (
            lambda tag, at, value: [tag, f"{at - timedelta(9):%d/%m/%Y} 08:{at:%M:%S}", value, ""],
            "ambiguous",
        ),
    ],
)
def test_what_is_wrong_is_named(tmp_path, site, rows, row, cause):
    text = as_text([row(*one) for one in values(rows[:100])], ["Tag", "Time", "Value", "Unit"])
    with pytest.raises(UserError, match=cause):
        read(site, write(tmp_path / "log.csv", text))


@pytest.mark.parametrize("on_change", [False, True])
def test_the_field_log_with_a_row_for_each_tag(tmp_path, field_data, on_change):
    folder = field_data / "yinsong-log"
    with zipfile.ZipFile(folder / "20171113.zip") as archive:
        wide = pl.read_csv(archive.read(archive.namelist()[0]), infer_schema=False)
    long = wide.unpivot(index="运行时间", variable_name="Tag", value_name="Value")
    changed = pl.col("Value").ne_missing(pl.col("Value").shift().over("Tag"))
    long.filter(changed | (not on_change)).write_csv(tmp_path / "log.csv")
    metres = [m.stretch for m in read(load_site(folder), tmp_path / "log.csv").metres]
    assert [m.from_m for m in metres if m.complete] == [53207]
    assert metres[1].core == pytest.approx([16_400, 2895, 7.01, 53.1, 7.58], rel=0.02)


@pytest.mark.parametrize(
    ("cell", "held"), [("null", True), ("#N/A", False), ("I/O Timeout", False)]
)
def test_a_word_for_no_value_ends_the_value_before_it(tmp_path, rows, cell, held):
    site = write_site(tmp_path / "site", '[log]\nblanks = "unchanged"')
    rows[100][THRUST], rows[101][THRUST] = cell, ""
    thrust = samples(site, write(tmp_path / "log.csv", as_text(rows)))[100:103, THRUST]
    assert np.isfinite(thrust).tolist() == [held, held, True]


def test_a_second_run_takes_an_export_from_the_cache(tmp_path, site, rows, clean):
    path = write(tmp_path / "log.csv", as_text(values(rows), ["Tag", "Time", "Value"]))
    first, second = (read(site, path, use_cache=True) for _ in range(2))
    assert figures(first) == figures(second) == clean
