"""Writing a machine export to a stick.

Each file gets its name only once it is whole and on the device, so a stick that is pulled holds
no half file that counts. The records come first, because training needs nothing else.
"""

import contextlib
import platform
import shutil
import sqlite3
import zipfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import msgspec

from edge_runtime.common.durable import UNFINISHED_SUFFIX, as_owner_of, replacing, sync_folder
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site
from edge_runtime.store import connection, metre_rows, raw, reading
from edge_runtime.store import export_format as layout
from edge_runtime.store.inbox import Request, post_request
from edge_runtime.store.metre_table import write_metres
from edge_runtime.store.packing import Run
from edge_runtime.store.records import DamagedRecord, ShownMetre, decode_json, encode
from edge_runtime.store.resume import caught_up
from edge_runtime.store.status_file import read_report

SAMPLE_FILE_BYTES = 16e6  # what a pulled stick has to be given again, and a read holds the log for
_ROWS_A_MEMBER = 1000
_NO_END = 2**62


class ExportSummary(NamedTuple):
    folder: Path
    metres: int
    samples: int  # those added this time
    bytes: int


def write_export(state_dir: Path, site: Site, folder: Path) -> ExportSummary:
    """Into a folder of this machine's own under `folder`. Raises OSError or UserError."""
    try:
        with connection.connect(state_dir) as db:
            (uid,) = db.execute("SELECT uid FROM store").fetchone()
            named = folder / f"{layout.file_stem(site.machine.name)}-{uid[:8]}"
            target = next(folder.glob(f"*-{uid[:8]}"), named)  # so that no sample is copied twice
            target.mkdir(parents=True, exist_ok=True)
            sync_folder(folder)
            for leftover in target.glob(f".*{UNFINISHED_SUFFIX}"):
                leftover.unlink()
            header, metres = _write_records(db, state_dir, site, target)
            written = [target / layout.RECORDS_NAME, *_write_tables(db, site, header, target)]
        samples = 0
        for first, end in _not_held(target):
            # Stop where the records do, or a fast machine would never let this end.
            while first < (end := min(end, header.next_sample)):
                with connection.connect(state_dir) as db:
                    packs = _next_packs(db, first, end)
                if not packs:
                    break
                written.append(_write_samples(packs, header, target))
                samples += packs[-1].end - packs[0].first
                first = packs[-1].end
    except connection.DatabaseDamaged as error:
        with contextlib.suppress(OSError), as_owner_of(state_dir):
            post_request(state_dir, Request("check"))
        raise UserError(
            "The machine's database is damaged. Run `tbm-edge recover` there, and collect again."
        ) from error
    return ExportSummary(target, metres, samples, sum(path.stat().st_size for path in written))


@contextlib.contextmanager
def _archive(path: Path, header: layout.ExportHeader) -> Iterator[zipfile.ZipFile]:
    with replacing(path) as unfinished, zipfile.ZipFile(unfinished, "w") as archive:
        _add(archive, layout.HEADER_MEMBER, msgspec.json.encode(header))
        yield archive


def _add(archive: zipfile.ZipFile, name: str, data: bytes) -> None:
    # A ZipInfo of our own has a fixed date: zip cannot hold that of a PC that thinks it is 1970.
    packing = zipfile.ZIP_DEFLATED if name.endswith(".json") else zipfile.ZIP_STORED
    archive.writestr(zipfile.ZipInfo(name), data, packing)


def _write_records(
    db: sqlite3.Connection, state_dir: Path, site: Site, target: Path
) -> tuple[layout.ExportHeader, int]:
    found = caught_up(db)
    if found is None:
        raise DamagedRecord("it has no checkpoint")
    checkpoint, builder = found
    drives = metre_rows.drives(db)
    header = layout.ExportHeader(
        layout.FORMAT, site.machine.name, drives, reading.setups(db), checkpoint.next_sample
    )
    rest = builder.finish()
    unfinished = [ShownMetre(metre, None, bool(metre.fault)) for metre in rest.metres]
    in_progress = layout.InProgress(checkpoint.drive.id, checkpoint.setup, rest.slices, unfinished)
    queries = {
        "slices": "SELECT id, drive, setup, data FROM slices",
        "metres": "SELECT number, drive, setup, data FROM metre_records",
    }
    with _archive(target / layout.RECORDS_NAME, header) as archive:
        for kind, query in queries.items():
            rows, part = db.execute(query), 0
            while some := rows.fetchmany(_ROWS_A_MEMBER):
                _add(archive, f"{kind}/{(part := part + 1):06}", msgspec.msgpack.encode(some))
        _add(archive, "in-progress", encode(in_progress))
        for name, content in {
            "notes": {drive.id: reading.note_history(db, drive.id) for drive in drives},
            "events": _events(db),
            "phases": db.execute("SELECT drive, phase, start_s, end_s FROM phases").fetchall(),
            "diagnostics": _diagnostics(db, state_dir, site),
        }.items():
            _add(archive, f"{name}.json", msgspec.json.encode(content))
    return header, db.execute("SELECT count(*) FROM metres").fetchone()[0]


def _events(db: sqlite3.Connection) -> list[layout.ExportedEvent]:
    rows = db.execute("SELECT * FROM events ORDER BY id")
    return [
        layout.ExportedEvent(
            key, drive, time_s, Event(code, level, text, decode_json(details, reading.Details))
        )
        for key, drive, time_s, code, level, text, details in rows
    ]


def _diagnostics(db: sqlite3.Connection, state_dir: Path, site: Site) -> dict[str, object]:
    return {
        "release": version("tbm-edge"),
        "python": platform.python_version(),
        "sqlite": sqlite3.sqlite_version,
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
        "disk_bytes": shutil.disk_usage(state_dir)._asdict(),
        "raw_bytes": raw.raw_bytes(db),
        "plc": site.plc,
        "sources": site.sources,
        "service": read_report(state_dir),
    }


def _write_tables(
    db: sqlite3.Connection, site: Site, header: layout.ExportHeader, target: Path
) -> Iterator[Path]:
    """For people: the trainer does not read these."""
    for drive in header.drives:
        path = target / f"metres-drive-{drive.id}.csv"
        write_metres(path, site.machine.time_zone, list(reading.metres(db, drive.id)))
        yield path


def _not_held(target: Path) -> list[tuple[int, int]]:
    """The spans of sample numbers that no whole file in the folder holds."""
    spans, next_sample = [], 0
    for first, end, path in layout.sample_files(target):
        if zipfile.is_zipfile(path):
            spans.append((next_sample, first))
            next_sample = max(next_sample, end)
    return [*spans, (next_sample, _NO_END)]


def _next_packs(db: sqlite3.Connection, first: int, end: int) -> list[Run]:
    """One file's worth, with no number missing, so that its name says exactly what it holds."""
    packs: list[Run] = []
    size_bytes = 0
    for run in raw.packs_between(db, first, end):
        if packs and (run.first != packs[-1].end or size_bytes >= SAMPLE_FILE_BYTES):
            break
        packs.append(run)
        size_bytes += len(run.data)
    return packs


def _write_samples(packs: list[Run], header: layout.ExportHeader, target: Path) -> Path:
    path = target / layout.samples_name(packs[0].first, packs[-1].end)
    with _archive(path, header) as archive:
        _add(archive, "packs", msgspec.msgpack.encode([tuple(run) for run in packs]))
    return path
