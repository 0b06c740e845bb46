import re
import subprocess
import sys
import urllib.request


def test_the_demo_serves_a_cab_page_with_estimates_and_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    arguments = [sys.executable, "-m", "trainer", "demo", "--metres", "3"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, cwd=tmp_path) as demo:
        line = next(line for line in demo.stdout if line.startswith("The cab page"))
        with urllib.request.urlopen(line.split()[-1], timeout=60) as page:
            assert b"<html" in page.read()
        rest = demo.stdout.read()
    assert demo.returncode == 0
    assert len(re.findall(r"^\d+ to \d+ m, FPI \d+, UCS \d+ to \d+ MPa", rest, re.MULTILINE)) == 3
    assert list(tmp_path.iterdir()) == []
