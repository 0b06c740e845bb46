"""Stretches of tunnel that overlap."""

import heapq
from collections.abc import Iterable
from itertools import pairwise
from typing import TypeVar

T = TypeVar("T")
TOUCHING_M = 0.011  # intervals that overlap by less only meet


def without_overlaps(stretches: Iterable[tuple[float, float, T]]) -> list[tuple[float, float, T]]:
    """What is left of each (low, high, value), in order of place. Of two, the later one holds."""
    given = list(stretches)
    waiting = sorted(range(len(given)), key=lambda number: -given[number][0])
    begun: list[int] = []  # a heap, with the latest on top
    pieces: list[tuple[float, float, int]] = []
    for low_m, high_m in pairwise(sorted({edge_m for one in given for edge_m in one[:2]})):
        while waiting and given[waiting[-1]][0] <= low_m:
            heapq.heappush(begun, -waiting.pop())
        while begun and given[-begun[0]][1] <= low_m:
            heapq.heappop(begun)
        if begun:
            goes_on = pieces and pieces[-1][2] == -begun[0]
            pieces.append((pieces.pop()[0] if goes_on else low_m, high_m, -begun[0]))
    return [(low_m, high_m, given[number][2]) for low_m, high_m, number in pieces]


def innermost(stretches: Iterable[tuple[float, float, T]]) -> list[tuple[float, float, T, T]]:
    """For each piece of ground, the value of the stretch that began last and of the one that ends
    first. They are one stretch unless two overlap with neither lying inside the other.
    """
    given = list(stretches)
    by_start = without_overlaps(sorted(given, key=lambda one: (one[0], -one[1])))
    given.reverse()  # so that of two with the same ends, each list takes another
    by_end = without_overlaps(sorted(given, key=lambda one: (-one[1], one[0])))
    pieces = []
    while by_start and by_end:
        low_m = max(by_start[-1][0], by_end[-1][0])
        high_m = min(by_start[-1][1], by_end[-1][1])
        pieces.append((low_m, high_m, by_start[-1][2], by_end[-1][2]))
        for rest in (by_start, by_end):
            if rest[-1][0] == low_m:
                rest.pop()
    return pieces[::-1]
