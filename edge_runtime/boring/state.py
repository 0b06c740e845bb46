"""All that the metre builder remembers, and its stored form."""

import hashlib
import math
from dataclasses import dataclass, field

import msgspec
import numpy as np
from msgspec.structs import replace

from edge_runtime.boring import first_snapshot
from edge_runtime.boring.belief import AGREE_AGAIN, Beliefs
from edge_runtime.boring.checks import Trends
from edge_runtime.boring.clock import Clock
from edge_runtime.boring.grid import Part
from edge_runtime.boring.leap import Leap
from edge_runtime.boring.learned import Learned
from edge_runtime.boring.metres import OpenMetre
from edge_runtime.boring.odometer import Odometer
from edge_runtime.boring.phases import Push
from edge_runtime.boring.position import Face
from edge_runtime.boring.records import Output, Stretch
from edge_runtime.boring.stall import StallWatch
from edge_runtime.boring.strokes import StrokeCutter
from edge_runtime.boring.ticks import OpenTick
from edge_runtime.common.arrays import pack_array, unpack_array
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site
from edge_runtime.site.units import UNIT_FACTORS

_FORMAT = 2


@dataclass(slots=True)
class State:
    """Stored by field name. A field added later needs a default, so that older snapshots open.

    It and its parts are slotted dataclasses, whose fields are set far quicker than a Struct's.
    """

    channel_names: list[str]
    forward: int
    wiring: str  # how the roles are read. What was believed under other wiring is dropped
    open_tick: OpenTick = field(default_factory=OpenTick)
    clock: Clock = field(default_factory=Clock)
    trends: Trends = field(default_factory=Trends)
    beliefs: Beliefs = field(default_factory=Beliefs)
    learned: Learned = field(default_factory=Learned)
    odometer: Odometer = field(default_factory=Odometer)
    push: Push = field(default_factory=Push)
    stall: StallWatch = field(default_factory=StallWatch)
    face: Face = field(default_factory=Face)
    strokes: StrokeCutter = field(default_factory=StrokeCutter)
    part: Part | None = None
    metre: OpenMetre = field(default_factory=OpenMetre)
    gap_s: tuple[float, float] = (math.nan, math.nan)  # the last
    leap: Leap | None = None
    uncut_m: float = 0.0  # walked, and not yet told
    scaled_at_m: float = math.nan  # the last chainage, for a scale that is declared from one on
    rescaled: dict[str, int] = field(default_factory=dict)  # the declarations reached, in order
    out: Output = field(default_factory=Output)  # not yet handed out

    @classmethod
    def new(cls, site: Site) -> "State":
        read = [channel for channel in site.channels if channel.role in UNIT_FACTORS]
        settings = msgspec.json.encode([site.machine, read, site.boring.recalibrations])
        names = [channel.name for channel in site.channels]
        return cls(names, site.machine.forward, hashlib.sha256(settings).hexdigest()[:16])

    def tell(self, event: Event) -> None:
        self.out.events.append((self.clock.time_s, event))


class _Version(msgspec.Struct):
    format: int = 1


class _Snapshot(msgspec.Struct):
    state: State
    format: int = _FORMAT


def pack(state: State) -> bytes:
    return msgspec.msgpack.encode(_Snapshot(state), enc_hook=pack_array)


def unpack(snapshot: bytes, site: Site) -> State:
    """Under the site's present settings and channels."""
    if msgspec.msgpack.decode(snapshot, type=_Version).format == 1:
        snapshot = first_snapshot.upgraded(snapshot)
    state = msgspec.msgpack.decode(snapshot, type=_Snapshot, dec_hook=unpack_array).state
    fresh = State.new(site)
    if state.wiring != fresh.wiring:
        if state.beliefs.blamed:
            state.learned, state.push, state.metre.recent = fresh.learned, fresh.push, []
            state.face.agree()
            state.tell(AGREE_AGAIN)
        state.wiring, state.beliefs, state.trends = fresh.wiring, fresh.beliefs, fresh.trends
        state.odometer.by_speed_mm = state.odometer.by_stroke_mm = 0.0
    if state.channel_names != fresh.channel_names:
        _move_columns(state, fresh.channel_names)
    if state.forward != fresh.forward:
        # The labels so far ran the wrong way. The metre in progress cannot be continued under them.
        fresh.metre = OpenMetre(state.metre.number + bool(state.metre.slices), state.metre.history)
        fresh.face.bored_m, fresh.learned, fresh.out = state.face.bored_m, state.learned, state.out
        return fresh
    return state


def _move_columns(state: State, names: list[str]) -> None:
    old_places = {name: place for place, name in enumerate(state.channel_names)}
    places = [old_places.get(name, -1) for name in names]  # -1: the padding

    def moved(stretch: Stretch) -> Stretch:
        means, counts = np.append(stretch.means, np.nan), np.append(stretch.counts, 0)
        return replace(stretch, means=means[places], counts=counts[places])

    state.channel_names, metre = names, state.metre
    metre.recent, metre.slices = list(map(moved, metre.recent)), list(map(moved, metre.slices))
    metre.open_slice = metre.open_slice and moved(metre.open_slice)
    for out in (state.out, *([state.leap.held] if state.leap else [])):
        out.slices = list(map(moved, out.slices))
        out.metres = [replace(one, stretch=moved(one.stretch)) for one in out.metres]
    for blocks in (state.open_tick.values, state.part.values if state.part else []):
        blocks[:] = [
            np.pad(block, ((0, 0), (0, 1)), constant_values=np.nan)[:, places] for block in blocks
        ]
