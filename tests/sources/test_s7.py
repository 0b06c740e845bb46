"""S7 against Snap7's C server, and against frames written by hand."""

import contextlib
import math
import socket
import threading
from pathlib import Path

import pytest

from edge_runtime.common.errors import UserError
from edge_runtime.site.config import load_site
from edge_runtime.sources.source import ready_source
from tests.sources.peers.controllers import S7Peer
from tests.support.plc import polled_values


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with S7Peer(tmp_path_factory.mktemp("s7"), ["float32"] * 276, pdu_bytes=240) as plc:
        yield plc


@pytest.fixture
def plc(running):
    running.relay.on_request = lambda data: None
    running.relay.sent.clear()
    return running


def opened(plc, *places, **keys):
    rows = [dict(zip(("address", "type", "bit"), place, strict=False)) for place in places]
    rows = [{"name": f"c{n}", "type": ""} | row for n, row in enumerate(rows)]
    return contextlib.closing(ready_source(plc.site(rows, **keys), ""))


def test_addresses_are_read_as_siemens_tools_write_them(plc):
    memory = "c49a5000 fffe 05 fe 40e9fae d78d4fdf4".replace(" ", "")
    plc.tell(("DB11", 0, memory), ("M", 20, "00010002"), ("I", 64, "6c00"), ("Q", 0, "02"))
    expected = {
        ("DB11.DBD0", "float32"): -1234.5,
        ("%db11.dbw4", "int16"): -2,
        ("DB11.DBW 4", "uint16", 0): 0,
        ("DB11.DBX6.2",): 1,
        ("DB11.DBX6.1", "bit"): 0,
        ("DB11.DBB6", "uint8"): 5,
        ("DB11.DBB7", "int8"): -2,
        ("P#DB11.DBX8.0", "float64"): 53207.421,
        ("MD20", "uint32"): 65538,
        ("M21.0",): 1,
        ("IW64", "int16"): 27648,
        ("EW64", "int16"): 27648,
        ("Q0.1",): 1,
        ("A0.0",): 0,
    }
    with opened(plc, *expected) as source:
        assert polled_values(source) == list(expected.values())


@pytest.mark.parametrize(
    ("place", "words"),
    [
        (("DB10.4", "float32"), "not an S7 address"),
        (("DB0.DBD4", "float32"), "not an S7 address"),
        (("DB10.DBX4.8",), "not an S7 address"),
        (("DB10.DBW4.1",), "not an S7 address"),
        (("DB10.DBD4",), "needs the type float32"),
        (("DB10.DBW4", "float32"), "needs the type int16"),
        (("DB10.DBX4.1", "int16"), "is one bit"),
        (("DB10.DBW4", "uint16", 16), "bit 16"),
    ],
)
def test_an_address_that_could_be_misread_is_refused(plc, place, words):
    with pytest.raises(UserError, match=words):
        opened(plc, place)


def test_no_value_is_split_between_requests_at_the_smallest_pdu(plc):
    plc.show(values := [n + 0.5 for n in range(276)])
    with opened(plc, *zip(plc.addresses, plc.types, strict=True)) as source:
        assert polled_values(source) == values
    reads = [frame for frame in plc.frames() if plc.service(frame) == "read"]
    spans = [(int.from_bytes(f[28:31]) // 8, int.from_bytes(f[23:25])) for f in reads]
    assert len(spans) == math.ceil(276 / 55)
    assert all(start % 4 == size % 4 == 0 for start, size in spans)


def answer_reads(plc, reply):
    """`reply` is the S7 frame that follows its PDU reference."""

    def answer(request):
        if plc.service(request) != "read":
            return None
        frame = bytes.fromhex("02f080 3203 0000") + request[11:13] + bytes.fromhex(reply)
        return b"\3\0" + (4 + len(frame)).to_bytes(2) + frame

    plc.relay.on_request = answer


@pytest.mark.parametrize(
    ("reply", "code", "words"),
    [
        ("0000 0000 8104", "s7_put_get_off", "Permit access with PUT/GET"),
        ("0002 0004 0000 0401 05 00 0000", "plc_refuses_all", "Optimized block access"),
        ("0002 0004 0000 0401 0a 00 0004", "plc_refuses_all", "Optimized block access"),
        ("0002 0006 0000 0401 ff 04 0010 4680", "plc_no_reply", "DB10 byte 0 to 3"),
        ("0002", "plc_no_reply", "DB10 byte 0 to 3"),
    ],
)
def test_each_refusal_has_its_remedy_and_the_next_poll_heals(plc, reply, code, words):
    plc.show([7.0] * 276)
    answer_reads(plc, reply)
    with opened(plc, ("DB10.DBD0", "float32")) as source:
        reading = source.latest()
        assert (reading.rows, reading.fault.code) == (b"", code)
        assert words in reading.fault.text
        plc.relay.on_request = lambda data: None
        assert polled_values(source) == [7.0]


def test_one_block_that_is_refused_gets_the_remedy_too(plc):
    with opened(plc, ("DB10.DBD0", "float32"), ("DB99.DBD0", "float32")) as source:
        assert polled_values(source)[1] is None
        assert "Optimized block access" in source.refusal_remedy


@pytest.mark.parametrize("size", [1, 9, 200])
def test_a_reply_may_come_in_several_frames_as_from_a_soft_plc(plc, size):
    replies = {
        "set up": "0008 0000 0000 f000 0001 0001 00f0",
        "read": "0002 0008 0000 0401 ff 04 0020 40e00000",
    }

    def in_pieces(request):
        if (reply := replies.get(plc.service(request))) is None:
            return None
        whole = bytes.fromhex("3203 0000") + request[11:13] + bytes.fromhex(reply)
        pieces = [b"", *(whole[at : at + size] for at in range(0, len(whole), size))]
        return b"".join(
            bytes([3, 0, 0, 7 + len(piece), 2, 0xF0, 0x80 * (n == len(pieces))]) + piece
            for n, piece in enumerate(pieces, start=1)
        )

    plc.relay.on_request = in_pieces
    with opened(plc, ("DB10.DBD0", "float32")) as source:
        assert [polled_values(source), polled_values(source)] == [[7.0], [7.0]]


def test_the_ready_folder_leaves_the_programming_connection_free(plc):
    url = load_site(Path(__file__).parents[2] / "firmware_config/siemens-s7").plc.url
    plc.show([7.0] * 276)
    with opened(plc, ("DB10.DBD0", "float32"), url=url.replace(":102", f":{plc.port}")) as source:
        assert polled_values(source) == [7.0]
    assert bytes.fromhex("c202 0301") in next(plc.frames())


@pytest.mark.parametrize(("kind", "tsap"), [("", "0123"), ("&connection=OP", "0223")])
def test_rack_and_slot_are_sent_and_named_when_the_cpu_hangs_up(plc, kind, tsap):
    requests = []
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def hang_up():
            with listener.accept()[0] as connection:
                requests.append(connection.recv(100))

        threading.Thread(target=hang_up, daemon=True).start()
        url = f"s7://127.0.0.1:{listener.getsockname()[1]}?rack=1&slot=3{kind}"
        with opened(plc, ("MD0", "int32"), url=url) as source:
            assert source.poll().fault.code == "s7_rack_slot"
    assert bytes.fromhex(f"c202 {tsap}") in requests[0]


@pytest.mark.parametrize("query", ["rack=8", "slot=one", "solt=2", "connection=hmi"])
def test_a_wrong_option_is_refused(plc, query):
    with pytest.raises(UserError, match=query):
        opened(plc, ("MD0", "int32"), url=f"s7://127.0.0.1?{query}")
