import shutil
import subprocess
from pathlib import Path

import pytest

SYSTEMD = Path(__file__).parents[2] / "systemd"
UNITS = ("tbm-edge.service", "tbm-edge-usb@.service", "tbm-edge-kiosk.service")


def analyze(*arguments):
    return subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)


def verify(folder, unit, change=("", "")):
    """The programs are not installed here, so the copy that is verified runs `true`."""
    text = (SYSTEMD / unit).read_text().replace(*change)
    for program in ("tbm-edge", "python"):
        text = text.replace(f"/opt/tbm-edge/current/bin/{program}", shutil.which("true"))
    (folder / unit).write_text(text)
    # Without this option a misspelt key passes.
    return analyze("verify", "--recursive-errors=no", str(folder / unit))


@pytest.mark.parametrize("unit", UNITS)
def test_systemd_understands_every_line(tmp_path, unit):
    done = verify(tmp_path, unit)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_misspelt_key_would_be_caught(tmp_path):
    assert verify(tmp_path, "tbm-edge.service", ("WatchdogSec", "WatchdogSecs")).returncode != 0


@pytest.mark.parametrize(("unit", "tenths"), [(UNITS[0], 20), (UNITS[1], 25)])
def test_exposure_is_low(unit, tenths):
    done = analyze("security", "--offline=true", f"--threshold={tenths}", str(SYSTEMD / unit))
    assert "Overall exposure level" in done.stdout
    assert done.returncode == 0, done.stdout
