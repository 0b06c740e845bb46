"""Tells the user what was passed over or left out, in a few lines however many files there are."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import click

from edge_runtime.common.dates import order_doubt
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.common.text import quoted
from edge_runtime.site.config import Site
from trainer.files.columns import Oddity, Tally

_ODD_ROWS = {
    "broken": "Rows left out because they have too many or too few fields",
    "cut_off": "Last lines left out because they are cut off",
    "summary": "Totals and remarks left out",
    "no_time": "Rows with no readable time",
    "stray_time": "Rows left out because their time is over a day from their neighbours'",
    "clock_set_back": "Times that the clock was set back, where rows keep the file's order",
    "repeated_hour": (
        "Files that begin in the hour that repeats as summer time ends, and were taken as its "
        "first pass. They may be an hour later"
    ),
    "extra_fields": "Files whose rows have more fields than names; the last are passed over",
    "bad_quality": "Values left out because their quality is marked as bad",
    "not_chosen": "Rows left out because log.only chooses none of them",
    "other_name": "Files whose time was taken from a column that channels.csv does not name",
}


def listed(items: Sequence[str], most: int = 5) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def tally_findings(tallies: Mapping[str, Tally]) -> list[Event]:
    """`tallies` are by each file's place."""
    findings = []
    missing: Counter[str] = Counter()
    absent: dict[str, list[str]] = {}
    unreadable: dict[str, list[tuple[str, Oddity]]] = {}
    odd_rows: dict[str, list[tuple[str, Oddity]]] = {}
    for place, tally in tallies.items():
        missing.update(tally.missing)
        for name, nearest in tally.absent.items():
            absent.setdefault(name, []).append(f"{place}. {nearest}" if nearest else place)
        for name, oddity in tally.unreadable.items():
            unreadable.setdefault(name, []).append((place, oddity))
        for kind, oddity in tally.odd_rows.items():
            odd_rows.setdefault(kind, []).append((place, oddity))
    if missing:
        counts = listed([f"{quoted(name)} {count:,}" for name, count in missing.most_common()], 12)
        text = (
            "Missing values (blank, null, #DIV/0!, or a marker such as -999) are in no mean: "
            f"{counts}."
        )
        rows = sum(tally.rows for tally in tallies.values())
        if sum(rows / 5 < count < rows for count in missing.values()) > 1:
            text += ' If a blank means no change, set blanks = "unchanged" under [log].'
        findings.append(Event("missing_values", "info", text, {"count": missing.total()}))
    if unreadable:
        names = listed(list(map(quoted, unreadable)))
        found = [oddity for oddities in unreadable.values() for oddity in oddities]
        text = f"Cells in {names} that are not numbers, and count as missing: {_told(found)}"
        findings.append(Event("unreadable_values", "warning", text))
    for name, places in list(absent.items())[:1]:
        text = (
            f"The column {quoted(name)} is missing from {len(places):,} of {len(tallies):,} files "
            f"and is blank there, first in {places[0]}."
        )
        if len(absent) > 1:
            text += f" Also missing from some: {listed(list(map(quoted, absent))[1:], 12)}."
        findings.append(Event("column_absent", "warning", text))
    for kind, found in odd_rows.items():
        findings.append(Event(f"rows_{kind}", "warning", f"{_ODD_ROWS[kind]}: {_told(found)}"))
    return findings


def _told(found: list[tuple[str, Oddity]]) -> str:
    place, first = found[0]
    line = f", line {first.line}" if first.line else ""
    example = f" ({quoted(first.example)})" if first.example else ""
    return f"{sum(oddity.count for _, oddity in found):,}, first in {place}{line}{example}."


def date_order_note(
    place: str, date: str, order: str | None, orders: set[str], site: Site
) -> Event:
    """Raises UserError if no `order` could be chosen from the `orders`."""
    if order is None:
        raise UserError(
            f"{place}: the date {quoted(date)} is ambiguous: {order_doubt(orders)} in {site.path}."
        )
    text = f"Dates such as {quoted(date)} were read {order}. date_order under [log] sets this."
    return Event("date_order", "info", text)


def echo(findings: Iterable[Event]) -> None:
    for finding in findings:
        click.echo(f"{'Note' if finding.level == 'info' else 'Warning'}: {finding.text}", err=True)
