"""The weekly routine: the cab's model, its letters, and data from other drives."""

import numpy as np
import pytest
from msgspec.structs import replace

import trainer
from edge_runtime.common.errors import UserError
from edge_runtime.models.inference import Model
from edge_runtime.models.keys import generate_keys
from tests.support.drives import COLUMN, SITE, invent
from trainer.evaluation.further import LabelledDrive, check_further
from trainer.evaluation.grouping import GroupOptions
from trainer.library.training import Options, train_drive
from trainer.reports.wording import stamp
from trainer.rock.labels import RockLog

INVENTED = invent(metres=400, run_m=20)
METRES = INVENTED.drive().metres
STRENGTH = RockLog({"ucs_mpa": INVENTED.samples(30, end=200).labels["ucs_mpa"]})


def letters(model, metres=METRES):
    return np.array([one.group for one in model.estimates(metres)])


@pytest.fixture(scope="module")
def in_cab():
    options = Options(groups=GroupOptions(inputs="all"))
    return Model(*train_drive(INVENTED.drive(slice(200)), STRENGTH, SITE, options).bundle, SITE)


def test_taking_an_estimate_away_is_worse_and_it_can_be_kept(in_cab):
    bundle, results = train_drive(INVENTED.drive(), RockLog(), SITE, Options(current=in_cab))
    assert results.targets["ucs_mpa"].comparison.outcome == "worse"
    assert not Model(*bundle, SITE).estimate(METRES[50]).numbers

    options = Options(current=in_cab, keep=["ucs_mpa"])
    bundle, results = train_drive(INVENTED.drive(), RockLog(), SITE, options)
    found = Model(*bundle, SITE).estimate(METRES[50])
    assert found.numbers == in_cab.estimate(METRES[50]).numbers != {}
    assert "ucs_mpa" not in found.withheld and stamp(results.targets["ucs_mpa"]) == "Kept"
    assert set(bundle.files) == {p.file for chain in bundle.manifest.parts.values() for p in chain}


def test_letters_keep_their_meaning_when_the_drive_meets_softer_rock(in_cab):
    softer = invent(metres=400, run_m=20)
    softer.values[200:, [COLUMN["thrust"], COLUMN["torque"]]] *= 0.3
    softer.values[200:, COLUMN["speed"]] /= 0.3
    kept, afresh = (
        letters(Model(*train_drive(softer.drive(), RockLog(), SITE, options).bundle, SITE))[:200]
        for options in (Options(current=in_cab), Options(current=in_cab, regroup=True))
    )
    assert np.mean(kept == letters(in_cab)[:200]) > 0.95 > np.mean(afresh == letters(in_cab)[:200])


def test_the_fallback_gives_the_same_letters(in_cab):
    dead = invent(metres=400, run_m=20)
    dead.values[:, COLUMN["vibration"]] = np.nan
    metres = dead.drive().metres[:200]
    assert in_cab.estimate(metres[50]).used_fallback
    assert np.mean(letters(in_cab, metres) == letters(in_cab)[:200]) > 0.85


def sister(seed=4):
    """Half the cutters and half the diameter, in the same kind of rock."""
    machine = replace(SITE.machine, name="Sister", cutters=28, diameter_m=3.95)
    site, invented = replace(SITE, machine=machine), invent(seed, metres=1500)
    invented.values[:, 1:5] *= (0.5, 0.25, 2, 2)
    return LabelledDrive(invented.drive(site=site), invented.samples(36), site)


@pytest.mark.parametrize("own_labels", [0, 14])
def test_a_sister_machine_gives_estimates_before_this_one_has_enough_labels(own_labels):
    own = RockLog({"ucs_mpa": INVENTED.samples(14).labels["ucs_mpa"][:own_labels]})
    bundle, results = train_drive(INVENTED.drive(), own, SITE, Options(further=[sister()]))
    found = Model(*bundle, SITE).estimates(METRES)
    errors = [
        e.numbers["ucs_mpa"].value / t - 1
        for e, t in zip(found, INVENTED.ucs_mpa, strict=True)
        if e.numbers
    ]
    assert len(errors) > 350 and np.abs(errors).mean() < 0.15
    assert results.targets["ucs_mpa"].further_count > 30
    assert np.mean([one.rock_class for one in found] == INVENTED.classes) > 0.55
    assert np.mean([one.familiar for one in found]) > 0.8


def test_a_drive_that_misleads_is_left_out():
    other = sister()
    tripled = [replace(one, value=3 * one.value) for one in other.rock.labels["ucs_mpa"]]
    options = Options(
        further=[LabelledDrive(other.drive, RockLog({"ucs_mpa": tripled}), other.site)]
    )
    target = train_drive(INVENTED.drive(), STRENGTH, SITE, options).results.targets["ucs_mpa"]
    assert (target.use, target.further_count) == (True, 0)


def test_another_machine_without_its_sizes_is_refused():
    with pytest.raises(UserError, match="diameter_m and cutters"):
        check_further(replace(SITE, machine=replace(SITE.machine, name="B", cutters=None)), SITE)


def test_an_earlier_drive_is_read_with_its_own_site_files(tmp_path):
    earlier, now = tmp_path / "earlier", tmp_path / "now"
    INVENTED.write(earlier, STRENGTH)
    invent(5, metres=60).write(now, RockLog())
    generate_keys(tmp_path)
    given = {"site": now, "key": tmp_path / "site.key", "out": tmp_path / "out"}
    also = [(earlier, earlier / "log.csv"), (earlier, earlier / "rock.csv")]
    with pytest.raises(UserError, match="no rock was found"):
        trainer.train(now / "log.csv", also=also[:1], **given)
    with pytest.raises(UserError, match="needs --current"):
        trainer.train(now / "log.csv", keep="ucs_mpa", **given)
    results = trainer.train(now / "log.csv", also=also, **given)
    assert results.targets["ucs_mpa"].use and "log.csv" in results.further_files
