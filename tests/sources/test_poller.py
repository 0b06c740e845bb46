import pytest

from edge_runtime.sources.poller import RETRY_REFUSED_S
from tests.support.frames import FrameServer, registers_reply
from tests.support.plc import polled_values


def registers_at(addresses):
    return "name,address,type\n" + "".join(f"r{at},{at},uint16\n" for at in addresses)


def refusing(absent=(), longest=125, exception=2):
    def answer(code, start, count):
        if count > longest or any(start <= at < start + count for at in absent):
            return bytes([code | 0x80, exception])
        return registers_reply(code, start, count)

    return answer


@pytest.fixture
def server():
    with FrameServer() as server:
        yield server


def requests_of_a_poll(poller, server):
    server.requests.clear()
    poller.poll()
    return [(start, count) for _, start, count in server.requests]


@pytest.mark.parametrize("exception", [1, 2, 3, 4])
def test_a_refused_address_costs_only_its_channel(open_poller, server, exception):
    server.answer = refusing({7, 40}, exception=exception)
    poller = open_poller(registers_at(range(100)), url=server.url)
    assert polled_values(poller) == [None if at in (7, 40) else 1000 + at for at in range(100)]
    assert poller.refused == ("r7", "r40")
    assert requests_of_a_poll(poller, server) == [(0, 7), (8, 32), (41, 59)]


def test_a_refused_address_is_tried_again(open_poller, server, clock):
    server.answer = refusing({1, 3})
    poller = open_poller(registers_at(range(5)), url=server.url)
    for _ in range(2):
        poller.poll()
        assert poller.refused == ("r1", "r3")
    server.answer = refusing({1})
    for _ in range(2):
        clock[0] += RETRY_REFUSED_S
        poller.poll()
    assert polled_values(poller) == [1000, None, 1002, 1003, 1004]
    poller.poll()
    server.answer = refusing()
    clock[0] += RETRY_REFUSED_S
    poller.poll()
    assert requests_of_a_poll(poller, server) == [(0, 5)]
    assert poller.refused == ()


def test_a_bridged_register_that_does_not_exist_costs_nothing(open_poller, server):
    server.answer = refusing({5})
    addresses = [0, 1, 2, *range(10, 30)]
    poller = open_poller(registers_at(addresses), url=server.url)
    assert polled_values(poller) == [1000 + at for at in addresses]
    assert requests_of_a_poll(poller, server) == [(0, 3), (10, 20)]


def test_a_plc_that_takes_only_short_requests_is_read_whole(open_poller, server):
    server.answer = refusing({50}, longest=16, exception=3)
    poller = open_poller(registers_at(range(100)), url=server.url)
    for _ in range(3):
        assert polled_values(poller) == [None if at == 50 else 1000 + at for at in range(100)]
    assert max(count for _, count in requests_of_a_poll(poller, server)) <= 16


def test_a_plc_that_refuses_all_while_it_starts_is_read_at_the_next_poll(open_poller, server):
    server.answer = refusing(longest=0, exception=4)
    poller = open_poller(registers_at(range(4)), url=server.url)
    reading = poller.poll()
    assert (reading.rows, reading.fault.code) == (b"", "plc_refuses_all")
    server.answer = refusing()
    assert polled_values(poller) == [1000, 1001, 1002, 1003]


def test_a_long_search_is_spread_over_polls(open_poller, server, clock):
    absent = range(0, 100, 5)
    answer = refusing(absent)

    def slow_answer(*asked):
        clock[0] += 0.05
        return answer(*asked)

    server.answer = slow_answer
    poller = open_poller(registers_at(range(100)), url=server.url)
    assert len(requests_of_a_poll(poller, server)) < 20
    assert poller.searching
    for _ in range(20):
        poller.poll()
    assert polled_values(poller) == [None if at in absent else 1000 + at for at in range(100)]
    assert {code for code, _, _ in server.requests} == {3}
