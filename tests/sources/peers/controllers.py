"""Controllers for tests: servers by other authors, which `.ci/peers` installs, on loopback.

with S7Peer(tmp_path, ["uint32", "float32"]) as plc:   # the type of each value that it holds
    site = plc.site([{"name": "time", "role": "time"}, {"name": "thrust"}])
    plc.show([1_700_000_000, 16_400.0])
    plc.stop(); plc.start()                             # a power cycle; the values stay
    plc.silence(True)
    plc.services()                                      # what was asked of it, read off the wire
"""

import csv
import io
import itertools
import json
import math
import os
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from edge_runtime.site.config import load_site
from tests.sources.peers.relay import Relay
from tests.support.plc import free_port, write_site

HERE = Path(__file__).parent
PEERS = Path(os.environ.get("TBM_PEERS") or HERE.parents[2] / ".venv/peers")

_FORMATS = {
    "int16": "h", "uint16": "H", "int32": "i", "uint32": "I",
    "int64": "q", "uint64": "Q", "float32": "f", "float64": "d",
}  # fmt: skip


def _packed(order, types, values):
    numbers = [v if t.startswith("float") else round(v) for t, v in zip(types, values, strict=True)]
    return struct.pack(order + "".join(_FORMATS[name] for name in types), *numbers)


def _byte_offsets(types):
    sizes = (struct.calcsize(_FORMATS[name]) for name in types)
    return list(itertools.accumulate(sizes, initial=0))[:-1]


class Peer:
    def __init__(self, folder, types):
        if not (PEERS / "node_modules").is_dir():
            pytest.skip("run .ci/peers")
        self.folder, self.types = folder, list(types)
        self.port, self.server_port = free_port(), free_port()
        self.relay = Relay(self.port, self.server_port)
        self._shown = self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def site(self, channels, more="", folder=None, **plc):
        """Each channel is a row of channels.csv, and by default holds the peer's next value."""
        places = [
            {"address": a, "type": t} for a, t in zip(self.addresses, self.types, strict=True)
        ]
        rows = [place | row for row, place in zip(channels, places + [{}] * 999, strict=False)]
        text = io.StringIO()
        table = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
        table.writeheader()
        table.writerows(rows)
        folder = folder or self.folder / "site"
        more = f'[screen]\nlisten = "127.0.0.1:0"\n{more}'
        keys = {"url": self.url, "timeout_s": 5} | plc
        return load_site(write_site(folder, text.getvalue(), more, **keys))

    def silence(self, is_silent):
        self.relay.silent = is_silent

    def start(self):
        paths = {"PYTHONPATH": str(PEERS), "NODE_PATH": str(PEERS / "node_modules")}
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            list(map(str, self.command())),
            stdin=pipe,
            stdout=pipe,
            text=True,
            env=os.environ | paths,
        )
        assert self.process.stdout.readline() == "ready\n"
        if self._shown is not None:
            self.show(self._shown)
        self.relay.start()

    def stop(self):
        self.relay.stop()
        if self.process:
            with self.process:
                self.process.kill()
            self.process = None

    def tell(self, *changes):
        print(json.dumps(changes), file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "done\n"

    def show(self, values):
        self._shown = values = list(map(float, values))
        self.tell(*self.changes(values))

    def services(self):
        """The kind of each request that has passed the relay."""
        return [self.service(frame) for frame in self.frames()]

    def reads_values(self, request):
        return self.service(request) == "read"

    def frames(self):
        for sent in map(bytes, self.relay.sent):
            while sent:
                size = self.frame_bytes(sent)
                yield sent[:size]
                sent = sent[size:]


class ModbusPeer(Peer):
    bad_address = 2000
    harmless = {"read"}

    def __init__(self, folder, types):
        super().__init__(folder, types)
        self.url = f"tcp://127.0.0.1:{self.port}"
        self.addresses = [offset // 2 for offset in _byte_offsets(self.types)]

    def command(self):
        return [sys.executable, HERE / "modbus_server.py", self.server_port]

    def changes(self, values):
        return [_packed(">", self.types, values).hex()]

    def frame_bytes(self, sent):
        return 6 + int.from_bytes(sent[4:6])

    def service(self, frame):
        return "read" if frame[7] in (1, 2, 3, 4) else frame.hex()


class S7Peer(Peer):
    bad_address = "DB10.DBD4096"
    harmless = {"connect", "disconnect", "set up", "read"}

    def __init__(self, folder, types, pdu_bytes=480):
        super().__init__(folder, types)
        self.url = f"s7://127.0.0.1:{self.port}?rack=0&slot=1"
        self._pdu_bytes = pdu_bytes
        self.addresses = [
            f"DB10.DB{'W' if name.endswith('16') else 'D'}{offset}"
            for name, offset in zip(self.types, _byte_offsets(self.types), strict=True)
        ]

    def command(self):
        return [sys.executable, HERE / "s7_server.py", self.server_port, self._pdu_bytes]

    def changes(self, values):
        return [("DB10", 0, _packed(">", self.types, values).hex())]

    def frame_bytes(self, sent):
        return int.from_bytes(sent[2:4])

    def service(self, frame):
        if frame[5] != 0xF0:
            return {0xE0: "connect", 0x80: "disconnect"}.get(frame[5], frame.hex())
        is_job = frame[7:9] == b"\x32\x01"
        return {0xF0: "set up", 0x04: "read"}.get(is_job and frame[17], frame.hex())


class SlmpPeer(Peer):
    bad_address = "D999999"
    harmless = {"read"}

    def __init__(self, folder, types, cpu="fx5u-32mt-ds", frame="3E"):
        super().__init__(folder, types)
        self.url = f"slmp://127.0.0.1:{self.port}"
        self._model = cpu, frame
        self.addresses = [f"D{100 + offset // 2}" for offset in _byte_offsets(self.types)]

    def command(self):
        return [sys.executable, HERE / "slmp_server.py", self.server_port, *self._model]

    def changes(self, values):
        return [("D", 100, _packed("<", self.types, values).hex())]

    def frame_bytes(self, sent):
        head = 13 if sent[0] == 0x54 else 9
        return head + int.from_bytes(sent[head - 2 : head], "little")

    def service(self, frame):
        command = frame[15:17] if frame[0] == 0x54 else frame[11:13]
        return "read" if command == b"\x01\x04" else frame.hex()


class OpcUaPeer(Peer):
    """`options` are those of opcua_server.js."""

    bad_address = "ns=2;s=Nothing"
    harmless = {"HEL", "OPN", "CLO", "endpoints", "create", "activate", "close", "browse", "read"}
    _SERVICES = {
        428: "endpoints", 461: "create", 467: "activate", 473: "close", 527: "browse", 631: "read",
    }  # fmt: skip

    def __init__(self, folder, types, **options):
        super().__init__(folder, types)
        self.url = f"opc.tcp://127.0.0.1:{self.port}"
        self.addresses = [f"ns=2;s=V{place}" for place in range(len(self.types))]
        self.options = {"modes": ["None"], "policies": ["None"]} | options
        self.certificate = folder / "pki/own/certs/certificate.pem"

    def command(self):
        names = {"float32": "Float", "float64": "Double", "bit": "Boolean"}
        types = {
            f"V{place}": names.get(name) or name.replace("int", "Int").replace("uInt", "UInt")
            for place, name in enumerate(self.types)
        }
        options = {"port": self.server_port, "folder": str(self.folder), "types": types}
        return ["node", HERE / "opcua_server.js", json.dumps(options | self.options)]

    def changes(self, values):
        return [(f"V{at}", None if math.isnan(v) else v, "Good") for at, v in enumerate(values)]

    def reads_values(self, request):
        return super().reads_values(request) and b"V0" in request

    def frame_bytes(self, sent):
        return int.from_bytes(sent[4:8], "little")

    def service(self, frame):
        if frame[:3] != b"MSG":
            return frame[:3].decode()
        number = int.from_bytes(frame[26:28], "little")  # of the request's four-byte type id
        return self._SERVICES.get(number, number)


class LoggerPeer(Peer):
    """A logger whose folder is a share. It writes a row for each `show`."""

    bad_address = ""

    def __init__(self, folder, types):
        self.folder, self.types, self.addresses = folder, list(types), [""] * len(types)
        self._disk, self._share = folder / "disk", folder / "share"
        self.url = self._share.as_uri()
        self._disk.mkdir()
        self.log, self._is_silent = self._disk / "log.csv", False

    def site(self, channels, *more, **plc):
        if not self.log.exists():
            self._write(channel["name"] for channel in channels[: len(self.types)])
        return super().site(channels, *more, **plc)

    def start(self):
        self._share.symlink_to(self._disk)

    def stop(self):
        self._share.unlink(missing_ok=True)

    def silence(self, is_silent):
        self._is_silent = is_silent

    def show(self, values):
        if not self._is_silent:
            self._write(values)

    def _write(self, cells):
        with self.log.open("a", encoding="utf-8", newline="") as file:
            csv.writer(file).writerow(cells)


CONTROLLERS = {"modbus": ModbusPeer, "s7": S7Peer, "opcua": OpcUaPeer, "slmp": SlmpPeer}
SOURCES = CONTROLLERS | {"follow": LoggerPeer}
