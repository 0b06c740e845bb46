import numpy as np
import pytest
from sklearn.linear_model import Ridge

from trainer.methods.catalogue import FIRST_METRE_SPEED, speed_methods
from trainer.methods.number_model import NumberModel, Scale
from trainer.methods.steps import WithinReach

ROWS = np.linspace(-1, 1, 50)[:, None]


@pytest.mark.parametrize("y", [np.exp(ROWS[:, 0]), np.maximum(ROWS[:, 0], 0), ROWS[:, 0]])
def test_positive_zero_and_signed_targets_keep_their_order_and_sign(y):
    model = NumberModel(Ridge(0.01), Scale.of(y), half_width=0.3).fit(ROWS, y)
    value, low, high = model.answer(np.vstack([ROWS, [[1e6]]])).T
    assert np.isfinite(high).all()
    assert ((low <= value) & (value <= high)).all()
    assert np.abs(value[:-1] - y).mean() < 0.12
    assert (low.min() < 0) == (y.min() < 0)


def test_past_the_changes_it_has_seen_a_speed_model_says_no_change():
    model = WithinReach(Ridge(1e-6)).fit(ROWS, ROWS[:, 0])
    assert model.predict(np.array([[0.5], [-3.0]])) == pytest.approx([0.5, 0])


def test_no_speed_method_sees_this_metres_speed_or_penetration():
    inputs = {name for method in (*speed_methods(0), FIRST_METRE_SPEED) for name in method.inputs}
    of_this_metre = {name for name in inputs if not name.endswith(("_last", "_5m", "_20m"))}
    assert of_this_metre == {"thrust_kn", "torque_knm", "rpm"}
