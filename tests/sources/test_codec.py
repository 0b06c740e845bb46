import math
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime.site.channels import Channel
from edge_runtime.site.config import Site
from edge_runtime.site.plc import Plc
from edge_runtime.site.sections import Machine
from edge_runtime.sources.blocks import Layout, items_of, merge, spots_of
from edge_runtime.sources.modbus.device import modbus_device
from edge_runtime.sources.rows import Codec

FORMATS = {
    "int16": "h", "uint16": "H", "int32": "i", "uint32": "I", "int64": "q", "uint64": "Q",
    "float32": "f", "float64": "d",
}  # fmt: skip
# The bytes of a value, highest first, in the order in which they are sent.
SENT_AS = {
    "ABCD": {2: "AB", 4: "ABCD", 8: "ABCDEFGH"},
    "CDAB": {2: "AB", 4: "CDAB", 8: "GHEFCDAB"},
    "BADC": {2: "BA", 4: "BADC", 8: "BADCFEHG"},
    "DCBA": {2: "BA", 4: "DCBA", 8: "HGFEDCBA"},
}


def read(channels, memory, byte_order="ABCD"):
    plc = Plc("zero-based", byte_order=byte_order, max_registers=9, max_gap=2)
    site = Site(machine=Machine("test"), plc=plc, channels=tuple(channels))
    device, codec = modbus_device(plc), Codec(channels)
    spots = spots_of(site, device)
    blocks = merge(items_of(spots), device)
    replies = b"".join(memory[2 * block.place.start : 2 * block.place.end] for block in blocks)
    return codec.decode(Layout(device, spots, codec, blocks).row(replies))[0]


@given(st.data())
def test_any_registers_decode_as_struct_reads_them(data):
    orders = st.sampled_from(list(SENT_AS))
    device_order = data.draw(orders)
    memory, pairs = b"", []
    for name in data.draw(st.lists(st.sampled_from(list(FORMATS)), min_size=1, max_size=20)):
        memory += b"\xee\xee" * data.draw(st.integers(0, 4))
        size, order = struct.calcsize(FORMATS[name]), data.draw(st.none() | orders)
        octets = data.draw(st.binary(min_size=size, max_size=size))
        (value,) = struct.unpack(">" + FORMATS[name], octets)
        bit = None if "float" in name else data.draw(st.none() | st.integers(0, 8 * size - 1))
        value = value if bit is None else (value >> bit) & 1
        channel = Channel("c", address=len(memory) // 2, type=name, bit=bit, byte_order=order)
        pairs.append((channel, float(value) if math.isfinite(value) else math.nan))
        memory += bytes(octets[ord(at) - ord("A")] for at in SENT_AS[order or device_order][size])
    channels, expected = zip(*data.draw(st.permutations(pairs)), strict=True)
    np.testing.assert_array_equal(read(channels, memory, device_order), expected)


@pytest.mark.parametrize(
    ("settings", "sent", "expected"),
    [
        ({"type": "int16", "scale": 0.5, "offset": -10}, -7, -13.5),
        ({"type": "int16", "scale": 0.1, "missing": (-32768,)}, -32768, math.nan),
        ({"type": "int16", "scale": 0.1, "missing": (-999,)}, -9990, math.nan),
        ({"type": "int16", "scale": 0.1, "missing": (-999,)}, -9991, -999.1),
        ({"type": "float32", "missing": (-999.9,)}, -999.9, math.nan),
        ({"type": "float32", "missing": (-999,)}, 0.0, 0.0),
        ({"type": "float32"}, math.inf, math.nan),
        ({"type": "float32"}, math.nan, math.nan),
        ({"type": "float64", "scale": 1000}, 1e308, math.nan),
        ({"type": "uint64", "missing": (float(2**64 - 1),)}, 2**64 - 1, math.nan),
    ],
)
def test_scale_offset_and_markers(settings, sent, expected):
    memory = struct.pack(">" + FORMATS[settings["type"]], sent)
    np.testing.assert_allclose(read([Channel("c", address=0, **settings)], memory), [expected])


def test_the_stored_layout_never_changes():
    codec = Codec(
        [
            Channel("flag", address=0, bit=3),
            Channel("log only"),
            Channel("small", address=1, type="int16"),
            Channel("float", address=2, type="float32"),
            Channel("unread", address=4, type="uint16"),
            Channel("clock", address=5, type="uint32"),
        ]
    )
    row = bytes.fromhex("3fc00000 6553f101 fffe 0000 01 10")
    values = np.array([[1, math.nan, -2, 1.5, math.nan, 1_700_000_001]])
    np.testing.assert_array_equal(codec.decode(row * 3), np.repeat(values, 3, axis=0))
    assert codec.encode(values) == row
    assert codec.decode(b"").shape == (0, 6)


def test_a_value_past_its_type_is_encoded_as_no_value():
    codec = Codec([Channel("c", address=0, type="int16")])
    decoded = codec.decode(codec.encode(np.array([[32767.0], [32768.0], [-40000.0]])))
    np.testing.assert_array_equal(decoded[:, 0], [32767, math.nan, math.nan])
