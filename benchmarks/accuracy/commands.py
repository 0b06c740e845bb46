"""Runs `tbm-trainer` as a user would, on rows cut from a log."""

import csv
import json
import tempfile
from contextlib import contextmanager
from pathlib import Path

from click.testing import CliRunner

from trainer.cli import commands


def run(*words):
    result = CliRunner().invoke(commands, list(map(str, words)), catch_exceptions=False)
    if result.exit_code:
        raise SystemExit(result.output)


class Office:
    def __init__(self, folder, site, log):
        self.folder, self.site = folder, site
        self.header, *self.lines = log.read_bytes().splitlines()
        run("keygen", "--out", folder)

    def train(self, rows, rock=None):
        """Returns scores.json."""
        key = self.folder / "site.key"
        run("train", self._log(rows), *self._options(rock), "--key", key, "--out", self.folder)
        return json.loads((self.folder / "scores.json").read_bytes())

    def predict(self, rows, rock=None):
        model = self.folder / "model.tbmmodel"
        return self._table("predict", model, self._log(rows), *self._options(rock))

    def metres(self):
        return self._table("metres", self._log(range(len(self.lines))), *self._options(None))

    def _options(self, rock):
        return ["--site", self.site, "--no-cache", *(["--rock", rock] if rock else [])]

    def _log(self, rows):
        path = self.folder / "log.csv"
        path.write_bytes(b"\n".join([self.header, *(self.lines[row] for row in rows), b""]))
        return path

    def _table(self, *words):
        run(*words, "--out", self.folder / "out.csv")
        with (self.folder / "out.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))


@contextmanager
def office(site, log):
    with tempfile.TemporaryDirectory() as folder:
        yield Office(Path(folder), site, log)
