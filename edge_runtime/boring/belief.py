"""The one debouncer: from the marks of each tick to faults that stand.

Doubt grows while a check marks a channel, and shrinks while it does not. At 1 it becomes a fault,
which stands until the same check has seen that all is well. One odd tick alone is never a fault.
"""

from dataclasses import dataclass, field

from edge_runtime.boring.checks import CHECKS, Check, Seen
from edge_runtime.boring.faults import blamed_roles, distinct
from edge_runtime.boring.levels import (
    LINKED,
    LOADS,
    NO_OPINION,
    STROKE,
    THRUST,
    TORQUE,
    mark_of,
    roles_in,
)
from edge_runtime.boring.phases import STEADY
from edge_runtime.boring.ticks import Tick
from edge_runtime.common.events import Event

AGREE_AGAIN = Event("channels_agree", "info", "The channels agree again.")

_MOST_A_TICK = 0.34
_OF_TICKS = [(place, check, check.of_tick) for place, check in enumerate(CHECKS)]


@dataclass(slots=True)
class Fault:
    check: str
    event: Event
    roles: int
    strength: float = 1.0
    reworded: bool = False  # a free push shows less of the mistake than steady boring does

    def reword(self, event: Event) -> list[Event]:
        """Takes the event, if it names another mistake and blames no less."""
        roles = mark_of(blamed_roles([event]))
        old, new = ((one.code, one.details.get("mistake")) for one in (self.event, event))
        if old == new or self.roles & ~roles:
            return []
        self.event, self.roles = event, roles
        return [event]


@dataclass(slots=True)
class Beliefs:
    doubts: dict[str, float] = field(default_factory=dict)  # by check
    faults: list[Fault] = field(default_factory=list)
    blamed: int = 0  # the roles of all the faults, and a load that has no value just now
    doubted: bool = False  # this tick may turn out to be the start of a fault of a core channel

    @property
    def events(self) -> tuple[Event, ...]:
        return distinct(fault.event for fault in self.faults)

    def stands(self, check: str) -> bool:
        return any(fault.check == check for fault in self.faults)

    def take(self, seen: Seen, tick: Tick, dt_s: float) -> list[Event]:
        """Gives what is to be told."""
        told: list[Event] = []
        had_faults, at_ease = bool(self.faults), not (self.faults or self.doubts)
        self.doubted, taken = False, 0  # `taken`: the roles that earlier checks blame or doubt
        for place, check, of_tick in _OF_TICKS:
            mark = of_tick(seen, tick, tick.marks[place]) if of_tick else tick.marks[place]
            if mark > 0 or not at_ease:
                mark = _left_by(taken, mark)
                own = self._keep_or_clear(check, mark, dt_s, seen, tick, told)
                taken |= own | max(mark, 0)
                # Of speed, rpm and penetration, a fault that stands has already named its own.
                new = mark if mark < 0 else 0 if mark == LINKED and own else mark & ~own
                self._weigh(check, new, dt_s, seen, tick, told)
        self.blamed = tick.marks[0] if tick.marks[0] in (THRUST, TORQUE) else 0
        for fault in self.faults:
            self.blamed |= fault.roles
        return told if self.faults or not had_faults else [AGREE_AGAIN]

    def _weigh(
        self, check: Check, mark: int, dt_s: float, seen: Seen, tick: Tick, told: list[Event]
    ) -> None:
        doubt = self.doubts.pop(check.name, 0.0)
        if mark > 0:
            self.doubted |= check.spoils and mark != STROKE
            moved_m = max(seen.odometer.moved_m, tick.speed * dt_s / 60_000)
            by_time = dt_s / check.for_s if check.for_s else 1.0
            by_advance = moved_m / check.for_m if check.for_m else 1.0
            doubt += min(by_time, by_advance, 1 / check.for_ticks)
        elif mark == 0 or not (tick.rpm > 0 and tick.speed < seen.trends.speed / 4):
            doubt -= _MOST_A_TICK  # but not between the pulses of a speed
        if doubt > 1 - 1e-9:
            told += self._raise(check, mark, seen, tick)
        elif doubt > 0:
            self.doubts[check.name] = doubt

    def _raise(self, check: Check, mark: int, seen: Seen, tick: Tick) -> list[Event]:
        """A fault for each role, unless one explains several."""
        events, named = [], 0
        for role in roles_in(mark)[: 1 if mark == LINKED else None]:
            if not named & mark_of({role}):
                events.append(event := check.tell(seen, tick, role))
                named |= (roles := mark_of(blamed_roles([event])) or mark)
                steady = seen.push.phase is STEADY
                self.faults.append(Fault(check.name, event, roles, reworded=steady))
        return events

    def _keep_or_clear(
        self, check: Check, mark: int, dt_s: float, seen: Seen, tick: Tick, told: list[Event]
    ) -> int:
        """Gives the roles that this check's faults still blame."""
        own = 0
        for fault in [fault for fault in self.faults if fault.check == check.name]:
            if mark > 0 and mark & fault.roles:
                fault.strength = 1.0
                if not fault.reworded and seen.push.phase is STEADY:
                    told += fault.reword(check.tell(seen, tick, roles_in(mark & fault.roles)[0]))
                fault.reworded = seen.push.phase is STEADY
            elif mark >= 0:
                fault.strength -= min(dt_s / check.clear_s, _MOST_A_TICK) if check.clear_s else 1
            if fault.strength > 1e-9:
                own |= fault.roles
            else:
                self.faults.remove(fault)
        return own


def _left_by(taken: int, mark: int) -> int:
    """What is left of a mark, beside roles that are blamed already. Only the loads stand apart."""
    if mark > 0 and (mark & taken or (mark == STROKE and taken & LINKED)):
        return mark & ~taken & LOADS or NO_OPINION
    return mark
