"""Labelled metres for the experiments, from the simulator and from field data."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_runtime.boring.builder import MetreBuilder
from edge_runtime.boring.records import CORE
from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.models.manifest import ROCK_CLASS
from edge_runtime.site.config import Site, load_site
from trainer.evaluation.folds import forward_folds
from trainer.evaluation.ground import Ground, filled
from trainer.evaluation.samples import Samples, match, offered_channels
from trainer.logs.drive import Drive, read_drive
from trainer.rock.labels import Label
from trainer.simulator.drive import SimulatedDrive

CLASSES_SET, RINGS_SET = "yinsong-all-channels/cycles.csv", "epb-rings/rings.csv"
NUMBER_TARGETS = {"ucs_mpa": "UCS", "jf_per_m": "Jf"}
SAMPLE_SPACING_M = 10
_INTERVAL_S = 20


class Split(NamedTuple):
    train: Ints
    test: Ints
    inputs: Floats  # for every sample; the channels were screened before the test's ground


class Dataset(NamedTuple):
    """One row a sample, in boring order."""

    every_channel: Floats  # as the papers take them, counters and all
    screened: Floats
    forward: list[Split]
    targets: dict[str, Floats]  # a class is its place among the classes
    truth: dict[str, Floats]


def simulated(seed: int, length_m: float) -> Dataset:
    source = SimulatedDrive(
        seed, length_m, "default", _INTERVAL_S, int(length_m / SAMPLE_SPACING_M)
    )
    builder, drive = MetreBuilder(source.site), Drive()
    for batch in source.batches():
        output = builder.feed(*batch)
        drive.metres += output.metres
        drive.slices += output.slices
    rock, truth = source.rock_samples(), source.truth()
    places = [Label(at_m, at_m, row, "") for row, at_m in enumerate(rock["chainage_m"])]
    samples, rows = _matched(places, drive, source.site)
    return _dataset(
        samples,
        drive,
        source.site,
        {name: rock[name].to_numpy()[np.array(rows, int)] for name in NUMBER_TARGETS},
        {
            name: np.interp(samples.chainage_m, truth["chainage_m"], truth[name])
            for name in NUMBER_TARGETS
        },
    )


def field_classes(field_data: Path) -> Dataset:
    drive, site = read_field(field_data / CLASSES_SET)
    samples, classes = _matched(drive.labels.labels[ROCK_CLASS], drive, site)
    places = np.unique(classes, return_inverse=True)[1].astype(np.float64)
    return _dataset(samples, drive, site, {ROCK_CLASS: places}, {})


def read_field(log: Path) -> tuple[Drive, Site]:
    site = load_site(log.parent / "site.toml")
    return read_drive([log], site, labels=True, use_cache=False), site


def _matched(labels: list[Label], drive: Drive, site: Site) -> tuple[Samples, list[float | str]]:
    pairs, _ = match(labels, drive, site)
    return Samples.of([metre for metre, _ in pairs], site), [label.value for _, label in pairs]


def _dataset(
    samples: Samples, drive: Drive, site: Site, targets: dict[str, Floats], truth: dict[str, Floats]
) -> Dataset:
    ground = Ground(
        Samples.of([m for m in drive.metres if m.stretch.has_cut_rock], site), 0, "logistic"
    )

    def screened(before_m: float) -> Floats:
        return filled(samples.columns((*CORE, *ground.setting(before_m).channels)))

    return Dataset(
        filled(samples.columns((*CORE, *offered_channels(site)))),
        screened(np.inf),
        [Split(f.train, f.test, screened(f.cut_m)) for f in forward_folds(samples.bored_m)],
        targets,
        truth,
    )
