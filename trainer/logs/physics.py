"""Looks at a whole drive: tells of its faults, and refuses one that is wrongly described."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.mistakes import chainage_disagrees
from edge_runtime.boring.odometer import APART
from edge_runtime.boring.records import Metre, Stretch
from edge_runtime.common.arrays import Floats
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.common.text import counted
from edge_runtime.site.config import Site
from trainer.logs.consistency import scale_change

_MOST_FAULTY_SHARE, _FOLLOWING_SHARE = 0.3, 0.25
_CALLED_WITHIN_METRES = 7  # a chainage that never moved is at fault by then
# A sensor can fail for any length of tunnel. These say that the site's files are wrong.
_MISTAKES = (
    *("channel_impossible", "channels_swapped", "speed_disagrees", "advance_disagrees"),
    *("chainage_direction", "chainage_disagrees"),
)
_SUMMED = {
    "no_advance": "Thrust with no advance, as in a failed start or a jam",
    "ground_uncut": "Advance into new ground with no rock cut",
    "chainage_corrected": "Chainage corrections",
}


def refuse(place: str, faults: Iterable[Event | None]) -> None:
    if faults := [fault for fault in faults if fault and fault.level == "fault"]:
        raise UserError("\n".join(f"{place}: {fault.text}" for fault in faults if fault))


def judge(
    place: str,
    site: Site,
    metres: Sequence[Metre],
    slices: Sequence[Stretch] = (),
    events: Sequence[Event] = (),
    rows: Sequence[str] = (),
) -> list[Event]:
    """What to tell the user. With no slices the metres are window rows, which `rows` may name."""
    stretches = [metre.stretch for metre in metres]
    by_kind: dict[tuple[str, object], tuple[Event, list[int]]] = {}
    for number, stretch in enumerate(stretches):
        for fault in (*stretch.faults, *metres[number].unusual):
            kind = fault.code, fault.details.get("channel")
            by_kind.setdefault(kind, (fault, []))[1].append(number)
    for fault in (event for event in events if event.level == "fault"):
        by_kind.setdefault((fault.code, fault.details.get("channel")), (fault, []))

    findings, refusals = [], []
    what = "metre" if slices else "row"
    for fault, numbers in sorted(by_kind.values(), key=lambda found: -len(found[1])):
        text = fault.text
        if numbers:
            at_m = stretches[numbers[0]].chainage_m
            first = f"in {rows[numbers[0]]}" if rows else f"at chainage {at_m:.1f}"
            text += f" This marks {len(numbers):,} of {counted(len(metres), what)}, first {first}."
        lasting = len(numbers) > max(_MOST_FAULTY_SHARE * len(metres), min(2, len(metres) - 1))
        still = fault.code == "chainage_disagrees" and abs(float(fault.details["ratio"])) < 0.03
        failed_since = still and min(numbers, default=0) > _CALLED_WITHIN_METRES
        if (not metres and fault.level == "fault") or (
            lasting and fault.code in _MISTAKES and not failed_since
        ):
            refusals.append(replace(fault, text=text))
        findings.append(replace(fault, level="warning", text=text))
    refuse(
        place, refusals[:2] or [scale_change(site, slices or stretches), _chainage(site, slices)]
    )
    return findings + _summed(events)


def _chainage(site: Site, slices: Sequence[Stretch]) -> Event | None:
    """The logged chainage must move as the slices' labels do, however short the drive is."""
    column = site.column_of("chainage")
    slices = [p for p in slices if p.samples and column is not None and p.means[column] != 0]
    if column is None or len(slices) < 3:
        return None
    logged_m = np.array([part.means[column] for part in slices])
    logged_m *= site.channels[column].standard_factor * site.machine.forward
    bored_m = np.array([part.bored_m for part in slices])

    def ratios(lag: int) -> Floats:
        with np.errstate(all="ignore"):
            found = (logged_m[lag:] - logged_m[:-lag]) / (bored_m[lag:] - bored_m[:-lag])
        return found[np.isfinite(found)] if np.isfinite(found).any() else np.ones(1)

    # One that follows for a good part of the drive is rightly described, and has failed since.
    near = ratios(1)
    if 1 / APART < np.median(near) < APART or (np.abs(near - 1) < 0.2).mean() > _FOLLOWING_SHARE:
        return None
    # Some chainages move only once in a stroke, so look again at slices further apart.
    lag = min(16, len(slices) // 3)
    ratio = float(np.median(ratios(lag)))
    creeps = ((near > 0) & (near < 0.05)).mean() > 0.95
    out = (
        abs(ratio) > 2 * APART
        or creeps
        or (lag == 16 and ratio > 0.02 and not 1 / APART < ratio < APART)
    )
    return chainage_disagrees(site, ratio) if out or ratio < -0.3 else None


def _summed(events: Sequence[Event]) -> list[Event]:
    findings = []
    for code, count in Counter(event.code for event in events if event.code in _SUMMED).items():
        length_m = sum(abs(float(e.details.get("length_m", 0))) for e in events if e.code == code)
        times = "once" if count == 1 else f"{count:,} times"
        text = f"{_SUMMED[code]}: {times}" + (f", {length_m:,.2f} m in all." if length_m else ".")
        findings.append(Event(code, "info", text, {"count": count}))
    return findings
