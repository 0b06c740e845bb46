"""How soon polling resumes when the PLC is back, and how soon a stick's model is live."""

import random
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.service.rig import (
    WatchedPlc,
    first_samples,
    simulated_samples,
    tool,
    verdict,
)
from tests.support.plc import MockPlc, free_url
from tests.support.runs import drive_site, short_drive
from tests.support.service import RunningService

TARGET_RESUME_S = 3.0
_REPEATS = 5


def _resume_s(plc, service, fault, outage_s):
    def switch(is_sound):
        if fault == "off":
            (plc.start if is_sound else plc.stop)()
        else:
            plc.mode = "normal" if is_sound else fault

    switch(False)
    time.sleep(outage_s)
    switch(True)
    began_s, served = time.monotonic(), plc.rows_served
    service.wait(lambda: plc.rows_served > served, "polling to resume")
    return time.monotonic() - began_s


def measure_resume():
    print(f"From the PLC's return to the next row, at 1 Hz (target: {TARGET_RESUME_S:g} s)")
    chance, (time_s, values) = random.Random(0), short_drive()
    for scheme in ("tcp", "rtu-over-tcp"):
        with tempfile.TemporaryDirectory() as folder:
            site = drive_site(Path(folder, "site"), url=free_url(scheme), poll_interval_s=1.0)
            with (
                MockPlc(site, values, time_s) as plc,
                RunningService(site.path, Path(folder, "state")) as service,
            ):
                longest_s = {
                    fault: max(
                        _resume_s(plc, service, fault, chance.uniform(3, 5))
                        for _ in range(_REPEATS)
                    )
                    for fault in ("off", "silent", "garbage")
                }
        found = ", ".join(f"{fault} {seconds:.1f} s" for fault, seconds in longest_s.items())
        met = verdict(max(longest_s.values()) <= TARGET_RESUME_S)
        print(f"  {scheme}, the longest of {_REPEATS}: {found} ({met})")


def measure_stick(rig):
    site, state, stick = rig.site(1.0), rig.new_state(), rig.work / "stick"
    stick.mkdir(exist_ok=True)
    times_s = []
    with (
        WatchedPlc(site, first_samples(simulated_samples(), 600)),
        rig.service(site, state) as service,
    ):
        for _ in range(_REPEATS):
            time.sleep(4)  # so that the service is at rest again
            serial = rig.sign_afresh(stick / "model.tbmmodel")
            began_s = time.monotonic()
            tool("edge_runtime", "usb", stick, "--site", site.path, "--state", state)
            service.wait(lambda s=serial: service.api("now")["model"] == str(s), "the model")
            times_s.append(time.monotonic() - began_s)
    print(
        f"From a mounted stick to its model on the screen: {statistics.median(times_s):.1f} s, "
        f"and {max(times_s):.1f} s at most in {_REPEATS}"
    )
