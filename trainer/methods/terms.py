"""The products of inputs whose logarithms the small models work on.

A machine's sizes only add a constant to a logarithm, so the indices here do without them.
"""

from edge_runtime.boring.records import CORE
from trainer.methods.steps import Term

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
