"""All the metres of a drive, labelled or not: what is learned from machine data alone."""

from collections.abc import Sequence

import numpy as np

from edge_runtime.common.arrays import Floats
from edge_runtime.models.features import CHANNEL_PREFIX, SCATTER
from trainer.evaluation.folds import thinned
from trainer.evaluation.samples import Samples
from trainer.methods.catalogue import Setting
from trainer.methods.groups import Scaling
from trainer.methods.screening import unfit_reason

_MOST_ROWS = 4000


class Ground:
    def __init__(self, samples: Samples, seed: int, scaling: Scaling) -> None:
        self.samples, self.seed, self.scaling = samples, seed, scaling
        names = [name for name in samples.places if name.startswith(CHANNEL_PREFIX)]
        self._channels = dict(zip(names, samples.columns(names).T.copy(), strict=True))
        self._has_scatter = bool(np.isfinite(samples.columns(SCATTER)).all())
        self._unfit: dict[int, dict[str, str]] = {}  # by the number of metres screened

    def unfit_channels(self, before_m: float = np.inf) -> dict[str, str]:
        """Each with its key in screening.REASONS."""
        count = int(np.searchsorted(self.samples.bored_m, before_m))
        if count not in self._unfit:
            reasons = {
                name: unfit_reason(row[:count], name) for name, row in self._channels.items()
            }
            self._unfit[count] = {name: reason for name, reason in reasons.items() if reason}
        return self._unfit[count]

    def setting(self, before_m: float = np.inf) -> Setting:
        unfit = self.unfit_channels(before_m)
        channels = tuple(name for name in self._channels if name not in unfit)
        return Setting(channels, self._has_scatter, self.seed, self.scaling)

    def rows(
        self, inputs: Sequence[str], span_m: tuple[float, float] = (-np.inf, np.inf)
    ) -> Floats:
        """A bounded number of them, from the metres within `span_m` of distance bored."""
        bored_m = self.samples.bored_m
        first, last = np.searchsorted(bored_m, span_m)
        rows = np.arange(max(first - 1, 0), min(last + 1, len(bored_m)))
        return filled(self.samples.columns(inputs, thinned(rows, _MOST_ROWS)))


def filled(rows: Floats) -> Floats:
    """For training only: a sensor's short dropouts take its median."""
    gaps = ~np.isfinite(rows)
    if not gaps.any():
        return rows
    known = np.where(gaps, np.nan, rows)
    known[:, gaps.all(axis=0)] = 1.0
    return np.where(gaps, np.nanmedian(known, axis=0), rows)
