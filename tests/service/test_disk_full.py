"""A real full disk: a small tmpfs, in a mount namespace of the test's own."""

import contextlib
import shutil
import subprocess
import urllib.error
from unittest import mock

import numpy as np
import pytest
from click.testing import CliRunner

import trainer
from edge_runtime.cli import main
from edge_runtime.store import connection, damage, raw, reading
from edge_runtime.store.export import write_export
from edge_runtime.store.export_reader import read_exports, read_samples
from edge_runtime.store.status_file import read_report
from tests.support.plc import CHANNELS, MockPlc
from tests.support.recording import record
from tests.support.runs import drive_site, in_namespaces, results, short_drive, stored_rows
from tests.support.service import RunningService, stored_samples
from trainer.cli import commands


def small_disk(folder, size):
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "none", folder], check=True)
    return folder


def fill(disk, leave_bytes=0):
    with (disk / "filler").open("ab", buffering=0) as file, contextlib.suppress(OSError):
        while shutil.disk_usage(disk).free > leave_bytes:
            file.write(bytes(4096))


def noisy_site(folder, count, more=""):
    """With channels that cannot be compressed."""
    channels = CHANNELS + "".join(f"noise{i},,,{16 + 2 * i},float32\n" for i in range(count))
    time_s, values = short_drive(length_m=1.7, strokes=count // 5)
    noise = np.random.default_rng(0).normal(size=(len(values), count))
    return drive_site(folder, channels, more), time_s, np.hstack([values, noise])


def faults(state):
    report = read_report(state)
    return [fault.code for fault in report.faults] if report else []


def fills_while_running(folder):
    disk = small_disk(folder / "disk", "16m")
    site, state = drive_site(folder / "site"), disk / "state"
    time_s, values = short_drive(length_m=4.3)
    with RunningService(site.path, state) as service:
        with MockPlc(site, values[:200], time_s[:200]):
            service.wait_for_samples(200)
        fill(disk)
        with MockPlc(site, values[200:], time_s[200:]) as plc:
            service.wait(lambda: "disk_full" in faults(state), "the fault")
            service.wait(plc.finished.is_set, "polling to go on")
            assert "disk_full" in str(service.api("now"))
            assert "The disk is full" in service.command("status").stdout
            with pytest.raises(urllib.error.HTTPError, match="503"):
                service.api("notes", {"kind": "remark", "from_m": 100, "text": "refused"})
            assert stored_samples(state) < len(values)
            (disk / "filler").unlink()
            assert service.wait_for_event("recording_resumed").details["samples_lost"] == 0
            service.wait(lambda: "disk_full" not in faults(state), "the fault to clear")
            service.wait_for_samples(len(values))
        service.stop()
    record(site, folder / "calm", time_s, values)
    assert results(state) == results(folder / "calm")
    with connection.connect(state) as db:
        assert reading.notes(db) == []
    assert not damage.set_aside_folders(state)


def is_full_at_the_start(folder):
    disk = small_disk(folder / "disk", "16m")
    site, state = drive_site(folder / "site"), disk / "state"
    time_s, values = short_drive()
    record(site, state, time_s[:400], values[:400])
    fill(disk)
    service = RunningService(site.path, state)
    with MockPlc(site, values[400:600], time_s[400:600]) as plc, service:
        service.wait(lambda: "disk_full" in str(service.api("now")), "the fault")
        service.wait(plc.finished.is_set, "polling to go on")
        service.command("export", "--out", folder / "metres.csv")
        (disk / "filler").unlink()
        service.wait_for_samples(600)
    # Killed, and this time SQLite cannot even have the room that its index of the log had.
    (state / "tbm-edge.sqlite-shm").unlink()
    fill(disk)
    with MockPlc(site, values[600:], time_s[600:]) as plc, service:
        service.wait(lambda: "disk_full" in str(service.api("now")), "the fault")
        service.wait(plc.finished.is_set, "polling to go on")
        (disk / "filler").unlink()
        service.wait_for_samples(len(values))
    record(site, folder / "calm", time_s, values)
    assert results(state) == results(folder / "calm")


def keeps_to_a_share_of_the_disk(folder):
    state = small_disk(folder / "disk", "16m") / "state"
    site, time_s, values = noisy_site(folder / "site", 200)
    record(site, state, time_s, values)
    record(site, folder / "calm", time_s, values)
    assert results(state) == results(folder / "calm")
    for place, (least, most) in {state: (3e6, 4.2e6), folder / "calm": (12e6, 20e6)}.items():
        with connection.connect(place) as db:
            assert least < raw.raw_bytes(db) < most
    numbers, times_s, _ = stored_rows(state, site)
    np.testing.assert_array_equal(times_s, time_s[numbers[0] :])


def gives_way_on_a_crowded_disk(folder):
    disk = small_disk(folder / "disk", "100m")
    site, time_s, values = noisy_site(folder / "site", 200)
    record(site, disk / "state", time_s[:12_000], values[:12_000])
    fill(disk, leave_bytes=4.9e6)
    record(site, disk / "state", time_s[12_000:], values[12_000:])
    assert stored_samples(disk / "state") == len(values)
    assert stored_rows(disk / "state", site)[0][0] > 0


def the_stick_fills(folder):
    stick, state = small_disk(folder / "stick", "2m"), folder / "state"
    site, time_s, values = noisy_site(folder / "site", 50)
    record(site, state, time_s, values)
    fill(stick, leave_bytes=400_000)
    with pytest.raises(OSError, match="No space"):
        write_export(state, site, stick)
    (export,) = (path for path in stick.iterdir() if path.is_dir())
    assert read_exports([export])[0].metres and not list(read_samples([export]))
    (stick / "filler").unlink()
    assert write_export(state, site, stick).samples == len(values)


def no_command_leaves_half_a_file(folder):
    disk, site = small_disk(folder / "disk", "1m"), drive_site(folder / "site")
    record(site, disk / "state", *short_drive())
    export = write_export(disk / "state", site, folder).folder
    places = f"--site {site.path} --state {disk}/state"
    before = {path for path in disk.rglob("*") if path.is_file()}
    fill(disk, leave_bytes=4096)  # room for one of the two keys
    for program, line in [
        (commands, f"keygen --out {disk}/keys"),
        (commands, f"simulate --out {disk}/simulated --length-m 5 --interval-s 30"),
        (commands, f"metres {export} --site {site.path} --out {disk}/metres.xlsx"),
        (commands, f"predict starter {export} --site {site.path} --out {disk}/estimates.csv"),
        (commands, f"report {export} --site {site.path} --out {disk}/report"),
        (commands, f"samples {export} --out {disk}/raw"),
        (commands, f"stick {disk} --key {site.resolve('site.key')} --collect"),
        (main, f"export --out {disk}/metres.csv {places}"),
    ]:
        result = CliRunner().invoke(program, line.split(), catch_exceptions=False)
        assert result.exit_code == 1 and "No space left" in result.stderr, line
        assert {path for path in disk.rglob("*") if path.is_file()} - before == {disk / "filler"}
        fill(disk)


def a_report_is_replaced_whole_or_not_at_all(folder):
    disk, site = small_disk(folder / "disk", "2m"), drive_site(folder / "site")
    record(site, folder / "state", *short_drive())
    export = write_export(folder / "state", site, folder).folder
    trainer.report(export, site=site.path, out=disk)
    before = {path: path.read_bytes() for path in disk.iterdir()}
    fill(disk, leave_bytes=len(before[disk / "ground.xlsx"]) + 8192)
    with pytest.raises(OSError, match="No space"):
        trainer.report(export, site=site.path, out=disk, language="zh")
    (disk / "filler").unlink()
    assert {path: path.read_bytes() for path in disk.iterdir()} == before


def no_half_kit_is_left(folder):
    disk = small_disk(folder / "disk", "200k")
    with mock.patch("trainer.kit.build.download_wheels"):
        result = CliRunner().invoke(commands, ["kit", "--out", f"{disk}/kit"])
    assert result.exit_code == 1 and "No space left" in result.stderr
    assert not list(disk.iterdir())


@pytest.mark.parametrize(
    "story",
    [
        fills_while_running,
        is_full_at_the_start,
        keeps_to_a_share_of_the_disk,
        gives_way_on_a_crowded_disk,
        the_stick_fills,
        no_command_leaves_half_a_file,
        a_report_is_replaced_whole_or_not_at_all,
        no_half_kit_is_left,
    ],
)
def test_small_disk(story, tmp_path):
    in_namespaces(story, tmp_path, ["--mount"])
