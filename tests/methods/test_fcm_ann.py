import numpy as np
import onnxruntime
import pytest
from skl2onnx import to_onnx
from sklearn.metrics import r2_score
from sklearn.utils.estimator_checks import check_estimator

from trainer.methods.fcm_ann import FcmAnnRegressor


def two_curves(seed=0, count=300):
    rng = np.random.default_rng(seed)
    inputs, upper = rng.uniform(0, 1, (count, 2)), rng.random(count) < 0.5
    target = np.where(upper, 3 + np.sin(3 * inputs[:, 0]), inputs[:, 1] ** 2)
    return inputs, target + rng.normal(0, 0.05, count), upper


def test_separates_rows_by_the_function_that_they_follow():
    inputs, target, upper = two_curves()
    agreement = np.mean(FcmAnnRegressor().fit(inputs, target).labels_ == upper)
    assert max(agreement, 1 - agreement) > 0.98


def test_pure_noise_looks_predictable_only_as_published():
    rng = np.random.default_rng(0)
    inputs, noise = rng.normal(size=(600, 3)), rng.normal(size=600)
    model = FcmAnnRegressor().fit(inputs[:400], noise[:400])
    assert r2_score(noise[400:], model.predict_as_published(inputs[400:], noise[400:])) > 0.45
    assert r2_score(noise[400:], model.predict(inputs[400:])) < 0.05


def test_predicts_new_rows_from_their_inputs():
    inputs = np.random.default_rng(0).uniform(-1, 1, (500, 2))
    target = 40 + np.where(inputs[:, 0] > 0, 20 + 10 * inputs[:, 1], -5 * inputs[:, 1])
    model = FcmAnnRegressor().fit(inputs[:400], target[:400])
    assert model.score(inputs[400:], target[400:]) > 0.85


def test_is_a_scikit_learn_estimator():
    results = check_estimator(FcmAnnRegressor(max_iter=3), on_skip=None, on_fail=None)
    assert [result["check_name"] for result in results if result["status"] == "failed"] == []


@pytest.mark.parametrize("clusters", [1, 2, 3])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-4)])
def test_onnx_gives_the_same_answers(clusters, dtype, tolerance):
    inputs, target, _ = two_curves()
    model = FcmAnnRegressor(clusters, max_iter=3).fit(inputs, target)
    rows = inputs.astype(dtype)
    graph = to_onnx(model, rows[:1], target_opset=21)
    (answers,) = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": rows})
    np.testing.assert_allclose(answers[:, 0], model.predict(rows), atol=tolerance)
