"""The fixture was written by the first release, from an invented drive. Never write it again."""

from pathlib import Path

import pytest

from edge_runtime.models.bundle import read_bundle
from edge_runtime.models.installed import InstalledModels
from edge_runtime.models.keys import load_public_key
from edge_runtime.models.mapping import MappedGround
from edge_runtime.usb.layout import is_trusted_request
from tests.support.machine import ScriptedMachine, build, site_of

FOLDER = Path(__file__).parent / "fixtures" / "format-1"
SERIAL = 1798761600000


def test_its_signatures_still_hold():
    keys = [load_public_key(FOLDER / "site.pub")]
    assert read_bundle(next(FOLDER.rglob("*.tbmmodel")), keys).manifest.serial == SERIAL
    assert is_trusted_request((FOLDER / "collect.request").read_bytes(), keys)


def test_its_installed_model_still_gives_the_same_answers():
    site = site_of()
    model = InstalledModels(FOLDER).load_active(site)
    model.check_references()
    log = ScriptedMachine().strokes(2, thrust=12000, torque=2300, rpm=6, speed=48).log()
    found = model.estimate(build(site, *log).metres[2])
    assert (found.model, found.familiar) == (SERIAL, True)
    assert (found.group, found.rock_class) == ("A", "III")
    assert found.numbers["ucs_mpa"].value == pytest.approx(83.9, rel=0.01)
    assert found.numbers["jf_per_m"].high == pytest.approx(9.34, rel=0.01)
    assert found.expected_speed.value == pytest.approx(47.6, rel=0.01)


def test_its_class_still_takes_the_mapping_and_now_gives_a_chance_of_weak_rock():
    site = site_of()
    log = ScriptedMachine().strokes(2, thrust=12000, torque=2300, rpm=6, speed=48).log()
    metre, model = build(site, *log).metres[2], InstalledModels(FOLDER).load_active(site)
    at_m = metre.stretch.chainage_m
    behind_m = [at_m - site.machine.forward * gone_m for gone_m in (80, 5)]
    found = model.estimate(metre, MappedGround([(*behind_m, "IV")], site).latest(at_m, 0))
    assert (found.used_mapping, found.starter, found.rock_class) == (True, False, "IV")
    assert found.weak_chance > model.estimate(metre).weak_chance > 0
