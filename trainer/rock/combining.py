"""Adds up rock from several files and the cab, and settles what they disagree on."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from edge_runtime.common.intervals import TOUCHING_M, Span, innermost, without_overlaps
from edge_runtime.site.config import Site
from edge_runtime.site.rock import MAX_CLASSES
from edge_runtime.site.rock_table import added_shares, mean_rate_m_day, parts_of_one
from trainer.rock.indices import converted
from trainer.rock.labels import CLASS_TARGET, Label, LeftOut, RockLog

_LONGEST_CORE_M = 2.0  # shorter intervals are single tests, which may be repeated and differ
_SAME_VALUE = 0.2

# Later sources stand over earlier ones. A table can be corrected in the office; a note cannot.
_WHY_IT_YIELDS = {
    "cab": "the geologist's table is the checked record",
    "q": "a class from Q yields to one that was mapped or rated by RMR",
    "rmr": "a class from RMR yields to one that was mapped outright",
    "schmidt": "rebound yields to a better test",
    "point_load": "a point-load test yields to cores",
    "": "",
}


def combined(rock: RockLog, site: Site) -> RockLog:
    """Indices converted, a row that two files share counted once, and no two labels at odds."""
    rock = replace(rock, labels=_once(rock.labels), indices=_once(rock.indices))
    rock = converted(rock, site.rock)
    result = replace(
        rock,
        labels={},
        lithology=_settled("lithology", rock.lithology, site).labels.get("lithology", []),
        files=list(dict.fromkeys(rock.files)),
        unused_columns=list(dict.fromkeys(rock.unused_columns)),
    )
    for target, labels in rock.labels.items():
        result += _settled(target, labels, site)
    return result


def _once(by_key: dict[str, list[Label]]) -> dict[str, list[Label]]:
    """Equal rows in one table are repeat tests. In two, they are a copy."""
    kept: dict[str, list[Label]] = {}
    for key, labels in by_key.items():
        repeats: Counter[tuple[str, Label]] = Counter()
        rows: dict[tuple[Label, int], Label] = {}
        for label in dict.fromkeys(labels):
            table, content = label.table, replace(label, place="", written="")
            repeats[table, content] += 1
            rows.setdefault((content, repeats[table, content]), label)
        kept[key] = list(rows.values())
    return kept


def _by_shares(labels: list[Label], order: Sequence[str]) -> list[Label]:
    """A table's rows of one interval become one label, where their shares make up the whole."""
    shared: dict[tuple[str, float, float], list[Label]] = {}
    for label in labels:
        if label.share is not None:
            shared.setdefault((label.table, label.from_m, label.to_m), []).append(label)
    whole: dict[Label, Label] = {}
    for rows in shared.values():
        if parts := parts_of_one([label.share for label in rows]):
            whole |= dict.fromkeys(rows, _mixed(rows, parts, order))
    return list(dict.fromkeys(whole.get(label, label) for label in labels))


def _mixed(rows: list[Label], parts: list[float], order: Sequence[str]) -> Label:
    pairs = list(zip(rows, parts, strict=True))
    numbers = [label.place.rpartition(" ")[2] for label in rows]
    label = replace(
        rows[0],
        place=f"{rows[0].table}, row {', '.join(numbers[:-1])} and {numbers[-1]}",
        written=", ".join(f"{100 * part:.3g} % {label.written}" for label, part in pairs),
        source=min((label.source for label in rows), key=list(_WHY_IT_YIELDS).index),
        weight=min(label.weight for label in rows),
        share=None,
        advance_m_day=mean_rate_m_day([label.advance_m_day for label in rows], parts),
    )
    if isinstance(label.value, str):
        return label.with_shares(added_shares([str(row.value) for row in rows], parts, order))
    return replace(
        label, value=math.fsum(float(row.value) * part for row, part in pairs), between=None
    )


def _settled(target: str, labels: list[Label], site: Site) -> RockLog:
    order, rock = site.rock.classes, RockLog()
    labels = _by_shares(labels, order)
    named = bool(labels) and isinstance(labels[0].value, str)
    least_m = 0.0 if named else _LONGEST_CORE_M
    is_long = [label.row is None and label.to_m - label.from_m > least_m for label in labels]
    short = [label for label, long in zip(labels, is_long, strict=True) if not long]
    kept = _agreeing_points(short, order, rock) if target == CLASS_TARGET else short

    held: list[Label] = []
    for source in reversed(_WHY_IT_YIELDS):
        own = [x for x, long in zip(labels, is_long, strict=True) if long and x.source == source]
        # Notes were settled where they were made, and chainage may repeat among them.
        own = own if source == "cab" else _among_equals(target, own, site, rock)
        held += _around(held, own, site, rock) if held else own
    places = {label.place: number for number, label in enumerate(labels)}
    kept = sorted(kept + held, key=lambda label: places[label.place])
    return replace(rock, labels={target: kept} if kept else {})


def _differ(one: Label, other: Label, order: Sequence[str]) -> bool:
    if isinstance(one.value, str) or isinstance(other.value, str):
        return not {*one.classes(order)} & {*other.classes(order)}
    return abs(one.value - other.value) > _SAME_VALUE * min(abs(one.value), abs(other.value))


def _standing(labels: list[Label], order: Sequence[str]) -> Label | None:
    """The one that speaks for all these records of the same ground. None if they disagree."""
    if len(labels) == 1:
        return labels[0]
    if not isinstance(labels[0].value, str):
        ranked = sorted(labels, key=lambda x: (x.value, x.weight, x.written))
        return None if _differ(ranked[0], ranked[-1], order) else ranked[(len(ranked) - 1) // 2]
    if not set.intersection(*({*label.classes(order)} for label in labels)):
        return None

    def vagueness(x: Label) -> tuple[object, ...]:
        rank = order.index(x.value) if x.value in order else 0
        rate_m_day = x.advance_m_day or math.inf
        return len(x.classes(order)), -rank, x.shares, rate_m_day, -x.from_m, x.written

    return min(labels, key=vagueness)


def _contradictions(
    target: str, labels: list[Label], order: Sequence[str], where: str = ""
) -> Iterator[LeftOut]:
    kinds = sorted({x.shown: x for x in labels}.values(), key=lambda label: label.value)
    rivals = [kinds[0], kinds[-1], *kinds[1:MAX_CLASSES]]
    unshared = ", and their shares do not add up to 100 %" * any(x.share for x in labels)
    for label in labels:
        others = [other for other in rivals if other.shown != label.shown]
        other = next((other for other in others if _differ(label, other, order)), others[0])
        reason = f"{where}its {target} {label.shown} contradicts {other.shown} in {other.place}"
        yield LeftOut(label.place, target, reason + unshared)


def _agreeing_points(points: list[Label], order: Sequence[str], rock: RockLog) -> list[Label]:
    """Of two classes mapped at one chainage, neither can be trusted."""
    at: dict[tuple[float, int | None, str], list[Label]] = {}
    for label in points:
        at.setdefault((label.from_m, label.row, label.source), []).append(label)
    kept = []
    for here in at.values():
        if one := _standing(here, order):
            kept += [label for label in here if label.shown == one.shown]
        else:
            rock.left_out.extend(_contradictions(CLASS_TARGET, here, order))
    return kept


def _among_equals(target: str, labels: list[Label], site: Site, rock: RockLog) -> list[Label]:
    """A stretch that lies inside another is the finer record. Other disputed ground is left out."""
    order, pieces = site.rock.classes, []
    by_ends: dict[Span, list[Label]] = {}
    for label in labels:
        by_ends.setdefault((label.from_m, label.to_m), []).append(label)
    standing: dict[tuple[Span, ...], Label | None] = {}
    for low_m, high_m, spans in innermost(labels[0].table if labels else "", by_ends):
        if high_m - low_m < TOUCHING_M:  # they only meet
            spans = spans[:1]
        if spans not in standing:
            here = [label for span in spans for label in by_ends[span]]
            standing[spans] = _standing(here, order)
            if standing[spans] is None:
                where = f"from {spans[0][0]:.1f} to {spans[-1][1]:.1f} "
                rock.left_out.extend(_contradictions(target, here, order, where))
        if one := standing[spans]:
            pieces.append((low_m, high_m, one))
    kept = _cut(pieces, site)
    _tell_overruled(kept, labels, "it is the finer record", site, rock)
    return kept


def _around(held: list[Label], lesser: list[Label], site: Site, rock: RockLog) -> list[Label]:
    """What is left of `lesser` where nothing is held yet."""
    if not lesser:
        return []
    _tell_overruled(held, lesser, _WHY_IT_YIELDS[lesser[0].source], site, rock)
    taken = without_overlaps((label.from_m, label.to_m, None) for label in held)
    starts_m, left = [low_m for low_m, _, _ in taken], []
    for label in lesser:
        first = max(bisect_right(starts_m, label.from_m) - 1, 0)
        near = taken[first : bisect_right(starts_m, label.to_m)]
        pieces = without_overlaps([(label.from_m, label.to_m, label), *near])
        left += _cut([(low_m, high_m, one) for low_m, high_m, one in pieces if one], site)
    return left


def _tell_overruled(
    held: list[Label], others: list[Label], why: str, site: Site, rock: RockLog
) -> None:
    widest_last = sorted(others, key=lambda label: label.to_m - label.from_m)
    beneath = without_overlaps((label.from_m, label.to_m, label) for label in widest_last)
    starts_m = [low_m for low_m, _, _ in beneath]
    for label in held:
        first = max(bisect_right(starts_m, label.from_m) - 1, 0)
        for low_m, high_m, other in beneath[first : bisect_right(starts_m, label.to_m)]:
            low_m, high_m = max(low_m, label.from_m), min(high_m, label.to_m)
            if high_m - low_m > TOUCHING_M and _differ(label, other, site.rock.classes):
                rock.disagreements.append(
                    f"From {low_m:.1f} to {high_m:.1f}, {label.shown} in {label.place} stands over "
                    f"{other.shown} in {other.place}, because {why}."
                )


def _cut(pieces: Iterable[tuple[float, float, Label]], site: Site) -> list[Label]:
    """A label for each piece of ground. Neighbours from one row are joined again."""
    joined: list[tuple[float, float, Label]] = []
    for low_m, high_m, label in pieces:
        goes_on = joined and joined[-1][2] is label and joined[-1][1] == low_m
        joined.append((joined.pop()[0] if goes_on else low_m, high_m, label))
    labels = []
    for low_m, high_m, label in joined:
        bored_m = label.bored_m
        if bored_m:
            start_m, end_m = (low_m - label.from_m, label.to_m - high_m)[:: site.machine.forward]
            bored_m = (bored_m[0] + start_m, bored_m[1] - end_m)
        labels.append(replace(label, from_m=low_m, to_m=high_m, bored_m=bored_m))
    return labels
