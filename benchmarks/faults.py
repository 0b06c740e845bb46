"""Do faults pass for rock, or sound machines for faulty? `python -m benchmarks.faults [PART]...`"""

import os
import sys
from collections import Counter
from itertools import groupby, product
from pathlib import Path

import numpy as np

from edge_runtime.boring.builder import MetreBuilder
from edge_runtime.boring.history import assess_all
from edge_runtime.boring.records import Output
from edge_runtime.site.config import load_site
from tests.support.machine import build
from tests.support.mistakes import (
    MISTAKES,
    ROLES,
    good_then_weak,
    sized_site,
    spoiled,
    wrong_metres,
)
from tests.support.random_drives import (
    HABITS,
    KINDS,
    UNITS,
    draw_drive,
    is_told,
    spoil,
    what_is_wrong,
)
from trainer.logs.drive import read_drive
from trainer.logs.logs import read_samples
from trainer.rock.reading import read_rock_files
from trainer.simulator.drive import SimulatedDrive

FIELD_LOGS = (
    *("yinsong-log/20171113.zip", "yinchuo-log/cycles.zip", "yinsong-cycles/cycles.csv"),
    *("yinchuo-cycles/cycles.csv", "yinsong-all-channels/cycles.csv", "epb-rings/rings.csv"),
)
# Scenario, length in m and seconds between samples: 20 km in all.
DRIVES = (
    *(("default", 4000, 10), ("default", 4000, 30), ("default", 3000, 5), ("default", 1000, 1)),
    *(("squeezing", 3000, 10), ("squeezing", 1000, 2), ("hard-rock", 1000, 30)),
    ("unrelated-labels", 3000, 20),
)


def mistakes():
    """Seeds and sizes that the tests do not use."""
    tally = {mistake: Counter() for mistake in MISTAKES}
    for seed, size in enumerate([0.5, 0.75, 1.0, 1.15, 1.5] * 2, start=100):
        site, (time_s, values) = sized_site(size), good_then_weak(size, seed)
        right = build(site, time_s, values).metres
        for role, mistake in product(ROLES, MISTAKES):
            output = build(site, time_s, spoiled(values, role, mistake, seed))
            wrong = wrong_metres(output.metres, right)
            told = any(event.level == "fault" for _, event in output.events)
            tally[mistake].update(drives=1, told=told, metres=len(output.metres), wrong=len(wrong))
            tally[mistake].update(wrong_and_unmarked=sum(not metre.fault for metre in wrong))
            if wrong:
                print(f"  wrong: {role} {mistake}, seed {seed}, size {size}: {len(wrong)} m")
    for mistake, counts in tally.items():
        print(f"simulated, {mistake}: {dict(counts)}")


def machines():
    """Seeds that neither the tests nor the tuning used."""
    right, told = Counter(), Counter()
    for seed in range(10_000, 10_600):
        drive = draw_drive(seed)
        wrong = what_is_wrong(drive, build(drive.site, drive.time_s, drive.values))
        right[drive.site.machine.name] += not wrong
        if wrong:
            print(f"  wrong: seed {seed}: {wrong[:90]}")
    print(f"simulated, sound drives that are right, of 100 of each kind: {dict(right)}")
    for seed, mistake in product(range(20_000, 20_120), ("stuck", "dead", "rescaled")):
        role = ROLES[seed // len(KINDS) % 2]
        drive = spoil(draw_drive(seed), mistake, role, seed)
        told[mistake] += is_told(drive, build(drive.site, drive.time_s, drive.values), role)
    print(f"simulated, loads that are told, of 120 each: {dict(told)}")


def resaved():
    """The two real logs, as loggers with each habit would have saved one channel, or all."""
    for log in FIELD_LOGS[:2]:
        site = load_site((_field() / log).parent)
        time_s, values = map(
            np.concatenate, zip(*read_samples([_field() / log], site), strict=True)
        )
        true, tally = _length_and_means(build(site, time_s, values)), Counter()
        boring = values[:, site.column_of("speed")] > 10
        for seed, (habit, roles) in enumerate(product(HABITS, [*zip(UNITS), tuple(UNITS)])):
            rng, saved = np.random.default_rng(seed), values.copy()
            for role, rows in product(roles, _sessions(time_s)):
                column = site.column_of(role)
                level = np.nanmean(values[boring, column])
                saved[rows, column] = habit(rng, values[rows, column], role, level)
            output = build(site, time_s, saved)
            faulty = any(event.level == "fault" for _, event in output.events)
            off = np.abs(_length_and_means(output) / true - 1).max()
            tally.update(logs=1, right=int(not faulty and off < 0.04))
            if faulty or not off < 0.04:
                print(f"  wrong: {habit.__name__} of {roles}: fault {faulty}, out by {off:.1%}")
        print(f"field, {log}, saved again: {dict(tally)}")


def sound():
    for log in FIELD_LOGS:
        path = _field() / log
        drive = read_drive([path], load_site(path.parent))
        faulty = sum(bool(metre.fault) for metre in drive.metres)
        print(f"field, {log}: {faulty} of {len(drive.metres)} rows at fault")
    for seed, (scenario, length_m, interval_s) in enumerate(DRIVES, start=100):
        drive = SimulatedDrive(seed, length_m, scenario, interval_s)
        builder, output = _bore(drive)
        faults = [event.text for _, event in output.events if event.level == "fault"]
        faulty = sum(bool(metre.fault) for metre in output.metres)
        truth = drive.truth()
        squeezed = set(truth.filter(truth["squeezing"] == 1)["from_m"])
        friction = [[], []]
        for metre in output.metres:
            friction[metre.stretch.from_m in squeezed].append(metre.high_friction)
        print(
            f"simulated, {scenario} at {interval_s} s: {faulty} of {len(output.metres)} metres at "
            f"fault, {builder.bored_m:.1f} m bored of {length_m}; high_friction on "
            f"{sum(friction[1])} of {len(friction[1])} squeezed and {sum(friction[0])} others",
            *faults[:3],
            sep="\n  ",
        )


def warnings():
    """The baseline is the published rule: TPI under half its median so far."""
    for name in ("yinsong-cycles", "yinchuo-cycles"):
        folder = _field() / name
        site = load_site(folder)
        metres = read_drive([folder / "cycles.csv"], site).metres
        labels = read_rock_files(list(folder.glob("rock-log*")), site).labels["rock_class"]
        at_m = np.array([metre.stretch.chainage_m for metre in metres])
        classes = np.full(len(metres), "", object)
        for label in labels:
            classes[(label.from_m <= at_m) & (at_m <= label.to_m)] = label.value
        is_sound, is_weak = np.isin(classes, ["II", "III"]), np.isin(classes, ["IV", "V"])
        runs = [
            assess_all(site, [metre.stretch for _, metre in run])
            for rock_class, run in groupby(zip(classes, metres, strict=True), lambda pair: pair[0])
            if rock_class == "V"
        ]
        for rule, warns in {"weak_ground": lambda m: m.weak_ground, "baseline": _low_tpi}.items():
            warned = np.array([bool(warns(metre)) for metre in metres])
            text = f"{warned[is_sound].mean():.1%} of II and III"
            text += f", {warned[is_weak].mean():.0%} of IV and V"
            text += f", {warned[classes == 'V'].mean():.0%} of V"
            text += f", in {(np.diff(warned, prepend=False) & warned).sum()} alarms"
            if alone := [bool(warns(metre)) for run in runs if len(run) > 20 for metre in run]:
                text += f", {np.mean(alone):.0%} of class V runs taken as drives of their own"
            if (folder / "collapses.csv").exists():
                zones = np.loadtxt(folder / "collapses.csv", delimiter=",", skiprows=1)
                inside = [warned[(low <= at_m) & (at_m <= high)] for high, low, _ in zones]
                text += f", {sum(one.any() for one in inside)} of {len(zones)} collapses"
                text += f", {sum(one[:1].any() for one in inside)} of them from their first cycle"
            print(f"field, {name}, {rule}: {text}")
        hard = is_sound & np.array([metre.stretch.core[4] < 3.5 for metre in metres])
        friction = np.array([metre.high_friction for metre in metres])
        print(
            f"field, {name}, high_friction: {friction[is_sound].mean():.1%} of II and III, and "
            f"{friction[hard].sum()} of the {hard.sum()} of those under 3.5 mm/rev"
        )


def _bore(drive):
    builder, output = MetreBuilder(drive.site), Output()
    for batch in drive.batches():
        output.extend(builder.feed(*batch))
        output.slices.clear()
    return builder, output


def _sessions(time_s):
    """A logger's averages do not reach across the days in which it was off."""
    return np.split(np.arange(len(time_s)), np.flatnonzero(np.diff(time_s) > 60) + 1)


def _length_and_means(output):
    covered_m = np.array([metre.stretch.covered_m for metre in output.metres])
    cores = [metre.stretch.core for metre in output.metres]
    return np.append(covered_m.sum(), np.average(cores, axis=0, weights=covered_m))


def _low_tpi(metre):
    return metre.indices["tpi"] < metre.context["tpi_drive"] / 2


def _field():
    return Path(os.environ["TBM_FIELD_DATA"])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (mistakes, machines, resaved, sound, warnings)}
    for name in sys.argv[1:] or parts:
        parts[name]()
