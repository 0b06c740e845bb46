"""The one connection that writes. Only the holder of the state folder's lock may open it."""

import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from msgspec.structs import replace

from edge_runtime.common.durable import UNFINISHED_SUFFIX, sync_folder, write_durably
from edge_runtime.site.config import Site
from edge_runtime.store import damage, note_rows, raw, reading, schema
from edge_runtime.store.batch import Batch
from edge_runtime.store.connection import SMALL_CACHE, stored_format
from edge_runtime.store.long_reader import LongReader
from edge_runtime.store.migrations import create_tables, migrate, sqlite_utils
from edge_runtime.store.notes import Note
from edge_runtime.store.records import Checkpoint, DamagedRecord, Setup, encode, setup_id
from edge_runtime.store.resume import SPARE_NAME
from edge_runtime.store.table_map import write_map

_WAL_LIMIT_BYTES = 4_500_000  # just above the 1,000 pages at which SQLite empties it


class Database:
    """Opens, or creates, at the first write, and again after `set_aside`."""

    def __init__(self, state_dir: Path, site: Site, checkpoint: Checkpoint) -> None:
        self.state_dir, self._path = state_dir, schema.database_path(state_dir)
        self._budget_mb = site.storage.raw_budget_mb
        self._setup_json = Setup.of(site).json()
        self._checkpoint = checkpoint  # the last one committed
        self.generation = checkpoint.generation
        self._db: sqlite_utils.Database | None = None
        self._inode = 0
        self._fresh_samples = 0
        self.untidy = True
        self.long_reader = LongReader(self._path)

    def commit(self, batch: Batch) -> None:
        if batch.checkpoint:
            batch.checkpoint = replace(batch.checkpoint, generation=self.generation)
            if self._db is None and not self._path.exists():
                self._checkpoint = batch.checkpoint
        db = self.open()
        if batch.checkpoint and (batch.slices or not batch.runs):
            # Before the commit: a spare that lagged would number the next metre twice.
            self._write_spare(batch.checkpoint)
        with db.atomic():
            batch.insert(db.conn)
        self._checkpoint = batch.checkpoint or self._checkpoint
        self._fresh_samples += sum(run.size for run in batch.runs)
        self.untidy |= self._fresh_samples >= raw.PACK_SAMPLES

    def add_note(self, note: Note) -> int:
        db = self.open()
        with db.atomic():
            return note_rows.add_note(db.conn, note, self._checkpoint.drive.id)

    def notes(self) -> list[Note]:
        return reading.notes(self.open().conn)

    def tidy(self) -> None:
        """Prune a little, then pack if it is due. `untidy` says whether there is more to do."""
        db = self.open()
        with db.atomic():
            self.untidy = raw.prune(
                db.conn, self.state_dir, self._budget_mb, self._checkpoint.next_sample
            )
        if self._fresh_samples >= raw.PACK_SAMPLES:
            db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()  # or a pack overfills the log
            with db.atomic():
                raw.pack_fresh(db.conn)
            self._fresh_samples, self.untidy = 0, True

    def make_room(self) -> None:
        """After a failed write: let the log be written over, and give up old raw samples."""
        db = self.open()
        db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        with db.atomic():
            raw.prune(db.conn, self.state_dir, self._budget_mb, self._checkpoint.next_sample)

    def check_in_place(self) -> None:
        """SQLite would go on writing to a file that has been deleted or replaced."""
        with suppress(FileNotFoundError):
            if self._db is None or self._path.stat().st_ino == self._inode:
                return
        raise DamagedRecord("the file was deleted or replaced")

    def escape_long_reader(self, keep_writing: Callable[[], bool]) -> None:
        """If there is one. `keep_writing` is called now and then, and says whether to go on."""

        def between() -> None:
            if not keep_writing() or self._db is not db:
                raise InterruptedError

        if (db := self._db) is not None and self.long_reader.must_be_left(db.conn):
            self.long_reader.leave(db.conn, between, self.close)
            self.open()

    def set_aside(self, number: int) -> Path:
        self.close()
        folder = damage.set_aside(self.state_dir, number)
        self.generation = number
        self._checkpoint = replace(self._checkpoint, generation=number)
        return folder

    def close(self) -> None:
        db, self._db = self._db, None
        if db is not None:
            db.close()

    def open(self) -> sqlite_utils.Database:
        if self._db is None:
            for leftover in self.state_dir.glob(f".*{UNFINISHED_SUFFIX}"):
                leftover.unlink()
            if not self._path.exists():
                self._create()
            db = sqlite_utils.Database(self._path, execute_plugins=False)
            try:
                self._prepare(db)
            except BaseException:
                db.close()
                raise
            self._db, self._inode = db, self._path.stat().st_ino
        return self._db

    def _prepare(self, db: sqlite_utils.Database) -> None:
        db.enable_wal()
        db.execute("PRAGMA synchronous = FULL")
        db.execute(f"PRAGMA journal_size_limit = {_WAL_LIMIT_BYTES}").fetchall()
        db.execute("PRAGMA secure_delete = OFF").fetchall()  # else every sample is written twice
        db.execute("PRAGMA cell_size_check = ON")
        db.execute(SMALL_CACHE)
        if stored_format(db.conn, self._path) != schema.FORMAT:
            migrate(db.conn)
        self._add_setup(db.conn)
        db.commit()
        write_map(self.state_dir, db.conn)
        self._fresh_samples = db.execute("SELECT total(count) FROM fresh").fetchone()[0]

    def _add_setup(self, db: sqlite3.Connection) -> None:
        row = (setup_id(self._setup_json), self._setup_json)
        db.execute("INSERT OR IGNORE INTO setups VALUES (?, ?)", row)

    def _create(self) -> None:
        """Whole or not at all, so that a file with no tables can only mean damage."""
        with closing(sqlite3.connect(":memory:")) as db:
            create_tables(db)
            db.execute(
                "INSERT INTO store VALUES (?, ?, 0)", (self._checkpoint.store_uid, self.generation)
            )
            first_id = self.generation * schema.GENERATION_STEP
            for table in schema.COUNTED_TABLES:
                db.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, first_id))
            self._add_setup(db)
            Batch(checkpoint=self._checkpoint).insert(db)
            db.commit()
            for suffix in ("-wal", "-shm"):  # of a database that is gone
                Path(f"{self._path}{suffix}").unlink(missing_ok=True)
            sync_folder(self.state_dir.parent)
            write_durably(self._path, db.serialize())

    def _write_spare(self, checkpoint: Checkpoint) -> None:
        try:
            write_durably(self.state_dir / SPARE_NAME, encode(checkpoint))
        except OSError:
            # On a full disk the database may still have room inside. No spare beats a stale one.
            (self.state_dir / SPARE_NAME).unlink(missing_ok=True)
