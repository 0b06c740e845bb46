import numpy as np
import pytest

from trainer.methods.class_model import ClassModel
from trainer.methods.mapped_model import MappedClassModel
from trainer.methods.ordinal import ORDERED_CLASSES, OrdinalLogit

II, III, IV, V = 1, 2, 3, 4


def machine(classes=(III, IV), normals=0):
    """One input, which rises by 2 for each class."""
    y = np.tile(np.repeat(classes, 20), 10)
    x = 2.0 * (y - 2.5) + np.random.default_rng(0).normal(size=len(y))
    rows = np.column_stack([x, *[np.zeros(len(y))] * normals])
    return ClassModel(OrdinalLogit([1.0], 0.5, normals), ORDERED_CLASSES).fit(rows, y)


def mapped(x, rock_class, behind_m=30, changes=2):
    model = MappedClassModel(machine()).fit(np.full((1, 7), np.nan), np.array([III]))
    return model.answer(np.array([[x, rock_class, behind_m, 60, 300, 300, changes]], float))[0]


def test_classes_unseen_in_training_grow_likelier_toward_their_end():
    shares = machine().predict_proba(np.array([[-8.0], [0.0], [8.0]]))
    assert shares.min() > 0
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert shares[0, II] > 3 * shares[1, II]
    assert shares[2, V] > 3 * shares[1, V]


def test_a_drive_that_met_no_weak_rock_still_knows_where_it_lies():
    assert machine((II, III)).predict(np.array([[-3.0], [-1.0], [1.0]])).tolist() == [II, III, IV]


def test_doubt_is_settled_for_weak_rock():
    answers = machine().answer(np.linspace(-2, 2, 401)[:, None])
    first_weak = answers[answers[:, 0] == IV][0]
    assert 0.3 < first_weak[1 + IV :].sum() < 0.45


def test_the_line_moves_with_harder_ground_but_not_with_softer():
    answers = machine(normals=1).predict(np.array([[-1.0, -1.0], [-1.0, -4.0], [1.0, 4.0]]))
    assert answers.tolist() == [III, IV, IV]


@pytest.mark.parametrize("rock_class", [II, III, IV, V])
def test_the_estimate_starts_from_the_mapped_class_even_an_unseen_one(rock_class):
    assert mapped(0.0, rock_class)[0] == rock_class


def test_the_machine_data_moves_the_mapped_class():
    assert (mapped(3.0, III)[0], mapped(-4.0, IV)[0]) == (IV, III)


def test_the_mapping_fades_with_distance_and_where_classes_change_often():
    near, far = mapped(0.0, III, behind_m=5), mapped(0.0, III, behind_m=150)
    often = mapped(0.0, III, behind_m=30, changes=30)
    assert near[1 + III] > mapped(0.0, III)[1 + III] > max(far[1 + III], often[1 + III])
