"""A fitted model with all that its ONNX file is made from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from edge_runtime.common.arrays import Floats


class Fitted(NamedTuple):
    method: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    model: Any  # its `answer(rows)` has a column for each output
    novelty: Any  # its `answer(rows)` has one column
    rows: Floats  # real ones, to check the export on
    is_fallback: bool = False
