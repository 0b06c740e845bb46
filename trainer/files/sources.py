"""Finds the files that paths stand for: in folders, in zips, gzipped, or plain."""

import gzip
import hashlib
import io
import re
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Literal, cast

from edge_runtime.common.errors import UserError
from edge_runtime.store.export_format import SUFFIX as EXPORT_SUFFIX

Kind = Literal["text", "workbook", "parquet", "export"]
Opener = Callable[[], AbstractContextManager[IO[bytes]]]

# Each limit lies well above real use.
MAX_FILES = 100_000
MAX_UNZIPPED_BYTES = 500_000_000_000
MAX_PACKING_RATIO = 500  # a day of still values packs about 100 to 1; one repeated byte, 1,000 to 1
MAX_NESTED_BYTES = 300_000_000  # an archive, workbook or Parquet file inside an archive
MAX_WORKBOOK_BYTES = 400_000_000  # unzipped; a sheet is held in memory whole

_TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".dat", ".log", ".parquet", ".pq"}
_WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_ARCHIVE_SUFFIXES = {".zip", ".gz"}
_UNREAD_ARCHIVES = {".7z", ".rar", ".tar", ".tgz", ".bz2", ".xz", ".zst"}
_LITTER = re.compile(r"[.~]|__MACOSX$|\$RECYCLE\.BIN$|System Volume Information$")
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_MOST_NESTING = 3
_SMALL_BYTES = 200_000_000  # below this, any packing ratio is harmless
_DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError)


@dataclass(frozen=True)
class InputFile:
    """One file's worth of bytes."""

    place: str  # how messages name it
    path: Path  # the file on disk that holds it
    opener: Opener
    size: int  # unpacked, as far as is known
    identity: str  # changes whenever the bytes do
    named: bool  # by the user, as against found in a folder or a zip
    kind: Kind = "text"
    packed: bool = False
    most_bytes: int = MAX_UNZIPPED_BYTES
    is_reshaped: bool = False  # made of a historian's tables, of which `path` is the first

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self.opener() as stream:
                yield stream
        except _DAMAGE as error:
            raise UserError(
                f"{self.place}: it is damaged, cut off or packed in an unusual way ({error}). "
                "Copy it again, or unpack it and give the files inside."
            ) from None

    def whole(self) -> Path | IO[bytes]:
        """For the readers that jump about in a file."""
        if not self.packed:
            return self.path
        with self.open() as stream:
            data = stream.read(MAX_NESTED_BYTES + 1)
        if len(data) > MAX_NESTED_BYTES:
            raise UserError(
                f"{self.place}: it is packed inside another file and larger than "
                f"{MAX_NESTED_BYTES // 10**6} MB. Unpack the outer file first."
            )
        return io.BytesIO(data)

    def check_size(self, unpacked_bytes: int) -> None:
        if unpacked_bytes > self.most_bytes:
            raise UserError(
                f"{self.place}: it unpacks to over {self.most_bytes // 10**6:,} MB, which is past "
                "the limit for a packed file of its size. If it is a log, unpack it first."
            )


def find_sources(paths: Sequence[Path]) -> tuple[list[InputFile], list[str]]:
    """The sources in natural order, and the places of archives that cannot be opened."""
    sources: list[InputFile] = []
    unread: list[str] = []
    seen: set[Path] = set()
    for path in paths:
        if not path.exists():
            raise UserError(f"{path}: there is no such file or folder. Check the path.")
        if path.is_file() and path.suffix.lower() in _UNREAD_ARCHIVES:
            raise UserError(f"{path}: only zip and gzip archives are read. Unpack it first.")
        for file in _walk(path, seen):
            if file.suffix.lower() == EXPORT_SUFFIX:
                sources.append(replace(_on_disk(file, file == path), kind="export"))
            elif file == path or _may_be_table(file.name):
                sources += _unpacked(_on_disk(file, file == path), 0)
            elif file.suffix.lower() in _UNREAD_ARCHIVES:
                unread.append(str(file))
            if len(sources) > MAX_FILES:
                raise _too_many(str(path))
    return sorted(sources, key=lambda source: _natural(source.place)), unread


def _too_many(place: str) -> UserError:
    return UserError(
        f"{place}: it holds more than {MAX_FILES:,} files. Name the folder of logs itself."
    )


def _natural(name: str) -> list[str]:
    return [p.zfill(30) if p.isdigit() else p.casefold() for p in re.split(r"(\d+)", name)]


def _walk(path: Path, seen: set[Path]) -> Iterator[Path]:
    if (real := path.resolve()) in seen:
        return
    seen.add(real)
    if path.is_dir():
        for child in sorted(path.iterdir()):
            if not _LITTER.match(child.name):
                yield from _walk(child, seen)
    elif path.is_file():
        yield path


def _may_be_table(name: str) -> bool:
    suffix = PurePosixPath(name).suffix.lower()
    numbered = not suffix or suffix[1:].isdigit()  # as loggers name the files they rotate
    return numbered or suffix in _TABLE_SUFFIXES | _WORKBOOK_SUFFIXES | _ARCHIVE_SUFFIXES


def _on_disk(path: Path, named: bool) -> InputFile:
    status = path.stat()
    # The file's two ends are hashed too, since Windows lets a program put every time back.
    with path.open("rb") as file:
        ends = hashlib.sha256(file.read(65536))
        file.seek(max(status.st_size - 65536, 0))
        ends.update(file.read(65536))
    facts = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
    # A file could change again unseen within the tick of its time stamp: 2 s on FAT.
    tick_ns = 2 * 10**7 if status.st_mtime_ns % 10**7 else 2 * 10**9
    if 0 <= time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns) < tick_ns:
        facts.append(time.time_ns())
    identity = f"{path.resolve()}|{path.name}|{facts}|{ends.hexdigest()}"
    return InputFile(str(path), path, lambda: path.open("rb"), status.st_size, identity, named)


def _unpacked(source: InputFile, depth: int) -> list[InputFile]:
    """Tells the kind from the first bytes, because names lie."""
    with source.open() as stream:
        magic = stream.read(4)
    if magic == b"PAR1":
        return [replace(source, kind="parquet")]
    if magic == b"\xd0\xcf\x11\xe0":
        return [replace(source, kind="workbook")]
    if magic not in (b"PK\x03\x04", b"PK\x05\x06") and magic[:2] != b"\x1f\x8b":
        return [source]
    if depth == _MOST_NESTING:
        raise UserError(f"{source.place}: archives are nested too deeply. Unpack the outer ones.")
    if magic[:2] == b"PK":
        return _members(source, depth + 1)
    inner = replace(
        source,
        opener=partial(_open_gzip, source),
        size=6 * source.size,
        packed=True,
        most_bytes=_most_bytes(source.size),
    )
    return _unpacked(inner, depth + 1)


def _most_bytes(packed_bytes: int) -> int:
    most = max(packed_bytes * MAX_PACKING_RATIO, _SMALL_BYTES)
    return min(most, MAX_UNZIPPED_BYTES)


def _members(source: InputFile, depth: int) -> list[InputFile]:
    with source.open(), zipfile.ZipFile(source.whole()) as archive:
        members = archive.infolist()
    if len(members) > MAX_FILES:
        raise _too_many(source.place)
    unzipped_bytes = sum(member.file_size for member in members)
    if _WORKBOOK_PARTS & {member.filename for member in members}:
        if unzipped_bytes > MAX_WORKBOOK_BYTES:
            raise UserError(
                f"{source.place}: this workbook unzips to over "
                f"{MAX_WORKBOOK_BYTES // 10**6} MB. Save it as CSV, which may be any size."
            )
        return [replace(source, kind="workbook")]
    replace(source, most_bytes=_most_bytes(source.size)).check_size(unzipped_bytes)
    if any(member.filename.lower().endswith(EXPORT_SUFFIX) for member in members):
        raise UserError(
            f"{source.place}: it holds a machine's export. Unzip it, and give the folder."
        )
    wanted = [
        member
        for member in members
        if not member.is_dir()
        and _may_be_table(member.filename)
        and not any(map(_LITTER.match, PurePosixPath(member.filename).parts))
    ]
    found = []
    for member in wanted:
        place = f"{source.place}/{member.filename}"
        if member.flag_bits & 1:
            raise UserError(f"{place}: it is locked with a password. Unzip it first.")
        # By its own checksum, so that adding a day to a zip leaves the other days as they were.
        identity = f"{source.path.resolve()}|{place}|{member.file_size}|{member.CRC}"
        opener = partial(_open_member, source, member)
        named = source.named and len(wanted) == 1
        inner = InputFile(
            place, source.path, opener, member.file_size, identity, named, packed=True
        )
        found += _unpacked(inner, depth)
    return found


@contextmanager
def _open_gzip(source: InputFile) -> Iterator[IO[bytes]]:
    with source.opener() as packed, gzip.open(packed) as stream:
        yield cast(IO[bytes], stream)


@contextmanager
def _open_member(source: InputFile, member: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(source.whole()) as archive, archive.open(member) as stream:
        yield stream
