"""Reading machine exports in the office. Several exports of a drive add up, and count once."""

import contextlib
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.places import Places
from edge_runtime.boring.records import Phase, Stretch
from edge_runtime.common.arrays import Floats
from edge_runtime.common.errors import FormatOnly, UserError
from edge_runtime.sources.rows import Codec
from edge_runtime.store import export_format as layout
from edge_runtime.store.notes import Note, current_notes, placed
from edge_runtime.store.packing import Run, unpack
from edge_runtime.store.records import (
    DamagedRecord,
    DriveKey,
    Setup,
    ShownMetre,
    decode,
    decode_json,
)

T = TypeVar("T")

_MOST_MEMBER_BYTES = 500e6
_WIDER_THAN_OTHER_ARRAYS = 16


@dataclass
class ExportedDrive:
    machine: str
    uid: str
    number: int
    database: str = ""  # the same for all drives that one PC recorded
    folder: str = ""  # of its latest export
    # In boring order, with the channels that `means` follows. The last may have been in progress.
    slices: list[tuple[Setup, Stretch]] = field(default_factory=list)
    metres: list[tuple[Setup, ShownMetre]] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)  # without those corrected or withdrawn
    events: list[layout.ExportedEvent] = field(default_factory=list)
    phases: list[tuple[float, float, Phase]] = field(default_factory=list)  # start, end and phase

    def places(self) -> Places:
        forward = self.metres[-1][0].machine.forward if self.metres else 1
        return Places(forward, [shown.metre.stretch for _, shown in self.metres])


class RawSamples(NamedTuple):
    drive: DriveKey
    setup: Setup
    time_s: Floats
    values: Floats


def read_exports(paths: Iterable[Path], roles_only: bool = False) -> list[ExportedDrive]:
    """Each drive in these exports; those of one PC in the order bored. Reads no raw samples.

    With `roles_only`, channels that have no role may be left out of the setups and the means.
    """
    drives: dict[str, _Gathered] = {}
    for file in sorted({_records_file(path) for path in paths}, key=_age, reverse=True):
        with _opened(file) as (archive, header):
            _gather(file, archive, header, drives, roles_only)
    found = [gathered.whole() for gathered in drives.values()]
    return sorted(found, key=lambda drive: (drive.machine, drive.database, drive.number))


def by_database(folders: Iterable[Path]) -> list[list[Path]]:
    """The folders that hold raw samples, with those from one PC together."""
    groups: dict[str, list[Path]] = {}
    for folder in folders:
        for *_, file in layout.sample_files(folder)[-1:]:
            with _opened(file) as (_, header):
                groups.setdefault(header.drives[0].uid, []).append(folder)
    return list(groups.values())


def read_samples(folders: Iterable[Path]) -> Iterator[RawSamples]:
    """In the order recorded."""
    next_samples: dict[DriveKey, int] = {}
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


class _Decoder:
    """Of the records made under one setup. Most of its time goes to the means of every channel."""

    def __init__(self, setup: Setup, roles_only: bool) -> None:
        self._setup, self._width = setup, -1
        if roles_only and len(setup.channels) > _WIDER_THAN_OTHER_ARRAYS:
            self._pick = itemgetter(*(n for n, one in enumerate(setup.channels) if one.role))
            self._setup = replace(setup, channels=self._pick(setup.channels))
            self._width = len(setup.channels)

    def read(self, data: bytes, kind: type[T]) -> tuple[Setup, T]:
        return self._setup, decode(data, kind, self._array)

    def _array(self, _: type, numbers: list[float]) -> Floats:
        return np.array(self._pick(numbers) if len(numbers) == self._width else numbers)


class _Gathered:
    """One drive, from its latest export and then from each earlier one, which may hold more."""

    def __init__(self, drive: ExportedDrive) -> None:
        self.drive = drive
        self.slices: dict[int, tuple[Setup, Stretch]] = {}
        self.metres: dict[int, tuple[Setup, ShownMetre]] = {}
        self.notes: dict[int, Note] = {}
        self.events: dict[int, layout.ExportedEvent] = {}
        self.phases: dict[float, tuple[float, float, Phase]] = {}

    def add_metre(self, file: Path, number: int, setup: Setup, shown: ShownMetre) -> None:
        known = self.metres.setdefault(number, (setup, shown))[1]
        if known.metre.stretch.start_s != shown.metre.stretch.start_s:
            raise UserError(
                f"{file.parent} and {self.drive.folder} give different metres for one drive, as "
                "when two machines began from copies of one disk. Give only one of them."
            )

    def whole(self) -> ExportedDrive:
        drive = self.drive
        drive.slices[:0] = [self.slices[key] for key in sorted(self.slices)]
        drive.metres[:0] = [self.metres[key] for key in sorted(self.metres)]
        drive.notes = current_notes(placed(self.notes.values(), drive.places()))
        drive.events = [self.events[key] for key in sorted(self.events)]
        drive.phases = sorted(self.phases.values())
        return drive


def _gather(
    file: Path,
    archive: zipfile.ZipFile,
    header: layout.ExportHeader,
    drives: dict[str, _Gathered],
    roles_only: bool,
) -> None:
    decoders = {key: _Decoder(setup, roles_only) for key, setup in header.setups.items()}
    known = [drives[drive.uid].drive.database for drive in header.drives if drive.uid in drives]
    database = known[0] if known else header.drives[0].uid
    rest = decode(archive.read("in-progress"), layout.InProgress)
    for one in header.drives:
        if one.uid not in drives:
            new = ExportedDrive(header.machine, one.uid, one.id, database, str(file.parent))
            if one.id == rest.drive:
                new.slices = [(header.setups[rest.setup], part) for part in rest.slices]
                new.metres = [(header.setups[rest.setup], shown) for shown in rest.metres]
            drives[one.uid] = _Gathered(new)
    by_number = {drive.id: drives[drive.uid] for drive in header.drives}
    for name in archive.namelist():
        if not name.startswith(("slices/", "metres/")):
            continue
        rows = msgspec.msgpack.decode(archive.read(name), type=list[layout.Stored])
        last_of = {number: key for key, number, *_ in rows}
        for key, number, setup_id, data in rows:
            drive, decoder = by_number.get(number), decoders.get(setup_id)
            if drive is None or decoder is None:
                continue  # recovered from a damaged database, without what explains it
            if name.startswith("slices/"):
                if key not in drive.slices:
                    drive.slices[key] = decoder.read(data, Stretch)
            elif key not in drive.metres or key == last_of[number]:
                drive.add_metre(file, key, *decoder.read(data, ShownMetre))
    for number, notes in decode_json(archive.read("notes.json"), dict[int, list[Note]]).items():
        by_number[number].notes |= {note.id: note for note in notes}
    for event in decode_json(archive.read("events.json"), list[layout.ExportedEvent]):
        if event.drive in by_number:
            by_number[event.drive].events[event.id] = event
    spans = decode_json(archive.read("phases.json"), list[layout.StoredPhase])
    for number, phase, start_s, end_s in spans:
        if number in by_number:
            by_number[number].phases.setdefault(start_s, (start_s, end_s, phase))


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
def _opened(file: Path) -> Iterator[tuple[zipfile.ZipFile, layout.ExportHeader]]:
    try:
        with zipfile.ZipFile(file) as archive:
            if any(member.file_size > _MOST_MEMBER_BYTES for member in archive.infolist()):
                raise DamagedRecord("a part of it is larger than any that tbm-edge writes")
            text = archive.read(layout.HEADER_MEMBER)
            if decode_json(text, FormatOnly).format > layout.FORMAT:
                raise UserError(
                    f"{file}: a newer release of tbm-edge wrote this export. Upgrade this PC."
                )
            yield archive, decode_json(text, layout.ExportHeader)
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
