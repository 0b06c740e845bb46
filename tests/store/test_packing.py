import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime.sources.rows import Codec
from edge_runtime.store import schema
from edge_runtime.store.packing import Run, joined, pack, unpack
from edge_runtime.store.records import DamagedRecord
from tests.support.recording import record
from tests.support.runs import stored_rows
from trainer.simulator.drive import SimulatedDrive


@given(st.integers(1, 300), st.integers(9, 60), st.integers(0, 99))
def test_any_bytes_come_back_exactly(samples, width, seed):
    random = np.random.default_rng(seed)
    octets = random.integers(0, random.choice([1, 2, 256], width), (samples, width), np.uint8)
    run = Run(5, samples, 1, 2, octets.tobytes())
    assert unpack(pack(run)) == run


@given(st.data())
def test_a_changed_or_shortened_pack_is_never_taken_for_other_samples(data):
    run = Run(0, 50, 1, 2, np.random.default_rng(0).bytes(50 * 13))
    packed = bytearray(pack(run).data)
    place = data.draw(st.integers(0, len(packed) - 1))
    with pytest.raises(DamagedRecord):
        unpack(run._replace(data=bytes(packed[:place])))
    packed[place] ^= 0xFF
    with pytest.raises(DamagedRecord):
        unpack(run._replace(data=bytes(packed)))


def test_runs_join_only_within_one_drive_setup_and_unbroken_numbering():
    keys = [(0, 1, 1), (2, 1, 1), (5, 1, 1), (7, 2, 1), (9, 2, 3), (11, 2, 3), (13, 2, 3)]
    runs = joined([Run(first, 2, drive, setup, b"ab") for first, drive, setup in keys], 4)
    assert [(run.first, run.size) for run in runs] == [(0, 4), (5, 2), (7, 2), (9, 4), (13, 2)]
    assert runs[0].data == b"abab"


def test_276_channels_boring_at_1_hz_grow_the_file_by_under_45_mb_a_day(tmp_path):
    drive = SimulatedDrive(1, 12, "default", interval_s=1)
    site, values = drive.site, np.vstack([values for _, values in drive.batches()])
    values = values[values[:, site.column_of("speed")] > 10][:9600]
    time_s = 1.7e9 + np.arange(len(values))
    sizes = []
    for part in (slice(0, 2400), slice(2400, 9600)):  # both end just after a pack
        record(site, tmp_path, time_s[part], values[part])
        sizes.append(schema.database_path(tmp_path).stat().st_size)
    assert (sizes[1] - sizes[0]) / 7200 * 86_400 < 45e6

    codec = Codec(site.channels)
    values[:, site.column_of("time")] = time_s
    np.testing.assert_array_equal(
        stored_rows(tmp_path, site)[2], codec.decode(codec.encode(values))
    )
