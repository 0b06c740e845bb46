"""What the electrician looks at: each channel's value and quality, the polling and the disk."""

import contextlib
import math
import shutil
from pathlib import Path
from typing import Literal

import msgspec

from edge_runtime.boring.faults import blamed_channels
from edge_runtime.live.state import LiveState, PollTiming
from edge_runtime.live.validity import Condition, link_condition
from edge_runtime.site.channels import Channel
from edge_runtime.site.config import Site

Quality = Literal[
    "good", "at_fault", "unusual", "out_of_limits", "no_value", "refused", "stale", "not_polled"
]


class Diagnostics(msgspec.Struct, frozen=True):
    channels: list[tuple[float, Quality]]  # in the order of the site's channels
    timing: PollTiming
    disk_free_bytes: int | None
    disk_total_bytes: int | None


def diagnostics(site: Site, state_dir: Path, live: LiveState, now_s: float) -> Diagnostics:
    broken = link_condition(live, site.required_plc(), now_s)
    stale = set(live.stale or ())
    if broken is Condition.HUNG or (broken and live.stale is None):
        stale = {channel.name for channel in site.channels}
    values = [math.nan] * len(site.channels) if live.values is None else live.values.tolist()
    refused = set(live.refused)
    unusual = blamed_channels(live.provisional.unusual if live.provisional else ())
    blamed: dict[str, Quality] = dict.fromkeys(unusual, "unusual")
    blamed |= dict.fromkeys(blamed_channels(live.channel_faults), "at_fault")
    channels = [
        (value, _quality(c, value, c.name in refused, c.name in stale, blamed.get(c.name)))
        for c, value in zip(site.channels, values, strict=True)
    ]
    free_bytes = total_bytes = None
    with contextlib.suppress(OSError):
        total_bytes, _, free_bytes = shutil.disk_usage(state_dir)
    return Diagnostics(channels, live.timing, free_bytes, total_bytes)


def _quality(
    channel: Channel, value: float, refused: bool, stale: bool, blamed: Quality | None
) -> Quality:
    if not channel.is_polled:
        return "not_polled"
    if refused:
        return "refused"
    if stale:
        return "stale"
    if blamed:
        return blamed
    if math.isnan(value):
        return "no_value"
    too_low = channel.min is not None and value < channel.min
    too_high = channel.max is not None and value > channel.max
    return "out_of_limits" if too_low or too_high else "good"
