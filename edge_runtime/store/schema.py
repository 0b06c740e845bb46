"""The database's place and tables.

This is format 1, and NULL means no value. docs/storage.md has the tables that other programs read.
The rest are:

- store: the database's identity, and the size of its raw samples
- metre_records, slices: the whole metre with its estimate, or slice, as in records.py
- fresh: the samples of one commit, from number `first` on
- packs: about 1,024 samples, as in packing.py
- checkpoint: row 1 is the metre code's state, and row 2 where a followed folder stands

Samples are committed at least every 5 s of sample time, with synchronous=FULL. A slice or a metre
commits together with its estimate, the samples behind it and a checkpoint.
"""

from pathlib import Path

FORMAT = 4  # PRAGMA user_version: one more than the steps in migrations.py
APPLICATION_ID = 0x54424D45  # "TBME"
PAGE_BYTES = 4096
FILE_NAME = "tbm-edge.sqlite"
MAP_NAME = "tables.json"

# A database that replaces a damaged one numbers its rows from the next multiple of this,
# so rows that are recovered later fall into place before them.
GENERATION_STEP = 10**10
COUNTED_TABLES = ("slices", "notes", "events")
BULK_TABLES = ("metre_records", "slices", "packs", "fresh")  # records and samples, as bytes

# Format 1, which is never edited: a change is a step in migrations.py.
FIRST_TABLES = """
CREATE TABLE store(uid TEXT, generation INT, raw_bytes INT);
CREATE TABLE checkpoint(id INTEGER PRIMARY KEY, data BLOB);
CREATE TABLE drives(id INTEGER PRIMARY KEY, uid TEXT);
CREATE TABLE setups(id INTEGER PRIMARY KEY, json TEXT);
CREATE TABLE metres(drive INT, number INT, bored_m REAL, from_m REAL, to_m REAL, covered_m REAL,
 complete INT, start_s REAL, end_s REAL, thrust_kn REAL, torque_knm REAL, rpm REAL,
 speed_mm_min REAL, penetration_mm_rev REAL, fpi REAL, tpi REAL, specific_energy_mj_m3 REAL,
 torque_ratio REAL, weak_ground INT, high_friction INT, channel_fault INT, model INT, familiar INT,
 rock_group TEXT, rock_class TEXT, ucs_mpa REAL, ucs_mpa_low REAL, ucs_mpa_high REAL,
 jf_per_m REAL, jf_per_m_low REAL, jf_per_m_high REAL, expected_speed_mm_min REAL,
 PRIMARY KEY(drive, number)) WITHOUT ROWID;
CREATE INDEX metres_by_time ON metres(drive, end_s);
CREATE INDEX metres_by_distance ON metres(drive, bored_m);
CREATE TABLE metre_records(drive INT, number INT, setup INT, data BLOB, UNIQUE(drive, number));
CREATE TABLE slices(id INTEGER PRIMARY KEY AUTOINCREMENT, drive INT, setup INT, data BLOB);
CREATE TABLE notes(id INTEGER PRIMARY KEY AUTOINCREMENT, drive INT, kind TEXT, from_m REAL,
 to_m REAL, rock_class TEXT, text TEXT, replaces INT, time_s REAL, bored_m REAL);
CREATE TABLE events(id INTEGER PRIMARY KEY AUTOINCREMENT, drive INT, time_s REAL, code TEXT,
 level TEXT, text TEXT, details TEXT);
CREATE INDEX events_by_time ON events(time_s);
CREATE TABLE phases(first INTEGER PRIMARY KEY, drive INT, phase TEXT, start_s REAL, end_s REAL);
CREATE INDEX phases_by_time ON phases(start_s);
CREATE TABLE fresh(first INTEGER PRIMARY KEY, count INT, drive INT, setup INT, data BLOB);
CREATE TABLE packs(first INTEGER PRIMARY KEY, count INT, drive INT, setup INT, data BLOB);
CREATE TRIGGER packed AFTER INSERT ON packs
 BEGIN UPDATE store SET raw_bytes = raw_bytes + length(new.data); END;
CREATE TRIGGER pruned AFTER DELETE ON packs
 BEGIN UPDATE store SET raw_bytes = raw_bytes - length(old.data); END;
"""

LONGEST_PHASE_ROW_S = 3600.0  # so that the index on start_s finds every row that overlaps a time


def database_path(state_dir: Path) -> Path:
    return state_dir / FILE_NAME


def log_path(database: Path) -> Path:
    return Path(f"{database}-wal")


def sql_name(name: str) -> str:
    """As a name in SQL, whatever it holds: a site names its own targets."""
    return '"' + name.replace('"', '""') + '"'
