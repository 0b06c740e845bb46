import re
import shlex
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

import trainer
from tests.reports.sites import rock_table, row_drive
from tests.support.logs import as_text, log_rows, write, write_site
from trainer.cli import commands

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "python.md").read_text("utf-8")


def run(*arguments):
    return CliRunner().invoke(commands, list(map(str, arguments)))


def test_the_manuals_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for line in re.findall(r"^tbm-trainer (.*)", MANUAL, re.MULTILINE):
        assert run(*shlex.split(line)).exit_code == 0
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)), names)
    assert len(names["metres"]) == len(names["estimates"]) == pytest.approx(300, abs=2)
    assert names["strokes"]["length_m"].sum() == pytest.approx(300, abs=1)
    printed = capsys.readouterr()
    assert "no-such-folder" in printed.out
    assert not printed.err
    assert all(f"trainer.{name}" in MANUAL for name in trainer.__all__)
    keys = (DOCS / "report-reference.md").read_text("utf-8")
    assert [key for key in names["week"] if f"`{key}`" not in keys] == []


@pytest.mark.parametrize("by", ["metre", "stroke"])
def test_a_function_gives_its_commands_table(tmp_path, by):
    write_site(tmp_path)
    log, out = write(tmp_path / "log.csv", as_text(log_rows(3))), tmp_path / "out.csv"
    assert run("metres", log, "--site", tmp_path, "--by", by, "--out", out).exit_code == 0
    table, written = trainer.metres(log, site=tmp_path, by=by), pl.read_csv(out)
    assert table.columns == written.columns
    assert table["thrust_kn"].to_list() == written["thrust_kn"].to_list()
    assert table["end_time"].to_list() == list(map(datetime.fromisoformat, written["end_time"]))
    assert len(table) == (3 if by == "stroke" else 6)


@pytest.mark.parametrize("by", ["metre", "stroke"])
def test_rock_adds_the_mapped_class_and_times_have_the_sites_zone(tmp_path, by):
    log = row_drive(tmp_path, -1, "from-to", site='time_zone = "Asia/Shanghai"')
    rock = rock_table(tmp_path / "map.csv", [(0, 4, "II"), (6, 8, "III-IV")], -1)
    table = trainer.metres(log, site=tmp_path, rock=rock, by=by)
    assert table["mapped_class"].head(5).to_list() == ["II", "II", None, "IV", None]
    assert table["end_time"][0].isoformat() == "2025-03-17T00:00:00+08:00"


def test_a_function_raises_what_its_command_prints(tmp_path):
    write_site(tmp_path)
    log = write(tmp_path / "log.csv", "a,b,c\n1,2,3\n")
    with pytest.raises(trainer.UserError) as refusal:
        trainer.metres(log, site=tmp_path)
    printed = run("metres", log, "--site", tmp_path, "--out", tmp_path / "out.csv").output
    assert str(refusal.value) in printed


def test_importing_it_loads_no_large_library():
    code = "import sys, trainer; print({'numpy', 'polars', 'sklearn'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
