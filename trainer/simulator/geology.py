"""The true rock along a simulated drive, and the samples that a geologist takes of it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import lfilter

from edge_runtime.common.arrays import Floats
from trainer.simulator.scenarios import Scenario

STEP_M = 0.1
CORE_SCATTER = 0.20  # of single cores about the rock's true strength
JOINT_COUNT_SCATTER = 0.20
_QUALITY_SCATTER = 25.0  # a quarter of a class: geologists disagree near a boundary
_CLASS_LIMITS = (550, 450, 350, 250)
_CLASS_NAMES = np.array(["I", "II", "III", "IV", "V"])

# Typical strength in MPa, compressive over tensile strength, joints a metre, abrasivity.
_ROCK_TYPES = np.array([
    (150.0, 15.0, 3.5, 1.5),  # granite
    (120.0, 13.0, 5.0, 1.2),  # diorite
    (90.0, 12.0, 6.0, 0.5),  # limestone
    (70.0, 13.0, 8.0, 1.0),  # sandstone
    (50.0, 10.0, 11.0, 0.6),  # tuff
])  # fmt: skip


@dataclass(frozen=True)
class Geology:
    """Each array has a value every STEP_M from the start of the drive."""

    ucs_mpa: Floats
    bts_mpa: Floats
    jf_per_m: Floats
    joint_help: Floats  # how well the joints lie for chipping; 1 is usual
    blockiness: Floats  # how much the joints shake the cutterhead; 1 is usual
    abrasivity: Floats
    friction: Floats  # the shield's drag in stable ground; 1 is usual
    fault: Floats  # 0 to 1
    squeezing: Floats  # 0 to 1
    quality: Floats  # on the scale of the BQ index, whose hundreds are the classes

    def at(self, profile: Floats, bored_m: Floats) -> Floats:
        """One of the arrays, between its steps."""
        place = np.clip(bored_m / STEP_M, 0, len(profile) - 1.001)
        below = place.astype(np.intp)
        values: Floats = profile[below] + (place - below) * (profile[below + 1] - profile[below])
        return values

    def around(self, profile: Floats, bored_m: Floats) -> Floats:
        """One of the arrays, averaged over the metre centred on each place."""
        offsets_m = np.arange(-0.45, 0.5, STEP_M)
        means: Floats = self.at(profile, bored_m[:, None] + offsets_m).mean(axis=1)
        return means


def class_names(quality: Floats) -> list[str]:
    return [str(name) for name in _CLASS_NAMES[np.digitize(quality, _CLASS_LIMITS)]]


def make_ground(rng: np.random.Generator, length_m: float, scenario: Scenario) -> Geology:
    steps = round(length_m / STEP_M) + 2
    bored_m = np.arange(steps, dtype=np.float64) * STEP_M

    def varying(spread: float, memory_m: float) -> Floats:
        return np.exp(spread * wander(rng, steps, memory_m / STEP_M))

    ucs, brittleness, joints, abrasivity, joint_help = _rock_units(rng, bored_m)
    weathering = varying(0.12, 15)  # weakens the rock and opens its joints together
    ucs = ucs / weathering * varying(0.06, 1.5)
    joints = joints * weathering * varying(0.28, 10) * varying(0.12, 1.5)

    fault = _zones(bored_m, _spaced(rng, length_m, (60, 220), (150, 500), (6, 28)))
    squeezed = list(_spaced(rng, length_m, (450, 850), (1500, 3000), (20, 45)))
    if scenario.squeezes_midway:
        squeezed = [(0.6 * length_m, min(60.0, 0.25 * length_m))]
    squeezing = _zones(bored_m, iter(squeezed))
    ucs *= (28 * varying(0.2, 4) / ucs) ** np.maximum(fault, 0.8 * squeezing)
    joints *= (24 * varying(0.15, 4) / joints) ** np.maximum(fault, 0.5 * squeezing)
    if scenario.massive_ucs_mpa is not None:
        ucs = scenario.massive_ucs_mpa * varying(0.03, 10)
        joints, brittleness = varying(0.3, 10), np.full(steps, 15.0)
        fault = squeezing = np.zeros(steps)

    return Geology(
        ucs_mpa=ucs,
        bts_mpa=ucs / (brittleness * varying(0.08, 8)),
        jf_per_m=joints,
        joint_help=joint_help * varying(0.10, 10),
        blockiness=varying(0.10, 12),
        abrasivity=abrasivity,
        friction=varying(0.10, 40) * varying(0.04, 3),
        fault=fault,
        squeezing=squeezing,
        quality=_quality(ucs, joints) - 45 * varying(0.4, 30),  # less for water and stress
    )


def take_samples(
    rng: np.random.Generator, ground: Geology, length_m: float, count: int
) -> tuple[Floats, Floats, Floats, list[str]]:
    """Distance bored, strength, joint frequency and class, at unevenly spaced places."""
    bored_m = np.round((np.arange(count) + rng.uniform(0.1, 0.9, count)) * length_m / count, 1)

    def measured(profile: Floats, scatter: float) -> Floats:
        errors = rng.lognormal(-(scatter**2) / 2, scatter, count)  # right on average
        return np.round(ground.around(profile, bored_m) * errors, 1)

    quality = ground.around(ground.quality, bored_m) + rng.normal(0, _QUALITY_SCATTER, count)
    return (
        bored_m,
        measured(ground.ucs_mpa, CORE_SCATTER),
        measured(ground.jf_per_m, JOINT_COUNT_SCATTER),
        class_names(quality),
    )


def _rock_units(rng: np.random.Generator, bored_m: Floats) -> Floats:
    """The columns of _ROCK_TYPES, then how the joints lie. No two units are quite alike."""
    count = int(bored_m[-1] / 25) + 2
    ends_m = np.cumsum(25 + rng.gamma(2, 25, count))
    types = np.cumsum(rng.integers(1, len(_ROCK_TYPES), count)) % len(_ROCK_TYPES)
    typical = np.column_stack([_ROCK_TYPES[types], np.ones(count)])
    units = typical * rng.lognormal(0, (0.15, 0.10, 0.25, 0.2, 0.18), typical.shape)
    stepped = units[np.searchsorted(ends_m, bored_m)].T
    # A contact crosses the face over a few metres.
    blended: Floats = uniform_filter1d(stepped, round(3 / STEP_M), axis=1, mode="nearest")
    return blended


def _spaced(
    rng: np.random.Generator,
    length_m: float,
    first_m: tuple[float, float],
    apart_m: tuple[float, float],
    width_m: tuple[float, float],
) -> Iterator[tuple[float, float]]:
    start_m = rng.uniform(*first_m)
    while start_m < length_m:
        yield start_m, rng.uniform(*width_m)
        start_m += rng.uniform(*apart_m)


def _zones(bored_m: Floats, starts_and_widths_m: Iterator[tuple[float, float]]) -> Floats:
    """1 in the heart of each zone, falling to 0 at its edges."""
    knots_m, heights = [-1.0], [0.0]
    for start_m, width_m in starts_and_widths_m:
        edge_m = min(4.0, width_m / 4)
        knots_m += [start_m, start_m + edge_m, start_m + width_m - edge_m, start_m + width_m]
        heights += [0, 1, 1, 0]
    return np.interp(bored_m, knots_m, heights)


def _quality(ucs_mpa: Floats, jf_per_m: Floats) -> Floats:
    intactness = np.interp(jf_per_m, (0, 2, 7, 14, 24, 40), (0.95, 0.75, 0.55, 0.35, 0.15, 0.05))
    quality = 100 + 3 * np.minimum(ucs_mpa, 90 * intactness + 30) + 250 * intactness
    mapped: Floats = uniform_filter1d(quality, round(5 / STEP_M), mode="nearest")
    return mapped


def wander(rng: np.random.Generator, count: int, memory_steps: float) -> Floats:
    """A stationary first-order autoregression of unit variance."""
    kept = math.exp(-1 / memory_steps)
    shocks = rng.standard_normal(count)
    shocks[1:] *= math.sqrt(1 - kept**2)
    series: Floats = lfilter([1.0], [1.0, -kept], shocks)
    return series
