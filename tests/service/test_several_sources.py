"""A machine that is more than one device, or that has no chainage signal."""

import time

import numpy as np
import pytest
from click.testing import CliRunner

import trainer
from edge_runtime.cli import main
from edge_runtime.service.gathering import Gatherer
from edge_runtime.site.config import load_site
from edge_runtime.sources.rows import Codec
from tests.support.plc import CHANNELS, MockPlc, free_url
from tests.support.recording import record
from tests.support.runs import short_drive, stored_metres, stored_rows
from tests.support.service import RunningService, service_site, wait_until

# Thrust is worked out from two pressures, and the chainage comes from guidance.
TWO_DEVICES = """\
name,role,unit,address,type,source,formula
time,time,s,0,uint32,,
chainage,chainage,m,0,float64,Guidance,
stroke,stroke,mm,6,float32,,
thrust,thrust,kN,,,,({upper} + {lower}) * 50
torque,torque,kNm,10,float32,plc,
rpm,rpm,rpm,12,float32,,
speed,speed,mm/min,14,float32,,
upper,ignore,bar,16,float32,,
lower,ignore,bar,18,float32,,
beat,heartbeat,,4,uint16,guidance,
"""


def two_devices(folder, **plc):
    guidance = f"url = '{free_url()}'\naddressing = 'zero-based'\npoll_interval_s = 0.01\n"
    path = service_site(folder, TWO_DEVICES, f"[sources.guidance]\n{guidance}timeout_s = 5", **plc)
    time_s, values = short_drive(length_m=2.3)
    more = [values[:, 3] / 125, values[:, 3] * 3 / 250, np.full(len(values), np.nan)]
    return load_site(path), time_s, np.column_stack([values, *more])


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)))


def test_the_service_makes_metres_from_two_devices_and_a_formula(tmp_path):
    (site, time_s, values), state = two_devices(tmp_path / "site"), tmp_path / "state"
    with MockPlc(site, values, time_s), RunningService(site.path, state) as service:
        service.wait_for_samples(len(values))
        assert service.wait_for_event("source_live").details == {"source": "guidance"}
    stored = stored_rows(state, site)[2][: len(values)]
    np.testing.assert_allclose(stored[:, 3], values[:, 3], rtol=1e-6)
    assert np.nanmedian(abs(stored[:, 1] - values[:, 1])) < 0.05
    first, *_ = (shown.metre.stretch for shown in stored_metres(state))
    assert first.core[0] == pytest.approx(15_000, rel=0.01)
    assert 100 <= first.from_m < 100.1


def test_a_source_that_is_dead_slow_or_frozen_costs_only_its_own_channels(tmp_path):
    site, _, values = two_devices(tmp_path)
    codec, gatherer = Codec(site.channels), Gatherer(site, tmp_path, "")

    def lacks(*names):
        began_s = time.monotonic()
        rows = [codec.decode(row)[0] for row, _ in gatherer.poll()]
        assert time.monotonic() - began_s < 4
        unread = [[c.name for c, v in zip(site.channels, r, strict=True) if v != v] for r in rows]
        return unread == [list(names)] and gatherer.stale(time.monotonic()) == names

    with MockPlc(site, np.tile(values, (9, 1))) as plc:
        (guidance,) = plc._further
        answering = guidance._open_session
        last = answering()
        frozen = {}
        gatherer.start()
        for session in (
            None,
            lambda place: time.sleep(4.5),
            lambda place: frozen.setdefault(place, last(place)),
        ):
            wait_until(lacks)
            guidance.stop()
            if session:
                guidance._open_session = lambda session=session: session
                guidance.start()
                time.sleep(0.1)
            wait_until(lambda: lacks("chainage", "beat"))
            guidance.stop()
            guidance._open_session = answering
            guidance.start()

        wait_until(lacks)
        plc._server.stop()
        wait_until(
            lambda: lacks("time", "stroke", "thrust", "torque", "rpm", "speed", "upper", "lower")
        )
        gatherer.close()


def test_a_lost_source_is_named_with_its_own_keys(tmp_path):
    site, time_s, values = two_devices(tmp_path)
    gatherer = Gatherer(site, tmp_path, "")
    with MockPlc(site, values, time_s) as plc:
        plc._further[0].stop()
        gatherer.start()
        (lost,) = wait_until(lambda: list(gatherer.news(time.monotonic())))
        gatherer.close()
        probed = run("probe", "--site", site.path).stdout
    assert (lost.code, gatherer.notices) == ("source_lost", (lost,))
    assert "sources.guidance.url" in lost.text and "sources.guidance.url" in probed
    states = {
        line[67:].split("  ")[-1].strip(): line[65:77].strip() for line in probed.splitlines()
    }
    assert (states["chainage (chainage)"], states["thrust (thrust)"]) == ("NO LINK", "ok")
    assert "[sources.guidance]" in run("check", "--site", site.path).stdout


def test_with_no_chainage_signal_the_stroke_counts_on_from_each_entry(tmp_path):
    channels = CHANNELS.replace("chainage,chainage,m", "unused,ignore,m")
    site, state = load_site(service_site(tmp_path / "site", channels)), tmp_path / "state"
    time_s, values = short_drive(length_m=4.3)
    entered = run("chainage", "K53+200.5", "--site", site.path, "--state", state)
    assert "entered as 53200.5 m" in entered.stdout
    record(site, state, time_s[:600], values[:600])
    assert [shown.metre.stretch.from_m for shown in stored_metres(state)] == [53200, 53201]

    with RunningService(site.path, state) as service:
        service.command("chainage", "5330")
        service.api("chainage", {"chainage_m": 53300})  # put right in the cab, and then killed
    record(site, state, time_s[600:], values[600:])
    metres = [shown.metre.stretch for shown in stored_metres(state)]
    assert [round(metre.from_m) for metre in metres[2:]] == [53202, 53300, 53301]
    assert sum(metre.covered_m for metre in metres) == pytest.approx(4.2, abs=0.15)


@pytest.mark.parametrize(
    ("role", "chainage", "words"),
    [("chainage", "-5", "comes from the channel"), ("", "53,207", "is not a chainage")],
)
def test_a_chainage_that_cannot_be_entered_changes_nothing(tmp_path, role, chainage, words):
    path = service_site(tmp_path, CHANNELS.replace("chainage,chainage", f"chainage,{role}"))
    result = run("chainage", chainage, "--site", path, "--state", tmp_path / "state")
    assert (result.exit_code, words in result.stderr) == (1, True)
    assert not (tmp_path / "state").exists()


def write_log(path, site, time_s, values, names):
    columns = [[channel.name for channel in site.channels].index(name) for name in names]
    stamps = np.datetime_as_string(time_s.astype("datetime64[s]"))
    rows = (
        ",".join([stamp, *map(repr, row)])
        for stamp, row in zip(stamps, values[:, columns].tolist(), strict=True)
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join([",".join(["time", *names]), *rows, ""]))


LOADS = ["stroke", "torque", "rpm", "speed", "upper", "lower"]


def test_two_logs_and_a_formula_give_the_same_metres_on_the_machine_as_in_the_office(tmp_path):
    site, time_s, values = two_devices(tmp_path / "unused")
    loads, guidance = tmp_path / "logs" / "plc", tmp_path / "logs" / "guidance"
    write_log(loads / "day.csv", site, time_s, values, LOADS)
    write_log(guidance / "day.csv", site, time_s[::3], values[::3], ["chainage"])
    more = f"[sources.guidance]\nurl = 'file://{guidance}'\n"
    channels = TWO_DEVICES.partition("beat,")[0]
    path = service_site(tmp_path / "site", channels, more, url=f"file://{loads}", poll_interval_s=1)
    with RunningService(path, tmp_path / "state") as service:
        service.wait_for_samples(len(values))
    live = [shown.metre.stretch for shown in stored_metres(tmp_path / "state")]
    office = trainer.metres(tmp_path / "logs", site=path).head(len(live))
    assert [metre.from_m for metre in live] == office["from_m"].to_list() == [100, 101]
    assert [metre.core[0] for metre in live] == pytest.approx(office["thrust_kn"], rel=1e-6)


@pytest.mark.parametrize("outage", ["restart", "share"])
def test_a_backlog_of_two_logs_is_joined_whole(tmp_path, outage):
    site, time_s, values = two_devices(tmp_path / "unused")
    share, away = tmp_path / "share", tmp_path / "away"
    more = f"[sources.guidance]\nurl = 'file://{share}/guidance'\ntimeout_s = 10\n"
    channels = TWO_DEVICES.partition("beat,")[0]
    both = load_site(service_site(tmp_path / "site", channels, more, url=f"file://{share}/plc"))
    rows = []

    def write(folder, first, end):
        part, name = slice(first, end), f"{first}.csv"
        write_log(folder / "plc" / name, site, time_s[part], values[part], LOADS)
        write_log(
            folder / "guidance" / name, site, time_s[part][::3], values[part][::3], ["chainage"]
        )

    def gather(count):
        wait_until(lambda: rows.extend(row for row, _ in gatherer.poll()) or len(rows) >= count)

    write(share, 0, 100)
    gatherer = Gatherer(both, tmp_path, "")
    gatherer.start()
    gather(100)
    share.rename(away)
    wait_until(lambda: gatherer.poll() or gatherer.lead.health.state(time.monotonic()) == "quiet")
    write(away, 100, 200), write(away, 200, 300)
    away.rename(share)
    if outage == "restart":
        gatherer.close()
        gatherer = Gatherer(both, tmp_path, gatherer.bookmark)
        gatherer.start()
    gather(300)
    gatherer.close()
    chainages_m = Codec(both.channels).decode(b"".join(rows))[:, 1]
    np.testing.assert_allclose(chainages_m, values[:300, 1], atol=0.01)
