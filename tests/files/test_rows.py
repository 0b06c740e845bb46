"""Whether the parser or a count of each line shows that rows are whole, the result is the same."""

import random

import pytest

from edge_runtime.common.header import Wanted, find_header
from tests.support.logs import write
from trainer.files import rows as even_rows
from trainer.files.columns import ColumnParser, Tally
from trainer.files.sources import find_sources
from trainer.files.table import Table

NAMES = ["note", "thrust", "oil", "torque", "spare", "last"]
WANTED = [Wanted("thrust", needed=True), Wanted("torque", needed=True), Wanted("oil")]
SOUND_TOP = [",".join(NAMES), "1.5,2,3,4,5,6"]  # so that the damage may begin a block
DAMAGE = {
    "short": lambda cells: cells[1:],
    "shorter": lambda cells: cells[2:],
    "long": lambda cells: ["7", *cells],
    "long behind a blank": lambda cells: ["7", "7", *cells[:-2], "", cells[-1]],
    "blank last": lambda cells: [*cells[:-1], ""],
    "blank line": lambda cells: [],
    "blank line before": lambda cells: ["\r\n" + cells[0], *cells[1:]],
    "blank line after": lambda cells: [*cells[:-1], cells[-1] + "\n"],
    "split": lambda cells: [*cells[:2], "\n" + cells[2], *cells[3:]],
    "glued": lambda cells: cells + cells[1:],
    "word": lambda cells: [cells[0], "null", *cells[2:]],
    "quoted": lambda cells: ['"a,b"', *cells[1:]],
    "zeros": lambda cells: [cells[0], "\0\0" + cells[1], *cells[2:]],
    "header": lambda cells: NAMES[::-1],
}


def log(folder, damage, at=(300, 400)):
    rows = [[f"{n}.{column}5" for column in range(len(NAMES))] for n in range(600)]
    for row, kind in zip(at, damage, strict=False):
        rows[row] = DAMAGE[kind](rows[row])
    return write(folder / "log.csv", "".join(",".join(row) + "\n" for row in [NAMES, *rows]))


def parsed(path):
    """Each row's line and values, with the oil read later and only in every other row."""
    table, tally, found = Table(find_sources([path])[0][0], None, "utf_8"), Tally(), []
    for part in table.parts(find_header("", SOUND_TOP, WANTED), WANTED, tally, later=[2]):
        chosen = part.lines % 2 == 0
        part.numbers[chosen, 2] = part.the_rest(chosen).numbers[:, 2]
        found += zip(part.lines.tolist(), map(str, part.numbers.tolist()), strict=True)
    return found, tally


@pytest.mark.parametrize("end", [0, 599, None])
@pytest.mark.parametrize("first", DAMAGE)
def test_no_pair_of_faults_passes_for_whole_rows(tmp_path, monkeypatch, first, end):
    monkeypatch.setattr(even_rows, "_PIECE_BYTES", 4096)
    for seed, second in enumerate(DAMAGE):
        one, other = random.Random(seed).sample(range(1, 599), 2)
        path = log(tmp_path, [first, second], (one if end is None else end, other))
        quickly = parsed(path)
        with monkeypatch.context() as patch:
            patch.setattr(ColumnParser, "parse_if_even", lambda *_: None)
            assert quickly == parsed(path), second


@pytest.mark.parametrize("damage", [[], ["blank last"], ["word"]])
def test_whole_rows_are_not_looked_at_one_by_one(tmp_path, monkeypatch, damage):
    monkeypatch.delattr(Table, "_rows")
    found, tally = parsed(log(tmp_path, damage))
    assert (found[0], tally.rows, tally.odd_rows) == ((2, "[0.15, 0.35, 0.25]"), 600, {})
