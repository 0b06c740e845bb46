import numpy as np
import onnxruntime
import pytest
import skfuzzy
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from skl2onnx import to_onnx
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from trainer.methods.fcm import FuzzyCMeans

ROWS = make_blobs(300, n_features=3, centers=4, cluster_std=2.0, random_state=1)[0]


@pytest.mark.parametrize("fuzziness", [1.5, 2.0, 3.0])
def test_agrees_with_scikit_fuzzy(fuzziness):
    ours = FuzzyCMeans(4, fuzziness, tol=1e-9, max_iter=2000).fit(ROWS)
    centres, shares, *_ = skfuzzy.cmeans(ROWS.T, 4, fuzziness, error=1e-9, maxiter=2000, seed=0)
    our_order, their_order = ours.cluster_centers_[:, 0].argsort(), centres[:, 0].argsort()
    np.testing.assert_allclose(ours.cluster_centers_[our_order], centres[their_order], atol=1e-5)
    np.testing.assert_allclose(
        ours.predict_proba(ROWS)[:, our_order], shares[their_order].T, atol=1e-5
    )


def test_is_a_scikit_learn_estimator():
    results = check_estimator(FuzzyCMeans(3), on_skip=None, on_fail=None)
    assert [result["check_name"] for result in results if result["status"] == "failed"] == []


@settings(max_examples=30, deadline=None, derandomize=True)
@given(arrays(float, st.tuples(st.integers(3, 12), st.just(2)), elements=st.integers(-3, 3)))
def test_memberships_sum_to_one_even_for_repeated_rows(rows):
    shares = FuzzyCMeans(3).fit(rows).predict_proba(rows)
    np.testing.assert_allclose(shares.sum(axis=1), 1)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-5)])
def test_onnx_gives_the_same_groups_and_memberships(dtype, tolerance):
    model = make_pipeline(StandardScaler(), FuzzyCMeans(4)).fit(ROWS)
    rows = np.vstack([ROWS, model[0].inverse_transform(model[1].cluster_centers_)]).astype(dtype)
    graph = to_onnx(model, rows[:1], target_opset=21)
    labels, shares = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": rows})
    np.testing.assert_array_equal(labels, model.predict(rows))
    np.testing.assert_allclose(shares, model.predict_proba(rows), atol=tolerance)
