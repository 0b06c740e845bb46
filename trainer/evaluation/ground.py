"""All the metres of a drive, labelled or not: what is learned from machine data alone."""

from collections.abc import Sequence

import numpy as np

from edge_runtime.arrays import Floats
from edge_runtime.models.features import CHANNEL_PREFIX, SCATTER
from trainer.evaluation.folds import thinned
from trainer.evaluation.samples import Samples
from trainer.methods.catalogue import Setting
from trainer.methods.groups import Scaling
from trainer.methods.novelty import Novelty
from trainer.methods.screening import unfit_reason

_MOST_ROWS = 4000


class Ground:
    def __init__(self, samples: Samples, seed: int, scaling: Scaling) -> None:
        self.samples, self.seed, self.scaling = samples, seed, scaling
        self._channels = [name for name in samples.places if name.startswith(CHANNEL_PREFIX)]

    def unfit_channels(self, before_m: float = np.inf) -> dict[str, str]:
        """Each with its key in screening.REASONS."""
        values = self.samples.columns(self._channels, self.samples.bored_m < before_m)
        reasons = zip(self._channels, map(unfit_reason, values.T), strict=True)
        return {name: reason for name, reason in reasons if reason}

    def setting(self, before_m: float = np.inf) -> Setting:
        unfit = self.unfit_channels(before_m)
        channels = tuple(name for name in self._channels if name not in unfit)
        has_scatter = bool(np.isfinite(self.samples.columns(SCATTER)).all())
        return Setting(channels, has_scatter, self.seed, self.scaling)

    def rows(
        self, inputs: Sequence[str], span_m: tuple[float, float] = (-np.inf, np.inf)
    ) -> Floats:
        """A bounded number of them, from the metres within `span_m` of distance bored."""
        bored_m = self.samples.bored_m
        first, last = np.searchsorted(bored_m, span_m)
        rows = np.arange(max(first - 1, 0), min(last + 1, len(bored_m)))
        return filled(self.samples.columns(inputs, thinned(rows, _MOST_ROWS)))

    def novelty(self, inputs: Sequence[str], rows: Floats) -> Novelty:
        return Novelty(inputs, self.seed).fit(rows)


def filled(rows: Floats) -> Floats:
    """For training only: a sensor's short dropouts take its median."""
    gaps = ~np.isfinite(rows)
    if not gaps.any():
        return rows
    return np.where(gaps, np.ma.median(np.ma.array(rows, mask=gaps), axis=0).filled(1.0), rows)
