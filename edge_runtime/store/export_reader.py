"""Reading machine exports in the office. Several exports of a drive add up, and count once."""

import contextlib
import math
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.records import Metre, Phase, Stretch
from edge_runtime.boring.track import Track
from edge_runtime.boring.track_building import ends_bored_m, track_of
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

_MOST_MEMBER_BYTES = 500e6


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

    @property
    def forward(self) -> int:
        return self.metres[-1][0].machine.forward if self.metres else 1

    def places(self) -> Track:
        """The track, laid without the phases."""
        return track_of(self.forward, [shown.metre.stretch for _, shown in self.metres])


class RawSamples(NamedTuple):
    drive: DriveKey
    setup: Setup
    time_s: Floats
    values: Floats


def read_exports(paths: Iterable[Path], roles_only: bool = False) -> list[ExportedDrive]:
    """Each drive in these exports; those of one PC in the order bored. Reads no raw samples.

    With `roles_only`, the channels' own means may be blank, and the setups hold only the roles.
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


class _Kinds(NamedTuple):
    """What the records made under one setup are read as."""

    setup: Setup
    stretch: type[Stretch] = Stretch
    shown: type[ShownMetre] = ShownMetre

    def without_means(self) -> "_Kinds":
        """Half the time of reading a record goes to them. Fields of another name are skipped."""
        channels = tuple(channel for channel in self.setup.channels if channel.role)
        blanks = {"means": np.full(len(channels), np.nan), "counts": np.zeros(len(channels), int)}
        unread = [(n, Any, msgspec.field(name=f"no {n}", default=b)) for n, b in blanks.items()]
        stretch: Any = msgspec.defstruct("Stretch", unread, bases=(Stretch,), kw_only=True)
        metre = msgspec.defstruct("Metre", [("stretch", stretch)], bases=(Metre,))
        shown: Any = msgspec.defstruct("ShownMetre", [("metre", metre)], bases=(ShownMetre,))
        return _Kinds(replace(self.setup, channels=channels), stretch, shown)


class _Gathered:
    """One drive, from its latest export and then from each earlier one, which may hold more."""

    def __init__(self, drive: ExportedDrive) -> None:
        self.drive = drive
        self.slices: dict[int, tuple[Setup, Stretch]] = {}
        self.first_cut = math.inf  # the first slice that marks a stroke's start
        self.metres: dict[int, tuple[Setup, ShownMetre]] = {}
        self.notes: dict[int, Note] = {}
        self.events: dict[int, layout.ExportedEvent] = {}
        self.phases: dict[tuple[float, Phase], float] = {}  # their ends

    def add_slice(self, key: int, data: bytes, whole: _Kinds, brief: _Kinds) -> None:
        """Before cuts were marked, strokes are told by the cylinders' mean."""
        kinds = brief if key > self.first_cut else whole
        self.slices[key] = kinds.setup, (part := decode(data, kinds.stretch))
        if part.cuts:
            self.first_cut = min(self.first_cut, key)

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
        for place, moved in _late(drive.forward, [part for _, part in drive.slices]):
            drive.slices[place] = drive.slices[place][0], moved
        for place, moved in _late(drive.forward, [one.metre.stretch for _, one in drive.metres]):
            setup, shown = drive.metres[place]
            drive.metres[place] = setup, replace(shown, metre=replace(shown.metre, stretch=moved))
        drive.notes = current_notes(placed(self.notes.values(), drive.places()))
        drive.events = [self.events[key] for key in sorted(self.events)]
        drive.phases = sorted((start_s, end_s, p) for (start_s, p), end_s in self.phases.items())
        return drive


def _late(forward: int, parts: list[Stretch]) -> Iterator[tuple[int, Stretch]]:
    """Those that an earlier release stored without the gap just before them, now with it."""
    for place, (part, end_m) in enumerate(zip(parts, ends_bored_m(forward, parts), strict=True)):
        if late_m := end_m - part.bored_m:
            cuts = tuple(replace(cut, bored_m=cut.bored_m + late_m) for cut in part.cuts)
            yield place, replace(part, bored_m=end_m, cuts=cuts)


def _gather(
    file: Path,
    archive: zipfile.ZipFile,
    header: layout.ExportHeader,
    drives: dict[str, _Gathered],
    roles_only: bool,
) -> None:
    whole = {key: _Kinds(setup) for key, setup in header.setups.items()}
    brief = {key: kinds.without_means() for key, kinds in whole.items()} if roles_only else whole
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
            drive, kinds = by_number.get(number), brief.get(setup_id)
            if drive is None or kinds is None:
                continue  # recovered from a damaged database, without what explains it
            if name.startswith("slices/"):
                if key not in drive.slices:
                    drive.add_slice(key, data, whole[setup_id], kinds)
            elif key not in drive.metres or key == last_of[number]:
                drive.add_metre(file, key, kinds.setup, decode(data, kinds.shown))
    for number, notes in decode_json(archive.read("notes.json"), dict[int, list[Note]]).items():
        by_number[number].notes |= {note.id: note for note in notes}
    for event in decode_json(archive.read("events.json"), list[layout.ExportedEvent]):
        if event.drive in by_number:
            by_number[event.drive].events[event.id] = event
    spans = decode_json(archive.read("phases.json"), list[layout.StoredPhase])
    for number, phase, start_s, end_s in spans:
        if number in by_number:
            ends_s = by_number[number].phases  # two may share a start, if the clock was set back
            ends_s[start_s, phase] = max(end_s, ends_s.get((start_s, phase), end_s))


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
