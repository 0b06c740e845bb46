import numpy as np
import pytest
from msgspec.structs import replace

from edge_runtime.models.features import cutterhead
from edge_runtime.site.rock import Rock
from tests.support.drives import SITE
from trainer.methods.class_model import FromStarter, weak_flags
from trainer.methods.mapped_model import MappedClassModel
from trainer.methods.starter import Coefficients

II, III, IV, V = 1, 2, 3, 4
START = Coefficients.shipped()


def loads(scale):
    """Thrust and torque as shares of those in sound rock, steady over the last 20 m."""
    scale = np.atleast_1d(scale)[:, None]
    return np.tile(np.array([15_000, 2900, 9.5, 6.8]) * scale ** np.array([1, 1, 0, 0.2]), 3)


def machine(scales, classes, stretches=20, freedom="adjusted", rock=SITE.rock):
    y = np.tile(np.repeat(classes, 20), stretches // len(classes))
    noise = np.random.default_rng(0).lognormal(0, 0.08, len(y))
    rows = loads(np.tile(np.repeat(scales, 20), stretches // len(classes)) * noise)
    sizes = None if freedom == "refitted" else cutterhead(SITE)
    return FromStarter(START, rock, sizes, freedom).fit(rows, y)


def starter():
    return machine((1, 0.5), (III, IV), freedom="starter")


def mapped(scale, rock_class, behind_m=30, changes=5, load_ratio=1.0):
    model = MappedClassModel(starter(), 12, range(5), weak_flags(SITE.rock), START.mapping)
    return model.answer(
        np.c_[loads(scale), [[rock_class, load_ratio, behind_m, changes, 1000, 100]]]
    )[0]


def test_classes_unseen_in_training_grow_likelier_toward_their_end():
    shares = machine((1, 0.5), (III, IV)).predict_proba(loads([1.4, 0.7, 0.3]))
    assert shares.min() > 0
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert shares[0, II] > shares[1, II]
    assert shares[2, V] > 3 * shares[1, V]


def test_a_drive_that_met_no_weak_rock_still_knows_where_it_lies():
    sound, weak = machine((1.2, 1), (II, III)).answer(loads([1, 0.4]))[:, 0]
    assert sound == III < weak


def test_the_class_is_the_likeliest():
    answers = starter().answer(loads(np.linspace(0.3, 1.3, 200)))
    np.testing.assert_array_equal(answers[:, 0], answers[:, 1:].argmax(axis=1))
    assert set(answers[:, 0]) >= {III, IV}


def test_a_model_leaves_the_starter_only_as_far_as_its_stretches_justify():
    """Here rock that the starter takes for weak is mapped as good."""
    row = loads(0.6)
    models = [starter(), *(machine((0.6, 0.35), (III, IV), count) for count in (2, 60))]
    at_start, after_few, after_many = (one.predict_proba(row)[0, IV:].sum() for one in models)
    assert at_start > 0.7 and after_many < 0.3
    assert at_start - after_few < (at_start - after_many) / 2


def test_a_machine_of_unknown_size_is_scaled_by_its_own_mapping():
    model = machine((0.1, 0.05), (III, IV), freedom="refitted")
    assert model.answer(loads([0.1, 0.05]))[:, 0].tolist() == [III, IV]


def test_the_names_of_the_classes_change_nothing():
    named = Rock(classes=("A", "B", "C", "D"), weak_from="C")
    found = [
        machine((1.2, 1, 0.6, 0.4), range(4), rock=rock).answer(loads([1.1, 0.7, 0.4]))
        for rock in (named, replace(SITE.rock, classes=("II", "III", "IV", "V")))
    ]
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("rock_class", [II, III, IV, V])
def test_the_estimate_starts_from_the_mapped_class(rock_class):
    assert mapped(0.75, rock_class)[0] == rock_class


def test_the_machine_data_moves_the_mapped_class():
    assert (mapped(0.45, III, load_ratio=0.45)[0], mapped(1.1, IV, load_ratio=2)[0]) == (IV, III)
    assert mapped(0.75, III, load_ratio=0.6)[1 + IV] > mapped(0.75, III)[1 + IV]


def test_the_mapping_fades_with_distance_and_where_classes_change_often():
    near, far = mapped(0.75, III, behind_m=5), mapped(0.75, III, behind_m=150)
    often = mapped(0.75, III, changes=30)
    assert near[1 + III] > mapped(0.75, III)[1 + III] > max(far[1 + III], often[1 + III])


def test_a_mapping_that_has_surely_gone_stale_leaves_the_machine_to_speak():
    alone = starter().answer(loads(1.0))[0]
    assert (alone[0], mapped(1.0, II)[0]) == (III, II)
    assert mapped(1.0, II, behind_m=150, changes=100) == pytest.approx(alone, abs=0.03)
