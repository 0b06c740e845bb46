"""Obeys a log's columns that say whose a row is, and how good its values are."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from edge_runtime.common.header import Header, Wanted, match_columns
from edge_runtime.common.qualifiers import judged_channels
from edge_runtime.site.config import Site
from trainer.files.columns import ParsedRows, Tally
from trainer.files.qualifiers import OneMachine, Qualities


class Vetting:
    """For one log. `columns` are to be read after those `wanted`; most logs have none."""

    def __init__(
        self,
        place: str,
        header: Header,
        qualities: Mapping[int | None, int],
        site: Site,
        wanted: Sequence[Wanted],
    ) -> None:
        self._machine, self._qualities = OneMachine(place, header, site.log.only), Qualities()
        self._judged: dict[str, list[int]] = {}  # by a quality's column: the channels that it is of
        self._numbers: dict[str, int] = {}  # by name, among all the columns read
        self.columns: list[Wanted] = []
        if not (qualities or self._machine.columns):
            return
        places = match_columns(header, wanted)
        channels = enumerate(zip(site.channels, places, strict=False))
        held = {n: at for n, (one, at) in channels if at is not None and one.role != "time"}
        self._judged = {header.names[at]: of for at, of in judged_channels(qualities, held).items()}
        for name in (*self._judged, *self._machine.columns):
            if (at := header.names.index(name)) in places:  # it is listed as a channel
                self._numbers[name] = places.index(at)
            else:
                self._numbers[name] = len(wanted) + len(self.columns)
                self.columns.append(Wanted(name, as_text=True))

    def __bool__(self) -> bool:
        return bool(self._numbers)

    def vetted(self, part: ParsedRows, tally: Tally) -> ParsedRows:
        """With bad values blank, and without the rows of other machines."""
        cells = {name: _cells(part, number) for name, number in self._numbers.items()}
        self._qualities.learn(cells[name] for name in self._judged)
        for name, channels in self._judged.items():
            if len(rows := np.flatnonzero(self._qualities.are_bad(name, cells[name]))):
                part.numbers[rows[:, None], channels] = np.nan
                example = f"{name} {cells[name][int(rows[0])]}"
                tally.note("bad_quality", len(rows), int(part.lines[rows[0]]), example)
        machines = {name: cells[name] for name in self._machine.columns}
        kept = self._machine.kept(machines, np.ones(len(part.lines), bool))
        if kept.all():
            return part
        if not kept.any():  # perhaps for a slip in the name
            example = next(iter(machines.values()))[0] or ""
            tally.note("not_chosen", len(kept), int(part.lines[0]), example)
        texts = {number: column.filter(kept) for number, column in part.texts.items()}
        return replace(part, lines=part.lines[kept], numbers=part.numbers[kept], texts=texts)


def _cells(part: ParsedRows, number: int) -> pl.Series:
    if number in part.texts:
        return part.texts[number]
    as_text = pl.Series(part.numbers[:, number], nan_to_null=True).cast(pl.String)
    return as_text.str.strip_suffix(".0")
