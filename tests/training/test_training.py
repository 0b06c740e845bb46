import numpy as np
import pytest
from msgspec.structs import replace

from edge_runtime.common.errors import UserError
from edge_runtime.models.inference import Model
from tests.support.drives import COLUMN, SITE, invent
from trainer.evaluation.grouping import GroupOptions
from trainer.evaluation.prediction import predict
from trainer.evaluation.targets import forced_methods
from trainer.library.training import Options, train_drive
from trainer.rock.labels import RockLog

INVENTED = invent(metres=400, run_m=20)


def only(name, rock):
    return RockLog({name: rock.labels[name]})


def estimates(bundle, invented=INVENTED, site=SITE):
    return list(predict(Model(*bundle, site), invented.drive().metres, site))


def test_no_labels_give_groups_familiarity_and_speed():
    options = Options(scaling="z-score", groups=GroupOptions("fcm"))
    bundle, results = train_drive(INVENTED.drive(slice(90)), RockLog(), SITE, options)
    estimate = estimates(bundle)[50]
    assert estimate.group and estimate.familiar and estimate.expected_speed
    assert {why.code for why in estimate.withheld.values()} == {"no_labels"}
    assert {one.name: one.reason for one in results.dropped_channels}["hours"] == "clock-like"


def test_a_dozen_labels_give_a_calibration_with_wide_intervals():
    bundle, results = train_drive(INVENTED.drive(), only("ucs_mpa", INVENTED.samples(12)), SITE)
    assert (results.targets["ucs_mpa"].use, results.targets["ucs_mpa"].method) == (
        True,
        "calibration",
    )
    later = invent(1, metres=200)
    found = [one.numbers["ucs_mpa"] for one in estimates(bundle, later) if one.numbers]
    assert found[0].high / found[0].low > 1.3
    assert np.median([one.value for one in found]) == pytest.approx(np.median(later.ucs_mpa), 0.2)


def test_three_labels_are_too_few_and_say_so():
    results = train_drive(INVENTED.drive(slice(60)), INVENTED.samples(3, 60), SITE).results
    assert not results.targets["ucs_mpa"].use
    assert "3 matched" in results.targets["ucs_mpa"].verdict


def test_a_machine_that_never_varies_trains_and_shows_no_rock():
    steady = invent(metres=60, run_m=5)
    steady.values[:, 1:] = steady.values[0, 1:]
    bundle, results = train_drive(steady.drive(), steady.samples(45), SITE)
    assert [name for name, one in results.targets.items() if one.use] == ["expected_speed_mm_min"]
    assert estimates(bundle, steady)[-1].familiar


def test_too_short_a_log_is_refused():
    with pytest.raises(UserError, match="needs 12"):
        train_drive(INVENTED.drive(slice(5)), RockLog(), SITE)


def test_a_dead_sensor_falls_back_to_the_core_channels_and_files_repeat():
    rock, options = only("jf_per_m", INVENTED.samples(30)), Options({"jf_per_m": "pca-network"})
    bundle, results = train_drive(INVENTED.drive(), rock, SITE, options)
    assert bundle.files == train_drive(INVENTED.drive(), rock, SITE, options).bundle.files
    assert results.targets["jf_per_m"].forced
    assert bundle.manifest.channels["vibration"] == "mm/s"
    for reading in (np.nan, 0.0):
        dead = invent(metres=400, run_m=20)
        dead.values[300:, COLUMN["vibration"]] = reading
        found = estimates(bundle, dead)
        assert [one.used_fallback for one in found] == [False] * 300 + [True] * 100
        errors = [one.numbers["jf_per_m"].value for one in found[300:]] / dead.jf_per_m[300:] - 1
        assert np.abs(errors).mean() < 0.25
        assert np.mean([one.familiar for one in found[300:]]) > 0.9


def test_a_sites_own_target_and_class_names_are_learned():
    site = replace(SITE, rock=replace(SITE.rock, targets={"cai": "CAI"}))
    rock = INVENTED.samples(30)
    names = {"II": "硬岩", "III": "硬岩", "IV": "soft", "V": "soft"}
    mapped = [replace(label, value=names[label.value]) for label in rock.labels["rock_class"]]
    rock = RockLog({"cai": rock.labels["ucs_mpa"], "rock_class": mapped})
    bundle, _ = train_drive(
        INVENTED.drive(), rock, site, Options(groups=GroupOptions(percentiles=(5, 95)))
    )
    found = estimates(bundle, site=site)
    right = [
        one.rock_class == names[name] for one, name in zip(found, INVENTED.classes, strict=True)
    ]
    assert np.mean(right) > 0.8
    within = [
        one.group_ranges["cai"][0] < true < one.group_ranges["cai"][1]
        for one, true in zip(found, INVENTED.ucs_mpa, strict=True)
        if one.group_ranges
    ]
    assert np.mean(within) > 0.7


def test_the_cabs_model_is_compared_on_labels_beyond_its_training():
    early = INVENTED.samples(30, end=200).labels["ucs_mpa"]
    doubled = RockLog({"ucs_mpa": [replace(one, value=2 * one.value) for one in early]})
    current = Model(*train_drive(INVENTED.drive(slice(200)), doubled, SITE).bundle, SITE)
    rock = only("ucs_mpa", INVENTED.samples(36))
    results = train_drive(INVENTED.drive(), rock, SITE, Options(current=current)).results
    comparison = results.targets["ucs_mpa"].comparison
    assert comparison.outcome == "better"
    assert comparison.new.count == comparison.current.count <= 18
    assert results.targets["jf_per_m"].comparison.outcome == "same"


def test_a_method_is_forced_where_it_exists_and_a_targets_own_goes_first():
    assert forced_methods(["jf_per_m=Ridge", "pca-svr"], SITE) == {
        "ucs_mpa": "pca-svr",
        "jf_per_m": "ridge",
    }
    for wish, said in (
        ("magic", "calibration"),
        ("ucs=ridge", "ucs_mpa"),
        ("ucs_mpa=starter", "ridge"),
    ):
        with pytest.raises(UserError, match=said):
            forced_methods([wish], SITE)
