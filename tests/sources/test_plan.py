import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime.common.errors import UserError
from edge_runtime.site.channels import Channel
from edge_runtime.site.config import Site
from edge_runtime.site.plc import Plc
from edge_runtime.site.registers import place_of
from edge_runtime.site.sections import Machine
from edge_runtime.sources.source import ready_source

SIZES = {"int16": 1, "float32": 2, "float64": 4}


def site_of(channels, **plc):
    return Site(machine=Machine("test"), plc=Plc("zero-based", **plc), channels=tuple(channels))


def plan_requests(site):
    return ready_source(site, "").plan


def floats(count):
    return [Channel(f"c{n}", address=2 * n, type="float32") for n in range(count)]


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["holding", "input"]), st.sampled_from(list(SIZES)), st.integers(0, 9)
        ),
        min_size=1,
        max_size=60,
    ),
    st.integers(4, 125),
    st.integers(0, 10),
)
def test_plans_read_each_value_whole_and_once_in_the_fewest_requests(specs, limit, max_gap):
    channels, ends = [], {"holding": 0, "input": 0}
    for table, name, gap in specs:
        channels.append(Channel("c", address=ends[table] + gap, table=table, type=name))
        ends[table] += gap + SIZES[name]
    blocks = plan_requests(site_of(channels, max_registers=limit, max_gap=max_gap))
    assert sorted(c for block in blocks for c in block.columns) == list(range(len(channels)))
    for block in blocks:
        places = [place_of(channels[column], "zero-based") for column in block.columns]
        assert {place.table for place in places} == {block.place.table}
        assert (block.place.start, block.place.end) == (places[0].start, places[-1].end)
        assert block.place.size <= limit
        assert all(0 <= b.start - a.end <= max_gap for a, b in itertools.pairwise(places))
    for block, later in itertools.pairwise(blocks):
        last, following = block.place, later.items[0].place
        if last.table == following.table:
            assert following.start - last.end > max_gap or following.end - last.start > limit


def test_a_float_is_never_split_between_requests():
    assert [block.place.size for block in plan_requests(site_of(floats(276)))] == [124] * 4 + [56]


def test_one_request_holds_2000_bits():
    coils = [Channel("c", address=n, table="coil") for n in range(2001)]
    assert [block.place.size for block in plan_requests(site_of(coils))] == [2000, 1]


@pytest.mark.parametrize(
    "url", ["rtu:///dev/ttyS0?baud=9600", "rtu-over-tcp://localhost?baud=9600"]
)
def test_a_plan_too_slow_for_its_line_is_refused(url):
    with pytest.raises(UserError, match=r"poll_interval_s is 1, but the 5 requests .* 1\.39 s"):
        plan_requests(site_of(floats(276), url=url))
    assert len(plan_requests(site_of(floats(276), url=url, poll_interval_s=1.5))) == 5


def test_pauses_count_against_the_interval():
    with pytest.raises(UserError, match="pause_s"):
        plan_requests(site_of(floats(276), pause_s=0.25))


def test_a_plan_that_reads_nothing_is_refused():
    with pytest.raises(UserError, match="no channel has an address"):
        plan_requests(site_of([Channel("log only")]))
