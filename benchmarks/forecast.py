"""The date of breakthrough, tested forward beside the mean rate: python -m benchmarks.forecast

At the end of each week, from the fourth on, the date of reaching a place 0.5, 1 and 2 km ahead is
forecast from the records until then.
"""

import os
from pathlib import Path

import click
import numpy as np

from edge_runtime.common.times import DAY_S
from edge_runtime.site.config import load_site
from trainer.logs.drive import read_drive
from trainer.reports.ground.arrival import LEAST_WEEKS, Classes, arrival, whole_weeks
from trainer.simulator.geology import class_names, make_ground
from trainer.simulator.machine import SimulatedMachine
from trainer.simulator.scenarios import SCENARIOS

AHEAD_M = (500, 1000, 2000)
LENGTH_M, SECTION_M = 6000, 250
CLASSES = ("I", "II", "III", "IV", "V")
SUPPORT_H_M = (0, 0, 0.1, 1, 4)  # invented, as are the breakdowns: the simulator has neither
BREAKDOWN_EVERY_M, BREAKDOWN_H = 400, 24


def forward_test(time_s, bored_m, classes=None):
    """A row for each forecast: the face, the place, and the days by truth, mean rate and each P."""
    rows = []
    for at_s in np.arange(time_s[0] + 7 * DAY_S, time_s[-1], 7 * DAY_S):
        past_s, past_m = time_s[time_s < at_s], bored_m[time_s < at_s]
        for end_m in past_m[-1] + np.array(AHEAD_M):
            if whole_weeks(past_s) < LEAST_WEEKS or end_m > bored_m[-1]:
                continue
            true_days = (np.interp(end_m, bored_m, time_s) - at_s) / DAY_S
            mean_days = (end_m - past_m[-1]) / np.ptp(past_m) * np.ptp(past_s) / DAY_S
            known = classes and classes._replace(edges_m=classes.edges_m.clip(max=end_m))
            if found := arrival(past_s, past_m, end_m, known):
                rows.append((past_m[-1], end_m, true_days, mean_days, *found.days[:, -1]))
    return np.array(rows).reshape(-1, 7)


def tell(name, rows):
    true, mean, early, middle, late = rows[:, 2:].T
    held = np.mean((early <= true) & (true <= late))
    errors = f"{np.abs(middle - true).mean():8.1f}{np.abs(mean - true).mean():11.1f}"
    spans = f"{np.median(late / early):9.2f}{np.max(late / early):7.2f}"
    print(f"{name:52}{len(rows):6}{errors}{held:8.0%}{spans}")


def simulated(seed):
    """The simulator's own times, those with support and breakdowns added, and the classes."""
    rng, scenario = np.random.default_rng(seed), SCENARIOS["default"]
    ground = make_ground(rng, LENGTH_M, scenario)
    pushes = SimulatedMachine(rng, ground, scenario, 0).pushes(LENGTH_M)
    time_s, bored_m = np.array([(p.time_s[-1], p.head_m.max()) for p in pushes]).T
    edges_m = np.arange(LENGTH_M + 1.0)
    met = np.array(
        [CLASSES.index(n) for n in class_names(ground.around(ground.quality, edges_m[1:]))]
    )
    broken = rng.random(LENGTH_M) < 1 / BREAKDOWN_EVERY_M
    lost_h = np.take(SUPPORT_H_M, met) + broken * rng.lognormal(np.log(BREAKDOWN_H), 1, LENGTH_M)
    # The tender knows each section's shares of the classes, but only roughly.
    shares = np.eye(len(CLASSES))[met].reshape(-1, SECTION_M, len(CLASSES)).mean(axis=1)
    shares *= rng.lognormal(0, 0.7, shares.shape)
    tendered = (shares / shares.sum(axis=1, keepdims=True)).repeat(SECTION_M, axis=0)
    classes = Classes(edges_m, np.eye(len(CLASSES))[met], tendered, np.full(len(CLASSES), np.nan))
    slowed_s = time_s + 3600 * np.interp(bored_m, edges_m[1:], np.cumsum(lost_h))
    return time_s, slowed_s, bored_m, classes


def drifting(seed, weeks=60):
    """Days of a drive whose crew learns, whose pace wanders, and which now and then stands long.

    How much of each is drawn for the drive, from none to a lot. All of it is invented.
    """
    rng, day = np.random.default_rng(seed), np.arange(7 * weeks)
    learning = 1 - rng.uniform(0, 0.7) * np.exp(-day / (7 * rng.uniform(3, 12)))
    memory = np.exp(-np.abs(day[:, None] - day) / (7 * rng.uniform(4, 26)))
    wander = rng.uniform(0, 0.5) * np.linalg.cholesky(memory) @ rng.standard_normal(len(day))
    daily_m = rng.uniform(12, 30) * learning * np.exp(wander) * rng.gamma(3, 1 / 3, len(day))
    for first in np.flatnonzero(rng.random(len(day)) < 1 / 30):
        daily_m[first : first + round(rng.lognormal(np.log(2), 1.2))] = 0
    return DAY_S * np.arange(len(day) + 1.0), np.append(0, np.cumsum(daily_m))


@click.command(context_settings={"show_default": True})
@click.option("--seeds", default=10)
def main(seeds):
    """Mean errors are in days. The span is the days to P90 over the days to P10."""
    print(f"{'':52} Count     P50  Mean rate    Held     Span   Most")
    if folder := os.environ.get("TBM_FIELD_DATA"):
        folder = Path(folder, "yinchuo-cycles")
        spans = read_drive([folder / "cycles.csv"], load_site(folder)).track.spans
        time_s, bored_m = np.array([(span.to_s, span.to_bored_m) for span in spans]).T
        rows, stop_m = forward_test(time_s, bored_m), bored_m[np.diff(time_s).argmax()]
        tell("Field: Yinchuo", rows)
        tell("  places short of its longest stop", rows[rows[:, 1] < stop_m])
        tell("  places past it", rows[rows[:, 1] >= stop_m])
    drives = [simulated(seed) for seed in range(seeds)]
    for name, rows in {
        "Simulated": (forward_test(own_s, m) for own_s, _, m, _ in drives),
        "Simulated, with support and breakdowns": (forward_test(s, m) for _, s, m, _ in drives),
        "  and with a tender and mapping": (forward_test(s, m, c) for _, s, m, c in drives),
        "Invented weeks, whose pace drifts": (forward_test(*drifting(n)) for n in range(4 * seeds)),
    }.items():
        tell(name, np.vstack(list(rows)))


if __name__ == "__main__":
    main()
