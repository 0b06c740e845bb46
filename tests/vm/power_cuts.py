"""Record one log twice, once undisturbed and once with 20 power cuts, and compare."""

import base64
import io
import random
import tarfile
import threading
import time

import numpy as np

from edge_runtime.models.keys import load_signing_key
from edge_runtime.site.config import load_site
from edge_runtime.sources.rows import Codec
from edge_runtime.store import connection, raw, reading
from tests.support.bundles import write_small_bundle
from tests.support.plc import free_port
from tests.vm import commissioning as page
from tests.vm.commissioning import say, stored_samples, wait_for_recording
from tests.vm.guest import Guest, wait_for
from tests.vm.image import build_image
from tests.vm.small_site import scripted_log, write_small_site

CUTS = 20
MOST_LOST_S = 5
METRES = "SELECT * FROM metres ORDER BY drive, number"
POLL_EVERY = "sed -i 's/^poll_interval_s.*/poll_interval_s = {}/' /etc/tbm-edge/site.toml"
MODELS = "/var/lib/tbm-edge/models"


def cut_power(work, folder):
    image, site_path = build_image(work), write_small_site(folder / "site")
    site, (time_s, values) = load_site(site_path), scripted_log(strokes=40)
    installed = folder / "installed/disk.qcow2"
    if not installed.exists():
        install(image, folder, site)
    cuts_done = threading.Event()

    def until_the_cuts_are_done():
        for first in range(0, len(time_s), 100):
            if not cuts_done.is_set():
                yield time_s[first : first + 100], values[first : first + 100]

    plc, port = page.plc_for(site_path, until_the_cuts_are_done())
    with Guest(image, folder / "ready", port, installed) as ready:
        ready.power_on()
        ready.run(f"systemctl stop tbm-edge; {POLL_EVERY.format(site.plc.poll_interval_s)}")
        ready.run("tbm-edge model install /root/0.tbmmodel; sync")

    with plc, Guest(image, folder / "cut", port, ready.disk) as guest:
        guest.power_on()
        cutter = Cutter(guest, plc)
        for number in range(1, CUTS + 1):
            cutter.cut(number)
        wait_for_recording(guest)
        assert not plc.finished.is_set(), "the log ended before the last cut"
        cuts_done.set()
        disturbed = GuestRecording(guest, plc, site)

    say(f"The same {plc.rows_served} rows, undisturbed")
    log = time_s[: plc.rows_served], values[: plc.rows_served]
    plc, port = page.plc_for(site_path, [log])
    with Guest(image, folder / "undisturbed", port, ready.disk) as guest:
        guest.power_on()
        guest.run(f"systemctl stop tbm-edge; {POLL_EVERY.format(0.002)}")
        with plc:
            guest.run("systemctl start tbm-edge")
            undisturbed = GuestRecording(guest, plc, site)
    assert np.array_equal(undisturbed.times_s, log[0])
    assert disturbed.notes == cutter.notes
    compare(disturbed, undisturbed)


def install(image, folder, site):
    page.build_kit(folder)
    key = load_signing_key(folder / "keys/site.key")
    for serial in range(CUTS + 1):
        write_small_bundle(folder / f"kit/{serial}.tbmmodel", site, key, serial)
    with Guest(image, folder / "installed", free_port()) as guest:
        guest.power_on()
        stick = page.kit_stick(folder, folder / "kit")
        page.install(guest, stick, then="cp /mnt/kit/*.tbmmodel /root; sync")


class Cutter:
    def __init__(self, guest, plc):
        self._guest, self._plc, self._random = guest, plc, random.Random(7)
        self._serial = 0
        self.notes = []  # those that the cab confirmed

    def cut(self, number):
        guest = self._guest
        wait_for_recording(guest)
        moments = (
            self._at_a_random_row,
            self._as_a_metre_ends,
            self._as_a_note_is_confirmed,
            self._at_a_random_row,
            self._as_a_model_is_stored if number % 10 else self._as_an_install_is_confirmed,
        )
        moment = moments[(number - 1) % len(moments)]
        may_run = moment(number) or {self._serial}
        metres = guest.sql(METRES)
        guest.cut_power()
        say(f"Cut {number}{moment.__name__.replace('_', ' ')}, at row {self._plc.rows_served}")
        guest.power_on()
        serial = wait_for("a model", lambda: (guest.api("now") or {}).get("model"))
        self._serial = int(serial)
        assert self._serial in may_run
        assert guest.sql(METRES)[: len(metres)] == metres
        assert guest.run("systemctl show -P NRestarts tbm-edge") == "0"

    def _at_a_random_row(self, number):
        row = self._plc.rows_served + self._random.randrange(40)
        wait_for("the row", lambda: self._plc.rows_served >= row, pause_s=0.005)

    def _as_a_metre_ends(self, number):
        count = len(self._guest.sql(METRES))
        wait_for("a metre", lambda: len(self._guest.sql(METRES)) > count, pause_s=0.5)

    def _as_a_note_is_confirmed(self, number):
        chainage_m = wait_for("a chainage", lambda: self._guest.api("now")["chainage_m"])
        note = {"kind": "remark", "from_m": chainage_m, "text": f"before cut {number}"}
        assert self._guest.api("notes", note)
        self.notes.append(note["text"])

    def _as_a_model_is_stored(self, number):
        self._guest.run(
            f"tbm-edge model install /root/{number}.tbmmodel > /dev/null 2>&1 &\n"
            f"until set -- {MODELS}/{number}-*; [ -e $1 ]; do sleep 0.2; done"
        )
        return {self._serial, number}

    def _as_an_install_is_confirmed(self, number):
        self._guest.run(f"tbm-edge model install /root/{number}.tbmmodel")
        return {number}


class GuestRecording:
    """What the guest holds once the log has ended."""

    def __init__(self, guest, plc, site):
        assert plc.finished.wait(3600)
        count = None
        while count != (count := stored_samples(guest)):
            time.sleep(10)
        guest.run("systemctl stop tbm-edge")
        archive = base64.b64decode(guest.run("tar -C /var/lib -cz tbm-edge | base64"))
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(guest.folder, filter="data")
        with connection.connect(guest.folder / "tbm-edge") as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            row_bytes = Codec(site.channels).row_bytes
            self.times_s = np.concatenate([r.samples(row_bytes)[0] for r in raw.runs_from(db, 0)])
            self.metres = list(reading.metres(db, reading.current_drive(db)))
            self.notes = [note.text for note in reading.notes(db)]


def compare(disturbed, undisturbed):
    lost_s = (
        np.diff([undisturbed.times_s[0] - 1, *disturbed.times_s, undisturbed.times_s[-1] + 1]) - 1
    )
    assert lost_s.min() == 0, "samples were doubled or reordered"
    assert np.count_nonzero(lost_s) <= CUTS
    assert lost_s.max() <= MOST_LOST_S, lost_s[lost_s > 0]
    assert sum(shown.metre.stretch.complete for shown in undisturbed.metres) >= 3
    worst = 0.0
    for found, expected in zip(disturbed.metres, undisturbed.metres, strict=True):
        assert found.estimate is not None
        ours, theirs = found.metre.stretch, expected.metre.stretch
        assert ours.complete == theirs.complete
        assert np.allclose(
            [ours.from_m, ours.to_m], [theirs.from_m, theirs.to_m], rtol=0, atol=0.01
        )
        worst = max(worst, np.abs(ours.core / theirs.core - 1).max())
        assert worst < 0.005
    say(
        f"{len(disturbed.metres)} metres and {len(disturbed.notes)} notes, none lost or doubled. "
        f"Means differ by {worst:.3%} at most. {lost_s.sum():.0f} s of samples were lost in "
        f"{CUTS} cuts, {lost_s.max():.0f} s at most in one."
    )
