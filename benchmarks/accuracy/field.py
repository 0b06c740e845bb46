"""The figures on field data, through the commands themselves."""

import numpy as np
import polars as pl

from benchmarks.accuracy.commands import office


def column(table, name):
    return np.array([float(row[name] or "nan") for row in table])


def leak(data):
    folder = data / "yinsong-all-channels"
    with office(folder, folder / "cycles.csv") as desk:
        scores = desk.train(range(len(desk.lines)))
    clocks = [one["name"] for one in scores["dropped_channels"] if one["reason"] == "clock-like"]
    yield f"clock-like: {', '.join(clocks)}"
    target = scores["targets"]["rock_class"]
    scored = {row["name"]: row["score"]["accuracy"] for row in target["methods"]}
    best = max(scored[row["name"]] for row in target["methods"] if row["role"] == "method")
    yield (
        f"reported accuracy {target['score']['accuracy']:.2f} ({target['method']}, "
        f"{'used' if target['use'] else 'withheld'}); the best method's {best:.2f}; the commonest "
        f"class, {scored['commonest']:.2f}; a leak, 0.9"
    )


def speed(data):
    """Five blocks; each of the last four from all earlier rings. Only rings that bored."""
    folder = data / "epb-rings"
    with office(folder, folder / "rings.csv") as desk:
        speeds = column(desk.metres(), "speed_mm_min")
        expected, methods = {"whole log": [], "block only": []}, []
        blocks = np.array_split(np.arange(len(speeds)), 5)[1:]
        for block in blocks:
            scores = desk.train(range(block[0]))
            methods.append(scores["targets"]["expected_speed_mm_min"]["method"])
            for given, rows in (("whole log", range(block[-1] + 1)), ("block only", block)):
                table = desk.predict(rows)[-len(block) :]
                expected[given].extend(column(table, "expected_speed_mm_min"))
    last = pl.Series(speeds).fill_nan(None).forward_fill().shift().to_numpy()[blocks[0][0] :]
    speeds = speeds[blocks[0][0] :]
    bored = np.isfinite(speeds)

    def rmse(answers):
        return np.sqrt(np.mean((np.array(answers) - speeds)[bored] ** 2))

    for given, answers in expected.items():
        yield (
            f"{given}: RMSE {rmse(answers):.2f} mm/min, {rmse(answers) / rmse(last):.3f} times the "
            f"last ring's {rmse(last):.2f} (wanted: at most 1.05), {bored.sum()} rings"
        )
    yield f"methods {', '.join(methods)}"
