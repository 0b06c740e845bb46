"""Finds the nodes that a server is too slow to give, so that the others are still read.

A gateway answers a request only once it has every value in it. One device that is off behind it
then holds up the whole request, and nothing in the protocol says which node that is.
"""

from collections import deque
from collections.abc import Sequence

RETRY_AFTER_S = 60.0  # each try of a node that is still slow costs a new session


class SlowNodes:
    """Nodes are given by their place in the list of channels."""

    def __init__(self, has_role: Sequence[bool]) -> None:
        self._has_role = has_role
        self.quick = list(range(len(has_role)))
        self.slow: deque[int] = deque()
        self._untried: deque[list[int]] = deque()
        self._retry_at_s = 0.0

    @property
    def searching(self) -> bool:
        return bool(self._untried)

    def search(self) -> None:
        """The quick ones have become too slow. Those that metres need are tried first."""
        groups = ([n for n in self.quick if self._has_role[n] == first] for first in (True, False))
        self._untried.extendleft(reversed([*filter(None, groups)]))
        self.quick = []

    def to_try(self, now_s: float) -> list[int]:
        """A group to ask for apart, if one is due."""
        if self._untried:
            return self._untried[0]
        return [self.slow[0]] if self.slow and now_s >= self._retry_at_s else []

    def tried(self, in_time: bool, now_s: float) -> None:
        group = self._untried.popleft() if self._untried else [self.slow.popleft()]
        if in_time:
            self.quick = sorted(self.quick + group)
        elif len(group) > 1:
            self._untried += [group[: len(group) // 2], group[len(group) // 2 :]]
        else:
            self.slow += group
            self._retry_at_s = now_s + RETRY_AFTER_S
