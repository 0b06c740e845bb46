"""The one debouncer: from the marks of each tick to faults that stand.

Doubt of a channel grows while a check marks it, and shrinks while that does not. At 1 it becomes a
fault, which stands until the same check has seen that all is well. One odd tick is never a fault.
"""

from dataclasses import dataclass, field

from edge_runtime.boring.checks import CHECKS, LEAST_TICKS, Check, Seen
from edge_runtime.boring.faults import blamed_roles, distinct
from edge_runtime.boring.levels import LINKED, LOADS, NO_OPINION, STROKE, mark_of, roles_in
from edge_runtime.boring.phases import STEADY
from edge_runtime.boring.ticks import Tick
from edge_runtime.common.events import Event

AGREE_AGAIN = Event("channels_agree", "info", "The channels agree again.")

_OF_TICKS = [(place, check, check.of_tick) for place, check in enumerate(CHECKS)]


@dataclass(slots=True)
class Doubt:
    role: str
    weight: float = 0.0
    fault: Event | None = None

    @property
    def blamed(self) -> int:
        """One mistake may explain several roles. A fault that names none blames its own."""
        return mark_of(blamed_roles([self.fault]) or {self.role}) if self.fault else 0


@dataclass(slots=True)
class Beliefs:
    by_check: dict[str, list[Doubt]] = field(default_factory=dict)  # empty while all is well
    blamed: int = 0  # the roles of all the faults

    @property
    def events(self) -> tuple[Event, ...]:
        return distinct(one.fault for own in self.by_check.values() for one in own if one.fault)

    def stands(self, check: str) -> bool:
        return any(doubt.fault for doubt in self.by_check.get(check, ()))

    def take(self, seen: Seen, tick: Tick) -> list[Event]:
        """Gives what is to be told."""
        before = self.events if self.blamed else ()
        self.blamed = taken = 0  # `taken`: the roles that earlier checks blame or mark
        for place, check, of_tick in _OF_TICKS:
            mark = of_tick(seen, tick, tick.marks[place]) if of_tick else tick.marks[place]
            if mark > 0 or check.name in self.by_check:
                mark = _left_by(taken, mark)
                self._weigh(check, mark, seen, tick)
                taken |= self.blamed | max(mark, 0)
        if not self.blamed:
            return [AGREE_AGAIN] if before else []
        return [event for event in self.events if event not in before]

    def _weigh(self, check: Check, mark: int, seen: Seen, tick: Tick) -> None:
        doubts = self.by_check.pop(check.name, [])
        doubts += [Doubt(role) for role in roles_in(mark) if all(role != d.role for d in doubts)]
        for doubt in doubts:
            if mark > 0 and mark & (doubt.blamed | mark_of({doubt.role})):
                doubt.weight = 1.0 if doubt.fault else doubt.weight + check.share(tick)
                tick.doubted |= check.spoils and mark != STROKE and not doubt.fault
                if doubt.weight > 1 - 1e-9:
                    doubt.fault = _worded(doubt, check, seen, tick)
            elif doubt.fault and mark != NO_OPINION:
                doubt.weight -= 1 / check.clear_ticks
            elif not doubt.fault and mark <= 0:  # a swap is marked on each role in turn
                doubt.weight -= 1 / LEAST_TICKS
            if doubt.weight > 1e-9:
                self.by_check.setdefault(check.name, []).append(doubt)
                self.blamed |= doubt.blamed


def _worded(doubt: Doubt, check: Check, seen: Seen, tick: Tick) -> Event:
    """Afresh as steady boring begins, which shows more of a mistake than a free push does."""
    old = doubt.fault
    if old and (seen.push.phase is not STEADY or seen.push.phase_m):
        return old
    new = check.tell(seen, tick, doubt.role)
    if old is None:
        return new
    same = (old.code, old.details.get("mistake")) == (new.code, new.details.get("mistake"))
    return old if same or blamed_roles([old]) - blamed_roles([new]) else new


def _left_by(taken: int, mark: int) -> int:
    """What is left of a mark, beside roles that are blamed already. Only the loads stand apart."""
    if mark > 0 and (mark & taken or (mark == STROKE and taken & LINKED)):
        return mark & ~taken & LOADS or NO_OPINION
    return mark
