"""libmodbus's server. Its argument is the port. Each line of input sets some holding registers."""

import ctypes
import json
import struct
import sys
import threading

REGISTERS = 1000


class ModbusTables(ctypes.Structure):
    _fields_ = [
        ("sizes", ctypes.c_int * 8),
        ("other_tables", ctypes.c_void_p * 3),
        ("holding", ctypes.POINTER(ctypes.c_uint16 * REGISTERS)),
    ]


library = ctypes.CDLL("libmodbus.so.5")
library.modbus_new_tcp.restype = ctypes.POINTER(ctypes.c_int)
library.modbus_mapping_new.restype = ctypes.POINTER(ModbusTables)
link = library.modbus_new_tcp(b"127.0.0.1", int(sys.argv[1]))
memory = library.modbus_mapping_new(0, 0, REGISTERS, 0)
library.modbus_set_response_timeout(link, 0, 1000)  # it sleeps this long before some exceptions
listener = ctypes.c_int(library.modbus_tcp_listen(link, 5))


def serve():
    request = ctypes.create_string_buffer(260)
    while library.modbus_tcp_accept(link, ctypes.byref(listener)) >= 0:
        while (size := library.modbus_receive(link, request)) >= 0:
            library.modbus_reply(link, request, size, memory)
        library.modbus_close(link)


threading.Thread(target=serve, daemon=True).start()
print("ready", flush=True)
for line in sys.stdin:
    for text in json.loads(line):
        words = struct.unpack(f">{len(text) // 4}H", bytes.fromhex(text))
        memory.contents.holding.contents[: len(words)] = words
    print("done", flush=True)
