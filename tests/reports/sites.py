"""Small sites for the ground report. Places are distances from the start, at chainage 5000."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

START_M = 5000
UNITS = {"time": "s", "chainage": "m", "from": "m", "to": "m", "stroke": "mm"}
UNITS |= {"thrust": "kN", "torque": "kNm", "rpm": "rpm", "speed": "mm/min"}


def _write(folder, columns, forward, site, name="Test"):
    (folder / "site.toml").write_text(
        f"[machine]\nname = '{name}'\ndiameter_m = 7.9\ncutters = 56\ncutter_diameter_mm = 483\n"
        f"chainage_direction = '{'increasing' if forward > 0 else 'decreasing'}'\n{site}\n",
        "utf-8",
    )
    channels = "".join(f"{role},{role},{UNITS[role]}\n" for role in columns.columns)
    (folder / "channels.csv").write_text(f"name,role,unit\n{channels}")
    columns.write_csv(folder / "log.csv")
    return folder / "log.csv"


def row_drive(folder, forward=1, form="chainage", missing=(), weak=(), timed=True, site="", **more):
    """200 m in window rows, 2 m and an hour apart from 2025-03-17."""
    rows = np.array([n for n in range(100 + (form == "chainage")) if n not in missing])
    at_m, soft = START_M + forward * 2.0 * rows, np.isin(rows, weak)
    columns = {
        "chainage": {"chainage": at_m},
        "length": {"chainage": at_m + forward},
        "from-to": {"from": at_m, "to": at_m + 2 * forward},
    }[form]
    if timed:
        columns["time"] = [str(datetime(2025, 3, 17) + timedelta(hours=int(n))) for n in rows]
    noise = np.random.default_rng(0).normal(1, 0.003, (4, len(rows)))
    loads = np.where(soft[:, None], (5000, 700, 5, 50), (15000, 2500, 7, 56)).T * noise
    columns |= dict(zip(("thrust", "torque", "rpm", "speed"), loads, strict=True))
    site += "\n[log]\nrows = 'windows'\n" + "row_length_m = 2" * (form == "length")
    return _write(folder, pl.DataFrame(columns), forward, site, **more)


def dated_rows(folder, start, metres_by_day, forward=1, site=""):
    """A window row every 2 m, at an even pace within each day."""
    bored_m = np.append(0, np.cumsum(metres_by_day))
    at_m = np.arange(0, bored_m[-1] + 1, 2.0)
    days = np.interp(at_m, bored_m, np.arange(len(bored_m))).tolist()
    times = [str(start + timedelta(seconds=round(86_400 * day))) for day in days]
    loads = np.random.default_rng(0).normal(1, 0.003, (len(at_m), 4)) * (15000, 2500, 7, 56)
    columns = {"time": times, "chainage": START_M + forward * at_m}
    columns |= dict(zip(("thrust", "torque", "rpm", "speed"), loads.T, strict=True))
    return _write(folder, pl.DataFrame(columns), forward, site + "\n[log]\nrows = 'windows'\n")


def logged_drive(folder, time_s, values, forward=1):
    """From a ScriptedMachine's log."""
    roles = ["time", "chainage", "stroke", "thrust", "torque", "rpm", "speed"]
    return _write(
        folder, pl.DataFrame(np.column_stack([time_s, values[:, :6]]), roles), forward, ""
    )


def rock_table(path, stretches, forward=1):
    rows = [f"{START_M + forward * a},{START_M + forward * b},{name}\n" for a, b, name in stretches]
    path.write_text("from,to,rock_class\n" + "".join(rows), "utf-8")
    return path
