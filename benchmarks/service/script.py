"""What a user would write in place of the service: script.py CHANNELS DATABASE PORT INTERVAL_S.

Block reads, pymodbus decoding value by value, one wide sqlite-utils row a sample, and a
scikit-learn prediction a metre. It is as durable as the service, and so is allowed to commit five
samples at a time. It has no screen, phases, cleaning or fault handling.
"""

import csv
import math
import sys
import time
from pathlib import Path

import numpy as np
import sqlite_utils
from pymodbus.client import ModbusTcpClient
from sklearn.decomposition import PCA
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

BLOCK = 124
SAMPLES_A_COMMIT = 5


def stand_in_model(inputs):
    """Only its size matters here."""
    random = np.random.default_rng(0)
    network = MLPRegressor(hidden_layer_sizes=(16,), tol=1, random_state=0)
    model = make_pipeline(StandardScaler(), PCA(10), network)
    return model.fit(random.normal(size=(50, inputs)), random.normal(size=50))


def main(channels_path, database_path, port, interval_s):
    with channels_path.open(encoding="utf-8") as file:
        listed = list(csv.DictReader(file))
    client = ModbusTcpClient("127.0.0.1", port=port)
    types = [client.DATATYPE[row["type"].upper()] for row in listed]
    channels = [
        (row["name"], int(row["address"]), kind, kind.value[1])
        for row, kind in zip(listed, types, strict=True)
    ]
    end = max(address + size for _, address, _, size in channels)
    role = {row["role"]: row["name"] for row in listed}
    model = stand_in_model(len(channels))
    database = sqlite_utils.Database(database_path)
    database.enable_wal()
    database.execute("PRAGMA synchronous=FULL")
    samples = database.table("samples").create({name: float for name, *_ in channels})
    waiting, boring, metre, due_s = [], [], None, time.monotonic()
    while True:
        registers = []
        for start in range(0, end, BLOCK):
            reply = client.read_holding_registers(start, count=min(BLOCK, end - start))
            registers += reply.registers
        row = {
            name: client.convert_from_registers(registers[address : address + size], kind)
            for name, address, kind, size in channels
        }
        waiting.append(row)
        if len(waiting) == SAMPLES_A_COMMIT:
            with database.atomic():
                samples.insert_all(waiting)
            waiting = []
        if math.floor(row[role["chainage"]]) != metre and boring:
            means = np.nan_to_num(np.nanmean(boring, axis=0))
            estimate = float(model.predict([means])[0])
            database.table("metres").insert({"metre": metre, "ucs_mpa": estimate})
            boring = []
        metre = math.floor(row[role["chainage"]])
        if row[role["speed"]] > 10:
            boring.append(list(row.values()))
        due_s += interval_s
        time.sleep(max(0, due_s - time.monotonic()))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]), float(sys.argv[4]))
