"""What this machine has shown so far. It is the pipeline's only feedback.

It is updated after a tick, and never from one in which a channel is blamed or in doubt.
"""

from dataclasses import dataclass, field

from edge_runtime.boring.ticks import Tick

_USUAL_OVER_M = 20.0
_IDLE_OVER_S = 240.0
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
    idle: Loads = field(default_factory=Loads)  # with the head turning in air; likewise
    idle_over_s: float = 0.0

    def from_boring(self, tick: Tick, moved_m: float) -> None:
        usual = self.usual
        weight_m = moved_m * _trust(tick.thrust, usual.thrust) * _trust(tick.torque, usual.torque)
        if weight_m > 0:
            self.usual_over_m = min(self.usual_over_m + weight_m, _USUAL_OVER_M)
            usual.follow(tick, weight_m / self.usual_over_m)

    def from_spinning(self, tick: Tick, dt_s: float) -> None:
        weight_s = dt_s * _trust(tick.torque, self.idle.torque)
        if weight_s > 0:
            self.idle_over_s = min(self.idle_over_s + weight_s, _IDLE_OVER_S)
            self.idle.follow(tick, min(weight_s / self.idle_over_s, 1.0))


def _trust(load: float, learned: float) -> float:
    """A wild load counts for less. Never for nothing: it may be what was learned that is wrong."""
    return _WILD * learned / load if load > _WILD * learned > 0 else 1.0
