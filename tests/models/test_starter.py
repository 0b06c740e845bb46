import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from msgspec import json
from msgspec.structs import astuple, replace

import trainer
from edge_runtime.boring.faults import stuck, with_faults
from edge_runtime.models import starter
from edge_runtime.models.adjusting import Held, adjusted
from edge_runtime.models.estimate import Mapping
from edge_runtime.models.inference import starter_model
from edge_runtime.models.mapping import MappedGround
from edge_runtime.models.starter import starter_estimates
from edge_runtime.models.trail import Trail
from edge_runtime.service.estimator import Estimator
from edge_runtime.site.config import load_site
from edge_runtime.site.rock import Rock
from edge_runtime.store.notes import Note
from tests.support.drives import CHANNELS, SITE, invent
from trainer.cli import commands
from trainer.evaluation.starter_ground import starter_was_fitted_on
from trainer.export.starter import ROCK_FILES, starter_files
from trainer.logs.drive import read_drive
from trainer.logs.windows import window_metres
from trainer.methods.starter import Coefficients

GOOD, WEAK = (15_000, 2900, 6.8, 65), (7500, 1300, 5, 60)
SMALL = (2860, 230, 15, 75)


def machine(**changes):
    return replace(SITE, machine=replace(SITE.machine, **changes))


def drive(*stretches, site=SITE):
    """Each stretch is a length, then thrust, torque, rpm and speed."""
    loads = np.vstack([np.tile(one, (length_m, 1)) for length_m, one in stretches])
    loads = loads * np.random.default_rng(0).lognormal(0, 0.02, loads.shape)
    others = np.ones((len(loads), len(CHANNELS) - 5))
    return window_metres(site, np.c_[1000.5 + np.arange(len(loads)), loads, others])[0]


(ONE_METRE,) = drive((1, GOOD))


def test_the_shipped_files_are_those_of_the_shipped_coefficients():
    made = starter_files(Coefficients.shipped())
    assert made == {path.name: path.read_bytes() for path in starter.FOLDER.iterdir()}
    assert sum(map(len, made.values())) < 30_000  # no room for the data


def test_the_command_rebuilds_the_shipped_starter(field_data, tmp_path):
    words = ["starter", "--field-data", str(field_data), "--out", str(tmp_path)]
    assert CliRunner().invoke(commands, words, catch_exceptions=False).exit_code == 0
    rebuilt = Coefficients(**json.decode((tmp_path / "starter.json").read_bytes())["coefficients"])
    found, shipped = (np.concatenate(astuple(one)) for one in (rebuilt, Coefficients.shipped()))
    np.testing.assert_allclose(found, shipped, atol=0.0011)


@pytest.mark.parametrize(("loads", "low", "high"), [(GOOD, 0, 0.15), (WEAK, 0.85, 1)])
def test_the_first_metre_has_a_chance_of_weak_rock_and_nothing_else(loads, low, high):
    (found,) = starter_estimates(drive((1, loads)), SITE)
    assert low < found.weak_chance < high
    assert (found.starter, found.model, found.familiar) == (True, 0, True)
    assert (found.rock_class, found.numbers, found.group) == (None, {}, None)
    assert found.withheld["rock_class"].code == "no_mapping"


def test_a_smaller_machine_with_the_same_force_on_a_cutter_gets_the_same_answer():
    small = machine(diameter_m=3.95, cutters=28)
    halved = [(n, np.multiply(one, (0.5, 0.25, 2, 2))) for n, one in ((5, GOOD), (5, WEAK))]
    found = starter_estimates(drive(*halved, site=small), small)
    expected = starter_estimates(drive((5, GOOD), (5, WEAK)), SITE)
    assert [e.weak_chance for e in found] == pytest.approx([e.weak_chance for e in expected])


def test_a_shields_friction_does_not_hide_weak_rock():
    metres = drive((5, (WEAK[0] + 7000, *WEAK[1:])))
    opened, shielded = (
        starter_estimates(metres, s)[-1] for s in (SITE, machine(type="double-shield"))
    )
    assert shielded.weak_chance > max(opened.weak_chance, 0.9)


@pytest.mark.parametrize(
    ("site", "loads", "code"),
    [
        (machine(cutters=None), GOOD, "no_sizes"),
        (machine(diameter_m=None), GOOD, "no_sizes"),
        (machine(type="soft-ground"), GOOD, "soft_ground"),
        (SITE, (12_000, 2500, 1.2, 30), "soft_ground"),
        (SITE, (12_000, 2500, 2.2, 30), "missing_key"),
        (machine(diameter_m=3, cutters=22, cutter_diameter_mm=None), SMALL, "missing_key"),
        (SITE, (2400, 400, 6.8, 65), "unfamiliar_loads"),
        (SITE, (24_500, 5500, 6.8, 65), "unfamiliar_loads"),
    ],
)
def test_it_says_why_it_has_no_answer(site, loads, code):
    found = starter_model(site).estimate(drive((5, loads), site=site)[-1], Mapping("III", 10))
    assert (found.weak_chance, found.rock_class) == (None, None)
    assert {why.code for why in found.withheld.values()} == {code}


def test_a_faulty_load_and_friction_withhold_it():
    metre = drive((5, GOOD))[-1]
    faulty = replace(metre, stretch=with_faults(SITE, metre.stretch, [stuck(SITE, "torque", 1)]))
    found = starter_estimates([faulty, replace(metre, high_friction=True)], SITE)
    assert [e.withheld["weak_chance"].code for e in found] == ["channel_fault", "high_friction"]


@pytest.mark.parametrize(
    "rock",
    [
        Rock(),
        Rock(weak_from="V"),
        Rock(classes=("A", "B", "C", "D"), weak_from="C"),
        Rock(classes=("hard", "soft"), weak_from="soft"),
        Rock(classes=tuple("abcdefg"), weak_from="e"),
    ],
)
def test_with_a_mapping_it_gives_any_of_the_sites_classes(rock):
    site = replace(SITE, rock=rock)
    model, metre = starter_model(site), drive((5, (11_500, 2200, 6, 60)))[-1]
    for name in rock.classes:
        found = model.estimate(metre, Mapping(name, 2.0))
        chances = found.class_probabilities
        assert (tuple(chances), sum(chances.values())) == (rock.classes, pytest.approx(1))
        assert found.weak_chance == pytest.approx(sum(chances[n] for n in rock.weak_classes))
        if len(rock.classes) <= 5 or name not in "ag":  # two steps out, one mapping is too little
            assert found.rock_class == name


@pytest.mark.parametrize(
    ("before", "after", "old", "new", "within_m"),
    [(GOOD, WEAK, "III", "IV", 4), (WEAK, GOOD, "IV", "III", 9)],
)
def test_the_class_follows_a_real_change_within_metres_though_the_mapping_lags(
    before, after, old, new, within_m
):
    mappings = [Mapping(old, 30.0, 5, 1000.0)] * 90
    found = starter_model(SITE).estimates(drive((70, before), (20, after)), mappings)
    classes = [one.rock_class for one in found]
    assert classes[:70] == [old] * 70
    assert classes[70 + within_m :] == [new] * (20 - within_m)


def test_one_by_one_from_a_bounded_trail_is_the_same_as_all_at_once():
    invented, model, trail = invent(metres=500, run_m=20), starter_model(SITE), Trail()
    metres = invented.drive().metres
    mappings = [Mapping("III", 5.0 + row % 190, 5, 1000.0) for row in range(len(metres))]
    for metre, mapping, expected in zip(
        metres, mappings, model.estimates(metres, mappings), strict=True
    ):
        found = model.estimate(metre, mapping, trail)
        assert found.class_probabilities == pytest.approx(expected.class_probabilities)
        trail = trail.after(metre, found)
    assert len(trail.places_m) < 150


def test_a_passing_doubt_changes_no_class_and_a_lasting_or_clear_one_does():
    def classes(chances):
        shown = Held()
        for at_m, chance in enumerate(chances):
            shown = shown.after([1 - chance, chance], at_m, mapped=False)
            yield shown.place

    assert set(classes([0.4, 0.6] * 50)) == {0}
    assert list(classes([0.4] + [0.7] * 5)) == [0, 0, 0, 0, 1, 1]
    assert list(classes([0.4, 0.8])) == [0, 1]


@given(st.lists(st.floats(0.01, 1), min_size=2, max_size=6), st.integers(0, 1))
def test_holding_a_class_changes_no_probability(weights, shown):
    chances = (np.array(weights) / sum(weights)).tolist()
    found = adjusted(chances, [1], ONE_METRE, Held(shown), mapped=False)
    assert (found.probabilities, found.weak_chance) == (chances, chances[1])
    assert chances[found.held.place] == max(chances) or found.held.place == shown
    assert chances[Held(shown).after(chances, 100.0, mapped=False).place] == max(chances)


def test_friction_hides_a_held_good_class_but_not_a_likely_weak_one():
    found = adjusted([0.26, 0.74], [1], replace(ONE_METRE, high_friction=True), Held(0), False)
    assert (found.held, found.weak_chance) == (None, 0.74)


@pytest.mark.parametrize(("name", "rock"), [("yinsong", "xlsx"), ("yinchuo", "csv")])
def test_predict_starter_on_a_field_drive(field_data, name, rock):
    folder = field_data / f"{name}-cycles"
    log, rock = folder / "cycles.csv", folder / f"rock-log.{rock}"
    table = trainer.predict("starter", log, site=folder, rock=rock)
    assert table["weak_chance"].is_not_null().mean() > 0.99
    assert table["rock_class"].is_not_null().mean() > 0.97
    assert table["ucs_mpa"].is_null().all() and table["starter"].min() == 1


@pytest.mark.parametrize("loads", [(6074, 239, 2, 27), (6074, 239, 6.8, 20)])
def test_a_void_does_not_read_as_good_whatever_was_mapped(loads):
    metres = drive((30, GOOD), (4, loads))
    found = starter_model(SITE).estimates(metres, [Mapping("III", 3.0)] * len(metres))
    assert all(metre.weak_ground for metre in metres[30:])
    assert found[29].weak_chance < 0.1 and min(one.weak_chance for one in found[30:]) > 0.5


@pytest.mark.parametrize("direction", ["increasing", "decreasing"])
@pytest.mark.parametrize("survey_m", [-25, 1000])
def test_a_survey_does_not_move_the_cabs_mapping(direction, survey_m, tmp_path):
    site, metre = machine(chainage_direction=direction), drive((60, GOOD))[-1]
    estimator, forward = Estimator(site, tmp_path, print), site.machine.forward
    estimator.look_for_model()
    estimator.use_notes(
        Note("mapping", forward * a, forward * b, name, from_bored_m=a, to_bored_m=b)
        for a, b, name in ((0, 36, "II"), (36, 40, "IV"))
    )
    found = []
    for at_m in (metre.stretch.bored_m, metre.stretch.bored_m + survey_m):
        stretch = replace(metre.stretch, from_m=forward * (at_m - 1), to_m=forward * at_m)
        found.append(estimator.estimate(replace(metre, stretch=stretch)))
    assert found[0].used_mapping and found[0] == found[1]


HARD = (17_000, 3300, 7, 38)  # about twice the TPI of GOOD


def after_mapping(loads, mapped):
    """The 40 m of `loads` that follow 40 m of good rock, whose mapping ends at 1040."""
    metres, ground = drive((40, GOOD), (40, loads)), MappedGround(mapped, SITE)
    mappings = [ground.latest(metre.stretch.chainage_m, 0) for metre in metres]
    return starter_model(SITE).estimates(metres, mappings)[40:]


def test_a_point_says_less_than_agreeing_points_and_those_less_than_a_stretch():
    points = [(at, at, "V") for at in (1020, 1030, 1040)]
    mappings = points[-1:], points, [(1020, 1040, "V")]
    lone, several, stretch = (after_mapping(GOOD, one)[10].weak_chance for one in mappings)
    assert lone + 0.05 < several < stretch - 0.05


@pytest.mark.parametrize(("from_m", "within_m"), [(1040, 6), (1000, 15)])
def test_the_machine_overrules_a_mapping_of_class_v(from_m, within_m):
    found = after_mapping(HARD, [(from_m, 1040, "V")])[within_m:]
    assert all(one.used_mapping and one.rock_class in ("II", "III") for one in found)


def test_the_weak_ground_line_moves_the_chance_and_weak_rock_still_shows():
    chalk, broken = (3920, 1300, 4.5, 90), (2200, 650, 3.5, 75)
    chances = []
    for line in (1, 0.5, 0.3):
        site = replace(SITE, boring=replace(SITE.boring, weak_ground_line=line))
        found = starter_estimates(drive((30, chalk), (10, broken), site=site), site)
        chances.append(found[29].weak_chance)
    assert chances[0] > 0.95 > chances[1] > 0.5 > chances[2]
    assert found[-1].weak_chance > 0.8


@pytest.mark.parametrize("name", ROCK_FILES)
def test_the_ground_that_it_was_fitted_on_is_known(field_data, name):
    site = load_site(field_data / name)
    metres = read_drive([field_data / name / "cycles.csv"], site).metres
    assert all(starter_was_fitted_on([metre], site) for metre in metres)
    assert not starter_was_fitted_on(metres, machine(diameter_m=6.5))
    assert not starter_was_fitted_on(drive((5, GOOD)), site)
