"""The rows of several sources as one row of the whole site."""

from collections.abc import Sequence

import numpy as np

from edge_runtime.site.config import Site
from edge_runtime.sources.rows import Codec


class Joiner:
    def __init__(self, site: Site) -> None:
        whole = Codec(site.channels)
        columns = {(c.source, c.name): column for column, c in enumerate(site.channels)}
        # Where each byte and each flag of the joined row lies in the parts, laid end to end.
        self._octets = np.zeros(whole.value_bytes, np.intp)
        self._flags = np.zeros(len(whole.slots), np.intp)
        self._unread: list[bytes] = []
        start = 0
        for name in site.all_sources:
            channels = site.only(name).channels
            part = Codec(channels)
            for own, span in part.spans.items():
                if (column := columns.get((name, channels[own].name))) is not None:
                    self._octets[whole.spans[column]] = range(start + span.start, start + span.stop)
                    flag = 8 * (start + part.value_bytes) + part.slots[own]
                    self._flags[whole.slots[column]] = flag
            self._unread.append(bytes(part.value_bytes) + part.flags(part.spans))
            start += part.row_bytes

    def row(self, parts: Sequence[bytes | None]) -> bytes:
        """From one row of each source, in order. The channels of one with none are "not read"."""
        pairs = zip(parts, self._unread, strict=True)
        octets = np.frombuffer(b"".join(part or unread for part, unread in pairs), np.uint8)
        flags = np.packbits(np.unpackbits(octets).take(self._flags))
        return octets.take(self._octets).tobytes() + flags.tobytes()
