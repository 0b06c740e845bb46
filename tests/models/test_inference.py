import numpy as np
import pytest
from msgspec.structs import replace

from edge_runtime.common.errors import UserError
from edge_runtime.models.estimate import Mapping
from edge_runtime.models.inference import Model
from edge_runtime.models.manifest import mismatches
from tests.support.bundles import small_bundle
from tests.support.drives import COLUMN, SITE, invent


@pytest.fixture(scope="module")
def model():
    return Model(*small_bundle(SITE), SITE)


def metre_at(thrust=12_000, torque=2300, rpm=6, speed=48):
    """The 30th metre of a steady drive."""
    invented = invent(metres=30)
    for name, value in {"thrust": thrust, "torque": torque, "rpm": rpm, "speed": speed}.items():
        invented.values[:, COLUMN[name]] = value
    return invented.drive().metres[-1]


def test_usual_ground_gets_every_estimate(model):
    estimate = model.estimate(metre_at())
    strength = estimate.numbers["ucs_mpa"]
    assert strength.low < 85 < strength.high
    assert strength.value == pytest.approx(85, rel=0.1)
    assert estimate.expected_speed.value == pytest.approx(48, rel=0.05)
    assert sum(estimate.class_probabilities.values()) == pytest.approx(1)
    assert (estimate.familiar, estimate.withheld, estimate.used_mapping) == (True, {}, False)


def test_the_softest_group_is_a(model):
    soft, hard = (model.estimate(metre_at(12_000 * k, 2300 * k)) for k in (0.65, 1.5))
    assert soft.group == "A" < hard.group
    assert np.less(soft.group_ranges["ucs_mpa"], hard.group_ranges["ucs_mpa"]).all()


@pytest.mark.parametrize("change", [{"thrust": 2000}, {"torque": 5000}, {"rpm": 1.5}])
def test_unfamiliar_ground_is_marked_and_keeps_its_estimates(model, change):
    estimate = model.estimate(metre_at(**change))
    assert estimate.familiar is False
    assert "ucs_mpa" in estimate.numbers


def test_a_missing_input_gives_no_group_and_no_rock(model):
    metre = metre_at()
    blank = replace(metre, stretch=replace(metre.stretch, samples=0, core=np.full(5, np.nan)))
    estimate = model.estimate(blank, Mapping("III", 30))
    assert (estimate.group, estimate.rock_class, estimate.familiar) == (None, None, None)
    assert not estimate.numbers
    assert {why.code for why in estimate.withheld.values()} == {"missing_input"}
    assert estimate.expected_speed.value == pytest.approx(48)


def test_a_drives_first_metre_is_answered(model):
    estimate = model.estimate(invent(metres=1).drive().metres[0])
    assert estimate.rock_class and estimate.expected_speed and not estimate.withheld


def test_high_friction_withholds_strength_and_any_class_but_a_weak_one(model):
    squeezed = model.estimate(replace(metre_at(18_000, 3400), high_friction=True))
    assert {name: why.code for name, why in squeezed.withheld.items()} == {
        "ucs_mpa": "high_friction",
        "rock_class": "high_friction",
        "weak_chance": "high_friction",
    }
    assert "ucs_mpa" not in squeezed.numbers | squeezed.group_ranges
    assert (squeezed.rock_class, squeezed.class_probabilities) == (None, {})
    weak = model.estimate(replace(metre_at(7000, 1300, 5.3), high_friction=True))
    assert weak.rock_class in ("IV", "V")


def test_a_class_that_the_model_lacks_is_no_mapping(model):
    assert model.estimate(metre_at(), Mapping("IV", 30)).used_mapping
    assert model.estimate(metre_at(), Mapping("karst", 30)) == model.estimate(metre_at())


@pytest.mark.parametrize(("factor", "passes"), [(1.001, True), (1.05, False)])
def test_reference_vectors_allow_for_the_cpu_and_no_more(factor, passes):
    manifest, files = small_bundle(SITE)
    part = manifest.parts["ucs_mpa"][0]
    moved = [replace(r, outputs=tuple(v * factor for v in r.outputs)) for r in part.references]
    model = Model(replace(manifest, parts={"x": (replace(part, references=moved),)}), files, SITE)
    if passes:
        model.check_references()
    else:
        with pytest.raises(UserError, match=part.file):
            model.check_references()


def test_mismatches_name_the_machine_the_channel_and_the_unit():
    manifest = small_bundle(SITE).manifest
    assert mismatches(replace(manifest, channels={"oil": "degC"}), SITE) == []
    other = replace(manifest, machine="Other", channels={"oil": "K", "belt": "t/h"})
    for fault, word in zip(mismatches(other, SITE), ("Other", "degC", "belt"), strict=True):
        assert word in fault
