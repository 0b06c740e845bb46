"""What "Use" means, and labels as sites give them."""

import numpy as np
import pytest
from msgspec.structs import replace

from edge_runtime.models.inference import Model, starter_model
from edge_runtime.site.rock import Rock
from tests.evaluation.test_choosing import SmallClasses, contest
from tests.support.drives import COLUMN, SITE, invent
from trainer.evaluation.baselines import CLASS_BASELINES, simple_answers
from trainer.evaluation.mapped import MappedContest, MappedInputs
from trainer.evaluation.prediction import predict
from trainer.evaluation.samples import Samples, match
from trainer.library.training import Options, train_drive
from trainer.rock.labels import RockLog

INVENTED = invent(metres=500, run_m=18)
DRIVE = INVENTED.drive()
CORES = INVENTED.samples(36).labels["ucs_mpa"]


def trained(target, labels, site=SITE, drive=DRIVE, **options):
    bundle, results = train_drive(drive, RockLog({target: labels}), site, Options(**options))
    return Model(*bundle, site), results.targets[target]


def test_five_mapped_stretches_are_no_worse_than_the_starter():
    mapping = INVENTED.mapping()
    model, target = trained("rock_class", mapping[:5])
    assert {row.name for row in target.methods if row.role == "baseline"} == {*CLASS_BASELINES}
    own, starters = (predict(m, DRIVE.metres, SITE, mapping) for m in (model, starter_model(SITE)))
    assert [e.weak_chance for e in own[31:]] == pytest.approx(
        [e.weak_chance for e in starters[31:]], abs=0.01
    )


def test_many_stretches_move_the_model_and_the_names_of_classes_do_not_matter():
    names = dict(zip(("II", "III", "IV", "V"), "ABCD", strict=True))
    site = replace(SITE, rock=Rock(classes=tuple("ABCD"), weak_from="C", mapping_lag_m=30))
    longer = invent(4, metres=1500)
    mapping, drive = longer.mapping(), longer.drive()
    lettered = [replace(one, value=names[one.value]) for one in mapping]
    roman = trained("rock_class", mapping, SITE, drive)[1]
    own = trained("rock_class", lettered, site, drive)[1]
    assert roman.use and own.use and own.method == roman.method != "starter"
    assert own.score.log_loss < own.row("starter").score.log_loss
    assert own.score.accuracy == pytest.approx(roman.score.accuracy, abs=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_the_mapping_does_no_harm_where_the_class_changes_every_few_metres(seed):
    invented = invent(seed, metres=900, run_m=7)
    target = trained("rock_class", invented.mapping(), drive=invented.drive())[1]
    assert target.use and target.row("last-mapping").score.accuracy < 0.5
    assert target.score_with_mapping.accuracy > target.score.accuracy - 0.02


def test_a_class_that_the_loads_contradict_is_not_shown_even_by_the_starter():
    invented = invent(2, metres=1500, run_m=60)
    mapping = invent(8, metres=1500, run_m=60).mapping()
    model, target = trained(
        "rock_class", mapping, drive=invented.drive(), current=starter_model(SITE)
    )
    assert not target.use and "will show none" in target.verdict
    assert target.comparison.outcome == "worse"
    found = predict(model, invented.drive().metres, SITE, mapping)
    assert {one.rock_class for one in found} == {None}
    assert found[100].starter and found[100].weak_chance is not None


def test_a_number_that_the_last_sample_tells_better_is_withheld():
    """The loads tell the metre's ups and downs, but most of it is a slow swing that they miss."""
    swing = np.exp(1.2 * np.sin(np.arange(500) / 160))
    values = INVENTED.ucs_mpa**0.3 * swing**0.5
    labels = [
        replace(CORES[0], from_m=at, to_m=at, value=v, place=str(at))
        for at, v in zip(INVENTED.chainage_m[::15], values[::15], strict=True)
    ]
    site = replace(SITE, rock=replace(SITE.rock, mapping_lag_m=5))
    target = trained("ucs_mpa", labels, site)[1]
    assert (target.use, target.baseline) == (False, "last-sample")


def test_stand_ins_weigh_less_than_cores():
    def estimate(weight):
        tests = [
            replace(one, value=1.6 * one.value, weight=weight, place=f"test {one.place}")
            for one in CORES
        ]
        model = trained("ucs_mpa", CORES + tests, forced={"ucs_mpa": "calibration"})[0]
        return model.estimate(DRIVE.metres[50]).numbers["ucs_mpa"].value

    assert estimate(0.2) / estimate(1.0) == pytest.approx(1.6 ** (1 / 6 - 1 / 2), rel=0.01)


def test_an_estimate_within_a_labels_range_is_right():
    wide = [replace(one, between=(one.value / 3, one.value * 3)) for one in CORES]
    assert trained("ucs_mpa", wide)[1].score.mae == 0
    either = [
        replace(one, value="IV", between=("III", "IV")) if one.value in ("III", "IV") else one
        for one in INVENTED.mapping()
    ]
    confusion = trained("rock_class", either)[1].score.confusion
    assert confusion[2][3] == confusion[3][2] == 0 < confusion[2][2]


def test_an_estimate_keeps_to_its_range():
    site = replace(SITE, rock=replace(SITE.rock, targets={"rqd": "RQD"}))
    model = trained("rqd", [replace(x, value=min(x.value, 100.0)) for x in CORES], site)[0]
    found = [one.numbers["rqd"] for one in model.estimates(DRIVE.metres) if one.numbers]
    assert max(one.high for one in found) == max(one.value for one in found) == 100


def test_a_sensor_that_sticks_hands_over_to_the_core_channels():
    labels = INVENTED.samples(30).labels["jf_per_m"]
    model = trained("jf_per_m", labels, forced={"jf_per_m": "pca-network"})[0]
    stuck = invent(metres=500, run_m=18)
    stuck.values[300:, COLUMN["vibration"]] = stuck.values[299, COLUMN["vibration"]]
    used = [one.used_fallback for one in model.estimates(stuck.drive().metres)]
    assert used == [False] * 300 + [True] * 200


def test_simple_answers_know_only_what_lies_the_lag_behind():
    pairs = match(CORES, DRIVE, SITE)[0]
    found, values = simple_answers("ucs_mpa", pairs, CORES, SITE), [x.value for _, x in pairs]
    assert np.isnan([one[0] for one in found.values()]).all()
    assert found["last-sample"][20] == values[17]  # cores lie 14 m apart
    assert found["median"][20] == pytest.approx(np.median(values[:18]))
    assert np.nanmean(np.abs(found["fpi"] - values)) < np.nanmean(np.abs(found["median"] - values))
    mapping = INVENTED.mapping()
    last = simple_answers("rock_class", match(mapping, DRIVE, SITE)[0], mapping, SITE)[
        "last-mapping"
    ]
    assert [SITE.rock.classes[int(place)] for place in last[30:]] == [*INVENTED.classes[:-30]]


def test_a_loss_that_luck_explains_does_not_take_the_starters_class_away():
    drive, mapping = invent(2, metres=1500, run_m=60).drive(), invent(7, metres=1500, run_m=60)
    model, target = trained("rock_class", mapping.mapping(), drive=drive)
    own, last = (target.row(name).score for name in ("starter-with-mapping", "last-mapping"))
    assert own.accuracy < last.accuracy - 0.01 and own.log_loss < last.log_loss
    assert not target.use and predict(model, drive.metres, SITE, mapping.mapping())[100].rock_class


def test_a_mapping_that_does_not_help_is_not_used():
    invented = invent(1, metres=900, run_m=4)
    drive, mapping = invented.drive(), invented.mapping()
    model, target = trained("rock_class", mapping, drive=drive)
    assert target.use and target.method_with_mapping is None
    assert predict(model, drive.metres, SITE, mapping) == predict(model, drive.metres, SITE)


def test_later_labels_change_no_earlier_answer_with_the_mapping():
    invented = invent(4, metres=1200)
    drive, mapping = invented.drive(), invented.mapping()

    def answers(mapping):
        pairs = match(mapping, drive, SITE)[0]
        samples = Samples.of([metre for metre, _ in pairs], SITE)
        places = {name: place for place, name in enumerate(SITE.rock.classes)}
        task = SmallClasses(samples, np.array([places[x.value] for _, x in pairs]), SITE)
        inputs = MappedInputs.of(samples.metres, drive.metres, mapping, SITE, places)
        return MappedContest(task, contest(task), inputs).by_fold

    changed = [replace(one, value="V") if one.from_m > 1800 else one for one in mapping]
    first, second = answers(mapping), answers(changed)
    np.testing.assert_array_equal(first[:800], second[:800])
    assert (first[800:] != second[800:]).any()


def test_the_regression_on_fpi_ships_where_nothing_beats_it():
    rows = DRIVE.metres[::14]
    labels = [
        replace(CORES[0], from_m=at, to_m=at, value=3 * metre.indices["fpi"], place=str(at))
        for metre in rows
        for at in [metre.stretch.chainage_m]
    ]
    model, target = trained("ucs_mpa", labels)
    assert (target.use, target.won, target.method) == (True, True, "fpi")
    assert target.score == target.row("fpi").score
    assert model.estimate(rows[3]).numbers["ucs_mpa"].value == pytest.approx(labels[3].value, 0.01)
    forced = trained("ucs_mpa", labels, forced={"ucs_mpa": "calibration"})[1]
    assert not forced.won and "did not beat a regression on FPI" in forced.verdict


def test_cores_are_scored_apart_from_converted_values():
    mixed = [replace(x, source="point_load") if n % 6 else x for n, x in enumerate(CORES)]
    target = trained("ucs_mpa", mixed)[1]
    assert (target.score.count, target.score_on_cores.count) == (30, 5)
    assert "On the 5 cores alone" in target.verdict and "too few to rely on" in target.verdict
    assert sum(point.converted for point in target.forward) == 25
