"""The ground report."""

import math
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any, Literal
from zoneinfo import ZoneInfo

import msgspec

from edge_runtime.boring.progress import SHIFT_HOURS, SHIFT_START_HOUR
from edge_runtime.common.collection import seldom_collected
from edge_runtime.common.dates import ANY_ORDER, readings
from edge_runtime.common.durable import replacing
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.common.text import quoted
from edge_runtime.common.times import written_time
from edge_runtime.models.estimate import STARTER_SERIAL
from edge_runtime.models.inference import Model, starter_model
from edge_runtime.site.baseline import baseline_file
from edge_runtime.site.config import Site, load_site
from trainer.evaluation import prediction
from trainer.files.sources import find_sources
from trainer.files.writing import check_table_path
from trainer.library.arguments import OnePath, Paths, as_paths
from trainer.logs.cache import Cache
from trainer.logs.drive import Drive, read_drive
from trainer.logs.findings import echo, listed
from trainer.reports.ground.contents import Estimates, Given, gather
from trainer.reports.ground.page import page_html
from trainer.reports.ground.progress import Asked
from trainer.reports.ground.source_files import source_table
from trainer.reports.ground.stop_table import read_stop_tables
from trainer.reports.ground.words import LANGUAGES, Words
from trainer.reports.ground.workbook import write_workbook
from trainer.rock.columns import named_columns, property_columns
from trainer.rock.combining import combined
from trainer.rock.labels import CLASS_TARGET, Label, RockLog, off_the_drive
from trainer.rock.reading import read_baseline, read_rock_files

PAGE_NAME, WORKBOOK_NAME, JSON_NAME = "ground.html", "ground.xlsx", "ground.json"
SHIFT_LENGTHS_H = (6, 8, 12, 24)

When = str | date | None


@seldom_collected()
def report(
    data: Paths,
    *,
    site: OnePath,
    out: OnePath | None = None,
    rock: Paths = (),
    baseline: OnePath | None = None,
    stops: Paths = (),
    model: OnePath | None = None,
    from_: When = None,
    to: When = None,
    language: Literal["en", "zh"] = "en",
    shift_hours: int = SHIFT_HOURS,
    shift_start: int = SHIFT_START_HOUR,
    cache: bool = True,
    verbose: bool = False,
) -> dict[str, Any]:
    """Returns what ground.json holds, and writes that, ground.html and ground.xlsx into `out`.

    The options are those of `tbm-trainer report`. A date with no time of day means that whole day.
    With `verbose`, progress and what was found in the files go to stderr.
    """
    # Whatever can be refused is refused before the logs are read, which may take minutes.
    if language not in LANGUAGES:
        raise UserError(f"language is {language!r}. Give {' or '.join(map(quoted, LANGUAGES))}.")
    if shift_hours not in SHIFT_LENGTHS_H or shift_start not in range(24):
        raise UserError("Shifts last 6, 8, 12 or 24 hours, and start at an hour from 0 to 23.")
    config, logs, rock_files = load_site(Path(site)), as_paths(data), as_paths(rock)
    from_s, to_s = _moment_s("--from", from_, config), _moment_s("--to", to, config)
    if from_s >= to_s:
        raise UserError(f"--from {from_} is not before --to {to}. Swap them.")
    tender = Path(baseline) if baseline else baseline_file(config)
    expected = read_baseline(tender, config) if tender else []
    given = _read_rock(rock_files, config)
    stop_files = as_paths(stops)
    causes = read_stop_tables(stop_files, config)
    bundle = prediction.load_model(Path(model), config) if model else None

    core_only = bundle is None or not bundle.manifest.channels
    not_data = [*as_paths(tender), *stop_files]
    drive = read_drive(logs, config, not rock_files, verbose, cache, core_only, not_data)
    if bundle:
        drive.metres = prediction.as_judged(bundle, drive, config)
    labels = combined(given + drive.labels, config)
    drive.findings += labels.off_the_drive(drive.metres)
    drive.findings += off_the_drive(
        str(tender), [(x.from_m, x.to_m) for x in expected], drive.metres
    )
    if verbose:
        echo([*drive.findings, *labels.all_findings()])
    if not drive.metres:
        raise UserError(
            f"{listed(list(map(str, logs)))}: nothing was bored, so there is no ground report."
        )

    shown = _shown(drive)
    estimates = _estimates(drive, config, bundle, shown, labels.labels.get(CLASS_TARGET, []))
    asked = Asked(from_s, to_s, shift_hours, shift_start)
    contents = gather(
        drive, config, Given(labels, expected, causes), estimates, shown or estimates, asked
    )
    if verbose:
        echo(contents.findings)
    figures = contents.as_json()
    if out is not None:
        folder, words = Path(out), Words(language)
        tables = [source.path for source in find_sources([*rock_files, *not_data])[0]]
        own = [config.path, config.resolve(config.machine.channels), *as_paths(model)]
        sources = [*drive.files, *tables, *own]
        check_table_path(folder / WORKBOOK_NAME, sources)
        # If one cannot be written, all three stay as they were.
        with ThreadPoolExecutor(1) as pool, replacing(folder / PAGE_NAME) as page:
            hashed = pool.submit(source_table, sources, Cache(config, cache))
            page.write_bytes(page_html(contents, words).encode())
            with replacing(folder / JSON_NAME) as data:
                data.write_bytes(msgspec.json.format(msgspec.json.encode(figures), indent=1))
                write_workbook(folder / WORKBOOK_NAME, contents, words, hashed.result())
    return figures


def _read_rock(files: Sequence[Path], site: Site) -> RockLog:
    """A week's mapping may come without the cores whose columns site.toml names, or the reverse."""

    def read(keys: Collection[str] | None) -> RockLog | None:
        with suppress(UserError):
            return read_rock_files(files, site, keys)
        return None

    if whole := read(None):
        return whole
    keys, named = property_columns(site).keys(), named_columns(site)
    lacking = {key: name for key in keys if (name := named[key]) and not read([key])}
    if rest := read(keys - lacking):
        text = f"The rock tables have nothing under {' or '.join(map(quoted, lacking.values()))}."
        return rest + RockLog(findings=[Event("rock_columns", "info", text)])
    return read_rock_files(files, site)  # for its refusal


def _moment_s(option: str, when: When, site: Site) -> float:
    """By the site's clock, unless it says otherwise. A bare date as the end is its last moment."""
    is_end = option == "--to"
    if when is None:
        return math.inf if is_end else -math.inf
    day, second, offset_s = written_time(str(when))
    days = readings(day)
    if len({*days.values()}) > 1:
        days = {order: n for order, n in days.items() if order == site.log.date_order}
    if not days:
        raise UserError(
            f"{option}: {quoted(str(when))} is no date, or could be more than one. "
            'Write it as 2025-03-17 or "2025-03-17 06:00".'
        )
    moment = datetime(1970, 1, 1, tzinfo=ZoneInfo(site.machine.time_zone)) + timedelta(
        days=days.get(ANY_ORDER, min(days.values())) + (is_end and math.isnan(second)),
        seconds=0 if math.isnan(second) else second,
    )
    own_s = (moment.utcoffset() or timedelta()).total_seconds()
    return moment.timestamp() + (0 if math.isnan(offset_s) else own_s - offset_s)


def _shown(drive: Drive) -> Estimates | None:
    """None where no metre comes from the machine's own record."""
    records = (drive.shown.get(metre.stretch.metre) for metre in drive.metres)
    return Estimates("cab", [r.estimate if r else None for r in records]) if drive.shown else None


def _estimates(
    drive: Drive,
    site: Site,
    model: Model | None,
    shown: Estimates | None,
    mapping: Sequence[Label],
) -> Estimates:
    """The given model's; else the cab's, if a site's model ran there; else the starter's."""
    if model is None and shown and any(one and one.model != STARTER_SERIAL for one in shown.values):
        return shown
    values = prediction.predict(model or starter_model(site), drive.metres, site, mapping)
    if model is None:
        return Estimates("starter", values)
    return Estimates("model", values, model.manifest.trained_to_m)
