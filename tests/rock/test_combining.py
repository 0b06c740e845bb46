import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime.common.errors import UserError
from edge_runtime.common.intervals import innermost, without_overlaps
from edge_runtime.site.config import Site
from edge_runtime.site.rock import Rock
from edge_runtime.site.sections import Machine
from trainer.rock.cells import LabelReader
from trainer.rock.combining import combined
from trainer.rock.labels import Label, RockLog
from trainer.rock.reading import read_rock_files


def site_with(direction="increasing", **rock):
    machine = Machine("TBM", chainage_direction=direction)
    return Site(machine=machine, channels=(), rock=Rock(**rock))


@pytest.fixture
def read(tmp_path):
    def read(*texts, **rock):
        paths = [tmp_path / f"rock-{number}.csv" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text, "utf-8")
        return read_rock_files(paths, site_with(**rock))

    return read


def classes(log):
    return sorted((x.from_m, x.to_m, x.shown) for x in log.labels["rock_class"])


STRETCHES = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 12)), max_size=8).map(
    lambda found: [(low, low + length, n) for n, (low, length) in enumerate(found)]
)


@given(STRETCHES)
def test_overlaps_are_settled_as_metre_by_metre(stretches):
    def by_metre(pieces):
        return {at: rest for low, high, *rest in pieces for at in range(low, high)}

    assert by_metre(without_overlaps(stretches)) == by_metre(stretches)
    spans = {x[:2] for x in stretches}
    found = by_metre(innermost("", spans))
    assert found.keys() == by_metre(stretches).keys()
    for at, (inner,) in found.items():
        here = {x for x in spans if x[0] <= at < x[1]}
        holding = {x for x in here for y in here - {x} if x[0] <= y[0] and y[1] <= x[1]}
        assert {*inner} == here - holding


ROWS = st.tuples(
    st.integers(0, 4),
    st.integers(0, 4),
    st.sampled_from(["II", "III", "V", "II-III", "III-IV"]),
    st.sampled_from([90, 100, 115]),
    st.sampled_from(["", 50, 50]),
)


@given(st.lists(ROWS, min_size=1, max_size=7), st.randoms())
def test_the_order_of_rows_never_matters(rows, draw):
    def settled(rows):
        reader = LabelReader(site_with(), [])
        for n, (start, length, *cells) in enumerate(rows):
            cells = dict(zip(("rock_class", "ucs_mpa", "share"), map(str, cells), strict=True))
            reader.add(f"rock.csv, row {n}", cells, 10 * start, 10 * (start + length))
        log = combined(reader.rock_log(), site_with())
        return {k: sorted((x.from_m, x.to_m, x.shown) for x in v) for k, v in log.labels.items()}

    assert settled(draw.sample(rows, len(rows))) == settled(rows)


@pytest.mark.parametrize(
    ("rows", "kept"),
    [
        ("0,20,II\n0,20,V\n0,20,II", []),
        ("0,10,II\n2,12,V\n4,14,II", [(0, 2, "II"), (12, 14, "II")]),
        ("0,20,II-III\n0,20,II\n0,20,III", []),
        ("5,5,II-III\n5,5,II\n5,5,III", []),
    ],
)
def test_the_middle_one_of_three_records_counts(read, rows, kept):
    log = read(f"from,to,class\n{rows}\n20,30,I\n")
    assert classes(log) == [*kept, (20, 30, "I")]
    assert {out.place[-5:] for out in log.left_out} == {"row 2", "row 3", "row 4"}


def test_too_many_overlaps_are_refused(read):
    with pytest.raises(UserError, match="over 100 intervals overlap"):
        read("from,to,class\n" + "".join(f"0,{n},II\n" for n in range(1, 200)))


def test_rows_with_shares_are_one_record(read):
    log = read("from,to,share,RMR,UCS\n0,200,0.9,66,100\n200,300,1,50,\n0,200,0.1,35,20\n")
    mixed = log.labels["rock_class"][0]
    assert (mixed.value, mixed.shares) == ("II", (("II", 0.9), ("IV", 0.1)))
    assert (mixed.written, mixed.place[-11:]) == ("90 % RMR 66, 10 % RMR 35", "row 2 and 4")
    assert [x.value for x in log.labels["ucs_mpa"]] == [92]
    assert not log.left_out and not log.disagreements
    assert combined(log, site_with()) == log


def test_shares_that_make_no_whole_are_named(read):
    log = read("from,to,share,class\n0,200,60,II\n0,200,10,IV\n200,300,30,V\n")
    assert classes(log) == [(200, 300, "V")]
    assert "shares do not add up" in log.left_out[0].reason


def test_a_record_keeps_what_was_written(read):
    log = read("from,to,class,Q\n0,10,Ⅱ~Ⅲ,\n10,20,,0.4\n")
    found = [(x.written, x.place[-17:]) for x in log.labels["rock_class"]]
    assert found == [("Ⅱ~Ⅲ", "rock-0.csv, row 2"), ("Q 0.4", "rock-0.csv, row 3")]


def test_files_add_up_and_a_copy_counts_once(read):
    cores = "chainage,ucs_mpa\n5,90\n5,90\n"
    log = read(cores, "from,to,rock_class\n0,10,II\n", cores + "8,70\n")
    assert [x.value for x in log.labels["ucs_mpa"]] == [90, 90, 70]
    assert (classes(log), len(log.files)) == ([(0, 10, "II")], 3)


def test_a_named_column_need_be_in_only_one_file(read):
    log = read("chainage,Strength\n5,90\n", "from,to,rock_class\n0,10,II\n", ucs_mpa="Strength")
    assert set(log.labels) == {"ucs_mpa", "rock_class"}


def test_a_file_with_no_rock_is_refused_beside_a_good_one(read):
    with pytest.raises(UserError, match=r"rock-1\.csv"):
        read("chainage,ucs_mpa\n5,90\n", "chainage,weather\n5,wet\n")


@pytest.mark.parametrize("order", [1, -1])
def test_a_stretch_inside_another_stands_whatever_the_order(read, order):
    log = read(*["from,to,rock_class\n0,15,II\n", "from,to,rock_class\n5,10,IV\n"][::order])
    assert classes(log) == [(0, 5, "II"), (5, 10, "IV"), (10, 15, "II")]
    assert ["From 5.0 to 10.0, IV in" in text for text in log.disagreements] == [True]
    assert combined(log, site_with()) == log


def test_two_classes_for_the_same_stretch_are_both_left_out(read):
    log = read("from,to,rock_class\n0,15,II\n0,15,IV\n15,20,III\n")
    assert (classes(log), len(log.left_out)) == ([(15, 20, "III")], 2)


@pytest.mark.parametrize(
    ("direction", "bored_m"), [("increasing", (7, 12)), ("decreasing", (2, 7))]
)
def test_the_table_stands_over_a_cab_note_and_says_so(read, direction, bored_m):
    note = Label(5, 15, "IV", "note 1", source="cab", bored_m=(2, 12))
    given = read("from,to,rock_class\n0,10,II\n") + RockLog({"rock_class": [note]})
    log = combined(given, site_with(direction))
    assert classes(log) == [(0, 10, "II"), (10, 15, "IV")]
    assert log.labels["rock_class"][1].bored_m == bored_m
    assert "row 2 stands over IV in note 1, because the geologist's" in log.disagreements[0]


@pytest.mark.parametrize(
    ("column", "cells", "rock", "expected"),
    [
        ("RMR", "81 80 61 60 41 40 21 20 35-45 61-80", {}, "I II II III III IV IV V III-IV II"),
        ("Q", "50 12 5 2 0.3 4-10 <1", {}, "I II III IV V III V"),
        ("RMR", "70 30", {"classes": ("II", "III", "IV", "V")}, "II IV"),
        ("Q", "9 2 0.5", {"classes": tuple("ABC"), "weak_from": "C", "q_limits": (4, 1)}, "A B C"),
    ],
)
def test_class_from_an_index(read, column, cells, rock, expected):
    rows = "".join(f"{n},{n + 1},{cell}\n" for n, cell in enumerate(cells.split()))
    log = read(f"from,to,{column}\n{rows}", **rock)
    assert [shown for _, _, shown in classes(log)] == expected.split()
    assert (list(log.labels), log.conversions[0].count) == (["rock_class"], len(cells.split()))


def test_own_classes_need_their_own_limits(read):
    with pytest.raises(UserError, match=r"rock\.rmr_limits"):
        read("from,to,RMR\n0,5,50\n", classes=tuple("ABCD"), weak_from="C")


def test_a_mapped_class_stands_over_rmr_and_rmr_over_q(read):
    log = read("from,to,rock_class,RMR,Q\n0,5,II,30,\n5,10,,30,50\n10,15,,,50\n")
    assert classes(log) == [(0, 5, "II"), (5, 10, "IV"), (10, 15, "I")]


def test_point_load_by_the_sites_factor_weighs_less_than_a_core(read):
    log = read("chainage,Is50 (MPa),UCS\n1,4,\n9,5,130\n", point_load_factor=22)
    assert [(x.from_m, x.value, x.source) for x in log.labels["ucs_mpa"]] == [
        (9, 130, ""),
        (1, 88, "point_load"),
    ]
    assert log.labels["ucs_mpa"][1].weight < 1
    assert "22 times" in log.conversions[0].text


@pytest.mark.parametrize(
    ("column", "index_of", "exponent"),
    [("Is50", lambda ucs: ucs / 19, 1), ("Schmidt", lambda ucs: 4.5 * ucs**0.5, 2)],
)
def test_a_factor_is_fitted_where_both_were_measured(read, column, index_of, exponent):
    draw = random.Random(1)
    truth = [draw.uniform(30, 220) for _ in range(60)]
    tests = "".join(f"{10 * n},{index_of(ucs):.4f}\n" for n, ucs in enumerate(truth))
    cores = "".join(
        f"{10 * n + 0.3},{ucs * draw.lognormvariate(0, 0.05):.1f}\n"
        for n, ucs in enumerate(truth[:15])
    )
    log = read(f"chainage,{column}\n{tests}", f"chainage,ucs_mpa\n{cores}")
    (conversion,) = log.conversions
    assert (conversion.pairs, conversion.count) == (15, 45)
    assert conversion.exponent == pytest.approx(exponent, abs=0.15)
    assert [x.value for x in log.labels["ucs_mpa"][15:]] == pytest.approx(truth[15:], rel=0.08)


def test_no_factor_is_assumed(read):
    log = read("chainage,Is50,UCS\n1,4,\n9,5,130\n")
    assert [x.value for x in log.labels["ucs_mpa"]] == [130]
    assert "rock.point_load_factor" in log.left_out[0].reason


@pytest.mark.parametrize(
    ("rock", "cause"),
    [
        ({"classes": tuple("ABCD")}, "weak_from"),
        ({"classes": ("A", "a", "IV")}, "different names"),
        ({"rmr_limits": (20, 40, 60, 80)}, "falling"),
        ({"q_limits": (4, 1)}, "4 falling"),
        ({"ranges": {"cai": (7, 0)}}, "least"),
    ],
)
def test_settings_that_make_no_sense_are_refused(rock, cause):
    with pytest.raises(ValueError, match=cause):
        Rock(**rock)
