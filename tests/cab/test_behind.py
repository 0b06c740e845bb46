"""The parts of the machine behind the face."""

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from edge_runtime.boring.records import StrokeCut
from edge_runtime.cab.registers import NO_NUMBER
from edge_runtime.site.rock import Rock
from edge_runtime.store.records import encode
from tests.support.cab import MARKUP, Cab, estimate_of, metre_of, read_panel, site_of

PARTS = {"grippers": 14, "shield_tail": 4.5}


@pytest.fixture(params=[1, -1])
def cab(tmp_path, request):
    """Weak from 60 to 62 m, with the face at 66.37 m."""
    site = site_of(request.param, parts=PARTS, rock=Rock(support={"IV": f"Ribs {MARKUP}"}))
    with Cab(tmp_path, site=site) as running:
        running.bore(2, weak=True, estimate=estimate_of(0.4))
        running.bore(4)
        yield running


def parts(cab, *names):
    return [tuple(part[name] for name in names) for part in cab.get("now")["parts"]]


def test_a_warned_zone_is_followed_until_it_has_passed_the_last_part(cab):
    forward = cab.site.machine.forward
    assert parts(cab, "name", "chainage_m") == [
        ("shield_tail", 12000 + forward * 61.87),
        ("grippers", 12000 + forward * 52.37),
    ]
    assert parts(cab, "warned", "warned_in_m") == [(True, 0), (False, 7.63)]
    read = list(read_panel(cab.panel.port, 64, 7, "4:int").values())
    assert (read[1], read[2], read[4], read[6]) == (0, 400, 763, NO_NUMBER)
    cab.bore(8)
    assert parts(cab, "warned", "warned_in_m") == [(False, None), (True, 0)]
    cab.bore(2)
    assert parts(cab, "warned", "warned_in_m") == [(False, None)] * 2
    cab.enter("weak")  # at the face, before any metre of it is stored
    assert parts(cab, "warned_in_m") == [(3.5,), (13,)]


def test_a_mapped_class_goes_before_the_estimate_and_no_support_is_invented(cab):
    assert parts(cab, "rock_class", "mapped", "support")[0] == ("IV", False, f"Ribs {MARKUP}")
    ends_m = [12000 + cab.site.machine.forward * bored_m for bored_m in (60, 63)]
    mapping = {"kind": "mapping", "from_m": ends_m[0], "to_m": ends_m[1], "rock_class": "V"}
    cab.request("/api/notes", mapping)
    assert parts(cab, "rock_class", "mapped", "support")[0] == ("V", True, None)


def test_nothing_is_said_of_a_part_while_the_face_may_be_elsewhere(cab):
    cab.set(unconfirmed_m=cab.live().chainage_m + 16 * cab.site.machine.forward)
    assert parts(cab, "warned", "rock_class", "chainage_m") == [(None, None, None)] * 2
    cab.enter("no_plc")
    assert parts(cab, "warned", "rock_class", "chainage_m") == [(None, None, None)] * 2
    cab.enter("position_fault")  # the distance bored counts on
    assert parts(cab, "warned", "chainage_m") == [(True, None), (False, None)]


@pytest.mark.parametrize("cab", [1], indirect=True)
def test_the_overview_says_when_weak_ground_reaches_the_grippers(cab, page):
    cuts = tuple(StrokeCut(0, 0, 1.8 * n, 0, 0, 0, 0, ()) for n in range(4))
    cab.insert("slices", drive=1, setup=1, data=encode(replace(metre_of(0).stretch, cuts=cuts)))
    cab.bore(1)
    page.goto(cab.screen.url)
    told = "Weak ground reaches the grippers in 6 m, about 4 strokes."
    expect(page.locator("[data-notice=behind]")).to_have_text(told)
    expect(page.locator(".strip .flag.part-mark")).to_have_count(2)
    expect(page.locator(".overview")).not_to_contain_text("Group")
    cab.bore(7)
    expect(page.locator("[data-part=grippers]")).to_contain_text(f"Advisory: Ribs {MARKUP}")
