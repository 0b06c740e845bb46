"""The client against hand-written frames."""

import random
import time

import pytest

from tests.support.frames import FrameServer, registers_reply
from tests.support.plc import free_url, polled_values

# Two requests with replies of the same length, which only their order tells apart.
CHANNELS = "name,address,type\na,0,uint16\nb,100,uint16\n"
VALUES = [1000, 1100]


@pytest.fixture(params=["tcp", "rtu-over-tcp"])
def server(request):
    with FrameServer(request.param) as server:
        yield server


def next_row(poller):
    """The first row that comes, however many polls are lost before it."""
    for _ in range(50):
        if row := poller.poll().rows:
            return poller.codec.decode(row)[0].tolist()
    pytest.fail("polling never resumed")


@pytest.mark.parametrize(
    ("scheme", "frame"),
    [("tcp", "0001 0000 0006 11 03 006b 0003"), ("rtu-over-tcp", "11 03 006b 0003 7687")],
)
def test_a_request_is_the_frame_that_the_specification_gives(open_poller, scheme, frame):
    channels = "name,address,type\na,40108,uint16\nb,40110,uint16\n"
    with FrameServer(scheme) as server:
        poller = open_poller(channels, url=server.url, addressing="4xxxx", device_id=17)
        assert polled_values(poller) == [1107, 1109]
    assert server.frames[0] == bytes.fromhex(frame)


def test_a_reply_may_come_a_byte_at_a_time(open_poller, server):
    def dribble(frame):
        for octet in frame:
            time.sleep(0.001)
            yield bytes([octet])

    server.deliver = dribble
    assert polled_values(open_poller(CHANNELS, url=server.url)) == VALUES


@pytest.mark.parametrize(
    ("pdu", "code"),
    [
        ("03 00", "plc_bad_reply"),
        ("03 04 0001 0002", "plc_bad_reply"),
        ("04 02 0001", "plc_bad_reply"),
        ("06 0001 0002", "plc_bad_reply"),
        ("84 02", "plc_bad_reply"),
        ("83 06", "plc_busy"),
        ("83 0b", "plc_busy"),
    ],
)
def test_a_wrong_reply_loses_the_whole_poll(open_poller, server, pdu, code):
    poller = open_poller(CHANNELS, url=server.url, timeout_s=5 if code == "plc_busy" else 0.4)
    server.answer = lambda *asked: bytes.fromhex(pdu) if asked[1] else registers_reply(*asked)
    reading = poller.poll()
    assert (reading.rows, reading.fault.code, poller.refused) == (b"", code, ())
    assert "holding 100" in reading.fault.text
    server.answer = registers_reply
    assert polled_values(poller) == VALUES


@pytest.mark.parametrize("requests_lost_meanwhile", [True, False])
@pytest.mark.parametrize("late_by_requests", [1, 2, 3, 5])
@pytest.mark.parametrize("slow_request", [2, 3])
def test_a_late_reply_never_lands_in_another_channel(
    open_poller, server, slow_request, late_by_requests, requests_lost_meanwhile
):
    """As from a gateway, which passes a slow device's reply to whoever is connected by then."""
    queue = []

    def deliver(frame):
        since_slow_request = len(server.frames) - slow_request
        if not (requests_lost_meanwhile and 0 < since_slow_request <= late_by_requests):
            queue.append(frame)
        is_busy = 0 <= since_slow_request < late_by_requests
        while queue and not is_busy:
            yield queue.pop(0)
            time.sleep(0.02)

    server.deliver = deliver
    poller = open_poller(CHANNELS, url=server.url, timeout_s=0.15)
    assert [next_row(poller) for _ in range(3)] == [VALUES] * 3


def test_garbage_gives_no_row_and_no_exception(open_poller, server):
    noise = random.Random(1)
    poller = open_poller(CHANNELS, url=server.url, timeout_s=0.05)
    server.deliver = lambda frame: [frame[: noise.randrange(8)] + noise.randbytes(300)]
    assert [poller.poll().rows for _ in range(8)] == [b""] * 8
    server.deliver = lambda frame: [frame]
    assert next_row(poller) == VALUES


def test_a_silent_plc_is_asked_once_a_poll(open_poller, server):
    server.deliver = lambda frame: []
    reading = open_poller(CHANNELS, url=server.url, timeout_s=0.3).poll()
    assert (reading.fault.code, server.requests) == ("plc_no_reply", [(3, 0, 1)])


def test_a_connection_dropped_while_idle_costs_no_poll(open_poller, server):
    poller = open_poller(CHANNELS, url=server.url)
    assert polled_values(poller) == VALUES
    server.hang_up()
    assert polled_values(poller) == VALUES


def test_pauses_are_kept(open_poller, server):
    times = [time.monotonic()]
    server.deliver = lambda frame: times.append(time.monotonic()) or [frame]
    polled_values(open_poller(CHANNELS, url=server.url, connect_pause_s=0.1, pause_s=0.05))
    assert times[1] - times[0] >= 0.1
    assert times[2] - times[1] >= 0.05


def test_a_plc_that_is_off_is_named_with_the_cause(open_poller, tmp_path):
    for url, cause in (free_url(), "refused"), (f"rtu://{tmp_path}/port", "No such file"):
        fault = open_poller(CHANNELS, url=url).poll().fault
        assert fault.code == "plc_unreachable"
        assert url in fault.text
        assert cause in fault.text
