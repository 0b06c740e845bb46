"""ONNX files, run on rows of named inputs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import onnxruntime

from edge_runtime.common.arrays import Floats
from edge_runtime.models.features import Inputs
from edge_runtime.models.manifest import GROUP, Part

onnxruntime.disable_telemetry_events()  # on Windows, the package's variable is not enough

TOLERANCE = 5e-3  # SVR differs by 1e-3 between CPUs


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


class Answer(NamedTuple):
    part: Part
    outputs: list[float]
    novelty: float


def first_answers(
    parts: Sequence[Part], graphs: Mapping[str, Graph], inputs: Inputs
) -> list[Answer | None]:
    """For each row, from the first part that has all its inputs and gives a number."""
    answers: list[Answer | None] = [None] * len(inputs.values)
    waiting = np.ones(len(answers), bool)
    for part in parts:
        rows = inputs.columns(part.inputs)
        # Given NaN, a graph would still answer with a plausible number.
        asked = np.flatnonzero(waiting & np.isfinite(rows).all(axis=1))
        if len(asked):
            found = graphs[part.file].run(rows[asked])
            needed = found[:, [0, -1]] if part.outputs[0] == GROUP else found  # a range may lack
            sound = np.isfinite(needed).all(axis=1)
            waiting[asked[sound]] = False
            for row, values in zip(asked[sound].tolist(), found[sound].tolist(), strict=True):
                answers[row] = Answer(part, values[:-1], values[-1])
        if not waiting.any():
            break
    return answers
