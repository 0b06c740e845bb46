"""The sections of site.toml, with their defaults and bounds."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from edge_runtime.site.channels import ByteOrder
from edge_runtime.site.registers import Addressing

SITE_FORMAT = 1

Positive = Annotated[float, Meta(gt=0, le=1e9)]
NotNegative = Annotated[float, Meta(ge=0, le=1e9)]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Machine(Section, frozen=True):
    name: Annotated[str, Meta(pattern=r"\S", max_length=200)]
    channels: str = "channels.csv"
    chainage_direction: Literal["increasing", "decreasing"] = "increasing"
    time_zone: str = "UTC"
    diameter_m: Annotated[float, Meta(ge=0.3, le=25)] | None = None
    cutters: Annotated[int, Meta(ge=1, le=1000)] | None = None
    cutter_diameter_mm: Annotated[float, Meta(ge=100, le=1000)] | None = None
    idle_torque_knm: NotNegative | None = None

    @property
    def forward(self) -> int:
        """+1 where chainage counts up as the machine advances, -1 where it counts down."""
        return 1 if self.chainage_direction == "increasing" else -1


class Plc(Section, frozen=True):
    addressing: Addressing
    url: str = "tcp://127.0.0.1:5020"
    device_id: Annotated[int, Meta(ge=0, le=255)] = 1
    byte_order: ByteOrder = "ABCD"
    poll_interval_s: Annotated[float, Meta(ge=0.002, le=60)] = 1.0
    timeout_s: Annotated[float, Meta(ge=0.01, le=10)] = 1.0
    max_registers: Annotated[int, Meta(ge=1, le=125)] = 125
    max_gap: Annotated[int, Meta(ge=0, le=123)] = 32  # unlisted registers that a request may span
    pause_s: Annotated[float, Meta(ge=0, le=5)] = 0.0  # between two requests
    connect_pause_s: Annotated[float, Meta(ge=0, le=5)] = 0.0
    frozen_after_s: Annotated[float, Meta(ge=1.5, le=600)] = 2.5


class Log(Section, frozen=True):
    rows: Literal["samples", "windows"] = "samples"
    row_length_m: Positive | None = None
    encoding: str | None = None
    date_order: Literal["day-first", "month-first", "year-first"] | None = None


class Rock(Section, frozen=True):
    """Column names in the rock file. None means the key itself, if the file has such a column."""

    chainage: str | None = None
    from_: str | None = msgspec.field(default=None, name="from")
    to: str | None = None
    ucs_mpa: str | None = None
    jf_per_m: str | None = None
    rock_class: str | None = None
    targets: dict[str, str] = {}  # further numeric targets: output name to column
    mapping_lag_m: NotNegative | None = None


class Boring(Section, frozen=True):
    """Overrides for the phase rules. Left out, each threshold is learned or suits any machine."""

    rule: Literal["phases", "published-10-mm-min"] = "phases"
    min_speed_mm_min: Positive = 1.0
    min_rpm: Positive = 0.1
    min_thrust_kn: NotNegative | None = None
    min_cutting_torque_knm: NotNegative | None = None
    steady_after_s: Positive = 45.0


class Screen(Section, frozen=True):
    listen: str = "127.0.0.1:8080"


class Panel(Section, frozen=True):
    listen: str | None = None


class Models(Section, frozen=True):
    trusted_keys: tuple[str, ...] = ()


class Storage(Section, frozen=True):
    raw_budget_mb: Positive | None = None  # None: a safe share of the disk


class SiteFile(Section, frozen=True):
    machine: Machine
    plc: Plc | None = None
    log: Log = Log()
    rock: Rock = Rock()
    boring: Boring = Boring()
    screen: Screen = Screen()
    panel: Panel = Panel()
    models: Models = Models()
    storage: Storage = Storage()
    format: Annotated[int, Meta(ge=1)] = SITE_FORMAT
