"""Refuses a drive whose channels disagree, since every number made from it would be wrong."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from edge_runtime.boring.consistency import (
    AGREEMENT,
    channel_name,
    check_stretches,
    speed_disagrees,
    wrong_direction,
)
from edge_runtime.boring.records import CORE, Metre, Stretch
from edge_runtime.common.arrays import Floats
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site
from trainer.logs.probes import PROBE_S

_MOST_FAULTY_SHARE = 0.3
_SPOILS_MEANS = ("speed_disagrees", "channel_impossible")
_FEW_STRETCHES = 24
_SPOILED = 1.05  # a metre whose own means agree better than this was not harmed
_LONGEST_STEP_METRES = 8  # a chainage that moves once a stroke looks astray for a few metres
_LONGEST_PUSH_S = 7200
_APART = 1.8  # two measures of the same advance never differ by this factor
_SUMMED = {
    "no_advance": "Thrust with no advance, as in a failed start or a jam",
    "ground_unrecorded": "Ground bored with no recording",
    "ground_uncut": "Advance into new ground with no rock cut",
    "chainage_corrected": "Chainage corrections",
}


def checked(
    place: str,
    site: Site,
    metres: Sequence[Metre],
    slices: Sequence[Stretch] = (),
    events: Sequence[tuple[float, Event]] = (),
    probes: Sequence[Stretch] = (),
) -> tuple[list[Metre], list[Stretch], list[Event]]:
    """A drive's metres and slices after a look at the whole of it, and what to tell the user.

    With no slices, the metres are window rows. Raises UserError where the drive is of no use.
    """
    if not slices and not events and not probes:
        refuse(place, check_stretches(site, [metre.stretch for metre in metres]))
        return list(metres), [], []
    odd, warnings = passing_disagreement(site, slices)
    spoiled = {slices[number].metre for number in odd}
    refuse(place, drive_faults(site, [s for s in slices if s.metre not in spoiled], probes))
    by_events, findings = judge_events(place, metres, events)
    spoiled |= by_events
    return (
        [metre for metre in metres if metre.stretch.metre not in spoiled],
        [part for part in slices if part.metre not in spoiled],
        findings + (warnings if spoiled != by_events else []),
    )


def refuse(place: str, faults: Sequence[Event]) -> None:
    if faults := [fault for fault in faults if fault.level == "fault"]:
        raise UserError("\n".join(f"{place}: {fault.text}" for fault in faults))


def _disagreement(stretches: Sequence[Stretch]) -> Floats:
    """The factor, 1 or more, between speed and penetration times rpm. NaN where nothing bored."""
    _, _, rpm, speed, penetration = np.reshape([s.core for s in stretches], (-1, len(CORE))).T
    with np.errstate(all="ignore"):
        return np.asarray(np.exp(np.abs(np.log(speed / (penetration * rpm)))))


def passing_disagreement(site: Site, stretches: Sequence[Stretch]) -> tuple[list[int], list[Event]]:
    """The stretches to leave out, and a warning, where a bad patch looks like a change of scale."""
    factors = _disagreement(stretches)
    bored = np.flatnonzero(np.isfinite(factors))
    odd = bored[factors[bored] > AGREEMENT]
    if not 0 < len(odd) < _MOST_FAULTY_SHARE * len(bored):
        return [], []
    at_an_end = odd[0] == bored[0] or odd[-1] == bored[-1]
    lasts = at_an_end and len(odd) > min(_FEW_STRETCHES, len(bored) / 20)
    if lasts or not check_stretches(site, stretches):
        return [], []
    typical = stretches[odd[len(odd) // 2]]
    fault = speed_disagrees(site, *typical.core[2:].tolist())
    text = (
        f"For a while: {fault.text} {len(odd):,} stretches were left out, "
        f"first at chainage {stretches[odd[0]].chainage_m:.1f}."
    )
    return odd.tolist(), [Event(fault.code, "warning", text, fault.details)]


def drive_faults(site: Site, slices: Sequence[Stretch], probes: Sequence[Stretch]) -> list[Event]:
    """The faults that show over a whole drive of samples, however short it is."""
    bored = [part for part in slices if part.samples]
    return (
        check_stretches(site, slices)
        or _faults_outside_slices(site, bored, probes)
        or _chainage_faults(site, bored)
        or _speed_faults(site, bored)
    )


def _faults_outside_slices(
    site: Site, slices: Sequence[Stretch], probes: Sequence[Stretch]
) -> list[Event]:
    if len(probes) < 2:
        return []
    starts_s = np.array([-math.inf, *sorted(part.start_s for part in slices)])
    ends_s = np.array([-math.inf, *sorted(part.end_s for part in slices)])
    latest = np.searchsorted(starts_s, [probe.end_s for probe in probes]) - 1
    uncut = ends_s[latest] < [probe.start_s for probe in probes]
    # With boring on both sides, it is a walk through a cavern or a station, however long.
    at_an_end = int((uncut & ((latest == 0) | (latest == len(slices)))).sum())

    def certain(fault: Event) -> bool:
        """A real free push also lowers the torque tenfold, but not for hours."""
        factor = float(fault.details.get("factor", math.inf))
        return at_an_end > _LONGEST_PUSH_S / PROBE_S or not 1 / 50 < factor < 50

    return list(filter(certain, check_stretches(site, probes))) if uncut.sum() > 1 else []


def _chainage_faults(site: Site, slices: Sequence[Stretch]) -> list[Event]:
    """The logged chainage must move as the slices' labels do, which follow stroke or speed."""
    column = site.column_of("chainage")
    if column is None or len(slices) < 3:
        return []
    logged_m = np.array([part.means[column] for part in slices])
    logged_m *= site.channels[column].standard_factor * site.machine.forward
    bored_m = np.array([part.bored_m for part in slices])

    def median_ratio(lag: int) -> float:
        with np.errstate(all="ignore"):
            ratios = (logged_m[lag:] - logged_m[:-lag]) / (bored_m[lag:] - bored_m[:-lag])
        ratios = ratios[np.isfinite(ratios)]
        return float(np.median(ratios)) if len(ratios) else 1.0

    if 1 / _APART < median_ratio(1) < _APART:
        return []
    # Some chainages move only once in a stroke, so look again at slices further apart.
    lag = min(16, len(slices) // 3)
    ratio = median_ratio(lag)
    if -_APART < ratio < -0.3:
        return [wrong_direction(site)]
    creeps = 0 < min(ratio, median_ratio(1)) <= max(ratio, median_ratio(1)) < 0.05
    if abs(ratio) > 2 * _APART or creeps or (lag == 16 and not 1 / _APART < ratio < _APART):
        name = channel_name(site, "chainage")
        text = (
            f'Chainage "{name}" moves {ratio:.3g} m for each metre bored. Check its unit in '
            f'channels.csv, and that of "{channel_name(site, _advance_role(site))}".'
        )
        return [Event("chainage_disagrees", "fault", text, {"channel": name, "ratio": ratio})]
    return []


def _advance_role(site: Site) -> str:
    return next(r for r in ("stroke", "speed", "penetration") if site.column_of(r) is not None)


def _speed_faults(site: Site, slices: Sequence[Stretch]) -> list[Event]:
    """Speed must account for the ground covered in the slices that were bored without a stop."""
    speed = CORE.index("speed_mm_min")
    ratios = [
        part.core[speed] * (part.end_s - part.start_s) / 60_000 / part.covered_m
        for part in slices
        if part.complete and part.samples > 2 and part.removed[:-1].sum() == 0
    ]
    ratio = float(np.median(ratios)) if len(ratios) > 1 else 1.0
    if 1 / _APART < ratio < _APART:
        return []
    role = "speed" if site.column_of("speed") is not None else "penetration"
    name, other = (
        channel_name(site, role),
        "stroke" if _advance_role(site) == "stroke" else "chainage",
    )
    text = (
        f'"{name}" ({role}) shows {ratio:.3g} m for each metre that {other} '
        f'"{channel_name(site, other)}" moves. Check both units, and the times in the log.'
    )
    return [Event("speed_disagrees", "fault", text, {"channel": name, "ratio": ratio})]


def judge_events(
    place: str, metres: Sequence[Metre], events: Sequence[tuple[float, Event]]
) -> tuple[set[int], list[Event]]:
    """The numbers of the metres that a passing fault spoiled, and what to tell the user.

    A fault that stands over much of the drive is refused.
    """
    starts_s = np.array([metre.stretch.start_s for metre in metres])
    ends_s = np.array([metre.stretch.end_s for metre in metres])
    touched: dict[str, tuple[Event, set[int]]] = {}
    standing: list[tuple[float, Event]] = []
    for time_s, event in [*events, (math.inf, Event("channels_agree", "info", ""))]:
        if event.level == "fault":
            standing.append((time_s, event))
        elif event.code == "channels_agree":
            for since_s, fault in standing:
                during = np.flatnonzero((ends_s >= since_s) & (starts_s <= time_s))
                touched.setdefault(fault.code, (fault, set()))[1].update(during.tolist())
            standing = []
    spoiled: set[int] = set()
    findings = []
    factors = _disagreement([metre.stretch for metre in metres])
    for code, (fault, places) in touched.items():
        if code == "speed_disagrees":  # it may have arisen in a free push, or while regripping
            places = {at for at in places if factors[at] > _SPOILED}
        few = _LONGEST_STEP_METRES if code == "chainage_astray" else min(2, len(metres) - 1)
        lasting = len(places) > max(_MOST_FAULTY_SHARE * len(metres), few)
        if not metres or (lasting and code != "channel_no_value"):
            refuse(place, [fault])
        text = "For a while: " + fault.text
        if places:
            first = metres[min(places)].stretch
            fate = "were left out" if code in _SPOILS_MEANS else "may be affected"
            text += f" {len(places):,} metres {fate}, first at chainage {first.chainage_m:.1f}."
        if code in _SPOILS_MEANS:
            spoiled |= {metres[at].stretch.metre for at in places}
        findings.append(Event(code, "warning", text, fault.details))
    return spoiled, findings + _summed([event for _, event in events])


def _summed(events: Sequence[Event]) -> list[Event]:
    findings = []
    for code, count in Counter(event.code for event in events if event.code in _SUMMED).items():
        length_m = sum(abs(float(e.details.get("length_m", 0))) for e in events if e.code == code)
        times = "once" if count == 1 else f"{count:,} times"
        text = f"{_SUMMED[code]}: {times}" + (f", {length_m:,.2f} m in all." if length_m else ".")
        findings.append(Event(code, "info", text, {"count": count}))
    return findings
