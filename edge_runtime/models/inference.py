"""Runs a bundle on a metre. It knows the names of inputs and outputs, and no method."""

import math
from collections import abc
from typing import NamedTuple

import numpy as np
import onnxruntime

from edge_runtime.boring.records import Metre
from edge_runtime.common.arrays import Floats
from edge_runtime.common.errors import UserError
from edge_runtime.models.estimate import WEAK_CLASSES, Estimate, Interval, Mapping, Withheld
from edge_runtime.models.features import (
    CHANNEL_PREFIX,
    MAPPING_INPUTS,
    mapping_inputs,
    measured_inputs,
)
from edge_runtime.models.manifest import (
    EXPECTED_SPEED,
    GROUP,
    ROCK_CLASS,
    Manifest,
    Part,
    group_letter,
)
from edge_runtime.site.config import Site

TOLERANCE = 5e-3  # SVR differs by 1e-3 between CPUs
STRENGTH = "ucs_mpa"

_NOT_CUT = Withheld("missing_input", "No rock was cut here, or a core channel had no value.")
_FAILED = Withheld("model_failed", "The model gave no usable answer for this metre.")
_FRICTION = Withheld(
    "high_friction", "Thrust is being lost to friction, which makes weak rock look strong."
)


class Graph:
    """One ONNX file, ready to run."""

    def __init__(self, content: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        # Cheaper to run than with none. The next level gains no more.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.log_severity_level = 4  # its errors are raised as well
        self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])

    def run(self, rows: Floats) -> Floats:
        """For each row, the outputs and then the novelty."""
        return np.hstack(self._session.run(["outputs", "novelty"], {"inputs": rows}))


def agree(found: Floats, expected: Floats) -> bool:
    return found.shape == expected.shape and np.allclose(
        found, expected, rtol=TOLERANCE, atol=TOLERANCE / 10, equal_nan=True
    )


class _Answer(NamedTuple):
    part: Part
    outputs: list[float]
    novelty: float


class Model:
    def __init__(self, manifest: Manifest, files: abc.Mapping[str, bytes], site: Site) -> None:
        self.manifest, self.serial = manifest, manifest.serial
        self._parts = [part for parts in manifest.parts.values() for part in parts]
        self._graphs = {part.file: Graph(files[part.file]) for part in self._parts}
        self._columns = {
            CHANNEL_PREFIX + channel.name: column
            for column, channel in enumerate(site.channels)
            if manifest.channels.get(channel.name) == channel.unit and channel.role != "ignore"
        }

    def check_references(self) -> None:
        for part in self._parts:
            for reference in part.references:
                found = self._graphs[part.file].run(np.array([reference.inputs], np.float64))
                if not agree(found, np.array([reference.outputs], np.float64)):
                    raise UserError(f"{part.file} does not give the answers it gave in training.")

    def estimate(self, metre: Metre, mapping: Mapping | None = None) -> Estimate:
        manifest = self.manifest
        answers = self._answers(metre, mapping)
        # The rock's models say what is familiar. Groups do so only where there is none.
        judges = [a for name, a in answers.items() if name not in (GROUP, EXPECTED_SPEED)]
        judges = judges or [a for name, a in answers.items() if name == GROUP]
        withheld = self._withheld(metre, answers)
        shown = {name: answer for name, answer in answers.items() if name not in withheld}
        classes, group, speed = shown.get(ROCK_CLASS), shown.get(GROUP), shown.get(EXPECTED_SPEED)
        return Estimate(
            model=self.serial,
            familiar=all(answer.novelty <= 1 for answer in judges) if judges else None,
            group=group_letter(group.outputs[0]) if group else None,
            group_ranges=_group_ranges(group, withheld) if group else {},
            numbers={n: Interval(*shown[n].outputs) for n in manifest.targets if n in shown},
            rock_class=manifest.classes[int(classes.outputs[0])] if classes else None,
            class_probabilities=(
                dict(zip(manifest.classes, classes.outputs[1:], strict=True)) if classes else {}
            ),
            used_mapping=classes is not None and MAPPING_INPUTS[0] in classes.part.inputs,
            used_fallback=any(a.part.is_fallback for n, a in shown.items() if n != EXPECTED_SPEED),
            expected_speed=Interval(*speed.outputs) if speed else None,
            withheld=withheld,
        )

    def _answers(self, metre: Metre, mapping: Mapping | None) -> dict[str, _Answer]:
        inputs = measured_inputs(metre) | mapping_inputs(mapping, self.manifest.classes)
        means = metre.stretch.means.tolist()
        inputs |= {name: means[column] for name, column in self._columns.items()}
        answers = {}
        for name, parts in self.manifest.parts.items():
            for part in parts:
                # Given NaN, a graph would still answer with a plausible number.
                row = np.array([[inputs.get(key, math.nan) for key in part.inputs]])
                if np.isfinite(row).all():
                    *outputs, novelty = self._graphs[part.file].run(row)[0].tolist()
                    # Only a group's ranges may be blank.
                    if math.isfinite(novelty + (outputs[0] if name == GROUP else sum(outputs))):
                        answers[name] = _Answer(part, outputs, novelty)
                        break
        return answers

    def _withheld(self, metre: Metre, answers: dict[str, _Answer]) -> dict[str, Withheld]:
        manifest = self.manifest
        withheld = dict(manifest.withheld)
        cut = metre.stretch.samples and np.isfinite(metre.stretch.core).all()
        for name in (*manifest.targets, ROCK_CLASS):
            if name not in answers:
                withheld.setdefault(name, _FAILED if cut else _NOT_CUT)
        if metre.high_friction:
            withheld.setdefault(STRENGTH, _FRICTION)
            # A weak class is still worth showing. A good one may be the friction's doing.
            classes = answers.get(ROCK_CLASS)
            if classes and manifest.classes[int(classes.outputs[0])] not in WEAK_CLASSES:
                withheld.setdefault(ROCK_CLASS, _FRICTION)
        return withheld


def _group_ranges(group: _Answer, withheld: dict[str, Withheld]) -> dict[str, tuple[float, float]]:
    """After the group's number come `NAME_low` and `NAME_high` for each target."""
    targets = [name.removesuffix("_low") for name in group.part.outputs[1::2]]
    return {
        target: (low, high)
        for target, low, high in zip(targets, group.outputs[1::2], group.outputs[2::2], strict=True)
        if target not in withheld and math.isfinite(low + high)
    }
