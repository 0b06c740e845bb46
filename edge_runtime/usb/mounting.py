"""What the USB unit runs as root: mount, let the service's user do the rest, unmount.

Root opens no file on the stick. It is mounted read-only unless a collect request lies on it,
and it "can be pulled" only once nothing on the PC holds it and its own cache is flushed.
"""

import errno
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from edge_runtime.common.command_line import INSTALLED_STATE
from edge_runtime.common.errors import UserError
from edge_runtime.usb import layout, messages

# Neither has links, owners or device files.
MOUNT_OPTIONS = {"vfat": "utf8,shortname=mixed", "exfat": "iocharset=utf8"}


def serve_stick(disk: Path, mount_root: Path, state_dir: Path) -> None:
    if _is_in_use(disk):
        print(f"{disk} is in use on this PC, so it is left alone.")
        return
    try:
        messages.tell(state_dir, messages.READING)
        with ExitStack() as mounted:
            volumes = _mount_all(disk, mount_root, state_dir, mounted)
            if volumes:
                _visit_unprivileged(volumes, state_dir)
        _ignore_stop()
    except (UserError, OSError, KeyboardInterrupt) as error:
        _ignore_stop()
        if _is_present(disk):
            reason = "stopped" if isinstance(error, KeyboardInterrupt) else "other"
            messages.tell(state_dir, messages.failed(str(error), reason))
    _release(disk, state_dir)


def _mount_all(disk: Path, mount_root: Path, state_dir: Path, mounted: ExitStack) -> list[Path]:
    owner = state_dir.stat()
    partitions = sorted(_in_sysfs(disk).glob("*/partition"))
    volumes, causes = [], []
    for device in [disk.with_name(path.parent.name) for path in partitions] or [disk]:
        kind = _run("blkid", "--probe", "--match-tag=TYPE", "--output=value", device).stdout.strip()
        if kind not in MOUNT_OPTIONS:
            causes.append(f"It is formatted as {kind}." if kind else "It is not formatted.")
            continue
        volume = mount_root / device.name
        volume.mkdir(exist_ok=True)
        options = (
            f"ro,nosuid,nodev,noexec,noatime,uid={owner.st_uid},gid={owner.st_gid},umask=022,"
            + MOUNT_OPTIONS[kind]
        )
        mounted.callback(_run, "umount", "--no-mtab", volume)
        if _run("mount", "-in", "-t", kind, "-o", options, device, volume).returncode:
            causes.append("Its file system is damaged.")
            continue
        if os.path.lexists(volume / layout.COLLECT_REQUEST):
            # This fails on a write-protected stick, and the export then says so.
            _run("mount", "-in", "-o", "remount,rw", volume)
        volumes.append(volume)
    if not volumes and _is_present(disk):
        messages.tell(state_dir, messages.unreadable(causes[-1]))
    return volumes


def _visit_unprivileged(volumes: list[Path], state_dir: Path) -> None:
    owner = state_dir.stat()
    command = [sys.executable, "-I", "-m", "edge_runtime", "usb", "--state", str(state_dir)]
    with subprocess.Popen(
        [*command, *volumes],
        user=owner.st_uid,
        group=owner.st_gid,
        extra_groups=[],
        start_new_session=True,
    ) as child:
        try:
            child.wait()
        except KeyboardInterrupt:
            os.killpg(child.pid, signal.SIGKILL)  # with its trial run; both are safe to kill
            child.wait()
            raise
    if child.returncode not in (0, messages.TOLD_STATUS):
        raise UserError("The program failed; `journalctl -t tbm-edge-usb` has the cause.")


def _release(disk: Path, state_dir: Path) -> None:
    while _is_in_use(disk):  # someone has mounted it by hand
        time.sleep(1)
    try:
        with disk.open("rb") as device:
            os.fsync(device.fileno())
    except OSError as error:
        if _is_present(disk):
            messages.tell(state_dir, messages.failed(str(error), "faulty"))
    messages.tell(state_dir, messages.CAN_PULL if _is_present(disk) else messages.PULLED_EARLY)


def _is_in_use(disk: Path) -> bool:
    try:
        os.close(os.open(disk, os.O_RDONLY | os.O_EXCL))  # refused while any part is mounted
    except OSError as error:
        return error.errno == errno.EBUSY
    return False


def _in_sysfs(disk: Path) -> Path:
    return Path("/sys/class/block") / disk.name


def _is_present(disk: Path) -> bool:
    try:
        return (_in_sysfs(disk) / "device/state").read_text().strip() == "running"
    except OSError:
        return False


def _run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, errors="replace")


def _ignore_stop() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


if __name__ == "__main__":
    # systemd sends SIGTERM when the stick is pulled.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    serve_stick(Path(sys.argv[1]), Path(sys.argv[2]), INSTALLED_STATE)
