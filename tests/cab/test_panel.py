import contextlib
import itertools
import math
import re
import socket
import struct
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from edge_runtime.cab import panel, registers
from edge_runtime.cab.panel import PanelServer
from edge_runtime.cab.present import present
from edge_runtime.common.errors import UserError
from edge_runtime.live.state import LiveState
from edge_runtime.live.validity import Condition
from edge_runtime.site.sections import Panel
from tests.support.cab import SCENES, SERIAL, estimate_of, mbpoll, read_panel, site_of

NO_CODE, NO_NUMBER = 65535, -2147483647


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=20)


def exchange(link, request, unit=1):
    link.sendall(struct.pack(">HHHB", 7, 0, len(request) + 1, unit) + request)
    transaction, _, length, answered = struct.unpack(">HHHB", link.recv(7, socket.MSG_WAITALL))
    assert (transaction, answered) == (7, unit)
    return link.recv(length - 1, socket.MSG_WAITALL)


def read_all(link):
    return exchange(link, bytes.fromhex("03 0000 0064"))[2:]


def test_the_map_is_as_documented(cab):
    codes = list(read_panel(cab.panel.port, 0, 20).values())
    assert codes[1:16] == [1, 1, 0b111_1111, 0, 5, 2, 0, 0, 0, 0, 3, 72, 2, 28, 0]
    assert int.from_bytes(struct.pack(">4H", *codes[16:])) == SERIAL
    numbers = [value / 100 for value in read_panel(cab.panel.port, 20, 21, "4:int").values()]
    assert numbers[:10] == [12060.37, 118, 95, 148, 4.2, 3.0, 5.9, 50, 45, 56]
    assert numbers[10:] == [15000, 2400, 6.5, 50, 7.69, 34.8, 312, 40, 0.51, 4, 1]


def test_every_condition_has_its_own_documented_code():
    doc = (Path(__file__).parents[2] / "docs/registers.md").read_text(encoding="utf-8")
    documented = {name: int(code) for code, name in re.findall(r"\| (\d+) \| `(\w+)` \|", doc)}
    assert documented == {held.value: registers.CONDITION_CODES[held] for held in Condition}
    assert len(set(documented.values())) == len(Condition)


@pytest.mark.parametrize("scene", ["connecting", "no_plc", "frozen", "channel_fault", "hung"])
def test_invalid_is_never_zero(cab, scene):
    cab.enter(scene)
    codes = read_panel(cab.panel.port, 0, 100)
    assert (codes[2], codes[3]) == (registers.CONDITION_CODES[Condition(scene)], 0)
    assert {codes[at] for at in (5, 6, 7, 8, 9, 11, 12, 13, 14, 15)} == {NO_CODE}
    assert 0 not in [codes[at] for at in range(20, 100)]
    assert set(read_panel(cab.panel.port, 20, 40, "4:int").values()) == {NO_NUMBER}


@pytest.mark.parametrize(
    ("scene", "valid", "warnings", "faults"),
    [
        ("weak", 0b111_1111, [1, 0, 0], 0),
        ("high_friction", 0b101_1011, [0, 1, 0], 0),
        ("unfamiliar", 0b11, [0, 0, 1], 0),
        ("no_model", 0b11, [0, 0, NO_CODE], 0),
        ("everything", 0b11, [1, 1, 1], 0b1111),
    ],
)
def test_validity_and_warnings(cab, scene, valid, warnings, faults):
    cab.enter(scene)
    codes = read_panel(cab.panel.port, 0, 12)
    assert (codes[3], [codes[7], codes[8], codes[9]], codes[10]) == (valid, warnings, faults)
    has_ucs = read_panel(cab.panel.port, 22, 1, "4:int")[22] != NO_NUMBER
    assert has_ucs == bool(valid & 0b100)


def test_a_position_fault_withdraws_the_chainage_alone(cab):
    cab.enter("position_fault")
    assert read_panel(cab.panel.port, 2, 2) == {2: 13, 3: 0b111_1111}
    assert read_panel(cab.panel.port, 20, 2, "4:int") == {20: NO_NUMBER, 22: 11800}
    cab.set(**SCENES["weak"])
    codes = read_panel(cab.panel.port, 0, 20)
    assert (codes[2], codes[7], codes[14]) == (10, 1, 94)


def test_the_heartbeat_rises_each_second_and_stops_with_the_loop(cab):
    def beats(seconds):
        with connect(cab.panel.port) as link:
            began_s = time.monotonic()
            first = int.from_bytes(read_all(link)[:2])
            time.sleep(seconds)
            return int.from_bytes(read_all(link)[:2]) - first, time.monotonic() - began_s

    cab.enter("no_plc")
    risen, took_s = beats(2.05)
    assert 2 <= risen <= math.ceil(took_s)
    cab.enter("hung")
    assert beats(1.05)[0] == 0


def test_any_unit_id_is_answered_from_both_register_tables(cab):
    with connect(cab.panel.port) as link:
        for unit, function in itertools.product((0, 1, 17, 255), (3, 4)):
            assert exchange(link, bytes([function, 0, 1, 0, 1]), unit) == bytes([function, 2, 0, 1])


def test_writes_are_refused(cab):
    for kind, values in (("4", ["9"]), ("4", ["9", "9"]), ("0", ["1"]), ("0", ["1", "1"])):
        done = mbpoll(cab.panel.port, "-t", kind, "-r", "1", write=values)
        assert "Illegal function" in done.stderr
    assert read_panel(cab.panel.port, 1, 2) == {1: 1, 2: 1}


@pytest.mark.parametrize(
    ("request_hex", "reply_hex"),
    [
        ("03 0063 0002", "83 02"),
        ("03 0000 0000", "83 03"),
        ("03 0000 007e", "83 03"),
        ("03 00", "83 03"),
        ("17 0000 0001 0000 0001 02 0009", "97 01"),
        ("16 0000 0000 ffff", "96 01"),
    ],
)
def test_a_bad_request_gets_its_exception(cab, request_hex, reply_hex):
    with connect(cab.panel.port) as link:
        assert exchange(link, bytes.fromhex(request_hex)) == bytes.fromhex(reply_hex)


def test_the_values_of_one_read_belong_to_one_moment(cab):
    states = []
    for scene in ("harder", "softer"):
        states.append(replace(cab.live(), **SCENES[scene], published_at_s=1e12, sample_at_s=1e12))
    whole = {registers.encode(present(state, cab.site.plc, 0), 1)[2:] for state in states}
    turns = itertools.cycle(states)
    server = PanelServer(cab.site, cab.folder, lambda: next(turns))
    server.start()
    with connect(server.port) as link:
        assert {read_all(link)[2:] for _ in range(10)} == whole
    server.stop()


def test_dead_and_garbled_connections_lock_nobody_out(cab):
    with contextlib.ExitStack() as stack:
        idle = [
            stack.enter_context(connect(cab.panel.port)) for _ in range(panel.MOST_CONNECTIONS + 3)
        ]
        idle[-1].sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert idle[-1].recv(1) == idle[0].recv(1) == b""
        assert read_panel(cab.panel.port, 1, 1) == {1: 1}


def test_a_port_in_use_is_a_clear_error(cab):
    site = replace(site_of(), panel=Panel(f"127.0.0.1:{cab.panel.port}"))
    with pytest.raises(UserError, match=rf"panel.listen.*{cab.panel.port}.*already in use"):
        PanelServer(site, cab.folder, cab.live)


@given(st.floats(), st.floats(0, 1e9), st.text(max_size=3))
def test_any_value_fits_the_map_or_is_marked_invalid(chainage_m, age_s, rock_class):
    live = LiveState(
        published_at_s=age_s,
        sample_at_s=0.0,
        link="live",
        phase=registers.Phase.STEADY,
        chainage_m=chainage_m,
        provisional=SCENES["weak"]["provisional"],
        estimate=estimate_of(rock_class=rock_class),
    )
    data = registers.encode(present(live, site_of().plc, age_s), 1)
    assert len(data) == 2 * registers.REGISTERS
    (sent,) = struct.unpack_from(">i", data, 40)
    assert sent == NO_NUMBER or sent / 100 == pytest.approx(chainage_m, abs=0.0051)
