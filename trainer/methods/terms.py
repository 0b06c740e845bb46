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
RECENT: list[Term] = [{name + span: 1} for span in _SPANS for name in CORE]
CHANGES: list[Term] = [
    {name + span: 1, name: -1} for span in _SPANS for name in (THRUST, TORQUE, PENETRATION)
]

# Weak ground takes less thrust and torque, and drivers slow the head in it. Penetration is left
# out: it rises in soft rock, but falls in broken rock that is bored with care.
_WEAKNESS = {THRUST: -1.0, TORQUE: -0.5, RPM: -1.0}
NORMAL_SPANS = ("_1km", "_drive")
LOAD_WEAKNESS = tuple(_WEAKNESS.values()) * 3
LOADS: list[Term] = [
    {name + span: 1}
    for spans in (("", *_SPANS), *([span] * 3 for span in NORMAL_SPANS))
    for span in spans
    for name in _WEAKNESS
]

SPEED_CHANGES: list[Term] = [
    *({name: 1, f"{name}_last": -1} for name in _WEAKNESS),
    *({f"{name}_last": 1, f"{name}_5m": -1} for name in _WEAKNESS),
    *({SPEED + span: 1, f"{SPEED}_last": -1} for span in _SPANS),
]
