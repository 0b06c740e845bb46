"""A scripted machine, for logs in which the right answer is known by construction."""

import numpy as np

from edge_runtime.boring.builder import MetreBuilder
from edge_runtime.boring.records import Output
from edge_runtime.site.boring import Boring
from edge_runtime.site.channels import Channel
from edge_runtime.site.config import Site
from edge_runtime.site.log import Log
from edge_runtime.site.sections import Machine

CHANNELS = (
    Channel("chainage", "chainage", "m"),
    Channel("stroke", "stroke", "mm"),
    Channel("thrust", "thrust", "kN", max=400_000, missing=(-999.0,)),
    Channel("torque", "torque", "kNm"),
    Channel("rpm", "rpm", "rpm"),
    Channel("speed", "speed", "mm/min"),
    Channel("penetration", "penetration", "mm/rev"),
    Channel("oil", min=0, max=150, missing=(-999.0, 99.0)),
)
COLUMN = {channel.name: place for place, channel in enumerate(CHANNELS)}


def site_of(without=(), boring=None, log=None, **machine):
    channels = tuple(Channel(c.name) if c.name in without else c for c in CHANNELS)
    return Site(
        machine=Machine("test", **machine),
        boring=boring or Boring(),
        log=log or Log(),
        channels=channels,
    )


class ScriptedMachine:
    """Each method appends one phase. `size` scales the loads as a machine's diameter would."""

    def __init__(self, chainage_m=100.0, forward=1, interval_s=1.0, size=1.0, noise=0.0, seed=0):
        self.chainage_m, self.forward, self.interval_s = chainage_m, forward, interval_s
        self.size, self.noise, self.random = size, noise, np.random.default_rng(seed)
        self.clock_s, self.stroke_mm = 1.5e9, 20.0
        self.recording = True
        self._times, self._rows = [], []

    def run(self, seconds, thrust=0.0, torque=0.0, rpm=0.0, speed=0.0, retract=0.0, gain=1.0):
        """A pair of values is a ramp from the first to the second."""
        count = max(round(seconds / self.interval_s), 1)
        thrust, torque, rpm, speed = (
            np.linspace(*np.broadcast_to(value, 2), count) for value in (thrust, torque, rpm, speed)
        )
        thrust, torque, speed = (
            value * (1 + self.noise * self.random.standard_normal(count))
            for value in (thrust * self.size**2, torque * self.size**3, speed)
        )
        moved_mm = np.cumsum(gain * speed * self.interval_s / 60)
        chainage = self.chainage_m + self.forward * moved_mm / 1000
        stroke = self.stroke_mm + moved_mm - retract * np.arange(1, count + 1) / count
        rpm = rpm / self.size
        penetration = np.divide(speed, np.abs(rpm), out=np.zeros(count), where=rpm != 0)
        times = self.clock_s + self.interval_s * np.arange(1, count + 1)
        self.clock_s, self.chainage_m, self.stroke_mm = times[-1], chainage[-1], stroke[-1]
        if self.recording:
            oil = np.full(count, 45.0)
            self._times.append(times)
            self._rows.append(
                np.column_stack([chainage, stroke, thrust, torque, rpm, speed, penetration, oil])
            )
        return self

    def bore(self, length_m, thrust=15000.0, torque=2500.0, rpm=7.0, speed=56.0):
        return self.run(length_m * 60_000 / speed, thrust, torque, rpm, speed)

    def start(self, thrust=15000.0, torque=2500.0, rpm=7.0, speed=56.0):
        self.run(120).run(120, torque=200, rpm=rpm).run(90, 5000, 250, rpm, 80)
        return self.run(120, (5000, thrust), (250, torque), rpm, (speed / 3, speed))

    def regrip(self):
        return self.run(60, torque=200, rpm=7).run(180, retract=self.stroke_mm - 20)

    def strokes(self, count, **rock):
        for _ in range(count):
            self.start(**rock).bore(1.65, **rock).regrip()
        return self

    def log(self):
        return np.concatenate(self._times), np.concatenate(self._rows)


def build(site, time_s, values, cuts=()):
    """All the output of a log that is fed in batches, cut before these rows."""
    builder, whole = MetreBuilder(site), Output()
    batches = zip(np.split(time_s, cuts), np.split(values, cuts), strict=True)
    for part in [builder.feed(*batch) for batch in batches] + [builder.finish()]:
        whole.extend(part)
    return whole


def complete_metres(output):
    return [metre.stretch for metre in output.metres if metre.stretch.complete]


def event_codes(output):
    return [event.code for _, event in output.events]
