"""Takes a table through the commands as a newcomer would."""

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from click.testing import CliRunner

from edge_runtime.site.config import load_site
from tests.support.logs import as_text, write, write_site
from trainer.cli import commands

NAMES = ["Thrust (kN)", "Torque (kNm)", "Cutterhead speed (rpm)", "Advance speed (mm/min)"]
CHANNELS = (
    "name,role,unit\nThrust,thrust,kN\nTorque,torque,kNm\nCutterhead speed,rpm,rpm\n"
    "Advance speed,speed,mm/min\n"
)
WINDOWS = '[log]\nrows = "windows"\nrow_length_m = 1.5'
MEANS = [12_000, 2400, 6, 48]
CORE = ["thrust_kn", "torque_knm", "rpm", "speed_mm_min"]


def loads(count=40, scales=1):
    """Rows of the four channels, whose means are MEANS times `scales`."""
    noise = np.random.default_rng(count).uniform(-0.06, 0.06, (count, 4))
    return ((1 + noise - noise.mean(axis=0)) * MEANS * scales).round(4).tolist()


def rings(count=40, scales=1):
    return [[101 + n, *row] for n, row in enumerate(loads(count, scales))]


class Newcomer:
    def __init__(self, folder):
        self.folder, self.site, self.log = folder, folder / "site", folder / "log.csv"

    def run(self, *arguments, status=0):
        result = CliRunner().invoke(commands, list(map(str, arguments)))
        assert result.exit_code == status, result.output
        self.said = result.output

    def save(self, names, rows, **form):
        write(self.log, as_text(rows, names, **form))
        return self

    def save_book(self, fill):
        self.log = self.folder / "log.xlsx"
        with xlsxwriter.Workbook(self.log) as book:
            fill(book)
        return self

    def describe(self, channels=CHANNELS):
        write_site(self.site, WINDOWS, channels)
        return self

    def init(self):
        self.run("init", self.log, "--out", self.site)
        self.told, self.draft = self.said, load_site(self.site)
        self.roles = {c.role: c.name for c in self.draft.channels if c.role not in ("", "ignore")}
        return self

    def metres(self, status=0):
        out = self.folder / "out.csv"
        self.run("metres", self.log, "--site", self.site, "--out", out, status=status)
        return None if status else pl.read_csv(out)


@pytest.fixture
def user(tmp_path):
    return Newcomer(tmp_path)


def assert_drive(table, rows=40, from_m=0, to_m=60, means=MEANS):
    assert (len(table), table["from_m"][0], table["to_m"][-1]) == (rows, from_m, to_m)
    assert table["bored_m"][-1] == pytest.approx(abs(to_m - from_m))
    assert table[CORE].mean().row(0) == pytest.approx(means, rel=0.002)
