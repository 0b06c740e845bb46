"""Modbus as devices, gateways and serial lines really speak it."""

import itertools
import random
import struct
import time

import pytest

from edge_runtime.sources.poller import RETRY_IGNORED_S, RETRY_REFUSED_S
from tests.support.frames import FrameServer, crc, registers_reply
from tests.support.plc import polled_values, serial_cable

# The first three requests have replies of one length, and the last has that of a spacer.
ADDRESSES = [0, 100, 200, 300, 301]
VALUES = [1000 + at for at in ADDRESSES]


def registers_at(addresses):
    return "name,address,type\n" + "".join(f"r{at},{at},uint16\n" for at in addresses)


def rows_of(poller, polls):
    rows = (poller.poll().rows for _ in range(polls))
    return [poller.codec.decode(row)[0].tolist() for row in rows if row]


def settle(poller):
    for _ in range(40):
        if poller.poll().rows and not poller.searching:
            return rows_of(poller, 2)
    pytest.fail("the search never ended")


@pytest.fixture
def rtu():
    with FrameServer("rtu-over-tcp") as server:
        yield server


@pytest.fixture(params=["tcp", "rtu-over-tcp"])
def server(request):
    with FrameServer(request.param) as server:
        yield server


def stray_like(frame):
    body = frame[:3] + b"\x55" * (len(frame) - 5)
    return body + crc(body)


# From this reply and the one before it: the frames that are sent.
MISDEEDS = {
    "repeats at once": lambda frame, before: [frame + frame],
    "repeats later": lambda frame, before: [frame, frame],
    "repeats before the next": lambda frame, before: [before, frame],
    "repeats after the next": lambda frame, before: [frame, before],
    "repeats in place of the next": lambda frame, before: [before],
    "a stray first": lambda frame, before: [stray_like(frame), frame],
    "a stray after": lambda frame, before: [frame, stray_like(frame)],
}


@pytest.mark.parametrize("addresses", [ADDRESSES, [0]])
@pytest.mark.parametrize("misdeed", MISDEEDS)
def test_a_repeated_or_stray_reply_is_never_a_value(open_poller, rtu, misdeed, addresses):
    sent = [b""]

    def deliver(frame):
        is_due = len(sent) % 11 == 0
        for piece in MISDEEDS[misdeed](frame, sent[-1]) if is_due else [frame]:
            yield piece
            time.sleep(0.003 * is_due)
        sent.append(frame)

    rtu.deliver = deliver
    rows = rows_of(open_poller(registers_at(addresses), url=rtu.url, timeout_s=0.15), 22)
    assert rows == [[1000 + at for at in addresses]] * len(rows) != []


@pytest.mark.parametrize("misdeed", list(MISDEEDS)[:3])
def test_a_device_that_repeats_every_reply_loses_no_poll(open_poller, rtu, misdeed):
    sent = [b""]
    rtu.deliver = lambda frame: sent.append(frame) or MISDEEDS[misdeed](frame, sent[-2])
    assert rows_of(open_poller(registers_at(ADDRESSES), url=rtu.url), 10) == [VALUES] * 10


@pytest.mark.parametrize("noise", [b"\0", b"\xff", b"echo", b"\0echo\xff"])
def test_a_leading_byte_or_an_echo_is_passed_over_for_every_unit(open_poller, rtu, noise):
    rtu.deliver = lambda frame: [noise.replace(b"echo", rtu.frames[-1]), frame]
    for unit in (1, 2, 3, 4, 5, 6, 15, 16, 23, 43, 129, 131, 247, 255):
        poller = open_poller(registers_at([0, 512, 513]), url=rtu.url, device_id=unit)
        assert rows_of(poller, 2) == [[1000, 1512, 1513]] * 2
        poller.close()


def test_an_echo_that_looks_like_the_reply_is_not_taken_for_it(open_poller, rtu):
    rtu.answer = lambda code, start, count: bytes([code, n := (count + 7) // 8]) + b"\xff" * n
    rtu.deliver = lambda frame: [rtu.frames[-1], frame]
    coils = "name,address,table\n" + "".join(f"c{n},{768 + n},coil\n" for n in range(24))
    assert polled_values(open_poller(coils, url=rtu.url)) == [1] * 24


def test_a_device_that_ignores_spacers_is_still_read(open_poller, rtu):
    rtu.answer = lambda *asked: registers_reply(*asked) if asked[2] == 1 else None
    poller = open_poller(registers_at([0, 100]), url=rtu.url, timeout_s=0.3)
    assert rows_of(poller, 4)[-2:] == [[1000, 1100]] * 2


def ignoring(absent, reply):
    def answer(code, start, count):
        is_hit = any(start <= at < start + count for at in absent)
        return reply if is_hit else registers_reply(code, start, count)

    return answer


@pytest.mark.parametrize("reply", [None, b"\x83\x0b"], ids=["silence", "exception 0B"])
@pytest.mark.parametrize("absent", [[0], [5, 103]])
def test_an_ignored_address_costs_only_its_channel(open_poller, server, clock, reply, absent):
    addresses = [*range(8), *range(100, 104)]
    server.answer = ignoring(absent, reply)
    poller = open_poller(registers_at(addresses), url=server.url, timeout_s=0.4)
    settle(poller)
    assert polled_values(poller) == [None if at in absent else 1000 + at for at in addresses]
    assert poller.refused == tuple(f"r{at}" for at in absent)

    server.answer, clock[0] = registers_reply, clock[0] + RETRY_IGNORED_S
    settle(poller)
    assert (polled_values(poller), poller.refused) == ([1000 + at for at in addresses], ())


def test_asking_again_for_an_ignored_address_is_rare_and_brief(open_poller, server, clock):
    server.answer = ignoring([1], b"\x83\x0b")
    poller = open_poller(registers_at([0, 1, 2]), url=server.url, timeout_s=10)
    poller.poll()
    settle(poller)
    rows_of(poller, 2)
    server.answer = ignoring([1], None)
    server.requests.clear()
    began_s, clock[0] = time.monotonic(), clock[0] + RETRY_IGNORED_S
    assert len(rows_of(poller, 1)) == 1
    assert server.requests.count((3, 1, 1)) == 1
    assert time.monotonic() - began_s < 5


def test_a_dead_device_or_one_lost_frame_blames_no_channel(open_poller, server):
    poller = open_poller(registers_at(range(8)), url=server.url, timeout_s=0.2)
    for lost_polls in (1, 4):
        assert polled_values(poller) == list(range(1000, 1008))
        server.answer = lambda *asked: None
        assert {poller.poll().fault.code for _ in range(lost_polls)} == {"plc_no_reply"}
        server.answer = registers_reply
    assert (polled_values(poller), poller.refused) == (list(range(1000, 1008)), ())


def test_a_busy_device_is_asked_again(open_poller, server):
    chance = random.Random(3)
    server.answer = lambda *asked: (
        b"\x83\x06" if chance.random() < 1 / 3 else registers_reply(*asked)
    )
    assert rows_of(open_poller(registers_at(ADDRESSES), url=server.url), 20) == [VALUES] * 20


def test_a_plan_that_one_refusal_split_heals(open_poller, clock):
    with FrameServer() as server:
        refusals = itertools.chain([b"\x83\x04"], itertools.repeat(None))
        server.answer = lambda *asked: next(refusals) or registers_reply(*asked)
        poller = open_poller(registers_at(range(8)), url=server.url)
        assert rows_of(poller, 2) == [list(range(1000, 1008))] * 2
        assert server.requests[-2:] == [(3, 0, 4), (3, 4, 4)]
        clock[0] += RETRY_REFUSED_S
        poller.poll()
        server.requests.clear()
        poller.poll()
        assert server.requests == [(3, 0, 8)]


def test_a_device_that_hangs_up_after_each_reply_loses_no_poll(open_poller, server):
    server.closes_after_reply = True
    assert rows_of(open_poller(registers_at(ADDRESSES), url=server.url), 10) == [VALUES] * 10


def with_crc(body):
    return body + crc(body)


@pytest.mark.parametrize(
    ("scheme", "spoil", "words"),
    [
        ("tcp", lambda f: f[:6] + b"\xff" + f[7:], "set plc.device_id = 255"),
        ("tcp", lambda f: b"\0\0" + f[2:], "transaction number 0, not 1"),
        ("tcp", lambda f: f[:2] + b"\0\x01" + f[4:], "protocol number 1"),
        ("tcp", lambda f: f[:4] + struct.pack(">H", 99) + f[6:], "header's length"),
        ("tcp", lambda f: with_crc(f[6:]), "rtu-over-tcp://"),
        ("rtu-over-tcp", lambda f: with_crc(b"\x09" + f[1:-2]), "set plc.device_id = 9"),
        ("rtu-over-tcp", lambda f: f[:-1] + bytes([f[-1] ^ 1]), "garbled"),
    ],
)
def test_a_reply_that_is_refused_for_its_header_says_why(open_poller, scheme, spoil, words):
    with FrameServer(scheme) as server:
        server.deliver = lambda frame: [spoil(frame)]
        fault = open_poller(registers_at([0]), url=server.url, timeout_s=0.3).poll().fault
    assert words in fault.text


def test_a_silent_serial_line_suggests_even_parity(open_poller, tmp_path):
    with serial_cable(tmp_path) as (near, _):
        fault = open_poller(registers_at([0]), url=f"rtu://{near}", timeout_s=0.05).poll().fault
    assert "parity=E" in fault.text


def test_a_poll_is_given_up_before_the_watchdog_would_bite(open_poller, server, clock):
    def slow_answer(*asked):
        clock[0] += 4.5
        return registers_reply(*asked)

    server.answer, began_s = slow_answer, clock[0]
    poller = open_poller(registers_at(range(0, 2000, 100)), url=server.url)
    assert poller.poll().fault.code == "plc_slow"
    assert clock[0] - began_s < 30
