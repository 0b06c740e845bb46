"""Reading machine exports in the office. Several exports of a drive add up, and count once."""

import contextlib
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from edge_runtime.boring.records import Stretch
from edge_runtime.common.arrays import Floats
from edge_runtime.common.errors import FormatOnly, UserError
from edge_runtime.sources.modbus.codec import Codec
from edge_runtime.store import export_format as layout
from edge_runtime.store.notes import Note, standing
from edge_runtime.store.packing import Run, unpack
from edge_runtime.store.records import DamagedRecord, Drive, Setup, ShownMetre, decode, decode_json

_MOST_MEMBER_BYTES = 500e6


class ExportedDrive(NamedTuple):
    machine: str
    uid: str
    number: int
    slices: list[tuple[Setup, Stretch]]  # in boring order, with the channels that `means` follows
    metres: list[tuple[Setup, ShownMetre]]  # the last may have been in progress
    notes: list[Note]  # without those corrected or withdrawn
    events: list[layout.ExportedEvent]


class RawSamples(NamedTuple):
    drive: Drive
    setup: Setup
    time_s: Floats
    values: Floats


def read_exports(paths: Iterable[Path]) -> list[ExportedDrive]:
    """Each drive in these exports, in the order bored. Reads no raw samples."""
    files = sorted({_records_file(path) for path in paths}, key=_age)
    drives: dict[str, _Gathered] = {}
    for file in files:
        with _opened(file) as (archive, header):
            _gather(archive, header, drives)
    found = [gathered.whole(uid) for uid, gathered in drives.items()]
    return sorted(found, key=lambda drive: (drive.machine, drive.number))


def read_samples(folders: Iterable[Path]) -> Iterator[RawSamples]:
    """In the order recorded."""
    next_samples: dict[Drive, int] = {}
    for _, _, file in sorted(found for path in folders for found in layout.sample_files(path)):
        with _opened(file) as (archive, header):
            drives = {drive.id: drive for drive in header.drives}
            codecs = {key: Codec(setup.channels) for key, setup in header.setups.items()}
            packs = msgspec.msgpack.decode(archive.read("packs"), type=list[layout.StoredPack])
            for run in map(Run._make, packs):
                drive = drives.get(run.drive)
                if drive and run.setup in codecs and run.end > next_samples.get(drive, 0):
                    codec = codecs[run.setup]
                    new = unpack(run).part(next_samples.get(drive, 0), run.end)
                    times_s, rows = new.samples(codec.row_bytes)
                    next_samples[drive] = run.end
                    yield RawSamples(drive, header.setups[run.setup], times_s, codec.decode(rows))


class _Gathered:
    def __init__(self, machine: str, number: int) -> None:
        self.machine, self.number = machine, number
        self.slices: dict[int, tuple[Setup, Stretch]] = {}
        self.metres: dict[int, tuple[Setup, ShownMetre]] = {}
        self.notes: dict[int, Note] = {}
        self.events: dict[int, layout.ExportedEvent] = {}
        self.open_slices: list[tuple[Setup, Stretch]] = []
        self.open_metres: list[tuple[Setup, ShownMetre]] = []

    def whole(self, uid: str) -> ExportedDrive:
        return ExportedDrive(
            self.machine,
            uid,
            self.number,
            [self.slices[key] for key in sorted(self.slices)] + self.open_slices,
            [self.metres[key] for key in sorted(self.metres)] + self.open_metres,
            standing(self.notes.values()),
            [self.events[key] for key in sorted(self.events)],
        )


def _gather(archive: zipfile.ZipFile, header: layout.Header, drives: dict[str, _Gathered]) -> None:
    by_number = {
        drive.id: drives.setdefault(drive.uid, _Gathered(header.machine, drive.id))
        for drive in header.drives
    }
    for name in archive.namelist():
        if not name.startswith(("slices/", "metres/")):
            continue
        rows = msgspec.msgpack.decode(archive.read(name), type=list[layout.Stored])
        for key, number, setup_id, data in rows:
            drive, setup = by_number.get(number), header.setups.get(setup_id)
            if drive is None or setup is None:
                continue  # recovered from a damaged database, without what explains it
            if name.startswith("slices/"):
                if key not in drive.slices:
                    drive.slices[key] = setup, decode(data, Stretch)
            elif key not in drive.metres:
                drive.metres[key] = setup, decode(data, ShownMetre)
    for number, notes in decode_json(archive.read("notes.json"), dict[int, list[Note]]).items():
        by_number[number].notes |= {note.id: note for note in notes}
    for event in decode_json(archive.read("events.json"), list[layout.ExportedEvent]):
        if event.drive in by_number:
            by_number[event.drive].events[event.id] = event
    for drive in by_number.values():
        drive.open_slices, drive.open_metres = [], []
    rest = decode(archive.read("in-progress"), layout.InProgress)
    drive, setup = by_number[rest.drive], header.setups[rest.setup]
    drive.open_slices = [(setup, stretch) for stretch in rest.slices]
    drive.open_metres = [(setup, shown) for shown in rest.metres]


def _records_file(path: Path) -> Path:
    """A file of raw samples stands for the export that it lies in."""
    if path.is_file() and not path.name.lower().startswith("samples-"):
        return path
    folder = path if path.is_dir() else path.parent
    if not (folder / layout.RECORDS_NAME).exists():
        raise UserError(
            f"{folder}: this export has no {layout.RECORDS_NAME}. Copy its whole folder from the "
            "stick, or collect again."
        )
    return folder / layout.RECORDS_NAME


def _age(file: Path) -> tuple[int, int]:
    with _opened(file) as (_, header):
        return max(drive.id for drive in header.drives), header.next_sample


@contextlib.contextmanager
def _opened(file: Path) -> Iterator[tuple[zipfile.ZipFile, layout.Header]]:
    try:
        with zipfile.ZipFile(file) as archive:
            if any(member.file_size > _MOST_MEMBER_BYTES for member in archive.infolist()):
                raise DamagedRecord("a part of it is larger than any that tbm-edge writes")
            text = archive.read(layout.HEADER_MEMBER)
            if decode_json(text, FormatOnly).format > layout.FORMAT:
                raise UserError(
                    f"{file}: a newer release of tbm-edge wrote this export. Upgrade this PC."
                )
            yield archive, decode_json(text, layout.Header)
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        KeyError,
        NotImplementedError,
        ValueError,
        DamagedRecord,
    ) as error:
        raise UserError(
            f"{file}: the export is damaged or cut short ({error}). Copy it from the stick again, "
            "or delete this file from the stick and collect again."
        ) from error
