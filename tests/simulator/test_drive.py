import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr

from edge_runtime.boring.builder import MetreBuilder
from edge_runtime.boring.records import Phase
from trainer.simulator.cutting import cutter_forces_kn
from trainer.simulator.drive import SimulatedDrive
from trainer.simulator.scenarios import SCENARIOS
from trainer.simulator.sensors import NO_VALUE, START_CHAINAGE_M


def columns(drive):
    values = np.vstack([values for _, values in drive.batches()])
    return dict(zip((channel.name for channel in drive.site.channels), values.T, strict=True))


def bore(drive):
    builder = MetreBuilder(drive.site)
    outputs = [builder.feed(*batch) for batch in drive.batches()] + [builder.finish()]
    assert builder.faults == ()
    metres = [metre for output in outputs for metre in output.metres if metre.stretch.complete]
    return metres, {phase for output in outputs for _, phase in output.phase_changes}


def true_values(drive, name, chainages_m):
    return drive.truth()[name].to_numpy()[(np.array(chainages_m) - START_CHAINAGE_M).astype(int)]


def test_csm_check_value():
    assert cutter_forces_kn(100, 10, 6) == pytest.approx((178.1, 20.0), abs=0.05)


def test_doubling_penetration_lowers_fpi_by_37_percent():
    normal_kn, _ = cutter_forces_kn(100, 10, np.array([4.0, 8.0]))
    assert (normal_kn[1] / 8) / (normal_kn[0] / 4) == pytest.approx(0.63, abs=0.005)


def test_the_seed_decides_the_drive_and_the_interval_leaves_the_rock_alone():
    first, again, other = (columns(SimulatedDrive(seed, 4, interval_s=10)) for seed in (1, 1, 2))
    np.testing.assert_equal(first, again)
    assert not np.array_equal(first["thrust"][:100], other["thrust"][:100])
    fine, coarse = (SimulatedDrive(1, 50, interval_s=s) for s in (1, 30))
    assert fine.truth().equals(coarse.truth())
    assert fine.rock_samples().equals(coarse.rock_samples())


@settings(max_examples=20)
@given(st.integers(0, 1000), st.floats(1, 12), st.sampled_from(list(SCENARIOS)), st.floats(5, 60))
def test_any_drive_is_finite_in_time_order_and_ends_at_its_length(seed, length_m, name, interval_s):
    log = columns(SimulatedDrive(seed, length_m, name, interval_s))
    assert np.isfinite(list(log.values())).all()
    assert (np.diff(log["time"]) > 0).all()
    assert log["chainage"][-1] - START_CHAINAGE_M == pytest.approx(length_m, abs=0.3)


def test_the_log_has_the_blemishes_of_a_real_one():
    log = columns(SimulatedDrive(0, 12))
    assert len(log) == 276
    assert 0.2 < np.mean([np.ptp(values) == 0 for values in log.values()]) < 0.35
    assert (log["unwired_1"] == NO_VALUE).all()
    assert log["sump_level"][0] > 0 > log["sump_level"][-1]
    assert (np.diff(log["energy_meter"]) >= 0).all()
    assert np.diff(log["time"]).min() == 1 < np.diff(log["time"]).max()
    chainage_steps_m = np.diff(log["chainage"])[log["advance_speed"][1:] > 0]
    assert np.mean(chainage_steps_m == 0) > 0.95
    assert np.diff(log["chainage"]).min() < 0 < 0.1 < chainage_steps_m.max()
    assert ((log["advance_speed"] > 10) & (log["torque"] < 400)).any()  # the free push
    assert log["torque"].min() < 0


def test_the_metre_code_finds_every_phase_and_metre():
    metres, phases = bore(SimulatedDrive(0, 10))
    assert phases >= set(Phase) - {Phase.UNKNOWN, Phase.STALLED}
    assert [m.stretch.from_m - START_CHAINAGE_M for m in metres] == list(range(10))


def test_280_mpa_at_7_mm_a_minute_yields_metres():
    drive = SimulatedDrive(0, 6, "hard-rock", interval_s=5)
    metres, _ = bore(drive)
    assert drive.truth()["ucs_mpa"].mean() == pytest.approx(280, rel=0.08)
    assert [m.stretch.core[3] for m in metres] == pytest.approx([7] * 6, rel=0.1)


def test_a_squeezed_shield_pushes_as_hard_as_in_strong_rock_and_is_noticed():
    drive = SimulatedDrive(0, 120, "squeezing", interval_s=10)
    metres, _ = bore(drive)
    squeezed = true_values(drive, "squeezing", [m.stretch.chainage_m for m in metres]) == 1
    thrust_kn = np.array([m.stretch.core[0] for m in metres])
    assert np.median(thrust_kn[squeezed]) > np.median(thrust_kn[~squeezed])
    assert np.mean(np.array([m.high_friction for m in metres])[squeezed]) > 0.9


def test_strength_shows_in_fpi_and_joints_in_the_scatter_of_torque():
    drive = SimulatedDrive(1, 400, interval_s=20)
    metres, _ = bore(drive)
    chainages_m = [m.stretch.chainage_m for m in metres]
    fpi = [m.indices["fpi"] for m in metres]
    shaking = [m.stretch.scatter[1] / m.stretch.core[1] for m in metres]
    assert 0.6 < spearmanr(fpi, true_values(drive, "ucs_mpa", chainages_m)).statistic < 0.99
    assert 0.3 < spearmanr(shaking, true_values(drive, "jf_per_m", chainages_m)).statistic < 0.99


def test_a_perfect_model_scores_16_percent_against_the_cores():
    drive = SimulatedDrive(0, 20_000)
    samples = drive.rock_samples()
    assert len(samples) == pytest.approx(20_000 / 18, abs=1)
    measured = samples["ucs_mpa"].to_numpy()
    truth = true_values(drive, "ucs_mpa", samples["chainage_m"])
    assert np.mean(np.abs(truth / measured - 1)) == pytest.approx(0.165, abs=0.015)


def test_unrelated_labels_say_nothing_of_the_rock():
    drive = SimulatedDrive(0, 40_000, "unrelated-labels")
    samples = drive.rock_samples()
    truth = true_values(drive, "ucs_mpa", samples["chainage_m"])
    assert abs(spearmanr(truth, samples["ucs_mpa"]).statistic) < 0.15
