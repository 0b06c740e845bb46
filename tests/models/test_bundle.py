import os
import struct
import tracemalloc
import zipfile

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nacl.signing import SigningKey

from edge_runtime.models import bundle as bundles
from edge_runtime.models.bundle import open_bundle, read_bundle, write_bundle
from edge_runtime.models.manifest import Manifest
from edge_runtime.models.refusal import ModelRefused
from tests.support.deployment import entries_of, zipped

KEY, OTHER_KEY = SigningKey(bytes(32)), SigningKey(bytes(range(32)))
MANIFEST = Manifest(serial=7, machine="盾构 1")
FILES = {"a.onnx": b"first" * 20, "b.onnx": bytes(range(60))}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    path = tmp_path_factory.mktemp("bundle") / "model.tbmmodel"
    write_bundle(path, MANIFEST, FILES, KEY)
    return path.read_bytes()


def outcome(data):
    try:
        return open_bundle(bytes(data), "model", [KEY.verify_key])
    except ModelRefused as refusal:
        return refusal.reason


def signed(manifest):
    return zipped({"manifest.json": manifest, "manifest.sig": KEY.sign(manifest).signature})


def test_any_trusted_key_will_do(sound):
    manifest, files = open_bundle(sound, "model", [OTHER_KEY.verify_key, KEY.verify_key])
    assert (manifest.serial, manifest.machine, files) == (7, "盾构 1", FILES)


@pytest.mark.parametrize("keys", [[], [OTHER_KEY.verify_key]])
def test_no_other_key_will(sound, keys):
    with pytest.raises(ModelRefused, match="not from a key that this machine trusts"):
        open_bundle(sound, "model", keys)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"manifest.sig": None}, "unsigned"),
        ({"manifest.sig": b"short"}, "untrusted"),
        ({"manifest.json": msgspec.json.encode(MANIFEST)}, "untrusted"),
        ({"manifest.json": None}, "damaged"),
        ({"a.onnx": b"other"}, "altered"),
        ({"a.onnx": None}, "altered"),
        ({"../extra.py": b""}, "altered"),
    ],
)
def test_a_changed_bundle_is_refused(sound, change, reason):
    assert outcome(zipped(entries_of(sound) | change)) == reason


def test_a_later_format_is_too_new_whatever_else_it_holds():
    assert outcome(signed(b'{"format": 2, "serial": "another kind"}')) == "too_new"


def test_a_bundle_cut_short_anywhere_is_refused(sound):
    assert {outcome(sound[:length]) for length in range(len(sound))} == {"damaged"}


@settings(max_examples=1000)
@given(st.lists(st.tuples(st.floats(0, 1, exclude_max=True), st.integers(1, 255)), max_size=4))
def test_changed_bytes_are_refused_or_change_nothing(sound, changes):
    data = bytearray(sound)
    for place, bits in changes:
        data[int(place * len(data))] ^= bits
    found = outcome(data)
    assert isinstance(found, str) or found == outcome(sound)


@given(st.binary(max_size=200))
def test_noise_is_refused_even_when_signed(noise):
    assert outcome(noise) == outcome(b"PK\x05\x06" + noise) == outcome(signed(noise)) == "damaged"


@given(st.dictionaries(st.from_regex(r"[a-z]{1,8}\.onnx", fullmatch=True), st.binary(), max_size=5))
def test_what_is_written_is_read(tmp_path_factory, files):
    path = tmp_path_factory.getbasetemp() / "round-trip.tbmmodel"
    write_bundle(path, MANIFEST, files, KEY)
    assert read_bundle(path, [KEY.verify_key]).files == files


def test_a_huge_file_is_refused_without_being_read_whole(tmp_path):
    (path := tmp_path / "film.tbmmodel").touch()
    os.truncate(path, 2**36)
    with pytest.raises(ModelRefused, match="too large"):
        read_bundle(path, None)


def test_too_many_entries_are_refused():
    assert outcome(zipped({str(n): b"" for n in range(bundles.MAX_ENTRIES + 1)})) == "oversized"


@pytest.mark.parametrize(
    ("method", "stated_bytes", "reason"),
    [
        (zipfile.ZIP_DEFLATED, bundles.MAX_UNZIPPED_BYTES + 1, "oversized"),
        (zipfile.ZIP_DEFLATED, 10, "damaged"),
        (zipfile.ZIP_BZIP2, 10, "damaged"),
    ],
)
def test_a_bomb_is_never_unzipped_whatever_size_it_states(method, stated_bytes, reason):
    data = bytearray(zipped({"a.onnx": bytes(20 * 2**20)}, method))
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, stated_bytes)
    tracemalloc.start()
    found = outcome(data)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == reason
    assert peak_bytes < 2**20


def test_the_office_cannot_write_what_the_machine_would_refuse(tmp_path, monkeypatch):
    monkeypatch.setattr(bundles, "MAX_UNZIPPED_BYTES", 100)
    with pytest.raises(ModelRefused, match="too large"):
        write_bundle(tmp_path / "model.tbmmodel", MANIFEST, FILES, KEY)
    assert not list(tmp_path.iterdir())
