"""aslmp's simulator. Arguments: the port, CPU and frame. Each line of input sets some memory."""

import asyncio
import json
import struct
import sys

from aslmp import FrameType
from aslmp.testing import PlcSimulator, by_key
from aslmp.testing.server import Entry


async def serve(port, cpu, frame):
    # Its default is one. But the relay's threads may pass on a new connection before they pass on
    # the end of the last, which no cable does.
    entry = Entry("tcp", "tcp", int(port), frame=FrameType(frame), max_connections=8)
    lines = asyncio.StreamReader(limit=2**20)
    await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(lines), sys.stdin
    )
    async with PlcSimulator(target=by_key(cpu), entries=[entry], host="127.0.0.1") as plc:
        print("ready", flush=True)
        async for line in lines:
            for device, start, text in json.loads(line):
                words = [word for (word,) in struct.iter_unpack("<H", bytes.fromhex(text))]
                plc.memory.write_words(device, start, words)
            plc.clear_transcript()
            print("done", flush=True)


asyncio.run(serve(*sys.argv[1:]))
