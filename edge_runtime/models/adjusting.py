"""From a model's probabilities to the class that is shown. The trainer's scores use this too.

The class on the screen stays until another is clearly likelier, or has been likelier for some
metres, so it may lag the likeliest. No probability is changed for that.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from edge_runtime.boring.records import Metre

_CLEAR_ODDS = 3.0
_MOST_DOUBT = {False: 3.0, True: 1.2}  # by whether a mapping is used, which steadies it already
_HOLD_REACH_M = 20.0
_COLLAPSED_TORQUE_SHARE, _COLLAPSED_WEAK_CHANCE = 0.5, 0.6


class Held(NamedTuple):
    """The class last shown, by its place."""

    place: int | None = None
    at_m: float = 0.0
    doubt: float = 0.0  # the log odds against it, summed over the metres that spoke against it

    def after(self, probabilities: Sequence[float], at_m: float, mapped: bool) -> "Held":
        place = self.place
        if place is not None and at_m - self.at_m <= _HOLD_REACH_M and probabilities[place] > 0:
            rival = max(chance for other, chance in enumerate(probabilities) if other != place)
            odds = max(rival, 1e-3) / probabilities[place]
            doubt = max(self.doubt + math.log(odds), 0.0)
            if odds <= 1 or (odds < _CLEAR_ODDS and doubt < _MOST_DOUBT[mapped]):
                return Held(place, at_m, doubt)
        return Held(probabilities.index(max(probabilities)), at_m)


class Adjusted(NamedTuple):
    """`held` and `weak_chance` are None where friction may be what makes the rock look good."""

    probabilities: list[float]
    held: Held | None
    weak_chance: float | None


def adjusted(
    probabilities: list[float], weak: Sequence[int], metre: Metre, before: Held, mapped: bool
) -> Adjusted:
    """`weak` holds the places of the weak classes. `mapped` says that a mapping was an input."""
    probabilities = _heeding_warning(probabilities, weak, metre)
    chance = min(sum(probabilities[place] for place in weak), 1.0)
    held = before.after(probabilities, metre.stretch.bored_m, mapped)
    if metre.high_friction and held.place not in weak:
        return Adjusted(probabilities, None, chance if chance >= 0.5 else None)
    return Adjusted(probabilities, held, chance)


def _heeding_warning(found: list[float], weak: Sequence[int], metre: Metre) -> list[float]:
    """Warned ground in which the torque has collapsed, as in a void, is likelier weak than not.

    No mapping from behind speaks for it, and there is too little of it in any training data.
    """
    usual_knm = metre.context.get("torque_knm_drive", math.nan)
    if not (metre.weak_ground and metre.stretch.core[1] < _COLLAPSED_TORQUE_SHARE * usual_knm):
        return found
    chance = sum(found[place] for place in weak)
    if not 0 < chance < _COLLAPSED_WEAK_CHANCE:
        return found
    up, down = _COLLAPSED_WEAK_CHANCE / chance, (1 - _COLLAPSED_WEAK_CHANCE) / (1 - chance)
    return [one * (up if place in weak else down) for place, one in enumerate(found)]
