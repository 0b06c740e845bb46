"""What a user would write for each source: script.py SITE_FOLDER DATABASE usual|lean.

It reads every channel, and commits a wide row a sample, five at a time, as durably as the service.
It has no metres, model, screen or fault handling. The usual one decodes value by value with its
library and stores with sqlite-utils. The lean one unpacks a whole reply at once and uses sqlite3.
"""

import csv
import itertools
import sqlite3
import struct
import sys
import time
import tomllib
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

SAMPLES_A_COMMIT = 5
FORMATS = {"int16": "h", "uint16": "H", "int32": "i", "uint32": "I", "float32": "f", "float64": "d"}


def block_decoder(channels, order, lean):
    """The size of the block in which the channels lie end to end, and what decodes it."""
    codes = [FORMATS[channel["type"]] for channel in channels]
    whole = struct.Struct(order + "".join(codes))
    starts = itertools.accumulate(map(struct.calcsize, codes), initial=0)
    places = [(order + code, start) for code, start in zip(codes, starts, strict=False)]

    def one_by_one(data):
        return [struct.unpack_from(code, data, start)[0] for code, start in places]

    return whole.size, whole.unpack if lean else one_by_one


def modbus(url, channels, lean):
    from pymodbus.client import ModbusTcpClient

    client = ModbusTcpClient(url.hostname, port=url.port)
    size, decode = block_decoder(channels, ">", lean)
    places = [(int(c["address"]), client.DATATYPE[c["type"].upper()]) for c in channels]
    while True:
        words = []
        for start in range(0, size // 2, 124):
            words += client.read_holding_registers(
                start, count=min(124, size // 2 - start)
            ).registers
        if lean:
            yield [decode(struct.pack(f">{len(words)}H", *words))]
        else:
            convert = client.convert_from_registers
            yield [[convert(words[at : at + kind.value[1]], kind) for at, kind in places]]


def s7(url, channels, lean):
    import snap7

    client = snap7.Client().connect(url.hostname, 0, 1, url.port)
    size, decode = block_decoder(channels, ">", lean)
    while True:
        yield [decode(client.db_read(10, 0, size))]


def slmp(url, channels, lean):
    from slmp import SlmpClient, SlmpTarget

    target = SlmpTarget(0, 255, 0x3FF, 0)
    client = SlmpClient(
        url.hostname, url.port, transport="tcp", default_target=target, plc_profile="melsec:qnu"
    )
    size, decode = block_decoder(channels, "<", lean)
    while True:
        words = client.read_devices("D100", size // 2, bit_unit=False)
        yield [decode(struct.pack(f"<{len(words)}H", *words))]


def opcua(url, channels, lean):
    import asyncio

    from asyncua import Client

    loop, client = asyncio.new_event_loop(), Client(url.geturl())
    loop.run_until_complete(client.connect())
    nodes = [client.get_node(channel["address"]) for channel in channels]
    while True:
        yield [loop.run_until_complete(client.read_values(nodes))]


def follow(url, channels, lean):
    with next(Path(url.path).iterdir()).open(encoding="utf-8") as file:
        file.readline()
        while True:
            rows = csv.reader(file.readlines())
            yield [[datetime.fromisoformat(r[0]).timestamp(), *map(float, r[1:])] for r in rows]


def main(folder, database_path, lean):
    plc = tomllib.loads((folder / "site.toml").read_text("utf-8"))["plc"]
    with (folder / "channels.csv").open(encoding="utf-8") as file:
        channels = list(csv.DictReader(file))
    names, url = [channel["name"] for channel in channels], urlsplit(plc["url"])
    reader = {"tcp": modbus, "s7": s7, "slmp": slmp, "opc.tcp": opcua, "file": follow}[url.scheme]
    connection = sqlite3.connect(database_path)
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
    columns = ", ".join(f'"{name}" REAL' for name in names)
    connection.execute(f"CREATE TABLE samples ({columns})")
    insert = f"INSERT INTO samples VALUES ({', '.join('?' * len(names))})"
    if not lean:
        import sqlite_utils

        database = sqlite_utils.Database(connection)
    waiting, due_s = [], time.monotonic()
    for rows in reader(url, channels, lean):
        waiting += rows
        if len(waiting) >= SAMPLES_A_COMMIT:
            if lean:
                with connection:
                    connection.executemany(insert, waiting)
            else:
                with database.atomic():
                    records = [dict(zip(names, row, strict=True)) for row in waiting]
                    database.table("samples").insert_all(records)
            waiting = []
        due_s += plc["poll_interval_s"]
        time.sleep(max(0, due_s - time.monotonic()))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3] == "lean")
