"""The [plc] section of site.toml, and each [sources.NAME]: where rows come from, and how often."""

from typing import Annotated, Literal

from msgspec import Meta

from edge_runtime.site.channels import ByteOrder
from edge_runtime.site.endpoints import SCHEMES, Scheme, parse_plc_url
from edge_runtime.site.registers import Addressing
from edge_runtime.site.sections import Section


class Plc(Section, frozen=True):
    addressing: Addressing = "zero-based"  # a Modbus site must state it
    url: str = "tcp://127.0.0.1:5020"
    device_id: Annotated[int, Meta(ge=0, le=255)] = 1
    byte_order: ByteOrder = "ABCD"
    poll_interval_s: Annotated[float, Meta(ge=0.002, le=60)] = 1.0
    timeout_s: Annotated[float, Meta(ge=0.01, le=10)] = 1.0
    max_registers: Annotated[int, Meta(ge=1, le=125)] = 125
    max_gap: Annotated[int, Meta(ge=0, le=123)] = 32  # unlisted registers that a request may span
    pause_s: Annotated[float, Meta(ge=0, le=5)] = 0.0  # between two requests
    connect_pause_s: Annotated[float, Meta(ge=0, le=5)] = 0.0
    frozen_after_s: Annotated[float, Meta(ge=1.5, le=600)] | None = None

    security: Literal["none", "sign", "encrypt"] | None = None
    server_fingerprint: str | None = None
    username: str | None = None
    password_file: str | None = None

    @property
    def scheme(self) -> Scheme:
        return SCHEMES[parse_plc_url(self.url).scheme]

    @property
    def still_limit_s(self) -> float:
        """How long nothing need move. A logger writes in bursts, so it is given longer."""
        return self.frozen_after_s or (15.0 if self.scheme.addresses == "columns" else 2.5)
