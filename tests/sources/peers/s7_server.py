"""Snap7's C server. Arguments: the port, and the PDU size. Each line of input sets some memory."""

import ctypes
import json
import sys

from snap7.server import Server
from snap7.type import Parameter, SrvArea

port, pdu_bytes = map(int, sys.argv[1:])
server = Server(log=False)
areas = {
    "DB10": (SrvArea.DB, 10, 4096),
    "DB11": (SrvArea.DB, 11, 16),
    "M": (SrvArea.MK, 0, 256),
    "I": (SrvArea.PE, 0, 256),
    "Q": (SrvArea.PA, 0, 256),
} | {f"DB{number}": (SrvArea.DB, number, 16) for number in range(100, 150)}
memory = {name: (ctypes.c_uint8 * size)() for name, (_, _, size) in areas.items()}
for name, (area, number, _) in areas.items():
    server.register_area(area, number, memory[name])
server.set_param(Parameter.PDURequest, pdu_bytes)
server.start_to("127.0.0.1", port)
print("ready", flush=True)
for line in sys.stdin:
    for name, start, text in json.loads(line):
        data = bytes.fromhex(text)
        memory[name][start : start + len(data)] = data
    print("done", flush=True)
