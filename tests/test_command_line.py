"""What both command lines do before any command's own work."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from edge_runtime.cli import main
from trainer.cli import commands

ROOT = Path(__file__).parent.parent
# The processor as polars's own check sees it.
NO_AVX2 = """
import importlib.util, pathlib, sys
path = pathlib.Path(importlib.util.find_spec("polars").origin).with_name("_cpu_check.py")
spec = importlib.util.spec_from_file_location("polars._cpu_check", path)
spec.loader.exec_module(check := importlib.util.module_from_spec(spec))
flags = check._read_cpu_flags() | {"avx2": False}
check._read_cpu_flags = lambda: flags
sys.modules[spec.name] = check
"""


def what_init_says(folder, before=""):
    (folder / "log.csv").write_text("time,thrust\n")
    program = f"{before}\nfrom trainer.cli import main\nmain()"
    done = subprocess.run(
        [sys.executable, "-c", program, "init", folder / "log.csv", "--out", folder / "site"],
        env=os.environ | {"PYTHONPATH": str(folder)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    return done.stderr.splitlines()


def test_an_older_processor_is_told_which_build_to_install(tmp_path):
    (line,) = what_init_says(tmp_path, NO_AVX2)
    assert "polars[rtcompat]" in line


@pytest.mark.parametrize(
    "fault", ["from json import Gone", "import gone", "import json; json.gone", "int('size')"]
)
def test_a_library_that_fails_to_import_gives_one_line_with_the_remedy(tmp_path, fault):
    (tmp_path / "polars.py").write_text(fault)
    (line,) = what_init_says(tmp_path)
    assert line.startswith("Error: the library polars could not be loaded")
    assert "Install tbm-edge again" in line


@pytest.mark.parametrize(("group", "first"), [(commands, "report"), (main, "check")])
def test_help_lists_every_command_once_and_the_everyday_ones_first(group, first):
    listed = re.findall(r"^  ([a-z-]+)  ", CliRunner().invoke(group, ["--help"]).output, re.M)
    listed = [name for name in listed if not name.startswith("--")]
    assert listed[0] == first
    assert sorted(listed) == group.list_commands(None)


def test_make_and_pip_admit_the_same_pythons():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"]
    oldest, too_new = re.fullmatch(r">=3\.(\d+),<3\.(\d+)", declared).groups()
    assert f"(3, {oldest}) <= sys.version_info < (3, {too_new})" in (ROOT / "Makefile").read_text()
