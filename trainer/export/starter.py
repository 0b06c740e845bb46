"""Fits the starter on the field tunnels, and makes the files that ship in the package."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.models import starter
from edge_runtime.models.features import cutterhead, measured_inputs
from edge_runtime.models.manifest import ROCK_CLASS
from edge_runtime.site.config import load_site
from trainer.evaluation.mapped import MappedInputs, with_example_mappings
from trainer.evaluation.samples import match
from trainer.export.parts import export_part
from trainer.logs.drive import read_drive
from trainer.methods.base import Fitted
from trainer.methods.mapped_model import MAPPED_INPUTS, PLAIN_WEIGHTS, MappedClassModel
from trainer.methods.starter import (
    LOAD_INPUTS,
    STARTER_INPUTS,
    Coefficients,
    KnownLoads,
    Starter,
    fit_curves,
    rounded,
)
from trainer.rock.combining import combined
from trainer.rock.reading import read_rock_files

ROCK_FILES = {"yinsong-cycles": "rock-log.xlsx", "yinchuo-cycles": "rock-log.csv"}
CREDIT = (
    "Yinsong tunnel: cycles by Chen Zuyu et al., IWHR (GitHub ChenZuyuIWHR/YS-IWHR); classes "
    "labelled by the site's engineers (GitHub Dandelionslove/TBMModel).",
    "Yinchuo tunnel: cycles and classes of a TBM machine-learning contest, published by Xinyue "
    "Zhang, Bowen Zhang and Boxuan Zhang (GitHub ZBox1005/TBM-Competition, Apache-2.0).",
)
# Invented, so that no field row ships: good, middling and weak rock under a 7.9 m head.
_EXAMPLES = ((15_000, 2900, 9.5, 6.8), (12_000, 2300, 10, 5.8), (7000, 1200, 12, 4.5))
_EXAMPLE_HEAD = (56, 7.9, 1, 0, 1)


class FieldTunnel(NamedTuple):
    """Its labelled rows, in boring order."""

    rows: Floats  # STARTER_INPUTS, then MAPPED_INPUTS
    steps: Ints
    bored_m: Floats

    def before(self, bored_m: float) -> "FieldTunnel":
        return FieldTunnel(*(column[self.bored_m < bored_m] for column in self))  # type: ignore[arg-type]


def read_tunnel(field_data: Path, name: str) -> FieldTunnel:
    folder = field_data / name
    site = load_site(folder)
    drive = read_drive([folder / "cycles.csv"], site, use_cache=False)
    labels = combined(read_rock_files([folder / ROCK_FILES[name]], site), site).labels[ROCK_CLASS]
    pairs, _ = match(labels, drive, site)
    metres = [metre for metre, _ in pairs]
    steps = dict(zip(site.rock.classes, starter.steps(site.rock), strict=True))
    mapped = MappedInputs.of(metres, drive.metres, labels, site, steps).trained
    head = np.tile(cutterhead(site), (len(metres), 1))
    return FieldTunnel(
        np.hstack([measured_inputs(metres).columns(LOAD_INPUTS), head, mapped]),
        np.array([steps[str(label.value)] for _, label in pairs]),
        np.array([metre.stretch.bored_m for metre in metres]),
    )


def fit_starter(tunnels: Sequence[FieldTunnel]) -> Coefficients:
    rows = np.vstack([tunnel.rows for tunnel in tunnels])
    steps = np.concatenate([tunnel.steps for tunnel in tunnels])
    curves = fit_curves(rows, steps)
    mapped = _with_mapping(replace(curves, mapping=PLAIN_WEIGHTS)).fit(rows, steps)
    return replace(curves, mapping=rounded(np.array(mapped.weights)))


def starter_files(coefficients: Coefficients) -> dict[str, bytes]:
    rows = np.array([(*loads * 3, *_EXAMPLE_HEAD) for loads in _EXAMPLES], np.float64)
    outputs = (ROCK_CLASS, *(f"probability:{name}" for name in starter.CLASSES))
    model, novelty = Starter(coefficients), KnownLoads(coefficients)
    alone = Fitted("starter", STARTER_INPUTS, outputs, model, novelty, rows)
    mapped = alone._replace(
        inputs=(*STARTER_INPUTS, *MAPPED_INPUTS),
        model=_with_mapping(coefficients),
        rows=with_example_mappings(rows, len(starter.CLASSES)),
    )
    exported = export_part("starter-mapped.onnx", mapped), export_part("starter.onnx", alone)
    parts = tuple(replace(part, references=()) for part, _ in exported)
    described = starter.Description(CREDIT, parts, msgspec.to_builtins(coefficients))
    text = msgspec.json.format(msgspec.json.encode(described), indent=1) + b"\n"
    return {starter.DESCRIPTION_NAME: text} | {part.file: content for part, content in exported}


def _with_mapping(coefficients: Coefficients) -> MappedClassModel:
    steps, width = range(len(starter.CLASSES)), len(STARTER_INPUTS)
    weak = np.array(steps) > 1
    return MappedClassModel(Starter(coefficients), width, steps, weak, coefficients.mapping)
