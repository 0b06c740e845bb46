import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.drives import SITE, invent
from trainer.evaluation.contest import Contest
from trainer.evaluation.folds import forward_folds, gap_for, thinned
from trainer.evaluation.gate import judge
from trainer.evaluation.ground import Ground
from trainer.evaluation.samples import Samples
from trainer.evaluation.scores import class_score, half_width, just_after_change
from trainer.evaluation.tasks import ClassTask, NumberTask


class SmallNumbers(NumberTask):
    def methods(self, *args):
        return super().methods(*args)[:2]


class SmallClasses(ClassTask):
    def methods(self, *args):
        return super().methods(*args)[:2]


def contest(task):
    return Contest(task, Ground(task.samples, 0, "logistic"), None, lambda share: None)


def every_sixth(invented):
    return Samples.of(invented.drive().metres[::6], SITE)


def tasks(samples, rock):
    classes = np.array([SITE.rock.classes.index(name) for name in rock.classes[::6]])
    yield SmallNumbers("ucs_mpa", samples, rock.ucs_mpa[::6])
    yield SmallClasses(samples, classes, SITE)


@given(st.lists(st.floats(0, 300), min_size=1, max_size=80))
def test_a_fold_trains_only_on_what_lies_the_gap_behind_it(steps_m):
    bored_m = np.cumsum(steps_m)
    folds = forward_folds(bored_m)
    assert all(bored_m[f.train].max() + gap_for(bored_m) <= bored_m[f.test].min() for f in folds)
    tested = [row for fold in folds for row in fold.test]
    assert len(tested) == len(set(tested))


@given(st.integers(1, 500), st.integers(1, 50))
def test_thinning_keeps_the_bound_the_order_and_the_last_row(count, most):
    rows = thinned(np.arange(count), most)
    assert min(count, most / 2) <= len(rows) <= most
    assert rows[-1] == count - 1
    assert (np.diff(rows) > 0).all()


def test_the_simplest_method_wins_unless_another_is_clearly_better():
    invented = invent()
    samples, noise = every_sixth(invented), np.random.default_rng(0).lognormal(0, 0.15, 150)
    by_rpm = samples.columns(["rpm"])[:, 0] ** 4
    for y, name in ((invented.ucs_mpa[::6], "calibration"), (by_rpm, "core-ridge")):
        run = contest(SmallNumbers("abrasivity", samples, y * noise))
        assert run.choose(run.task.tested, 150) == name
        assert run.fold_choices[0] == "calibration"  # it could not have known by then
        assert judge(run).passes


def test_later_labels_change_no_earlier_forward_estimate():
    invented = invent()
    samples, y = every_sixth(invented), invented.ucs_mpa[::6]
    first = contest(SmallNumbers("ucs_mpa", samples, y)).shipped
    second = contest(SmallNumbers("ucs_mpa", samples, np.r_[y[:100], y[100:][::-1]])).shipped
    np.testing.assert_array_equal(first[:125], second[:125])
    assert (first[125:] != second[125:]).any()


@pytest.mark.parametrize("run_m", [40, 250])
def test_labels_from_another_tunnel_never_pass_beside_a_drifting_machine(run_m):
    verdicts = []
    for seed in range(3):
        samples = every_sixth(invent(seed, drift=0.3, run_m=run_m))
        for other in range(100, 105):
            rock = invent(10 * other + seed, run_m=run_m)
            verdicts += [judge(contest(task)) for task in tasks(samples, rock)]
    assert any(verdict.gain > 0.02 for verdict in verdicts)  # the lower loss alone would be fooled
    assert not any(verdict.passes for verdict in verdicts)


@pytest.mark.parametrize("seed", range(3))
def test_true_labels_pass_beside_a_drifting_machine(seed):
    invented = invent(seed, drift=0.1)
    assert all(judge(contest(task)).passes for task in tasks(every_sixth(invented), invented))


@pytest.mark.parametrize(("count", "most"), [(5, 0.92), (200, 0.82)])
def test_intervals_hold_80_percent_of_later_errors_or_more_where_errors_are_few(count, most):
    errors = np.random.default_rng(0).laplace(size=(400, count + 50))
    covered = np.mean([np.abs(row[count:]) <= half_width(row[:count]) for row in errors])
    assert 0.79 < covered < most


def test_class_score_by_hand():
    mapped, chosen = np.array([2, 2, 3, 3, 3, 4]), np.array([2, 3, 2, 3, 3, 3])
    after = just_after_change(mapped, np.array([0.0, 10, 20, 45, 55, 60]))
    assert after.tolist() == [False, False, True, True, False, True]
    answers = np.column_stack([chosen, np.full((6, 5), 0.2)])
    score = class_score(mapped, answers, np.arange(5) > 2, after)
    assert (score.accuracy, score.weak_called_good) == (0.5, 0.25)
    assert (score.weak_balanced_accuracy, score.confusion[4][3]) == (0.625, 1)
    assert score.log_loss == pytest.approx(np.log(5))
    assert score.after_change_accuracy == pytest.approx(1 / 3)
