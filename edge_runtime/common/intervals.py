"""Stretches of tunnel that overlap."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import groupby
from typing import TypeVar

T = TypeVar("T")


def without_overlaps(stretches: Iterable[tuple[float, float, T]]) -> list[tuple[float, float, T]]:
    """What is left of each (low, high, value), in order of place. Of two, the later one holds."""
    given = list(stretches)
    edges_m = sorted({edge_m for stretch in given for edge_m in stretch[:2]})
    holders: list[int | None] = [None] * len(edges_m)
    for number, (low_m, high_m, _) in enumerate(given):
        first, last = bisect_left(edges_m, low_m), bisect_left(edges_m, high_m)
        holders[first:last] = [number] * (last - first)
    pieces = []
    for holder, run in groupby(range(len(edges_m)), key=holders.__getitem__):
        if holder is not None:
            places = list(run)
            pieces.append((edges_m[places[0]], edges_m[places[-1] + 1], given[holder][2]))
    return pieces
