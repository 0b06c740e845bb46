"""What an office PC with Windows does differently, as far as it can be staged elsewhere."""

import os
import subprocess
import sys

import pytest

from tests.support.logs import as_text, write, write_site

# The processor as polars's own check sees it, and the error that Windows raises for a lost DLL.
NO_AVX2 = """
import importlib.util, pathlib, sys
path = pathlib.Path(importlib.util.find_spec("polars").origin).with_name("_cpu_check.py")
spec = importlib.util.spec_from_file_location("polars._cpu_check", path)
spec.loader.exec_module(check := importlib.util.module_from_spec(spec))
flags = check._read_cpu_flags() | {"avx2": False}
check._read_cpu_flags = lambda: flags
sys.modules[spec.name] = check
"""
NO_RUNTIME = """
import sys
class Loader:
    def find_spec(self, name, *rest):
        if name == "onnxruntime.capi.onnxruntime_pybind11_state":
            raise ImportError("DLL load failed while importing onnxruntime_pybind11_state")
sys.meta_path.insert(0, Loader())
"""


def trainer(*arguments, before="", **environment):
    program = f"{before}\nfrom trainer.cli import main\nmain()"
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, check=False)


@pytest.mark.parametrize("code_page", ["cp1252", "gbk"])
def test_redirected_output_keeps_every_name(tmp_path, rows, code_page):
    names = [
        "时间",
        "桩号",
        "推进位移",
        "总推力",
        "Moment ²",
        "刀盘转速",
        "推进速度",
        "贯入度",
        "油温",
    ]
    log = write(tmp_path / "log.csv", as_text(rows, names))
    done = trainer("init", log, "--out", tmp_path / "site", PYTHONIOENCODING=code_page)
    assert done.returncode == 0, done.stderr
    assert '"总推力"' in done.stdout.decode()
    assert '"Moment ²"' in done.stdout.decode()


@pytest.mark.parametrize(
    ("before", "remedy"), [(NO_AVX2, "polars[rtcompat]"), (NO_RUNTIME, "Visual C++ runtime")]
)
def test_a_library_that_cannot_run_is_a_message_with_the_remedy(tmp_path, rows, before, remedy):
    write_site(tmp_path)
    log = write(tmp_path / "log.csv", as_text(rows))
    options = ["--site", tmp_path, "--out", tmp_path / "out.csv"]
    done = trainer("predict", write(tmp_path / "a.tbmmodel", ""), log, *options, before=before)
    assert (done.returncode, remedy in done.stderr.decode()) == (1, True), done.stderr
    assert b"Traceback" not in done.stderr


def test_the_remedy_is_given_too_where_a_long_read_loads_the_library(tmp_path, rows):
    write_site(tmp_path)
    log = write(tmp_path / "log.csv", as_text(rows))
    before = f"{NO_RUNTIME}\nimport trainer.logs.sample_drive as d; d._APART_FROM_BYTES = 0"
    done = trainer("metres", log, "--site", tmp_path, "--out", tmp_path / "out.csv", before=before)
    assert (done.returncode, b"Visual C++ runtime" in done.stderr) == (1, True), done.stderr
    assert b"Traceback" not in done.stderr
