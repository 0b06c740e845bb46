"""The files of a machine export.

Each .tbmexport is a zip:

- export.json: `format`, the machine's name, the drives and the setups
- slices/N, metres/N: a MessagePack list of [id or number, drive, setup, record]
- in-progress: a record with the slice and metre in progress, which a later export replaces
- notes.json, events.json, phases.json: those tables, with every correction
- diagnostics.json: versions, disk, PLC settings and what pulse.json last held
- packs, in sample files only: a MessagePack list of [first, count, drive, setup, pack]

Training uses the slices as the machine made them. Drives follow each other in the order bored, and
the ground between two of them does not count as bored.
"""

import re
import unicodedata
from pathlib import Path

import msgspec

from edge_runtime.boring.records import Phase, Stretch
from edge_runtime.common.events import Event
from edge_runtime.store.records import DriveKey, Setup, ShownMetre

FORMAT = 1
SUFFIX = ".tbmexport"
RECORDS_NAME = f"records{SUFFIX}"
HEADER_MEMBER = "export.json"
_SAMPLES_NAME = re.compile(rf"samples-(\d+)-(\d+){re.escape(SUFFIX)}", re.IGNORECASE)

Stored = tuple[int, int, int, bytes]  # a slice's id or a metre's number; drive, setup, record
StoredPack = tuple[int, int, int, int, bytes]  # as a row of `packs`
StoredPhase = tuple[int, Phase, float, float]  # drive, phase, start and end


class ExportHeader(msgspec.Struct, frozen=True):
    format: int
    machine: str
    drives: list[DriveKey]
    setups: dict[int, Setup]
    next_sample: int  # of two exports of one drive, the later has the higher


class InProgress(msgspec.Struct, frozen=True):
    """What the current drive would add if it ended now. A later export replaces it."""

    drive: int
    setup: int
    slices: list[Stretch]
    metres: list[ShownMetre]


class ExportedEvent(msgspec.Struct, frozen=True):
    id: int
    drive: int
    time_s: float | None
    event: Event


def file_stem(machine: str) -> str:
    """The machine's name, in any script, with nothing that FAT or Windows would refuse."""
    return (
        re.sub(r"[\W_]+", "-", unicodedata.normalize("NFC", machine))[:40].strip("-") or "machine"
    )


def samples_name(first: int, end: int) -> str:
    return f"samples-{first:012}-{end - 1:012}{SUFFIX}"


def sample_files(folder: Path) -> list[tuple[int, int, Path]]:
    """Each with its first sample and the one after its last, in order."""
    found = ((_SAMPLES_NAME.fullmatch(path.name), path) for path in folder.iterdir())
    return sorted((int(name[1]), int(name[2]) + 1, path) for name, path in found if name)
