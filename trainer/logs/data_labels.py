"""Rock that is given among DATA: in a log's own columns, or in a table beside the logs."""

import polars as pl

from edge_runtime.common.events import Event
from edge_runtime.site.config import Site
from trainer.logs.findings import listed
from trainer.logs.log_file import LogFile, wanted_channels
from trainer.logs.log_set import LogSet
from trainer.rock.cells import LabelReader
from trainer.rock.columns import target_columns
from trainer.rock.labels import RockLog
from trainer.rock.reading import read_rock_tables


def beside_the_logs(found: LogSet, site: Site) -> RockLog:
    """Of several rock files in a folder none is taken, since one may be an old copy."""
    tables = [table for table, survey in found.others if survey.has_labels]
    named = [table for table in tables if table.source.named]
    places = list(dict.fromkeys(table.source.place for table in named or tables))
    if not places:
        return RockLog()
    if not named and len(places) > 1:
        text = (
            f"Several files may hold rock, so none was read: {listed(places)}. Name one as --rock."
        )
        return RockLog(findings=[Event("rock_files", "warning", text)])
    note = Event("rock_files", "info", f"Rock was read from {listed(places)}.")
    return read_rock_tables({listed(places): named or tables}, site) + RockLog(findings=[note])


def in_sample_logs(found: LogSet, site: Site) -> RockLog:
    """A value that is repeated down a log's column holds for the chainage that those rows span."""
    chainage, targets = site.column_of("chainage"), target_columns(site)
    logs = [log for log, survey in zip(found.logs, found.surveys, strict=True) if survey.has_labels]
    if chainage is None or not logs:
        return RockLog()
    runs: dict[str, list[tuple[str, str, float, float]]] = {target: [] for target in targets}
    for log in logs:
        own = LogFile(log.table, site, wanted := wanted_channels(site))
        own.date_order = log.date_order
        for rows in own.rows(labels=list(targets.values()), others="never"):
            at_m = rows.values[:, chainage] * site.channels[chainage].standard_factor
            for number, target in enumerate(targets, start=len(wanted)):
                if (cells := rows.part.texts.get(number)) is not None:
                    frame = pl.DataFrame({"line": rows.part.lines, "cell": cells, "at_m": at_m})
                    _add_runs(runs[target], log.place, frame)
    reader = LabelReader(site, [run[1] for found_runs in runs.values() for run in found_runs])
    for target, found_runs in runs.items():
        for place, cell, from_m, to_m in found_runs:
            reader.add(place, {target: cell}, from_m, to_m)
    return reader.rock_log()


def _add_runs(runs: list[tuple[str, str, float, float]], place: str, frame: pl.DataFrame) -> None:
    spans = (
        frame.with_columns(run=pl.col("cell").rle_id())
        .drop_nulls("cell")
        .drop_nans("at_m")
        .group_by("run", maintain_order=True)
        .agg(pl.first("line", "cell"), low=pl.min("at_m"), high=pl.max("at_m"))
    )
    for _, line, cell, low_m, high_m in spans.iter_rows():
        if runs and runs[-1][1] == cell and max(low_m - runs[-1][3], runs[-1][2] - high_m) < 0.05:
            runs[-1] = (runs[-1][0], cell, min(low_m, runs[-1][2]), max(high_m, runs[-1][3]))
        else:
            runs.append((f"{place}, row {line}", cell, low_m, high_m))
