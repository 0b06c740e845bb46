"""A machine's life in one run. Each chapter goes on from where the one before left off."""

import hashlib
import json
import re
import shutil
import sys
import time
import zipfile
from pathlib import Path

from edge_runtime.models.bundle import read_bundle
from edge_runtime.site.config import load_site
from edge_runtime.store import schema
from tests.vm import commissioning as page
from tests.vm.commissioning import office, say, stored_samples, wait_for_recording
from tests.vm.guest import Guest, wait_for
from tests.vm.image import build_image, host
from tests.vm.stick import BlankExfatStick, Stick
from trainer.kit.wheels import write_wheel
from trainer.logs.logs import read_samples

FORMAT = "PRAGMA user_version"
SITE = "/etc/tbm-edge/site.toml"
RELEASE = "readlink /opt/tbm-edge/current"
RUNNING_RELEASE = "tr '\\0' ' ' < /proc/$(systemctl show -P MainPID tbm-edge)/cmdline"
INVOCATION = "systemctl show -P InvocationID tbm-edge"
ENDS_OF_A_VISIT = ("usb_can_pull", "usb_pulled_early")


def tell_story(work, folder, suite="bookworm"):
    _tell(Story(folder), build_image(work, suite), CHAPTERS)


def tell_upgrade(work, folder, commit):
    """A machine that an earlier release commissioned gets this release's kit."""
    _tell(Story(folder, build_release(work, commit)), build_image(work), UPGRADE_CHAPTERS)


def build_release(work, commit):
    """Gives the folder of its commands. Those releases install only on Python 3.11."""
    release = work / commit
    if not (release / ".venv/bin/tbm-trainer").exists():
        say(f"Building the release {commit}")
        release.mkdir(exist_ok=True)
        unpack = f'git archive {commit} | tar -x -C "$0"'
        host("sh", "-ec", unpack, release, cwd=Path(__file__).parents[2])
        host("make", f"PYTHON={sys.executable}", cwd=release)
    return release / ".venv/bin"


def _tell(story, image, chapters):
    plc, port = page.plc_for(story.site, story.samples_underground())
    with plc, Guest(image, story.folder / "pc", port) as story.guest:
        story.plc = plc
        for chapter in chapters:
            say(chapter.__name__.replace("_", " ").capitalize())
            chapter(story)


class Story:
    def __init__(self, folder, programs=None):
        """A simulated drive. The office has the first days' logs; the machine bores the rest."""
        self.folder, self.site, self.programs = folder, folder / "site" / "site.toml", programs
        office(folder, "tbm-trainer simulate --out site --length-m 200 --interval-s 30", programs)
        logs = sorted((folder / "site/logs").iterdir())
        self._later_logs = [log.rename(folder / log.name) for log in logs[len(logs) // 2 :]]
        text = re.sub(
            r"(?m)^(poll_interval_s|trusted_keys|\[models\]).*\n", "", self.site.read_text()
        )
        text = text.replace("[plc]\n", "[plc]\npoll_interval_s = 1\ntimeout_s = 4\n")
        self.site.write_text(text + '\n[models]\ntrusted_keys = ["site.pub"]\n')
        page.build_kit(folder, programs)
        self.guest = self.plc = self.serial = self.carrier = self.cut_upgrade = None

    def samples_underground(self):
        return read_samples(self._later_logs, load_site(self.site))

    def train(self, data, out):
        options = "--site site --rock site/rock.csv --key keys/site.key"
        office(self.folder, f"tbm-trainer train {data} {options} --out {out}", self.programs)
        return str(read_bundle(self.folder / out / "model.tbmmodel", None).manifest.serial)

    def stick(self, name, options, key="keys/site.key", **layout):
        office(self.folder, f"tbm-trainer stick {name} --key {key} {options}", self.programs)
        return Stick(self.folder / f"{name}.img", self.folder / name, **layout)

    def last_event(self):
        return self.guest.sql("SELECT coalesce(max(id), 0) FROM events")[0][0]

    def told_since(self, last):
        """Each code about sticks and models, with its reason if it has one."""
        rows = self.guest.sql(f"SELECT code, details FROM events WHERE id > {last} ORDER BY id")
        return [
            f"{code} {json.loads(details).get('reason', '')}".strip()
            for code, details in rows or ()
            if code.startswith(("usb_", "model_")) and code != "model_running"
        ]

    def end_of_visit(self, last):
        wait_for("the last word", lambda: set(self.told_since(last)) & set(ENDS_OF_A_VISIT))
        return self.told_since(last)

    def plug(self, stick, *results, **options):
        """Plug it in, and expect these results between "do not pull it" and "can be pulled"."""
        last, started_s = self.last_event(), time.monotonic()
        self.guest.plug(stick, **options)
        told = self.end_of_visit(last)
        assert told == ["usb_reading", *results, "usb_can_pull"], told
        assert self.guest.attempt("grep -qs /dev/sd /proc/[0-9]*/mounts")[0] != 0
        shown = wait_for("the screen to agree", self.last_words_on_screen, limit_s=30)
        say(f"  after {time.monotonic() - started_s:.0f} s the screen says: {' '.join(shown)}")

    def last_words_on_screen(self):
        shown = [event["text"] for event in self.guest.api("now")["visit"]]
        return shown if shown[-1:] == ["The stick can be pulled."] else None

    def visit(self, stick, *results, **options):
        self.plug(stick, *results, **options)
        self.guest.pull()

    def wait_for_model(self, serial):
        wait_for(f"model {serial}", lambda: (self.guest.api("now") or {}).get("model") == serial)

    def notes(self):
        return {text for (text,) in self.guest.sql("SELECT text FROM notes")}

    def metres(self):
        return self.guest.sql(
            "SELECT number, from_m, thrust_kn, model, ucs_mpa FROM metres ORDER BY drive, number"
        )


def install_and_commission(story):
    guest = story.guest
    guest.power_on()
    assert guest.run("ls /sys/class/net") == "lo"
    page.install(guest, page.kit_stick(story.folder, story.folder / "kit"))
    assert "thrust" in guest.run(page.PROBE)
    print(guest.run(page.START))
    assert guest.run("stat -c %U /proc/$(systemctl show -P MainPID tbm-edge)") == "tbm-edge"
    say("  " + guest.run("systemd-analyze security --threshold=20 tbm-edge").splitlines()[-1])


def boot_and_record(story):
    story.guest.cut_power()
    story.guest.power_on()
    wait_for_recording(story.guest)
    assert story.guest.api("now")["model"] is None


def a_model_arrives_by_stick(story):
    guest = story.guest
    story.serial = story.train("site/logs", "first")
    stick = story.stick("first-stick", "--model first/model.tbmmodel")
    untouched, invocation = stick.fingerprint(), guest.run(INVOCATION)
    stored, served = stored_samples(guest), story.plc.rows_served
    story.visit(stick, "model_installed")
    story.wait_for_model(story.serial)
    served = story.plc.rows_served - served
    assert stored_samples(guest) - stored >= served - 1  # one row may be on its way
    assert (stick.fingerprint(), guest.run(INVOCATION)) == (untouched, invocation)
    answers = f"SELECT 1 FROM metres WHERE model = {story.serial} AND rock_group IS NOT NULL"
    wait_for("a metre with an estimate", lambda: guest.sql(answers), pause_s=3)


def other_sticks_get_nothing(story):
    office(story.folder, "tbm-trainer keygen --out other-keys")
    stick = story.stick("stranger", "--collect", key="other-keys/site.key", partitioned=False)
    story.visit(stick, "usb_request_refused")
    files = [p.name for p in stick.copy_to(story.folder / "stranger-back").rglob("*.*")]
    assert files == ["collect.request"]
    stick.path.write_bytes(bytes(2**20))
    story.visit(stick, "usb_unreadable")


def data_is_collected(story):
    guest = story.guest
    stick = story.stick("carrier", "--collect")
    story.visit(stick, "usb_exporting", "usb_export_failed write_protected", write_protected=True)
    last = story.last_event()
    guest.plug(stick)
    wait_for("the stick", lambda: story.told_since(last), pause_s=0.1)
    guest.pull()
    assert story.end_of_visit(last)[-1] == "usb_pulled_early"
    story.visit(stick, "usb_exporting", "usb_exported")
    stick.copy_to(story.folder / "returned")


def so_it_is_on_exfat_in_a_second_partition(story):
    guest, stick = story.guest, BlankExfatStick(story.folder / "exfat.img")
    request = (story.folder / "carrier/tbm-edge/collect.request").read_text()
    story.plug(stick, "usb_nothing")
    guest.run(
        "mount /dev/sda2 /mnt; mkdir /mnt/tbm-edge\n"
        f"printf %s '{request}' > /mnt/tbm-edge/collect.request; umount /mnt"
    )
    guest.pull()
    story.plug(stick, "usb_exporting", "usb_exported")
    listing = guest.run("mount -o ro /dev/sda2 /mnt; ls /mnt/tbm-edge/exports/*; umount /mnt")
    assert "records.tbmexport" in listing and "samples-" in listing, listing
    guest.pull()


def the_office_retrains_on_the_export(story):
    def trained_to_m(name):
        return read_bundle(story.folder / name / "model.tbmmodel", None).manifest.trained_to_m

    second = story.train("site/logs returned", "second")
    assert trained_to_m("second") > trained_to_m("first")
    story.carrier = story.stick("returned", "--model second/model.tbmmodel --collect")
    story.plug(story.carrier, "model_installed", "usb_exporting", "usb_exported")
    story.wait_for_model(second)


def a_stick_left_in_the_port_does_not_undo_a_rollback(story):
    guest = story.guest
    guest.run("sudo tbm-edge model rollback")
    story.wait_for_model(story.serial)
    assert guest.run("find /var/lib/tbm-edge ! -user tbm-edge") == ""
    wait_for("the rollback's event", lambda: "model_rolled_back" in story.told_since(0))
    last = story.last_event()
    guest.cut_power()
    guest.power_on(story.carrier)
    assert "model_refused rolled_back" in story.end_of_visit(last)
    story.wait_for_model(story.serial)
    guest.pull()


def the_watchdog_ends_a_hang(story):
    guest = story.guest
    invocation = guest.run(INVOCATION)
    guest.run("systemctl kill --kill-who=main --signal=STOP tbm-edge")
    wait_for("a restart", lambda: guest.run(INVOCATION) not in ("", invocation))
    assert "Watchdog timeout" in guest.run("journalctl -b -u tbm-edge")
    wait_for_recording(guest)


def a_failed_upgrade_leaves_the_old_release_running(story):
    guest, broken = story.guest, story.folder / "broken-kit"
    shutil.copytree(story.folder / "kit", broken)
    _make_run_fail(broken)
    release, stored_format, metres = guest.run(RELEASE), guest.sql(FORMAT), story.metres()
    stick = page.kit_stick(story.folder, broken)
    untouched = stick.fingerprint()
    story.plug(stick, "usb_nothing")
    status, output = guest.attempt(page.INSTALL)
    assert status == 1 and "stays in use" in output and "this release is broken" in output, output
    guest.run("umount /mnt")
    guest.pull()
    assert stick.fingerprint() == untouched
    assert guest.run(RELEASE) == guest.run("ls -d /opt/tbm-edge/releases/*") == release
    assert release in guest.run(RUNNING_RELEASE)
    wait_for_recording(guest)
    assert (guest.sql(FORMAT), story.metres()[: len(metres)]) == (stored_format, metres)
    assert "from a trial that failed" in story.notes()
    assert "trial" not in guest.run("ls -R /var/lib/tbm-edge /etc/systemd/system")


def an_upgrade_keeps_config_data_and_models(story):
    guest = story.guest
    guest.run(f"echo '# checked underground' >> {SITE}")
    release, metres = guest.run(RELEASE), story.metres()
    story.plug(page.kit_stick(story.folder, story.folder / "kit"), "usb_nothing")
    guest.run(f"(set +e; sh -ec '{page.INSTALL}'; echo exit=$?) > /run/upgrade.log 2>&1 &")

    def on_trial():
        running = guest.attempt(RUNNING_RELEASE)[1]
        return "/releases/" in running and release not in running

    wait_for("the trial", on_trial, pause_s=10)
    note = {"kind": "remark", "from_m": metres[0][1], "text": "from a sound trial"}
    wait_for("a note to be taken", lambda: guest.api("notes", note))
    story.cut_upgrade = guest.disk_after_a_cut(), release
    wait_for("its end", lambda: "exit=" in guest.run("tail -n1 /run/upgrade.log"), pause_s=5)
    output = guest.run("cat /run/upgrade.log")
    assert output.endswith("exit=0"), output
    guest.pull()
    assert guest.run(RELEASE) == guest.run("ls -d /opt/tbm-edge/releases/*") != release
    assert guest.run(RELEASE) in guest.run(RUNNING_RELEASE)
    assert "trial" not in guest.run(RUNNING_RELEASE) + guest.run("ls /var/lib/tbm-edge")
    assert guest.run("find /var/lib/tbm-edge ! -user tbm-edge") == ""
    wait_for_recording(guest)
    assert note["text"] in story.notes()
    assert "checked underground" in guest.run(f"cat {SITE}")
    assert story.metres()[: len(metres)] == metres
    story.wait_for_model(story.serial)


def the_office_gets_this_release(story):
    note = {"kind": "remark", "from_m": story.metres()[0][1], "text": "from the old release"}
    assert story.guest.api("notes", note) and story.guest.sql(FORMAT) < [[schema.FORMAT]]
    story.programs = None
    shutil.rmtree(story.folder / "kit")
    office(story.folder, page.BUILD_KIT)


def the_database_is_migrated_with_the_trial_in_it(story):
    guest = story.guest
    assert guest.sql(FORMAT) == [[schema.FORMAT]]
    listed = {note["text"] for note in guest.api("notes")["notes"]}
    assert listed >= {"from the old release", "from a sound trial"}
    assert "from a trial that failed" in story.notes()
    ends = "SELECT first + count AS end FROM fresh UNION SELECT first + count FROM packs"
    counts = "SELECT count FROM fresh UNION ALL SELECT count FROM packs"
    none_lost = f"SELECT (SELECT max(end) FROM ({ends})) = (SELECT sum(count) FROM ({counts}))"
    assert guest.sql(none_lost) == [[1]]
    assert "put off" not in guest.run("cat /run/upgrade.log")
    wait_for("a clean status", lambda: guest.attempt("tbm-edge status --check")[0] == 0, 300, 5)
    stick = story.stick("carrier", "--collect")
    story.visit(stick, "usb_exporting", "usb_exported")
    stick.copy_to(story.folder / "returned")


def a_serial_adapter_works_inside_the_sandbox(story):
    guest, url = story.guest, "rtu:///dev/ttyUSB0?baud=115200"
    guest.run(f"sed -i 's|^url.*|url = \"{url}\"|' {SITE}")
    guest.run("systemctl restart tbm-edge")
    plc, port = page.plc_for(story.site, story.samples_underground(), "rtu-over-tcp")
    with plc:
        guest.plug_serial_adapter(port)
        wait_for_recording(guest)
        assert plc.rows_served > 5


def removal_keeps_the_data(story):
    guest, metres = story.guest, story.metres()
    guest.run(page.UNINSTALL)
    places = "/opt /usr/local/bin /etc/systemd /etc/udev /run/systemd/system"
    assert guest.run(f"find {places} -name '*tbm-edge*'") == ""
    assert guest.attempt("systemctl is-active tbm-edge")[0] != 0
    assert story.metres()[: len(metres)] == metres
    guest.run(f"test -f {SITE}; test -f /var/lib/tbm-edge/models/shelf.json")


def a_power_cut_during_that_upgrade_would_have_left_the_old_release(story):
    story.guest.cut_power()
    disk, release = story.cut_upgrade
    with Guest(story.guest.image, story.folder / "cut", story.guest.plc_port, disk) as guest:
        guest.power_on()
        wait_for_recording(guest)
        assert release in guest.run(RUNNING_RELEASE)
        assert ["from a sound trial"] in guest.sql("SELECT text FROM notes")


def _make_run_fail(kit):
    """A release that passes `check`, stores its first samples and a note, and then ends."""
    wheel = next((kit / "wheels").glob("tbm_edge-*"))
    with zipfile.ZipFile(wheel) as archive:
        entries = {n: archive.read(n) for n in archive.namelist() if not n.endswith("/RECORD")}
    entries["edge_runtime/commands/run.py"] += b"""
import os
from edge_runtime.store.database import Database
from edge_runtime.store.notes import Note
def commit(database, batch, sound=Database.commit):
    sound(database, batch)
    if batch.runs:
        database.add_note(Note("remark", text="from a trial that failed", time_s=0.0))
        print("this release is broken", flush=True)
        os._exit(1)
Database.commit = commit
"""
    write_wheel(wheel.parent, wheel.name.removesuffix("-py3-none-any.whl"), entries)
    listing = json.loads((kit / "kit.json").read_text())
    listing["files"][f"wheels/{wheel.name}"] = hashlib.sha256(wheel.read_bytes()).hexdigest()
    (kit / "kit.json").write_text(json.dumps(listing))


CHAPTERS = (
    install_and_commission,
    boot_and_record,
    a_model_arrives_by_stick,
    other_sticks_get_nothing,
    data_is_collected,
    so_it_is_on_exfat_in_a_second_partition,
    the_office_retrains_on_the_export,
    a_stick_left_in_the_port_does_not_undo_a_rollback,
    the_watchdog_ends_a_hang,
    a_failed_upgrade_leaves_the_old_release_running,
    an_upgrade_keeps_config_data_and_models,
    a_serial_adapter_works_inside_the_sandbox,
    removal_keeps_the_data,
    a_power_cut_during_that_upgrade_would_have_left_the_old_release,
)
UPGRADE_CHAPTERS = (
    install_and_commission,
    a_model_arrives_by_stick,
    the_office_gets_this_release,
    a_failed_upgrade_leaves_the_old_release_running,
    an_upgrade_keeps_config_data_and_models,
    the_database_is_migrated_with_the_trial_in_it,
    the_office_retrains_on_the_export,
    a_power_cut_during_that_upgrade_would_have_left_the_old_release,
)
