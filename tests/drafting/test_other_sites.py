"""Tables as other sites save them, taken through the commands as a newcomer would."""

import random
from datetime import datetime
from itertools import pairwise

import numpy as np
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from edge_runtime.boring.records import CORE_ROLES
from edge_runtime.boring.strokes import strokes
from edge_runtime.site.config import load_site
from tests.support.logs import as_text, log_rows, read, write
from tests.support.newcomer import (
    CHANNELS,
    CORE,
    MEANS,
    NAMES,
    assert_drive,
    loads,
    rings,
)
from trainer.cli import commands


def fill_sheet(sheet, rows, top=0):
    for number, row in enumerate(rows, start=top):
        sheet.write_row(number, 0, row)


@pytest.mark.parametrize(
    "header",
    [
        "Ring,TF (kN),CT (kNm),CRS (rpm),AR (mm/min)",
        "Ring.No,Tot.Thr,CH Trq,CH.Spd,Adv.Spd",
        "RNG,TotThrust,ChdTorq,ChdRotSpd,AdvRate",
        "No,X1 [kN],X2 [kN·m],X3 [1/min],X4 [mm/min]",
        "No,AI01,AI02,AI03,AI04",
        "01 Ring,02 Thrust (kN),03 Torque (kNm),04 Head speed (rpm),05 Advance speed (mm/min)",
        "1.环号,2.总推力/kN,3.刀盘扭矩/kN·m,4.刀盘转速/rpm,5.推进速度/(mm/min)",
        "(1) Ring,(2) Thrust,(3) Torque,(4) RPM,(5) Penetration (mm/min)",
        "# Ring,Thrust,Torque,RPM,Speed",
        ",Thrust,Torque,RPM,Speed",
        "#REF!,Thrust,Torque,RPM,Speed",
        '12" ring,Thrust,Torque,RPM,Speed',
        '"Ring\nnumber","Thrust\n(kN)","Torque\n(kNm)","Rotation\n(rpm)","Speed\n(mm/min)"',
        "Ring,Thrust,Torque,RPM,Speed\n1,2,3,4,5",
        "Ring,Thrust (kN),Cutterhead,,Advance speed\n,,Torque (kNm),Speed (rpm),",
    ],
)
def test_a_header_in_any_of_these_forms_is_drafted_and_read(user, header):
    assert_drive(user.save([header], rings()).init().metres())


@pytest.mark.parametrize(
    ("header", "unit", "scale"),
    [
        ("[1]Ring,[2]Thrust (t),[3]Torque (kNm),[4]Head speed (rpm),[5]Speed", "t", 9.80665),
        ("Ring,Thrust (total) [tonnes] (7),Torque,RPM,Speed", "t", 9.80665),
        ("Ring,Thrust/MN,Torque,RPM,Speed", "MN", 1000),
        ("Ring,Thrust (t),Torque,RPM,Speed\n环号,推力,扭矩,转速,速度", "t", 9.80665),
        ("Ring,Thrust,Torque,RPM,Speed\n环号,推力,扭矩,转速,速度\n,吨,kNm,rpm,", "t", 9.80665),
        ("Ring,Thrust,Torque,RPM,Speed\n1,10kN,kNm,rpm,mm/min", "10kN", 10),
    ],
)
def test_a_unit_that_the_header_states_is_kept(user, header, unit, scale):
    assert_drive(user.save([header], rings(scales=[1 / scale, 1, 1, 1])).init().metres())
    channels = user.site / "channels.csv"
    text = channels.read_text("utf-8")
    write(channels, text.replace(f",thrust,{unit},", ",thrust,kN,"))
    user.metres(status=1)
    assert "but channels.csv says kN" in user.said


def test_a_unit_in_a_cell_merged_over_two_header_rows(user):
    def fill(book):
        sheet = book.add_worksheet()
        for column, name in enumerate(["Ring", "Thrust (t)", *NAMES[1:]]):
            sheet.merge_range(0, column, 1, column, name)
        sheet.write_column(0, 5, ["Gripper pressure", "bar"])
        fill_sheet(sheet, [[*row, 280] for row in rings(scales=[0.1, 1, 1, 1])], top=2)

    assert_drive(user.save_book(fill).init().metres(), means=[11_768, *MEANS[1:]])
    user.describe(CHANNELS.replace("Thrust,", "Thrust (t),")).metres(status=1)
    assert "in t, but channels.csv says kN" in user.said


def test_tonnes_are_told_by_the_torque_beside_them(user):
    user.save(["Ring,Thrust,Torque,RPM,Speed"], rings(scales=[0.1, 1, 1, 1])).init()
    assert_drive(user.metres(), means=[11_768, *MEANS[1:]])
    assert "taken to be in t" in user.told


def test_names_that_say_nothing_are_settled_by_physics(user):
    steady = np.linspace(5.9, 6.1, 40)
    rows = [[t, s / n, 31.5 + n, s, f, n] for (f, t, _, s), n in zip(loads(), steady, strict=True)]
    user.save(list("ABCDEF"), [list(map(float, row)) for row in rows]).init()
    assert user.roles == dict(zip(CORE_ROLES, "EAFDB", strict=True))
    assert "which are guesses" in user.told


def test_what_cannot_be_told_gets_no_role(user):
    user.save([*NAMES[:3], "K1", "K2"], [[*row, row[3] + 9] for row in loads()]).init()
    assert 'role speed. Give it to one. By its level it could be "K1", "K2"' in user.told
    assert "does not work yet" in user.told


def test_a_pressure_is_no_thrust(user):
    user.save(["Thrust (bar)", *NAMES[1:]], loads(scales=[0.03, 1, 1, 1])).init()
    assert "thrust" not in user.roles
    assert '"Thrust (bar)" is not it' in user.told


def test_names_with_line_breaks_match_a_site_written_by_hand(user):
    names = ['"' + name.replace(" (", "\n(") + '"' for name in NAMES]
    assert_drive(user.save(names, loads()).describe().metres())


def test_a_units_row_with_a_digit_is_no_ring(user):
    units = ["-", "MN", "kNm", "r/min", "mm/min", "m3/min", "0.1mm"]
    names = ["Ring", *(name.split(" (")[0] for name in NAMES), "Foam flow", "Settlement"]
    user.save(names, [units, *([*row, 0.2, 14] for row in rings(scales=[0.001, 1, 1, 1]))])
    assert_drive(user.describe(CHANNELS.replace(",kN\n", ",MN\n")).metres(), means=MEANS)
    assert "Warning" not in user.said
    user.describe().metres(status=1)
    assert "in MN, but channels.csv says kN" in user.said


def test_side_sheets_are_named_and_passed_over(user):
    def fill(book):
        fill_sheet(book.add_worksheet("Chart data"), [NAMES[:2], *(r[:2] for r in loads())])
        fill_sheet(book.add_worksheet("Rings"), [["Ring", *NAMES], *rings()])
        fill_sheet(book.add_worksheet("Means"), [["Month", *NAMES], ["May", *MEANS]])
        book.add_worksheet("Wide").write_row(0, 0, ["x"] * 10_001)
        book.add_worksheet("Notes").write(0, 0, "Cutters changed after ring 120.")

    assert_drive(user.save_book(fill).init().metres())
    assert f'2 files or sheets, first {user.log}, sheet "Chart data"' in user.said
    assert 'sheet "Wide"' in user.said
    assert "Notes" not in user.said


def test_sheets_with_different_columns_are_joined_by_ring(user):
    def fill(book):
        fill_sheet(book.add_worksheet(), [["Ring", *NAMES], *rings()])
        places = [[101 + n, 500.75 + 1.5 * n] for n in range(40)]
        fill_sheet(book.add_worksheet(), [["Ring", "Chainage"], *places[::-1]])

    user.save_book(fill).describe(CHANNELS + "Ring,ring,\nChainage,chainage,m\n")
    assert_drive(user.metres(), from_m=500, to_m=560)


@pytest.mark.parametrize("name", ["Cylinder position (mm)", "Distance", "Position (m)"])
def test_a_place_that_does_not_advance_is_no_chainage(user, name):
    rows = [[*row, 1720 + (7 * n) % 23] for n, row in enumerate(rings())]
    assert_drive(user.save(["Ring", *NAMES, name], rows).init().metres())
    assert "chainage" not in user.roles
    assert "Set row_length_m" in user.told


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize(
    ("names", "written"),
    [
        (["From (m)", "To (m)"], str),
        (["Chainage from (m)", "Chainage to (m)"], str),
        (["Start Ch.", "End Ch."], str),
        (["起始里程", "终止里程"], lambda at_m: f"DK{at_m // 1000}+{at_m % 1000:03}"),
    ],
)
def test_rows_with_their_two_ends(user, names, written, way):
    ends = [written(3000 + way * 10 * n) for n in range(41)]
    user.save(names + NAMES, [[*ends[n : n + 2], *row] for n, row in enumerate(loads())])
    table = user.init().metres()
    assert_drive(table, from_m=3000, to_m=3000 + way * 400)
    assert table["to_m"][0] == 3000 + way * 10


def seventeen_rings(ring=lambda n: 201 + n // 50):
    turning = [(1, (-1) ** (n // 50), 1, 1) for n in range(850)]
    return [[ring(n), *row] for n, row in enumerate(loads(850, np.array(turning)))]


@pytest.mark.parametrize(
    ("name", "ring"),
    [
        ("Ring", lambda n: 201 + n // 50),
        ("Z7", lambda n: 201 + n // 50),
        ("Ring", lambda n: "" if n % 50 else 201 + n // 50),
    ],
)
def test_many_rows_a_ring(user, name, ring):
    assert_drive(user.save([name, *NAMES], seventeen_rings(ring)).init().metres(), 17, 0, 25.5)


def test_many_rows_a_ring_that_share_its_chainage(user):
    rows = [[*row, 1.5 * row[0] + 0.75] for row in seventeen_rings()]
    assert_drive(user.save(["Ring", *NAMES, "Chainage"], rows).init().metres(), 17, 301.5, 327)


@pytest.mark.parametrize("listed", ["", "Ring,ignore,\n", "Ring,ring,\n"])
def test_missing_rings_keep_their_place(user, listed):
    rows = [[n + 1 + 20 * (n >= 20), *row] for n, row in enumerate(loads())]
    table = user.save(["Ring", *NAMES], rows).describe(CHANNELS + listed).metres()
    assert_drive(table, to_m=90)
    assert (table["from_m"][20], table["to_m"][20]) == (60, 61.5)
    assert "20 rings are missing" in user.said
    drive = read(site := load_site(user.site), user.log)
    cut = strokes(replace(site, channels=drive.channels), drive.metres, drive.slices)
    assert [stroke.number for stroke in cut] == [row[0] for row in rows]


def test_a_count_that_starts_again_each_day_places_nothing(user):
    rows = [[n % 8 + 1, *row] for n, row in enumerate(loads())]
    assert_drive(user.save(["Cycle", *NAMES], rows).init().metres())


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("day", [lambda n: f"2023-10-{24 + n}", lambda n: 45223 + n])
def test_rings_dated_by_the_day_keep_their_order(user, way, day):
    rows = [[day(n // 5), *row] for n, row in enumerate(rings())]
    table = user.save(["Date", "Ring", *NAMES], rows[::way]).init().metres()
    assert_drive(table)
    assert table["thrust_kn"].to_list() == pytest.approx([row[2] for row in rows])
    assert [table["start_time"][n][:10] for n in (0, -1)] == ["2023-10-24", "2023-10-31"]


def placed(start_m, count=40):
    return [[start_m + 0.75 + 1.5 * n, *row] for n, row in enumerate(loads(count))]


def test_an_impossible_level_in_window_rows_is_blank_and_told_once(user):
    rows, wild = placed(2000, 60), [9, 21, 22, 37, 50]
    for row in wild:
        rows[row][3] = 300.0
    table = user.save(["Chainage", *NAMES], rows).init().metres()
    assert table["rpm"].is_null().arg_true().to_list() == wild
    assert table["penetration_mm_rev"].null_count() == table["thrust_kn"].null_count() == 5
    assert user.said.count('"Cutterhead speed (rpm)"') == 1


def test_a_chainage_of_zero_is_no_place(user):
    rows = placed(1_013_000)
    rows[17][0] = 0.0
    table = user.save(["Chainage", *NAMES], rows).init().metres()
    assert_drive(table, from_m=1_013_000, to_m=1_013_060)
    assert table["chainage_m"].min() > 1_013_000
    assert "row 19" in user.said


@pytest.mark.parametrize(
    ("shifts_m", "bored_m"),
    [({9: -16}, 60), ({9: 16}, 60), ({9: -4, 10: -4}, 60), (dict.fromkeys(range(9, 40), -30), 60)],
)
def test_only_new_ground_counts_as_bored(user, shifts_m, bored_m):
    rows = [[at_m + shifts_m.get(n, 0), *row] for n, (at_m, *row) in enumerate(placed(2000))]
    table = user.save(["Chainage", *NAMES], rows).init().metres()
    assert (table["bored_m"][12], table["bored_m"][-1]) == (19.5, bored_m)


def test_one_bad_row_is_told_once(user):
    rows = rings()
    rows[7][1:] = ["fault"] * 4
    user.save(["Ring", *NAMES], rows).describe().metres()
    assert user.said.count("Warning") == 1
    assert "count as missing: 4, first in" in user.said


@pytest.mark.parametrize(("name", "flicker_m"), [("Tunnel length (m)", 0), ("Chainage (m)", 0.001)])
def test_a_chainage_that_sticks_gives_no_direction(user, name, flicker_m):
    rows = [
        [
            f"2023-10-24 10:{n // 60:02}:{n % 60:02}",
            5230.4 - flicker_m * (n % 4 == 3),
            *row,
            0.8 * n,
        ]
        for n, row in enumerate(loads(400))
    ]
    user.save(["Time", name, *NAMES, "Stroke (mm)"], rows).init()
    assert f'"{name}" does not move one way in this log, so chainage_direction could' in user.told
    assert user.draft.machine.chainage_direction == "increasing"
    assert len(user.metres()) == 1
    assert "earlier run" not in user.said


def test_a_cylinders_position_among_samples_is_the_stroke(user):
    rows = [[row[0], *row[2:7]] for row in log_rows()]
    user.save(["Time", "Cylinder position (mm)", *NAMES], rows).init()
    assert (user.roles["stroke"], user.roles.get("chainage")) == ("Cylinder position (mm)", None)


def test_a_role_that_the_log_is_refused_for_is_taken_back(user):
    rows = [[row[0], 1200 + 7 * (row[1] - 1200), *row[2:7]] for row in log_rows(4)]
    user.save(["Time", "Chainage (m)", "Stroke (mm)", *NAMES], rows).init()
    assert '"Chainage (m)" has no role, since as the chainage it' in user.told
    assert len(user.metres()) > 5


def test_samples_with_no_time_lie_at_their_chainage(user):
    rows = [[1000 + 0.008 * n, *row] for n, row in enumerate(loads(2000))]
    table = user.save(["Chainage", *NAMES], rows).init().metres()
    assert table["bored_m"][-1] == pytest.approx(16, abs=0.1)
    assert table["fault"].null_count() == len(table)


def test_a_file_for_each_ring(user):
    for start in range(0, 850, 50):
        text = as_text(seventeen_rings()[start : start + 50], ["环片号码", *NAMES])
        write(user.folder / f"logs/{start * 7 % 17}.csv", text)
    user.log = user.folder / "logs"
    assert_drive(user.init().metres(), 17, 0, 25.5)


def test_samples_that_lost_their_seconds_are_not_taken_for_rings(user):
    user.save(["Time", *NAMES], [["2017/6/20 23:59", *row] for row in loads()])
    user.run("init", user.log, "--out", user.site, status=1)
    assert "lost their seconds" in user.said


def test_a_two_digit_year_is_said_to_be_in_doubt(user):
    rows = [
        [f"23-10-24 {10 + n // 360}:{n // 6 % 60:02}:{n % 6}0", 1999.9 + 0.008 * n, *row]
        for n, row in enumerate(loads(400))
    ]
    user.save(["Time", "Chainage (m)", *NAMES], rows).init()
    assert 'which number is the year. Set date_order = "day-first" or "year-first"' in user.told
    text = (user.site / "site.toml").read_text("utf-8")
    assert "month-first" not in text
    write(user.site / "site.toml", text.replace('# date_order = "year', 'date_order = "year'))
    table = user.metres()
    assert (len(table), table["complete"].sum()) == (5, 3)
    assert table["start_time"][0].startswith("2023-10-24 10:0")


@pytest.mark.parametrize("seed", range(25))
def test_any_table_gets_a_site_that_loads_or_a_message(user, seed):
    chance = random.Random(seed)
    names = [*NAMES, "Ring", "Chainage", "From", "To", "Time", "Date", "Stroke", "p", "K1", ""]
    names += ['"Thrust (b\nar)"', "2", "Penetration", "[1]", "Position"]
    columns = [
        *(lambda n, level=level: level * chance.uniform(0.9, 1.1) for level in (*MEANS, 8)),
        *(lambda n: n, lambda n: n // 7, lambda n: 900 - 1.5 * n, lambda n: 0, lambda n: ""),
        *(lambda n: f"2024-01-02 10:{n % 60:02}:07", lambda n: chance.choice([1e30, -999, "x"])),
    ]
    table = list(zip(NAMES, columns, strict=False))[chance.randrange(2) :]
    table += [(chance.choice(names), chance.choice(columns)) for _ in range(chance.randrange(6))]
    chance.shuffle(table)
    rows = [[cell(n) for _, cell in table] for n in range(chance.choice([1, 2, 5, 60]))]
    user.save([name for name, _ in table], rows)
    result = CliRunner().invoke(commands, ["init", str(user.log), "--out", str(user.site)])
    if result.exit_code:
        assert result.output.startswith("Error: "), result.exception
    else:
        assert load_site(user.site).channels
        user.metres(status=int("does not work yet" in result.output))


@pytest.mark.parametrize(
    ("header", "scales"),
    [
        ("Ring,Thrust (×10³ kN),Torque (10^3 kN.m),RPM,Speed", [0.001, 0.001, 1, 1]),
        ("Ring,Thrust (daN),Torque (daN.m),RPM,Speed", [100, 100, 1, 1]),
        ("Ring,Thrust_MN_avg,Torque_MNm_mean,rpm_mean,speed_cm_min_mean", [1e-3, 1e-3, 1, 0.1]),
        ("环号,总推力MN,刀盘扭矩kN.m,刀盘转速rpm,推进速度cm/min", [0.001, 1, 1, 0.1]),
    ],
)
def test_a_unit_is_read_wherever_in_the_name_it_stands(user, header, scales):
    assert_drive(user.save([header], rings(scales=scales)).init().metres())
    assert "does not state these units: thrust" not in user.told


def with_spread(rows):
    return [[ring, *(v * k for v in row for k in (0.5, 1.3, 1))] for ring, *row in rows]


@pytest.mark.parametrize(
    "forms", [("{} (min)", "{} (max)", "{} (avg)"), ("SD {}", "Peak {}", "{}")]
)
def test_of_a_channels_figures_the_mean_is_drafted(user, forms):
    names = [form.format(name) for name in ("Thrust", "Torque", "RPM", "Speed") for form in forms]
    assert_drive(user.save(["Ring", *names], with_spread(rings())).init().metres())


def test_a_name_merged_across_its_figures_gives_the_mean_its_unit(user):
    def fill(book):
        sheet = book.add_worksheet()
        sheet.merge_range(0, 0, 1, 0, "Ring")
        for number, name in enumerate(["Thrust (MN)", *NAMES[1:]]):
            sheet.merge_range(0, 1 + 3 * number, 0, 3 + 3 * number, name)
            sheet.write_row(1, 1 + 3 * number, ["Min", "Max", "Avg"])
        fill_sheet(sheet, with_spread(rings(scales=[0.001, 1, 1, 1])), top=2)

    assert_drive(user.save_book(fill).init().metres())
    assert "does not state" not in user.told


def test_the_advance_in_a_day_is_not_the_speed(user):
    rows = [[*row[:4], 12 + row[0] % 5, row[4] / row[3]] for row in rings()]
    names = ["Ring", *NAMES[:3], "Advance rate (m/day)", "Penetration (mm/rev)"]
    assert_drive(user.save(names, rows).init().metres())


@pytest.mark.parametrize("form", ["R{}", "Ring {}", "{}环"])
def test_a_ring_number_may_be_written_with_its_word(user, form):
    rows = [[form.format(101 + n // 10), *row] for n, row in enumerate(loads(400))]
    assert_drive(user.save(["Ring", *NAMES], rows).init().metres())


def test_a_rings_rows_need_no_seconds(user):
    rows = [
        [f"2023/10/{1 + n // 20} 10:0{n % 20 // 5}", 101 + n // 20, *row]
        for n, row in enumerate(loads(400))
    ]
    assert_drive(user.save(["Time", "Ring", *NAMES], rows).init().metres(), rows=20, to_m=30)


@pytest.mark.parametrize(
    ("names", "form"),
    [
        ("Initial chainage,Final chainage", "{},{}"),
        ("Chainage (m),", "{},{}"),
        ("Chainage", "{}-{}"),
        ("桩号", "K0+{}~K0+{}"),
    ],
)
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_rows_two_ends_are_found_however_they_are_written(user, names, form, shuffled):
    rows = [[form.format(300 + 10 * n, 310 + 10 * n), *row] for n, row in enumerate(loads())]
    if shuffled:
        random.Random(1).shuffle(rows)
    user.log.write_text(
        "\n".join(",".join(map(str, row)) for row in [[names, *NAMES], *rows]), "utf-8"
    )
    assert_drive(user.init().metres(), from_m=300, to_m=700)


@pytest.mark.parametrize(
    ("start_m", "wild", "written"),
    [(2000, [0], 0), (20, [10], 0), (2000, range(1, 39, 5), 0), (2000, [0], 200)],
)
def test_a_wild_chainage_adds_no_ground_wherever_it_stands(user, start_m, wild, written):
    rows = placed(start_m)
    for row in wild:
        rows[row][0] = written
    table = user.save(["Chainage", *NAMES], rows).init().metres()
    assert table["chainage_m"].is_null().arg_true().to_list() == list(wild)
    assert table["bored_m"][-1] == pytest.approx(60)


def test_last_rows_with_no_place_are_totals_whatever_they_are_called(user):
    totals = [["Écart type", 300, 60, 0.2, 2], ["", 480_000, 96_000, 240, 1920]]
    assert_drive(user.save(["Ring", *NAMES], rings() + totals).init().metres())
    assert "Totals and remarks left out: 2" in user.said


def test_other_values_for_the_same_rings_are_not_more_tunnel(user):
    def fill(book):
        for name, scale in (("Rings", 1), ("Scaled", 1.2)):
            fill_sheet(book.add_worksheet(name), [["Ring", *NAMES], *rings(scales=scale)])

    assert_drive(user.save_book(fill).init().metres())
    assert 'sheet "Scaled": it has other values for the same places' in user.said
    other = user.folder / "other.csv"
    write(other, as_text(rings(scales=1.1), ["Ring", *NAMES]))
    user.run("metres", user.log, other, "--site", user.site, "--out", "unused.csv", status=1)
    assert "Give the logs of one drive" in user.said


@pytest.mark.parametrize(
    ("leap_m", "bored_m", "what"), [(300, 360, "no recording"), (1_000_000, 60, "count as bored")]
)
@pytest.mark.parametrize("way", [1, -1])
def test_a_leap_of_the_chainage_that_lasts_is_told(user, leap_m, bored_m, what, way):
    places_m = [2e6 + way * (1.5 * n + 0.75 + leap_m * (n >= 20)) for n in range(40)]
    rows = [[at_m, *row] for at_m, row in zip(places_m, loads(), strict=True)]
    assert user.save(["Chainage", *NAMES], rows).init().metres()["bored_m"].max() == bored_m
    told = f"{what}: {leap_m:,}.0 m in 1 place, most from chainage {2e6 + way * 30:.1f}"
    assert told in user.said


def test_rows_with_no_place_or_a_mistyped_one_are_no_gap(user):
    rows = [["" if 10 < n < 22 else 900 + 1.5 * n, *row] for n, row in enumerate(loads())]
    rows[30][0] += 30
    assert user.save(["Chainage", *NAMES], rows).init().metres()["bored_m"].max() == 60
    assert "no recording" not in user.said


def test_a_ring_0_in_mid_drive_is_no_place(user):
    rows = [[0 if n == 20 else n + 1, *row] for n, row in enumerate(loads())]
    table = user.save(["Ring", *NAMES], rows).init().metres()
    assert table["from_m"].to_list() == [None if n == 20 else 1.5 * n for n in range(40)]


def test_a_drive_may_begin_again_at_ring_0(user):
    rows = [[n % 20, *row] for n, row in enumerate(loads())]
    table = user.save(["Ring", *NAMES], rows).describe(CHANNELS + "Ring,ring,\n").metres()
    assert table["from_m"].to_list() == [1.5 * (n % 20) for n in range(40)]


def test_a_log_of_pushes_alone_gets_its_interval_from_the_stroke(user):
    rows = [[200 + n // 100, 400 + 12 * (n % 100), *row] for n, row in enumerate(loads(1700))]
    table = user.save(["Ring", "Stroke (mm)", *NAMES], rows).init().metres()
    assert user.draft.log.interval_s == 15
    assert table["bored_m"].max() == pytest.approx(17 * 1.2, abs=0.3)


def test_a_second_drive_in_one_table_is_told(user):
    rows = [[1 + n // 10 % 20, *row] for n, row in enumerate(loads(400))]
    assert len(user.save(["Ring", *NAMES], rows).init().metres()) == 40
    assert "go back from chainage 30.0 to 0.0" in user.said


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        (["Boring time"], lambda n: [f"00:{30 + n * 7 % 11}:00"]),
        (["Time"], lambda n: [30 + n * 7 % 11]),
        (["Date", "Start"], lambda n: [f"2023-10-{10 + n // 5}", f"{(8 + n % 5 * 4) % 24}:00"]),
        (["Station"], lambda n: [1 + n // 20]),
        (["Distance to station (m)"], lambda n: [500 - 1.5 * n]),
    ],
)
def test_a_column_that_only_looks_like_a_time_or_a_place_moves_no_ring(user, names, cells):
    rows = [[*row, *cells(n)] for n, row in enumerate(rings())]
    assert_drive(user.save(["Ring", *NAMES, *names], rows).init().metres())


def test_figures_above_and_among_the_rings_are_no_rings(user):
    rows = rings()
    rows[20:20] = [["Week total", 240_000, 48_000, 120, 960]]
    assert_drive(user.save(["Ring", *NAMES], [["Max", *MEANS], *rows]).init().metres())


@pytest.mark.parametrize(("name", "bored_m"), [("Station (ft)", 60.96), ("Station", 60)])
def test_stations_in_hundreds_are_never_read_as_kilometres(user, name, bored_m):
    rows = [[f"{120 + n // 20}+{5 * n % 100:02}", *row] for n, row in enumerate(loads())]
    table = user.save([name, *NAMES], rows).init().metres()
    assert table["bored_m"][-1] == pytest.approx(bored_m, abs=0.01)
    assert ("does not move as a chainage does" in user.told) == (name == "Station")


@pytest.mark.parametrize(("name", "cell"), [("Ring", "{}-{}"), ("环号", "R{}~{}环")])
def test_a_row_of_several_rings_covers_them_all(user, name, cell):
    ends = [(1, 5), (6, 8), (9, 9), (10, 19), (22, 25), (26, 30), (31, 35)]
    rows = [[cell.format(*pair), *row] for pair, row in zip(ends, loads(7), strict=True)]
    table = user.save([name, *NAMES], rows).init().metres()
    assert table["from_m", "to_m"].rows() == [(1.5 * (a - 1), 1.5 * b) for a, b in ends]
    assert "2 rings are missing from the log, first after ring 19" in user.said


def test_parts_of_one_ring_are_not_a_row_of_several(user):
    rows = [[f"{1 + n // 4}-{1 + n % 4}", *row] for n, row in enumerate(loads())]
    table = user.save(["Ring", *NAMES], rows).init().metres()
    assert table["to_m"].to_list() == [1.5 * n for n in range(1, 11)]


def test_stretches_of_any_length_in_one_cell(user):
    ends = list(pairwise([0, 10, 15, 35, 40, 52, 60]))
    rows = [[f"K3+{a:03}~K3+{b:03}", *row] for (a, b), row in zip(ends, loads(6), strict=True)]
    table = user.save(["桩号", *NAMES], rows).init().metres()
    assert table["from_m", "to_m"].rows() == [(3000 + a, 3000 + b) for a, b in ends]


def test_every_fifth_ring_stands_for_itself_alone(user):
    rows = [[5 * n + 1, *row] for n, row in enumerate(loads())]
    table = user.save(["Ring", *NAMES], rows).init().metres()
    assert table["from_m", "to_m"].rows() == [(7.5 * n, 7.5 * n + 1.5) for n in range(40)]
    assert "5 rings or more apart" in user.said


@pytest.mark.parametrize("last", [5, 6], ids=["its own", "the next row's first"])
@pytest.mark.parametrize(
    "names",
    [
        ["From ring", "To ring"],
        ["Ring from", "Ring to"],
        ["Ring start", "Ring end"],
        ["StartRing", "EndRing"],
        ["起始环号", "结束环号"],
        ["Ring"],
    ],
)
def test_a_row_covers_its_rings_from_first_to_last(user, names, last):
    ends = [(5 * n + 1, 5 * n + last) for n in range(40)]
    cells = ends if len(names) == 2 else [["{}-{}".format(*both)] for both in ends]
    rows = [[*own, *row] for own, row in zip(cells, loads(), strict=True)]
    table = user.save([*names, *NAMES], rows).init().metres()
    assert table["from_m", "to_m"].rows() == [(7.5 * n, 7.5 * n + 7.5) for n in range(40)]
    assert "apart" not in user.said
    assert "missing" not in user.said


@pytest.mark.parametrize(("unit", "length_m"), [("", 1.5), (" (m)", 2)])
def test_a_rings_start_and_end_may_be_chainages(user, unit, length_m):
    ends = [(100 + length_m * n, 100 + length_m * (n + 1)) for n in range(40)]
    rows = [[*own, *row] for own, row in zip(ends, loads(), strict=True)]
    table = user.save([f"Ring start{unit}", f"Ring end{unit}", *NAMES], rows).init().metres()
    assert table["from_m", "to_m"].rows() == ends


def test_a_log_may_begin_with_a_late_part_of_its_first_ring(user):
    parts = [f"{1 + n // 3}-{1 + n % 3}" for n in range(2, 42)]
    rows = [[part, *row] for part, row in zip(parts, loads(), strict=True)]
    table = user.save(["Ring", *NAMES], rows).init().metres()
    assert table["from_m", "to_m"].rows() == [(1.5 * n, 1.5 * n + 1.5) for n in range(14)]


@pytest.mark.parametrize(
    ("unit", "unit_m", "every"), [("m", 1, 1), ("km", 1000, 1), ("km", 1000, 5)]
)
def test_samples_with_no_time_show_their_interval_and_their_chainages_unit(
    user, unit, unit_m, every
):
    rows = log_rows(3)[::every]
    timed = (
        user.save(["Time", "Chainage", *NAMES], [[*r[:2], *r[3:7]] for r in rows]).init().metres()
    )
    user.site = user.folder / "untimed"
    user.save(["Chainage", *NAMES], [[round(r[1] / unit_m, 7), *r[3:7]] for r in rows]).init()
    assert (user.draft.log.interval_s, f"chainage in {unit}" in user.told) == (2 * every, True)
    for column in ("from_m", "complete", "bored_m", *CORE):
        assert user.metres()[column].to_list() == pytest.approx(timed[column].to_list(), rel=1e-3)


@pytest.mark.parametrize("other_day", [5, 13])
def test_the_other_days_in_a_folder_tell_the_order_of_dates(user, other_day):
    for name, day, strokes_bored in (("a", 4, 3), ("b", other_day, 1)):
        rows = log_rows(strokes_bored, start=datetime(2024, 3, day, 8))
        text = as_text(rows, time=lambda moment: moment.strftime("%d/%m/%Y %H:%M:%S"))
        write(user.folder / f"logs/{name}.csv", text)
    user.log = user.folder / "logs"
    assert user.init().draft.log.date_order == "day-first"
    assert "does not work yet" not in user.told


def test_kilograms_of_force_and_degrees_a_second(user):
    names = ["Ring", "Thrust (kg)", "Torque (kgf·m)", "Cutterhead speed (°/s)", NAMES[3]]
    user.save(names, rings(scales=[1000 / 9.80665, 1000 / 9.80665, 6, 1])).init()
    assert_drive(user.metres())
    assert "motor" not in user.told


def test_with_no_rpm_it_is_worked_out(user):
    names = ["Ring", *NAMES[:2], NAMES[3], "Penetration (mm/rev)"]
    user.save(names, [[*row[:3], row[4], row[4] / row[3]] for row in rings()]).init()
    assert_drive(user.metres())
    assert "speed over penetration" in user.told


def test_an_rpm_that_is_worked_out_has_a_value_at_a_standstill(user):
    names = ["time", "chainage", "stroke", "thrust", "torque", "speed", "penetration"]
    table = user.save(names, [[*row[:5], *row[6:8]] for row in log_rows()]).init().metres()
    assert table["rpm"].to_list() == pytest.approx([7] * 4, rel=0.01)
    assert table["fault"].null_count() == 4


def test_rings_with_no_time_and_a_chainage_in_unstated_kilometres(user):
    rows = [[round(12.30075 + 0.0015 * n, 5), *row] for n, row in enumerate(loads())]
    table = user.save(["Chainage", *NAMES], rows).init().metres()
    assert table["bored_m"][-1] == pytest.approx(60)
    assert "chainage in km" in user.told


def test_samples_with_no_time_or_place_are_not_taken_for_rings(user):
    user.save(NAMES, [row[3:7] for row in log_rows()]).init().metres(status=1)
    assert "no time column" in user.said
