"""The products of inputs whose logarithms the small models work on.

A machine's sizes only add a constant to a logarithm, so the indices here do without them.
"""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from edge_runtime.boring.records import CORE
from edge_runtime.common.arrays import Floats
from trainer.methods.base import Rows, Traceable

Term = Mapping[str, float]  # a product of inputs: each name with its power
_LEAST_VALUE = 1e-6
LEAST_SCATTER = 0.01  # of the mean: a steady channel has none, and so no logarithm

THRUST, TORQUE, RPM, SPEED, PENETRATION = CORE

FPI: Term = {THRUST: 1, PENETRATION: -1}
TPI: Term = {TORQUE: 1, PENETRATION: -1}
# In the CSM cutter model, thrust goes with strength * p^(1/3), torque with strength * p^(5/6).
STRENGTH: Term = {THRUST: 1 / 2, TORQUE: 1 / 2, PENETRATION: -7 / 12}

CORE_TERMS: list[Term] = [{name: 1} for name in CORE]
INDEX_TERMS: list[Term] = [FPI, TPI, {TORQUE: 1, THRUST: -1}]
SCATTER_TERMS: list[Term] = [{f"{name}_sd": 1, name: -1} for name in (THRUST, TORQUE, SPEED)]

_SPANS = ("_5m", "_20m")
CHANGES: list[Term] = [
    {name + span: 1, name: -1} for span in _SPANS for name in (THRUST, TORQUE, PENETRATION)
]

_DRIVEN = (THRUST, TORQUE, RPM)
SPEED_CHANGES: list[Term] = [
    *({name: 1, f"{name}_last": -1} for name in _DRIVEN),
    *({f"{name}_last": 1, f"{name}_5m": -1} for name in _DRIVEN),
    *({SPEED + span: 1, f"{SPEED}_last": -1} for span in _SPANS),
]


class LogTerms(Traceable):
    """The logarithm of each term. `inputs` names the columns."""

    def __init__(self, inputs: Sequence[str], terms: Sequence[Term]) -> None:
        self.inputs = inputs
        self.terms = terms

    def fit(self, X: Floats, y: object = None) -> Self:
        place = {name: column for column, name in enumerate(self.inputs)}
        self.floors_ = np.eye(len(place))
        for name in self.inputs:
            if name.endswith("_sd"):
                self.floors_[place[name.removesuffix("_sd")], place[name]] = LEAST_SCATTER
        self.powers_ = np.zeros((len(place), len(self.terms)))
        for column, term in enumerate(self.terms):
            self.powers_[[place[name] for name in term], column] = list(term.values())
        return self

    def transform(self, X: Rows) -> Rows:
        return np.log(np.maximum(X @ self.floors_, _LEAST_VALUE)) @ self.powers_
