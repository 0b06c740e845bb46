import numpy as np
import pytest

from trainer.methods.screening import unfit_reason

NOISE = np.random.default_rng(0).normal(size=400)
STEPS = np.arange(400.0)


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (NOISE, None),
        (np.repeat(NOISE[:20], 20) + 0.3 * NOISE, None),
        (np.where(STEPS % 50 == 0, np.nan, NOISE), None),
        (np.where(STEPS == 7, 1.0, 0.0), "constant"),
        (STEPS // 3, "clock-like"),
        (STEPS % 45, "clock-like"),
        (NOISE - STEPS / 40, "clock-like"),
        (np.sin(STEPS / 20), "clock-like"),
        (np.where(STEPS > 392, np.nan, NOISE), "missing"),
        (np.where(STEPS % 5 == 0, np.nan, NOISE), "missing"),
        (NOISE * np.nan, "missing"),
    ],
)
def test_reasons(values, reason):
    assert unfit_reason(values) == reason


@pytest.mark.parametrize("name", ["刀盘运行时间.1", "Cutterhead running minutes"])
def test_a_counters_minutes_are_known_by_name(name):
    assert unfit_reason(NOISE, name) == "clock-like"
