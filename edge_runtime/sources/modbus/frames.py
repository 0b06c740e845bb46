"""Modbus requests and replies, for the client and for the two servers, which only read."""

import functools
import struct
from collections.abc import Callable, Collection

from edge_runtime.site.registers import BIT_TABLES, TABLE_SIZE, Place

FUNCTION_CODES = {"coil": 1, "discrete": 2, "holding": 3, "input": 4}
_READ_REQUEST = struct.Struct(">BHH")  # function, first address, count
TCP_HEADER = struct.Struct(">HHHB")  # transaction, protocol, length, unit

_TABLES = {code: table for table, code in FUNCTION_CODES.items()}
_ILLEGAL_FUNCTION, _ILLEGAL_ADDRESS, _ILLEGAL_COUNT = 1, 2, 3


@functools.lru_cache(maxsize=1024)
def read_request(place: Place) -> bytes:
    return _READ_REQUEST.pack(FUNCTION_CODES[place.table], place.start, place.size)


@functools.lru_cache(maxsize=1024)
def reply_head(place: Place) -> bytes:
    """The function and the count of bytes that begin the reply to a request for this."""
    size = (place.size + 7) // 8 if place.table in BIT_TABLES else 2 * place.size
    return bytes([FUNCTION_CODES[place.table], size])


def respond(
    request: bytes,
    read: Callable[[Place], bytes | None],
    tables: Collection[str] = tuple(FUNCTION_CODES),
) -> bytes:
    """A server's reply. `read` gives the data, or None where there are no such addresses."""
    code, table = request[0], _TABLES.get(request[0], "")
    if table not in tables:
        return bytes([code | 0x80, _ILLEGAL_FUNCTION])
    is_whole = len(request) == _READ_REQUEST.size
    place = Place(table, *(_READ_REQUEST.unpack(request)[1:] if is_whole else (0, 0)))
    if not 1 <= place.size <= (2000 if table in BIT_TABLES else 125):
        return bytes([code | 0x80, _ILLEGAL_COUNT])
    if place.end > TABLE_SIZE or (data := read(place)) is None:
        return bytes([code | 0x80, _ILLEGAL_ADDRESS])
    return bytes([code, len(data)]) + data
