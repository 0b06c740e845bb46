"""What a model knows of its drive's loads."""

import numpy as np
from msgspec.structs import replace

import trainer
from edge_runtime.models.inference import Model
from edge_runtime.models.keys import generate_keys, load_signing_key
from tests.support.bundles import small_bundle, write_small_bundle
from tests.support.drives import COLUMN, SITE, invent
from tests.support.machine import ScriptedMachine
from tests.support.recording import record
from tests.support.runs import drive_site, install_model, stored_metres
from trainer.library.training import train_drive

SQUEEZED = {"thrust": 19_000, "torque": 1300, "rpm": 6, "speed": 48}


def test_a_machine_that_starts_in_a_squeeze_is_warned_by_its_models_usual_loads(tmp_path):
    site, state = drive_site(tmp_path / "site"), tmp_path / "state"
    time_s, values = ScriptedMachine(interval_s=5, noise=0.02).strokes(4, **SQUEEZED).log()
    install_model(site, state, serial=7)
    record(site, state, time_s, np.column_stack([time_s, values[:, :6]]))
    found = stored_metres(state)
    assert len(found) > 4 and all(one.metre.high_friction for one in found)
    assert {one.estimate.withheld["ucs_mpa"].code for one in found} == {"high_friction"}


def test_and_so_is_predict(tmp_path):
    invented = invent(metres=20)
    invented.values[:, 1:5] = list(SQUEEZED.values()) * invented.values[:, [COLUMN["oil"]]] ** 0.01
    invented.write(tmp_path, invented.samples(2))
    generate_keys(tmp_path)
    model = write_small_bundle(tmp_path / "m", SITE, load_signing_key(tmp_path / "site.key"))
    site = tmp_path / "site.toml"
    site.write_text(site.read_text().replace("[log]", 'type = "gripper"\n[log]'))
    assert not trainer.metres(tmp_path / "log.csv", site=site)["high_friction"].sum()
    table = trainer.predict(model, tmp_path / "log.csv", site=site)
    assert table["high_friction"].min() and table["ucs_mpa"].is_null().all()


def fast_from(row):
    invented = invent(metres=200)
    invented.values[row:, [COLUMN["rpm"], COLUMN["speed"]]] = 9, 270
    invented.values[row:, 3:5] *= np.random.default_rng(0).lognormal(0, 0.01, (200 - row, 2))
    return invented


def test_an_unusual_level_has_no_estimate_and_teaches_nothing():
    invented = fast_from(180)
    drive = invented.drive()
    found = Model(*small_bundle(SITE), SITE).estimate(drive.metres[-1])
    assert (found.numbers, found.weak_chance) == ({}, None)
    assert found.withheld["ucs_mpa"].code == "unusual_level"
    assert "speed" in found.withheld["ucs_mpa"].text
    rock = invented.samples(10)
    rock = replace(rock, labels={"ucs_mpa": rock.labels["ucs_mpa"]})
    results = train_drive(drive, rock, SITE).results
    assert results.metres == 180
    assert [one.text for one in results.dropped_labels if "unusual" in one.text]


def test_a_drive_that_is_unusual_throughout_is_trained_on():
    invented = fast_from(0)
    drive = invented.drive()
    assert all(metre.unusual for metre in drive.metres)
    assert train_drive(drive, replace(invented.samples(2), labels={}), SITE).results.metres == 200
