"""Stretches of tunnel that overlap."""

import heapq
from collections.abc import Iterable
from itertools import pairwise
from typing import TypeVar

from edge_runtime.common.errors import UserError

T = TypeVar("T")
Span = tuple[float, float]  # its low end and its high one
TOUCHING_M = 0.011  # intervals that overlap by less only meet
MAX_OVERLAPS = 100  # different intervals over one place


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


def innermost(place: str, spans: Iterable[Span]) -> list[tuple[float, float, tuple[Span, ...]]]:
    """Each piece of ground, with every span over it that holds no shorter one over it.

    Their order does not matter. `place` names their table, should there be too many.
    """
    waiting = sorted(set(spans), reverse=True)
    over: list[Span] = []
    pieces = []
    for low_m, high_m in pairwise(sorted({edge_m for span in waiting for edge_m in span})):
        while waiting and waiting[-1][0] <= low_m:
            over.append(waiting.pop())
        over = [span for span in over if span[1] > low_m]
        if len(over) > MAX_OVERLAPS:
            raise UserError(
                f"{place}: over {MAX_OVERLAPS} intervals overlap at chainage {low_m:.1f}. "
                "Check the columns from and to."
            )
        inner: list[Span] = []
        for span in sorted(over, key=lambda span: (-span[0], span[1])):
            if not inner or span[1] < inner[-1][1]:
                inner.append(span)
        if inner:
            pieces.append((low_m, high_m, tuple(inner)))
    return pieces
