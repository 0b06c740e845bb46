"""Install, upgrade and uninstall.

A new release is built beside the old one, and then runs on trial through an override in /run.
Only when it has stayed up does `current` point to it. Until then, a failure brings the old
release back, and so does a power cut, which empties /run. Either way, a second override first
hands it what the trial stored. The database is migrated only after a sound trial:
see edge_runtime/store/upgrade.py.
"""

import argparse
import contextlib
import fcntl
import json
import os
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from checks import Kit, check_pc, read_kit
from host import (
    COMMAND,
    CURRENT,
    KIOSK,
    KIOSK_USER,
    PROGRAM,
    RELEASES,
    SERVICE,
    SITE,
    STATE,
    UNIT_FILES,
    USER,
    InstallError,
    place_file,
    place_link,
    run,
    succeeds,
)
from release import build_release

TRIAL_OVERRIDE = Path("/run/systemd/system") / f"{SERVICE}.d" / "trial.conf"
AFTER_TRIAL = Path("/etc/systemd/system") / f"{SERVICE}.d" / "after-trial.conf"
# Longer than WatchdogSec, so that a release whose polling hangs fails its trial.
TRIAL_S = 35
# Should the installer be killed, this timer ends the trial for it.
_TRIAL_TIMER, _LONGEST_TRIAL_S = "tbm-edge-trial-end", 900
_MODEL_TEST = """
from edge_runtime.common.command_line import INSTALLED_SITE, INSTALLED_STATE
from edge_runtime.models.installed import InstalledModels
from edge_runtime.site.config import load_site
model = InstalledModels(INSTALLED_STATE).load_active(load_site(INSTALLED_SITE))
if model:
    model.check_references()
"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="install.sh", description="Install tbm-edge, offline.")
    parser.add_argument("action", choices=("install", "uninstall"), help=argparse.SUPPRESS)
    parser.add_argument("--kiosk", action="store_true", help="show the cab page full screen")
    options = parser.parse_args()
    if os.geteuid() != 0:
        sys.exit(f"Error: this needs root. Run `sudo sh {options.action}.sh`.")
    os.umask(0o022)
    os.environ["PATH"] = "/usr/sbin:/usr/bin:/sbin:/bin:/snap/bin"  # plain `su` leaves sbin out
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        with Path("/run/tbm-edge-install.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if options.action == "install":
                install(Path(__file__).resolve().parents[1], options.kiosk)
            else:
                uninstall()
    except (InstallError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Error: interrupted. Run it again.")


def install(folder: Path, kiosk: bool) -> None:
    _say("Checking the kit and this PC")
    kit = read_kit(folder)
    check_pc(kit, kiosk)
    previous = CURRENT.resolve() if CURRENT.exists() else None
    RELEASES.mkdir(parents=True, exist_ok=True)
    release = Path(tempfile.mkdtemp(prefix=f"{kit.version}-", dir=RELEASES))
    try:
        release.chmod(0o755)
        _say(f"Unpacking tbm-edge {kit.version}")
        build_release(kit, release)
        _prepare_state_and_site(kit)
        proven = previous is not None and _is_commissioned(previous)
        trial_state = _try_out(release, previous) if previous and proven else STATE
    except BaseException:
        shutil.rmtree(release)
        if previous:
            _say("The upgrade failed. The release that was installed stays in use.")
        raise
    if trial_state != STATE:
        _leave_trial_state(release)
    _adopt(release, kiosk)
    _say(f"tbm-edge {kit.version} is installed.")
    if not SITE.exists():
        _say(f"Next: put site.toml and channels.csv in {SITE.parent}, run `sudo tbm-edge check`,")
        _say("then `sudo systemctl start tbm-edge`.")
        return
    if not proven:
        _start_service()
    _say("It is running. Next: `sudo tbm-edge probe`, then `sudo tbm-edge status`.")


def uninstall() -> None:
    for unit in (KIOSK, SERVICE):
        succeeds("systemctl", "disable", "--now", unit)  # fails if it is gone already
    run("systemctl", "stop", "tbm-edge-usb@*.service")
    _end_trial()
    _remove_override(AFTER_TRIAL)
    for path in (*UNIT_FILES, COMMAND):
        path.unlink(missing_ok=True)
    _reload()
    if PROGRAM.exists():
        shutil.rmtree(PROGRAM)
    _say(f"tbm-edge is removed. Kept: {SITE.parent}, {STATE} and their user, {USER}.")


def _prepare_state_and_site(kit: Kit) -> None:
    _add_user(USER, STATE)
    if not STATE.exists():
        run("install", "-d", "-m", "750", "-o", USER, "-g", USER, STATE)
    SITE.parent.mkdir(exist_ok=True)
    names = [name for name in kit.files if name.startswith("site/")]
    if names and SITE.exists():
        _say(f"Keeping the site files in {SITE.parent}. The kit's own are not used.")
        return
    # site.toml goes last, since it marks the folder as whole.
    for name in sorted(names, key=lambda name: name == "site/site.toml"):
        place_file(SITE.parent / name.removeprefix("site/"), (kit.folder / name).read_bytes())


def _add_user(name: str, home: Path) -> None:
    if not succeeds("id", name):
        run("useradd", "--system", "--user-group", "-d", home, "-s", "/usr/sbin/nologin", name)


def _is_commissioned(release: Path) -> bool:
    """Whether there is a working service to lose."""
    return succeeds("systemctl", "is-active", SERVICE) or succeeds(
        release / "bin/tbm-edge", "check"
    )


def _try_out(release: Path, previous: Path) -> Path:
    """Returns the state folder that the new release is running on."""
    _say("Trying the new release on the site files and the model")
    run(release / "bin/tbm-edge", "check")
    if succeeds(previous / "bin/python", "-I", "-c", _MODEL_TEST):
        run(release / "bin/python", "-I", "-c", _MODEL_TEST)
    _say(f"Running the new release on trial for {TRIAL_S} s")
    try:
        _end_trial()
        undo = f"rm -f {TRIAL_OVERRIDE}; systemctl daemon-reload; systemctl restart {SERVICE}"
        timer = f"--unit={_TRIAL_TIMER}", f"--on-active={_LONGEST_TRIAL_S}", "--collect"
        run("systemd-run", *timer, "/bin/sh", "-c", undo)
        run("systemctl", "stop", SERVICE)
        state = Path(run(*_upgrade_command(release, "begin")).splitlines()[-1])
        command = f"{release}/bin/tbm-edge run --state {state}"
        place_file(TRIAL_OVERRIDE, f"[Service]\nExecStart=\nExecStart={command}\n".encode())
        place_file(AFTER_TRIAL, _giving_back(release).encode())
        _place_units(release)
        _start_service()
        invocation = _invocation()
        for _ in range(TRIAL_S):
            time.sleep(1)
            if _invocation() != invocation:
                raise InstallError(f"the new release did not stay up:\n{_journal()}")
        status = run(release / "bin/tbm-edge", "status", "--json", "--state", state)
        if fault := json.loads(status.splitlines()[-1])["screen_fault"]:
            raise InstallError(f"{fault}\n{_journal()}")
    except BaseException:
        _end_trial()
        _place_units(previous)
        succeeds("systemctl", "restart", SERVICE)  # the first failure is the one to report
        _remove_override(AFTER_TRIAL)
        succeeds("systemctl", "daemon-reload")
        if (STATE / "trial").exists():
            _say(f"What the trial stored is in {STATE / 'trial'}. The next upgrade adds its notes.")
        raise
    return state


def _giving_back(release: Path) -> str:
    """Whatever becomes of this, the service starts."""
    give_back = " ".join(map(str, _upgrade_command(release, "give-back")))
    return f"[Service]\nExecStartPre=-/bin/sh -c '[ -e {TRIAL_OVERRIDE} ] || exec {give_back}'\n"


def _leave_trial_state(release: Path) -> None:
    try:
        place_link(CURRENT, release)  # first, since only this release opens a migrated database
        _say("Bringing the database up to date")
        run("systemctl", "stop", SERVICE)
        run(*_upgrade_command(release, "keep"))
    except InstallError as error:  # the service itself migrates, as soon as the disk allows
        _say(f"That is put off until the service starts. {error}")
    finally:
        _end_trial()
        _reload()
        _start_service()


def _upgrade_command(release: Path, action: str) -> tuple[str | Path, ...]:
    return release / "bin/python", "-I", "-m", "edge_runtime.store.upgrade", action, STATE


def _end_trial() -> None:
    succeeds("systemctl", "stop", f"{_TRIAL_TIMER}.timer")  # fails if there is none
    _remove_override(TRIAL_OVERRIDE)


def _remove_override(path: Path) -> None:
    path.unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # it is absent, or holds someone else's override
        path.parent.rmdir()


def _adopt(release: Path, kiosk: bool) -> None:
    place_link(CURRENT, release)
    place_link(COMMAND, CURRENT / "bin/tbm-edge")
    _end_trial()
    _remove_override(AFTER_TRIAL)
    _place_units(release)
    run("systemctl", "enable", SERVICE)
    if kiosk:
        _add_user(KIOSK_USER, Path("/var/lib") / KIOSK_USER)
        run("systemctl", "enable", KIOSK)
    if succeeds("systemctl", "is-enabled", KIOSK):
        run("systemctl", "restart", "--no-block", KIOSK)  # to load the new release's page
    for other in RELEASES.iterdir():
        if other != release:
            shutil.rmtree(other)
    os.sync()


def _place_units(release: Path) -> None:
    for path in UNIT_FILES:
        place_file(path, (release / path.name).read_bytes())
    _reload()


def _reload() -> None:
    run("systemctl", "daemon-reload")
    run("udevadm", "control", "--reload")


def _start_service() -> None:
    if not succeeds("systemctl", "restart", SERVICE):
        raise InstallError(
            f"the service does not start:\n{_journal()}\n"
            "Mend what `sudo tbm-edge check` names, then run `sudo systemctl restart tbm-edge`."
        )


def _invocation() -> str:
    return run("systemctl", "show", "--property=InvocationID,ActiveState", SERVICE)


def _journal() -> str:
    return run("journalctl", "--unit", SERVICE, "--lines=15", "--output=cat", "--no-pager")


def _say(text: str) -> None:
    print(text, flush=True)
