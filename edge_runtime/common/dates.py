"""Dates as they are written, and which of day and month comes first."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from functools import lru_cache
from itertools import pairwise

ANY_ORDER = "any"  # a date that reads the same whatever the file's habit
ORDERS = ("day-first", "month-first", "year-first")

_EPOCH_DAY = date(1970, 1, 1).toordinal()
_MONTHS = {
    start: number
    for number, starts in enumerate(
        (
            *("jan jän", "feb", "mar mär mrz", "apr", "may mai", "jun"),
            *("jul", "aug", "sep", "oct okt", "nov", "dec dez"),
        ),
        start=1,
    )
    for start in starts.split()
}
_DATE_IN_NAME = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)")


@lru_cache(maxsize=4096)
def readings(text: str) -> dict[str, int]:
    """The days since 1970 that the text can mean, by the order of its parts."""
    numbers = re.findall(r"\d+", text[:60], re.ASCII)
    words = re.findall(r"[^\W\d]{3,}", text[:60].casefold())
    months = [_MONTHS[word[:3]] for word in words if word[:3] in _MONTHS]
    parts: dict[str, tuple[int | str, ...]] = {}
    if months and len(numbers) == 2:
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
        parts[ANY_ORDER] = year, months[0], day
    elif len(numbers) == 1 and len(numbers[0]) == 8:
        parts[ANY_ORDER] = numbers[0][:4], numbers[0][4:6], numbers[0][6:]
    elif len(numbers) == 3:
        first, second, third = numbers
        if len(first) == 4 or "年" in text:
            parts[ANY_ORDER] = first, second, third
        elif text.count(".") >= 2 and int(second) <= 12:  # with points, the day comes first
            parts[ANY_ORDER] = third, second, first
            if len(third) == 2:  # unless the site says otherwise
                parts["year-first"] = first, second, third
        else:
            parts = {"day-first": (third, second, first), "month-first": (third, first, second)}
            if len(third) <= 2:
                parts["year-first"] = first, second, third
    return {order: day for order, p in parts.items() if (day := _days(*map(int, p))) is not None}


def _days(year: int, month: int, day: int) -> int | None:
    year += 0 if year >= 100 else 2000 if year < 70 else 1900
    with suppress(ValueError, OverflowError):
        return date(year, month, day).toordinal() - _EPOCH_DAY if 1900 < year < 2200 else None
    return None


def day_in_name(name: str) -> int | None:
    found = _DATE_IN_NAME.findall(name)
    return _days(*map(int, found[-1])) if found else None


def possible_orders(texts: Iterable[str], file_name: str = "") -> set[str]:
    """The orders under which every one of these dates is a date."""
    doubtful = [found for found in map(readings, texts) if found and ANY_ORDER not in found]
    orders = {order for order in ORDERS if all(order in found for found in doubtful)}
    named_day = day_in_name(file_name)
    as_named = {order for order in orders if any(found[order] == named_day for found in doubtful)}
    return as_named or orders


def order_doubt(orders: set[str]) -> str:
    """What to tell the user where all of these fit."""
    parts = "which number is the year" if "year-first" in orders else "the day from the month"
    choices = " or ".join(f'"{order}"' for order in sorted(orders))
    return f"nothing in the logs tells {parts}. Set date_order = {choices} under [log]"


def likeliest_order(texts: Iterable[str], orders: set[str]) -> str | None:
    """The order that makes the dates follow one another day by day, if just one does."""
    doubtful = [found for found in map(readings, texts) if found and ANY_ORDER not in found]
    if not all(orders <= found.keys() for found in doubtful):
        return None
    days = {order: tuple(found[order] for found in doubtful) for order in sorted(orders)}
    if len(set(days.values())) == 1:
        return min(orders)

    def daily(order: str) -> bool:
        steps = [later - earlier for earlier, later in pairwise(sorted(set(days[order])))]
        return bool(steps) and 2 * sum(step <= 7 for step in steps) > len(steps)

    fitting = {days[order]: order for order in sorted(orders, reverse=True) if daily(order)}
    return next(iter(fitting.values())) if len(fitting) == 1 else None
