"""Noise with a memory, along time or along the tunnel."""

import math

import numpy as np
from scipy.signal import lfilter

from edge_runtime.common.arrays import Floats


def wander(rng: np.random.Generator, count: int, memory_steps: float) -> Floats:
    """A stationary first-order autoregression of unit variance."""
    kept = math.exp(-1 / memory_steps)
    shocks = rng.standard_normal(count)
    shocks[1:] *= math.sqrt(1 - kept**2)
    series: Floats = lfilter([1.0], [1.0, -kept], shocks)
    return series
