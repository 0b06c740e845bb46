"""Runs the chosen experiments, preparing each set of data once."""

import warnings
from functools import cached_property
from pathlib import Path

from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from edge_runtime.common.errors import UserError
from trainer.experiments import datasets, functional, grouping, regression, rings
from trainer.experiments.table import ResultTable

_ON_DRIVES = {
    "groups": grouping.compare_groups,
    "tsne": grouping.compare_reductions,
    "protocols": regression.compare_protocols,
    "pca": regression.compare_inputs,
}


class Experiments:
    """`quick` trades the published numbers of repeats for a first look."""

    def __init__(self, field_data: Path | None, quick: bool = False) -> None:
        for name in (datasets.CLASSES_SET, datasets.RINGS_SET):
            if field_data and not (field_data / name).is_file():
                raise UserError(
                    f"{field_data}: there is no {name}. Give --field-data the folder that holds "
                    "the field sets, or leave it out to use simulated data alone."
                )
        self._field_data, self._quick = field_data, quick
        self._drives, self._length_m = (1, 500) if quick else (4, 3000)

    def introduction(self) -> str:
        drives = "one drive" if self._drives == 1 else f"{self._drives} drives"
        text = (
            f"Simulated metres come from {drives} of {self._length_m:,} m with a rock sample every "
            f"{datasets.SAMPLE_SPACING_M} m; ± is the standard deviation over drives or repeats."
        )
        if self._field_data is None:
            return f"{text} No field data was given."
        return f"{text} Field rows are `yinsong-all-channels`, or `epb-rings` for advance speed."

    def run(self, part: str) -> ResultTable:
        with threadpool_limits(1), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the folds judge each fit
            if part == "functional":
                return functional.compare(3 if self._quick else functional.PUBLISHED_REPEATS)
            if part == "rings" and self._field_data:
                repeats = 1 if self._quick else rings.PUBLISHED_REPEATS
                return rings.compare(*rings.read_rings(self._field_data), repeats)
            return _ON_DRIVES[part](self._sets)

    @cached_property
    def _sets(self) -> dict[str, list[datasets.Dataset]]:
        drives = Parallel(n_jobs=min(self._drives, 2))(
            delayed(datasets.simulated)(seed, self._length_m) for seed in range(self._drives)
        )
        field = {"field": [datasets.field_classes(self._field_data)]} if self._field_data else {}
        return {"simulated": drives} | field
