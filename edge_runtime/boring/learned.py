"""What this machine has shown so far. It is the pipeline's only feedback.

It is updated after a tick, and never from one in which a channel is blamed or in doubt.
"""

from dataclasses import dataclass, field

from edge_runtime.boring.ticks import TICK_S, Tick

_USUAL_OVER_M = 20.0
_WILD = 10.0  # times what was learned: one wild reading must not spoil it for hours


@dataclass(slots=True)
class Loads:
    """A fading mean."""

    thrust: float = 0.0
    torque: float = 0.0
    rpm: float = 0.0
    speed: float = 0.0

    def follow(self, tick: "Tick | Loads", share: float) -> None:
        self.thrust += share * (tick.thrust - self.thrust)
        self.torque += share * (tick.torque - self.torque)
        self.rpm += share * (tick.rpm - self.rpm)
        self.speed += share * (tick.speed - self.speed)

    @classmethod
    def of(cls, tick: "Tick | Loads") -> "Loads":
        return cls(tick.thrust, tick.torque, tick.rpm, tick.speed)


@dataclass(slots=True)
class Learned:
    usual: Loads = field(default_factory=Loads)  # in steady boring; 0 until seen
    usual_over_m: float = 0.0
    idle_knm: float = 0.0  # as the head last turned in air; likewise

    @property
    def settled(self) -> Loads:
        """The usual loads, once the checks have had a metre in which to doubt them."""
        return self.usual if self.usual_over_m > 1 else Loads()

    def from_boring(self, tick: Tick) -> None:
        usual = self.usual
        trust = _trust(tick.thrust, usual.thrust) * _trust(tick.torque, usual.torque)
        if (weight_m := trust * tick.moved_m) > 0:
            self.usual_over_m = min(self.usual_over_m + weight_m, _USUAL_OVER_M)
            usual.follow(tick, weight_m / self.usual_over_m)

    def from_spinning(self, tick: Tick) -> None:
        """A head spins before each push, so how it coasted after the last is soon forgotten."""
        share = tick.dt_s / (tick.dt_s + TICK_S) if self.idle_knm else 1.0
        self.idle_knm += share * (tick.torque - self.idle_knm)


def _trust(load: float, learned: float) -> float:
    """A wild load counts for less. Never for nothing: it may be what was learned that is wrong."""
    return _WILD * learned / load if load > _WILD * learned > 0 else 1.0
