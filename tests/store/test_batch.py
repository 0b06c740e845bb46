from edge_runtime.store.batch import Batch
from edge_runtime.store.packing import Run
from edge_runtime.store.records import Checkpoint, DriveKey


def test_a_backlog_gives_up_its_oldest_samples_but_none_that_a_restart_replays():
    batch = Batch(runs=[Run(first, 10, 1, 1, bytes(100)) for first in range(0, 100, 10)])
    assert batch.drop_oldest_samples(keep_bytes=0) == 0
    batch.checkpoint = Checkpoint("uid", 0, DriveKey(1), 1, next_sample=60, builder=b"")
    assert batch.drop_oldest_samples(keep_bytes=800) == 20
    assert batch.drop_oldest_samples(keep_bytes=0) == 40
    assert [run.first for run in batch.runs] == [60, 70, 80, 90]
