"""A seeded, simulated drive: its site, its samples in batches, its rock samples and its truth."""

import math
import tomllib
from collections.abc import Iterator
from datetime import UTC, datetime

import msgspec
import numpy as np
import polars as pl

from edge_runtime.common.arrays import Flags, Floats
from edge_runtime.site.config import Site
from edge_runtime.site.site_file import SiteFile
from trainer.simulator import machine
from trainer.simulator.geology import class_names, make_ground, take_samples
from trainer.simulator.scenarios import SCENARIOS
from trainer.simulator.sensors import START_CHAINAGE_M, Sensors, channels

SITE_HEADING = "# A simulated machine, written by `tbm-trainer simulate`."
SITE_TOML = f"""{SITE_HEADING}

[machine]
name = "Simulated TBM"
channels = "channels.csv"
chainage_direction = "increasing"
time_zone = "UTC"
diameter_m = {machine.DIAMETER_M}
cutters = {machine.CUTTERS}
cutter_diameter_mm = {machine.CUTTER_DIAMETER_MM}
idle_torque_knm = {machine.IDLE_TORQUE_KNM}

[plc]
url = "tcp://127.0.0.1:5020"
device_id = 1
addressing = "zero-based"
byte_order = "ABCD"
poll_interval_s = 1.0

[rock]
chainage = "chainage_m"
ucs_mpa = "ucs_mpa"
jf_per_m = "jf_per_m"
rock_class = "rock_class"

[screen]
listen = "127.0.0.1:8080"

[models]
trusted_keys = ["keys/site.pub"]
"""

_START_S = datetime(2024, 3, 4, 6, tzinfo=UTC).timestamp()
_INTERVALS_S = (1.0, 2.0, 5.0, 10.0, 20.0, 30.0)
_MOST_ROWS = 200_000  # about 300 MB of CSV
_SAMPLE_SPACING_M = 18.0
_GAP_EVERY_S = 600.0
_OUTAGES_PER_PUSH, _OUTAGE_S = 0.003, 600.0


class SimulatedDrive:
    """The same arguments give the same drive. Nothing is written to disk."""

    def __init__(
        self,
        seed: int = 0,
        length_m: float = 1000.0,
        scenario: str = "default",
        interval_s: float | None = None,
        rock_samples: int | None = None,
    ) -> None:
        self.length_m = length_m
        self._seed, self._scenario = seed, SCENARIOS[scenario]
        self.interval_s = interval_s or self._affordable_interval_s()
        # A short drive is sampled more densely, so that there is something to train on.
        usual = max(length_m / _SAMPLE_SPACING_M, min(60, length_m / 3))
        self._sample_count = math.ceil(usual) if rock_samples is None else rock_samples
        self._ground = make_ground(self._rng("ground"), length_m, self._scenario)
        sections = msgspec.convert(tomllib.loads(SITE_TOML), SiteFile)
        self.site = Site(**msgspec.structs.asdict(sections), channels=channels())

    def batches(self) -> Iterator[tuple[Floats, Floats]]:
        """Times in seconds since 1970, and values by `site.channels`; about a stroke at a time."""
        tbm = machine.SimulatedMachine(self._rng("machine"), self._ground, self._scenario, _START_S)
        sensors = Sensors(
            self._rng("sensors"),
            self._ground,
            self.interval_s,
            self._scenario.drift,
            failure_m=0.7 * self.length_m,
        )
        logger_rng = self._rng("logger")
        for push in tbm.pushes(self.length_m):
            first, last = np.ceil((push.time_s[[0, -1]] - _START_S) / self.interval_s)
            time_s = _START_S + np.arange(first, last) * self.interval_s
            logged = _logged(logger_rng, time_s, may_fail=push.head_m[0] > 50)
            yield time_s[logged], sensors.read(push, time_s)[logged]

    def rock_samples(self) -> pl.DataFrame:
        """chainage_m, ucs_mpa, jf_per_m and rock_class, as a geologist would measure them."""
        ground = self._ground
        if self._scenario.samples_from_elsewhere:
            ground = make_ground(self._rng("elsewhere"), self.length_m, self._scenario)
        bored_m, ucs_mpa, jf_per_m, classes = take_samples(
            self._rng("samples"), ground, self.length_m, self._sample_count
        )
        return pl.DataFrame(
            {
                "chainage_m": START_CHAINAGE_M + bored_m,
                "ucs_mpa": ucs_mpa,
                "jf_per_m": jf_per_m,
                "rock_class": pl.Series(classes, dtype=pl.String),
            }
        )

    def truth(self) -> pl.DataFrame:
        """The true rock, one row a metre. For scoring only."""
        ground = self._ground
        centres_m = np.arange(math.ceil(self.length_m), dtype=np.float64) + 0.5
        return pl.DataFrame(
            {
                "chainage_m": START_CHAINAGE_M + centres_m,
                "from_m": START_CHAINAGE_M + centres_m - 0.5,
                "to_m": START_CHAINAGE_M + centres_m + 0.5,
                "ucs_mpa": ground.around(ground.ucs_mpa, centres_m).round(2),
                "jf_per_m": ground.around(ground.jf_per_m, centres_m).round(2),
                "rock_class": class_names(ground.around(ground.quality, centres_m)),
                "fault": (ground.around(ground.fault, centres_m) > 0.5).astype(int),
                "squeezing": (ground.around(ground.squeezing, centres_m) > 0.5).astype(int),
            }
        )

    def _rng(self, purpose: str) -> np.random.Generator:
        """A stream for each purpose, so that the sample interval does not change the rock."""
        return np.random.default_rng([self._seed, *purpose.encode()])

    def _affordable_interval_s(self) -> float:
        seconds_per_m = 700 + 60_000 / min(50.0, self._scenario.top_speed_mm_min)
        needed_s = self.length_m * seconds_per_m / _MOST_ROWS
        return next((s for s in _INTERVALS_S if s >= needed_s), _INTERVALS_S[-1])


def _logged(rng: np.random.Generator, time_s: Floats, may_fail: bool) -> Flags:
    """The logger misses a few seconds now and then, and rarely some minutes."""
    count = rng.poisson((time_s[-1] - time_s[0]) / _GAP_EVERY_S)
    lengths_s = rng.uniform(1, 12, count)
    if rng.random() < _OUTAGES_PER_PUSH and may_fail:
        lengths_s = np.append(lengths_s, _OUTAGE_S)
    since_s = time_s[:, None] - rng.uniform(time_s[0], time_s[-1], len(lengths_s))
    logged: Flags = ~((since_s > 0) & (since_s < lengths_s)).any(axis=1)
    return logged
