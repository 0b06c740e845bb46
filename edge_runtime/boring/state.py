"""All that the metre builder remembers, and its stored form."""

import hashlib
import math
from dataclasses import dataclass, field

import msgspec
import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.history import DriveHistory
from edge_runtime.boring.phases import PhaseTracker
from edge_runtime.boring.position import Face, Odometer
from edge_runtime.boring.records import Phase, Stretch
from edge_runtime.boring.runs import Run
from edge_runtime.boring.slicer import OpenSlice
from edge_runtime.boring.stall import StallWatch
from edge_runtime.boring.strokes import StrokeCutter
from edge_runtime.boring.watch import AGREE_AGAIN, ChannelWatch
from edge_runtime.common.arrays import Floats, Floats32, pack_array, unpack_array
from edge_runtime.site.config import Site
from edge_runtime.site.units import UNIT_FACTORS


@dataclass(slots=True)
class State:
    """Stored by field name. A field added later needs a default, so that older snapshots open.

    It and its parts are slotted dataclasses, whose fields are set far quicker than a Struct's.
    """

    channel_names: list[str]
    forward: int
    phases: PhaseTracker
    face: Face
    odometer: Odometer = field(default_factory=Odometer)
    watch: ChannelWatch = field(default_factory=ChannelWatch)
    stall: StallWatch = field(default_factory=StallWatch)
    strokes: StrokeCutter = field(default_factory=StrokeCutter)
    history: DriveHistory = field(default_factory=DriveHistory)
    open_slice: OpenSlice | None = None
    recent_slices: list[Stretch] = field(default_factory=list)  # the last four
    metre_slices: list[Stretch] = field(default_factory=list)  # closed, in the metre in progress
    next_metre: int = 0
    bored_m: float = 0.0
    shown_phase: Phase = Phase.UNKNOWN
    span_from_s: float = math.nan  # since when `shown_phase` has been recorded with no gap
    time_s: float = math.nan  # of the last sample
    sound_time_s: float = math.nan  # of the last sample that had all its core values
    unwatched_s: float = 0.0  # since the channels were last compared
    run: Run | None = None  # samples that have yet to be stepped
    interval_s: float = 30.0  # between samples, as learned
    wiring: str = ""  # how the roles are read. What was learned under other wiring is dropped
    gap_s: tuple[float, float] = (math.nan, math.nan)  # the last that may hide bored ground
    warned_metre: int = -2  # the last that was marked as weak ground
    scaled_at_m: float = math.nan  # the last chainage, for a scale that is declared from one on

    @classmethod
    def new(cls, site: Site) -> "State":
        return cls(
            channel_names=[channel.name for channel in site.channels],
            forward=site.machine.forward,
            phases=PhaseTracker(site.machine, site.boring),
            face=Face(has_chainage=site.column_of("chainage") is not None),
            wiring=_wiring(site),
        )


def _wiring(site: Site) -> str:
    read = [channel for channel in site.channels if channel.role in UNIT_FACTORS]
    return hashlib.sha256(msgspec.json.encode([site.machine, read])).hexdigest()[:16]


class _Snapshot(msgspec.Struct):
    state: State
    buffered_core: Floats
    buffered_values: Floats32
    format: int = 1


def pack(state: State, core: Floats, values: Floats32) -> bytes:
    return msgspec.msgpack.encode(_Snapshot(state, core, values), enc_hook=pack_array)


def unpack(snapshot: bytes, site: Site) -> tuple[State, Floats, Floats32]:
    """The state and the buffered samples, under the site's present settings and channels."""
    stored = msgspec.msgpack.decode(snapshot, type=_Snapshot, dec_hook=unpack_array)
    state, values, fresh = stored.state, stored.buffered_values, State.new(site)
    state.phases.machine, state.phases.rules = site.machine, site.boring
    state.face.has_chainage = fresh.face.has_chainage
    if state.wiring != fresh.wiring:
        if state.watch.faults:
            state.phases, state.recent_slices = fresh.phases, []
            state.face.doubt_over_m = 0.0
            fresh.watch.raised.append(AGREE_AGAIN)
        state.wiring, state.watch = fresh.wiring, fresh.watch
    if state.channel_names != fresh.channel_names:
        old_places = {name: place for place, name in enumerate(state.channel_names)}
        places = [old_places.get(name, -1) for name in fresh.channel_names]  # -1: the padding

        def moved(stretch: Stretch) -> Stretch:
            means, counts = np.append(stretch.means, np.nan), np.append(stretch.counts, 0)
            return replace(stretch, means=means[places], counts=counts[places])

        state.channel_names = fresh.channel_names
        state.recent_slices = [moved(stretch) for stretch in state.recent_slices]
        state.metre_slices = [moved(stretch) for stretch in state.metre_slices]
        if state.open_slice and state.open_slice.folded:
            state.open_slice.folded = moved(state.open_slice.folded)
        values = np.pad(values, ((0, 0), (0, 1)), constant_values=np.nan)[:, places]
    if state.forward != fresh.forward:
        # The labels so far ran the wrong way. The metre in progress cannot be continued under them.
        fresh.history, fresh.bored_m = state.history, state.bored_m
        fresh.phases, fresh.next_metre = state.phases, state.next_metre
        return fresh, stored.buffered_core[:0], values[:0]
    return state, stored.buffered_core, values
