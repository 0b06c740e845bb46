"""SLMP against aslmp's simulator, and against frames written by hand."""

import contextlib

import pytest

from edge_runtime.common.errors import UserError
from edge_runtime.sources.source import ready_source
from tests.sources.peers.controllers import SlmpPeer
from tests.support.plc import polled_values


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with SlmpPeer(tmp_path_factory.mktemp("slmp"), ["float32"] * 600) as plc:
        yield plc


@pytest.fixture
def plc(running):
    running.relay.on_request = lambda data: None
    running.relay.sent.clear()
    return running


def opened(plc, *places, query=""):
    rows = [dict(zip(("address", "type", "bit"), place, strict=False)) for place in places]
    rows = [{"name": f"c{n}", "type": ""} | row for n, row in enumerate(rows)]
    return contextlib.closing(ready_source(plc.site(rows, url=plc.url + query), ""))


def test_devices_are_read_as_gx_works_writes_them(plc):
    plc.tell(("D", 10, "00509ac4feff"), ("W", 0x1A, "3412"), ("M", 16, "1000"), ("X", 0, "0080"))
    expected = {
        ("D10", "float32"): -1234.5,
        ("d12", "int16"): -2,
        ("D12.0",): 0,
        ("D12.F",): 1,
        ("D12", "uint16", 1): 1,
        ("W1A", "uint16"): 0x1234,
        ("M20",): 1,
        ("M21",): 0,
        ("X17",): 1,
        ("X16",): 0,
    }
    with opened(plc, *expected, query="?series=iq-f") as source:
        assert polled_values(source) == list(expected.values())


def test_more_words_than_one_request_holds(plc):
    plc.show(values := [n + 0.5 for n in range(600)])
    with opened(plc, *zip(plc.addresses, plc.types, strict=True)) as source:
        assert polled_values(source) == values
    assert plc.services() == ["read", "read"]


@pytest.mark.parametrize(
    ("query", "sent", "reply"),
    [
        ("", "5000 00ffff0300 0c00 1000 0104 0000 640000a8 0100", "d000 00ffff0300 0400 0000 3412"),
        (
            "?series=iq-r&network=1&station=2",
            "5400 0000 0000 0102ff0300 0e00 1000 0104 0200 64000000a800 0100",
            "d400 0000 0000 0102ff0300 0400 0000 3412",
        ),
    ],
)
def test_the_frames_are_those_of_the_reference_manual(plc, query, sent, reply):
    plc.relay.on_request = lambda data: bytes.fromhex(reply)
    with opened(plc, ("D100", "uint16"), query=query) as source:
        assert polled_values(source) == [0x1234]
    assert list(plc.frames()) == [bytes.fromhex(sent)]


@pytest.mark.parametrize(
    ("reply", "words"),
    [("0b00 01c2 00ffff0300 0104 0000", "C201"), ("0400 0000 3412", "binary code")],
)
def test_an_error_or_a_short_reply_gives_no_value(plc, reply, words):
    plc.relay.on_request = lambda data: bytes.fromhex(f"d000 00ffff0300 {reply}")
    with opened(plc, ("D100", "float32")) as source:
        reading = source.poll()
    assert not reading.rows
    assert words in reading.fault.text


@pytest.mark.parametrize(
    ("place", "query", "words"),
    [
        (("D1A", "int16"), "", "not a MELSEC device"),
        (("40001", "int16"), "", "not a MELSEC device"),
        (("X18",), "?series=iq-f", "not a MELSEC device"),
        (("X17",), "", "octal"),
        (("D100",), "", "needs a type"),
        (("D100", "uint8"), "", "needs a type"),
        (("M20", "int16"), "", "is one bit"),
        (("M20.1",), "", "is one bit"),
        (("D100", "int16"), "?series=fx", "series=fx"),
    ],
)
def test_a_device_that_could_be_misread_is_refused(plc, place, query, words):
    with pytest.raises(UserError, match=words):
        opened(plc, place, query=query)
