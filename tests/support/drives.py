"""Invented drives of one-metre window rows whose rock is known. Far quicker than the simulator."""

import csv
from dataclasses import dataclass

import msgspec
import numpy as np
from scipy.signal import lfilter

from edge_runtime.site.channels import Channel
from edge_runtime.site.config import Site
from edge_runtime.site.log import Log
from edge_runtime.site.rock import Rock
from edge_runtime.site.sections import Machine
from trainer.logs.drive import Drive
from trainer.logs.windows import window_metres
from trainer.rock.labels import Label, RockLog

CHANNELS = (
    Channel("chainage", "chainage", "m"),
    Channel("thrust", "thrust", "kN"),
    Channel("torque", "torque", "kNm"),
    Channel("rpm", "rpm", "rpm"),
    Channel("speed", "speed", "mm/min"),
    Channel("vibration", unit="mm/s"),
    Channel("oil", unit="degC"),
    Channel("hours", unit="h"),
    Channel("setpoint", unit="bar"),
)
SITE = Site(
    Machine("Invented TBM", diameter_m=7.9, cutters=56, cutter_diameter_mm=483),
    log=Log("windows", 1.0),
    rock=Rock(mapping_lag_m=30),
    channels=CHANNELS,
)
COLUMN = {channel.name: place for place, channel in enumerate(CHANNELS)}
CLASS_NAMES = np.array(["V", "IV", "III", "II"])


def wander(rng, count, memory):
    """Unit variance, forgetting over `memory` steps."""
    kept = np.exp(-1 / memory)
    steps = rng.normal(size=count) * np.sqrt(1 - kept**2)
    return lfilter([1], [1, -kept], steps, zi=[kept * rng.normal()])[0]


@dataclass
class Invented:
    values: np.ndarray  # by CHANNELS
    ucs_mpa: np.ndarray
    jf_per_m: np.ndarray
    classes: np.ndarray

    @property
    def chainage_m(self):
        return self.values[:, 0]

    def drive(self, rows=slice(None), site=SITE):
        return Drive(window_metres(site, self.values[rows].copy())[0])

    def samples(self, count, end=None, scatter=0.15):
        """Strength and joints at `count` places, and the mapping, before the row `end`."""
        rng = np.random.default_rng(count)
        rows = np.linspace(0, len(self.values[:end]) - 1, count).astype(int)
        labels = {
            name: [
                Label(at, at, float(value * rng.lognormal(0, scatter)), f"rock.csv, row {n}")
                for n, (at, value) in enumerate(zip(self.chainage_m[rows], true[rows], strict=True))
            ]
            for name, true in (("ucs_mpa", self.ucs_mpa), ("jf_per_m", self.jf_per_m))
        }
        return RockLog(labels | {"rock_class": self.mapping(end)})

    def mapping(self, end=None):
        classes = self.classes[:end]
        starts = [0, *np.flatnonzero(classes[1:] != classes[:-1]) + 1]
        edges_m = np.append(self.chainage_m - 0.5, self.chainage_m[-1] + 0.5).tolist()
        return [
            Label(edges_m[first], edges_m[last], str(classes[first]), f"map.csv, row {n}")
            for n, (first, last) in enumerate(zip(starts, [*starts[1:], len(classes)], strict=True))
        ]

    def write(self, folder, rock):
        """site.toml, channels.csv, log.csv and rock.csv."""
        folder.mkdir(exist_ok=True)
        (folder / "site.toml").write_text(
            f'[machine]\nname = "{SITE.machine.name}"\n'
            '[log]\nrows = "windows"\nrow_length_m = 1\n[rock]\nmapping_lag_m = 30\n'
        )
        listed = [msgspec.structs.astuple(channel)[:3] for channel in CHANNELS]
        _write(folder / "channels.csv", [("name", "role", "unit"), *listed])
        _write(folder / "log.csv", [list(COLUMN), *self.values.tolist()])
        rows = [
            [label.from_m, label.to_m, *(label.value if t == name else "" for t in rock.labels)]
            for name, labels in rock.labels.items()
            for label in labels
        ]
        _write(folder / "rock.csv", [("from", "to", *rock.labels), *rows])


def invent(seed=0, metres=900, driving=0.12, drift=0.0, run_m=50):
    """`driving` is how much the drivers vary; `drift`, how far thrust and torque wander."""
    rng = np.random.default_rng(seed)
    units = np.cumsum(rng.random(metres) < 1 / run_m)
    quality = rng.normal(size=units[-1] + 1)[units]
    ucs_mpa = 85 * np.exp(0.4 * quality + 0.1 * wander(rng, metres, 5))
    jf_per_m = 7 * np.exp(-0.4 * quality + 0.1 * wander(rng, metres, 5))
    penetration = 8 * (ucs_mpa / 85) ** -0.3 * np.exp(2 * driving * wander(rng, metres, 3))
    rpm = 6 * np.exp(0.05 * quality + driving / 2 * wander(rng, metres, 8))

    def load(usual, power):
        noise = driving / 4 * rng.normal(size=metres) + drift * wander(rng, metres, 600)
        return usual * (ucs_mpa / 85) ** 0.7 * (penetration / 8) ** power * np.exp(noise)

    values = np.column_stack([
        1000.5 + np.arange(metres), load(12_000, 1 / 3), load(2300, 5 / 6), rpm, rpm * penetration,
        jf_per_m * rng.lognormal(0, 0.03, metres),
        45 + 5 * wander(rng, metres, 30) + rng.normal(size=metres),
        np.cumsum(rng.uniform(0.3, 0.6, metres)), np.full(metres, 250.0),
    ])  # fmt: skip
    return Invented(values, ucs_mpa, jf_per_m, CLASS_NAMES[np.digitize(quality, (-1.2, -0.4, 0.7))])


def _write(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
