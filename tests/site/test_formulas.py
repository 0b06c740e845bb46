import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_runtime.common.errors import UserError
from edge_runtime.site.channels import Channel
from edge_runtime.site.config import load_site
from edge_runtime.site.formulas import Formulas
from edge_runtime.sources.rows import Codec
from tests.support.plc import CHANNELS, write_site

INPUTS = (Channel("a", max=100, missing=(7,)), Channel("b"), Channel("A组 压力 [bar]"))


def worked_out(formula, inputs=(2.0, 3.0, 5.0)):
    values = np.array([[*inputs, 0.0]])
    Formulas([*INPUTS, Channel("result", formula=formula)]).fill(values)
    return values[0, -1]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("a + b * 2", 8),
        ("=({a} + {B}) * 2", 10),
        ("a - b - 1", -2),
        ("b / a / 2", 0.75),
        ("-a ^ 2", -4),
        ("a ^ b ** 2", 512),
        ("a ^ -1 * -b", -1.5),
        ("（{a组压力 [bar]}−a）×0,5", 1.5),
        ("pi * a * 1.5e2 * .001", 0.3 * math.pi),
        ("a * 9.549", 19.098),
        ("a * 280² / 10³", 156.8),
        ("-a² + (a + b)² * 10⁻¹ + {b}¹⁰", -4 + 2.5 + 3**10),
    ],
)
def test_arithmetic(formula, expected):
    assert worked_out(formula) == pytest.approx(expected)


@settings(derandomize=True, deadline=None)
@given(
    st.recursive(
        st.sampled_from(["a", "b", "1.5"]),
        lambda part: (
            st.builds("{} {} {}".format, part, st.sampled_from("+-*"), part)
            | st.builds("{} / b".format, part)
            | st.builds("({})".format, part)
            | st.builds("-{}".format, part)
        ),
    )
)
def test_any_formula_gives_what_python_would(formula):
    assert worked_out(f"a + {formula}") == eval(f"a + {formula}", {"a": 2.0, "b": 3.0})


@pytest.mark.parametrize("a", [math.nan, -999, 7, 101, math.inf, 0])
def test_an_input_with_no_value_or_a_division_by_zero_gives_no_value(a):
    assert math.isnan(worked_out("b / a + a ^ 0", (a, 3, 5)))


def test_a_raised_digit_in_braces_is_part_of_the_name():
    values = np.array([[3.0, 0.0]])
    Formulas([Channel("flow m³"), Channel("result", formula="{flow m³}²")]).fill(values)
    assert values[0, 1] == 9


def site_with(folder, rows):
    channels = CHANNELS.replace("type\n", "type,formula\n").replace("thrust,thrust", "p,ignore")
    return load_site(write_site(folder, channels + rows))


def test_stored_rows_hold_no_worked_out_channel_and_give_it_back(tmp_path):
    site = site_with(tmp_path, "thrust,thrust,kN,,,half * 2\nhalf,,,,,p * 10\n")
    codec = Codec(site.as_polled().channels)
    assert codec.row_bytes == Codec(site.channels[:-2]).row_bytes
    assert codec.decode(codec.encode(np.full((1, 9), 4.0)))[0, -2:].tolist() == [80, 40]


def test_a_role_cannot_rest_on_a_channel_that_is_not_polled(tmp_path):
    with pytest.raises(UserError, match="q has no address, but metres need the thrust"):
        site_with(tmp_path, "thrust,thrust,kN,,,p + q\nq\n").as_polled()


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("x,,,,,{torqe} * 2", "Did you mean {torque}?"),
        ("x,,,,,x + 1", "its own result"),
        ("x,,,,,p +", "unfinished"),
        ("x,,,,,(p + 1", "closing bracket"),
        ("x,,,,,p) + (1", 'cannot be read at "+"'),
        ("x,,,,,2 p", 'cannot be read at "p"'),
        ("x,,,,,p * 280₂", 'cannot be read at "280₂"'),
        ("x,,,,,2 + 2", "names no channel"),
        ('x,,,,,"p * 1,000"', "decimal point"),
        ("x,,,,,__import__('os')", "is no channel"),
        ("x,,,,,p.real", 'cannot be read at "."'),
        ("x,,,,," + "p+" * 1000 + "p", "longer than 2000"),
        ("x,,,20,int16,p", "empty its address"),
        ("x,heartbeat,,,,p", "cannot be worked out"),
    ],
    ids=range(14),
)
def test_a_fault_names_its_line_and_remedy(tmp_path, row, words):
    with pytest.raises(UserError, match=rf"channels\.csv, line 9: .*{re.escape(words)}"):
        site_with(tmp_path, row + "\n")
