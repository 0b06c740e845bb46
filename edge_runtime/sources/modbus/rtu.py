"""Modbus RTU, on a serial line or through a gateway. Of pymodbus only its framer is used."""

import itertools
import time
from collections import Counter
from collections.abc import Sequence

from pymodbus.framer import FramerRTU
from pymodbus.pdu import DecodePDU

from edge_runtime.site.endpoints import parse_plc_url
from edge_runtime.site.plc import Plc
from edge_runtime.site.registers import TABLE_SIZE, Place
from edge_runtime.sources.blocks import Unanswered
from edge_runtime.sources.modbus.device import (
    GATEWAY_FAULTS,
    LINE_SHARE,
    SECOND_MASTER,
    ModbusDevice,
)
from edge_runtime.sources.modbus.frames import reply_head
from edge_runtime.sources.modbus.link import WRONG_REPLY, Contradicted, Link, Silence
from edge_runtime.sources.modbus.port import Port

_SPACER_WORDS = (2, 1, 4)  # the widths of values, since some devices give no part of one
_SPACERS_IGNORED = 3
_RTU_FRAMING_BYTES = 8 + 5  # a whole request, and a reply less its data


class RtuLink(Link):
    """Looks for the reply among whatever the line carries: noise, an echo, other replies."""

    _framer = FramerRTU(DecodePDU(False))
    _sent = _head = b""
    _taken = b""  # the data frame that answered the request before
    _searched = 0  # how much of what was received holds no frame of ours

    def forget(self) -> None:
        """Nothing rests on the last reply any more."""
        self._taken = b""

    def falls_quiet(self) -> bool:
        """Discards all that comes until nothing has for a whole timeout."""
        self._received, self._taken = b"", b""
        wait_s = self._plc.timeout_s
        give_up_s = time.monotonic() + wait_s
        try:
            while self._port and self._port.receive(wait_s):
                if time.monotonic() > give_up_s:
                    return False
        except OSError:
            self.close()
        return True

    def _send(self, port: Port, request: bytes, head: bytes) -> None:
        self._received += port.receive(0)
        self._head = b""  # nothing that is here already can answer this request
        self._take_reply()
        self._received, self._searched = self._received[self._searched :], 0
        self._sent, self._head = self._framer.encode(request, self._plc.device_id, 0), head
        port.send(self._sent)

    def close(self) -> None:
        super().close()
        self._searched = 0

    def _take_reply(self) -> bytes | None:
        received, head, at = self._received, self._head, 0
        while (at := received.find(self._plc.device_id, at)) >= 0:
            self._searched, seen = at, received[at + 1 : at + 3]
            if head and self._sent.startswith(received[at : at + len(self._sent)]):
                at += len(self._sent)  # an echo, or as much of one as has come
                continue
            if len(seen) < 2:
                return None
            is_exception = bool(head) and seen[0] == head[0] | 0x80
            if is_exception or seen in (head, self._taken[1:3]):
                end = at + (5 if is_exception else 5 + seen[1])
                if end > len(received):
                    return None
                if _is_sound(frame := received[at:end]):
                    if is_exception or seen == head:
                        self._received, self._taken = received[end:], b"" if is_exception else frame
                        return frame[1:-2]
                    if frame != self._taken:
                        self.forget()
                        raise Contradicted
                    at = end - 1
            at += 1
        self._searched = len(received)
        return None

    def _silence(self) -> Silence:
        line = self._url.line
        remedy = "Check the cable, plc.device_id, and the protocol and serial settings in plc.url."
        if self._url.scheme == "rtu" and line and line.parity == "N":
            remedy += " Most devices come set to even parity: try parity=E."
        noise = self._received.replace(self._sent, b"").replace(self._taken, b"")
        frames = [noise[at:] for at in range(3) if len(noise) >= at + 5 and _is_sound(noise[at:])]
        if not frames:
            return Silence(("garbled bytes", remedy) if noise.strip(b"\0\xff") else None, remedy)
        is_ours = frames[0][0] == self._plc.device_id
        return Silence(WRONG_REPLY if is_ours else self._other_device(frames[0][0]), remedy)


def _is_sound(frame: bytes) -> bool:
    return FramerRTU.check_CRC(frame[:-2], int.from_bytes(frame[-2:]))


class RtuDevice(ModbusDevice):
    """An RTU reply does not say which request it answers. It shows only its function and length.

    So no request follows another of the same length, answered or not: a short *spacer* goes
    between them. A device answers in order, so once the next reply is in, nothing older is left,
    and the link has seen any second claim to the request before. A spacer ends each poll, too.
    """

    def __init__(self, plc: Plc, link: RtuLink) -> None:
        super().__init__(plc, link)
        self._rtu = link
        self._heads: set[bytes] = set()  # of the replies that might yet come, or come again
        self._in_doubt = False  # a request has gone unanswered
        self._answered: Place | None = None  # the last request that brought data
        self._last: Place | None = None  # the last request, if it did
        self._proven: dict[bytes, Place] = {}  # spacers that were answered, by their replies' heads
        self._misses: Counter[Place] = Counter()  # how often in a row each was not
        self._ignored_spacers = 0  # in a row, each straight after an answer

    def least_poll_s(self, places: Sequence[Place]) -> float:
        line = parse_plc_url(self.plc.url).line

        def request_s(data_bytes: int) -> float:
            octets = _RTU_FRAMING_BYTES + data_bytes
            return self.plc.pause_s + (octets * line.byte_s + 2 * line.silence_s if line else 0.0)

        reads_s = sum(request_s(self.reply_bytes(place)) for place in places)
        spacers = 1 + sum(a == b for a, b in itertools.pairwise(map(reply_head, places)))
        return max(reads_s / LINE_SHARE, reads_s + spacers * request_s(4))

    def read(self, place: Place, quick: bool = False) -> bytes | None:
        if reply_head(place) in self._heads:
            self._space(self._answered or place, reply_head(place))
        return super().read(place, quick)

    def confirm(self) -> None:
        if self._last:
            self._space(self._last, reply_head(self._last))
        self._rtu.forget()

    def _ask(self, place: Place, quick: bool) -> bytes:
        head, was_in_doubt = reply_head(place), self._in_doubt
        is_ambiguous = head in self._heads
        self._heads.add(head)
        self._last, self._in_doubt = None, True
        reply = super()._ask(place, quick)
        if was_in_doubt and (is_ambiguous or reply[0] >= 0x80):
            # It may be the first of several late replies. The device is there, so they come now.
            if not self._rtu.falls_quiet():
                raise self._bad_reply(place, "replies without end", SECOND_MASTER)
            self._heads = {head}
        if reply[0] < 0x80:
            self._heads, self._last, self._answered = {head}, place, place
        self._in_doubt = False
        return reply

    def _space(self, near: Place, unlike: bytes) -> None:
        answered, follows_answer = self._answered, self._last is not None
        spacer = self._spacer(near, {unlike, reply_head(near) if follows_answer else unlike})
        ignores = self._ignored_spacers >= _SPACERS_IGNORED
        self._misses[spacer] += 1
        try:
            reply = self._ask(spacer, ignores)
            if reply[0] < 0x80 or reply[1] not in GATEWAY_FAULTS:
                self._proven[reply_head(spacer)] = spacer
                self._ignored_spacers = self._misses[spacer] = 0
        except Unanswered:
            if not (follows_answer or ignores):
                raise
            # A silent line shows as well that no other reply was on its way.
            self._ignored_spacers += 1
            self._heads = {reply_head(spacer)}
        self._answered, self._last = answered, None

    def _spacer(self, near: Place, unlike: set[bytes]) -> Place:
        """By its chance of an answer: the end of `near`, one that had one, or any beside it."""
        sizes = [words * 16 // self.unit_bits(near.table) for words in _SPACER_WORDS]
        inside = [Place(near.table, near.end - size, size) for size in sizes if size < near.size]
        over = [Place(near.table, min(near.start, TABLE_SIZE - size), size) for size in sizes]
        choices = (*inside, *self._proven.values(), *(place for place in over if place != near))
        fit = [place for place in choices if reply_head(place) not in unlike]
        return min(fit, key=self._misses.__getitem__)
