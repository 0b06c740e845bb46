"""Exports a fitted model as one ONNX file, and refuses it unless both give the same answers."""

import numpy as np

from edge_runtime.common.errors import UserError
from edge_runtime.models.graph import Graph, agree
from edge_runtime.models.manifest import Part, Reference
from trainer.methods.base import Fitted
from trainer.methods.tracing import Tensor, Trace

_MOST_CHECKED = 2000
_REFERENCES = 4


def export_part(file: str, fitted: Fitted) -> tuple[Part, bytes]:
    trace = Trace()
    inputs = Tensor(trace, "inputs")
    outputs = {"outputs": fitted.model.answer(inputs), "novelty": fitted.novelty.answer(inputs)}
    content = trace.to_bytes(len(fitted.inputs), outputs)

    rows = np.ascontiguousarray(fitted.rows[:: len(fitted.rows) // _MOST_CHECKED + 1])
    expected = np.hstack([fitted.model.answer(rows), fitted.novelty.answer(rows)])
    if not agree(Graph(content).run(rows), expected):
        raise UserError(
            f"{file}: ONNX and scikit-learn disagree on the method {fitted.method}, so no model "
            "was written. Choose another with --method, and report this as a fault."
        )
    references = tuple(
        Reference(
            tuple(rows[place].tolist()),
            tuple(None if np.isnan(value) else value for value in expected[place].tolist()),
        )
        for place in np.linspace(0, len(rows) - 1, _REFERENCES, dtype=int)
    )
    names = tuple(fitted.inputs), tuple(fitted.outputs)
    return Part(file, fitted.method, *names, references, fitted.is_fallback), content
