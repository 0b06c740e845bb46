"""The figures on field data, through the commands themselves."""

import numpy as np
import polars as pl
from sklearn.metrics import f1_score

from benchmarks.accuracy.commands import office
from edge_runtime.site.config import load_site
from trainer.rock.reading import read_rock_files

WEAK, GOOD = ("IV", "V"), ("I", "II", "III")


def column(table, name):
    return np.array([float(row[name] or "nan") for row in table])


def _classes_at(folder, chainage_m):
    classes = np.full(len(chainage_m), "", object)
    for label in read_rock_files([folder / "rock-log.xlsx"], load_site(folder)).labels[
        "rock_class"
    ]:
        classes[(chainage_m > label.from_m) & (chainage_m <= label.to_m)] = label.value
    return classes


def _figures(truth, said):
    """A blank answer is wrong on both sides."""
    truth, said = truth[truth != ""], np.array(said, object)[truth != ""]
    recalls = [np.isin(said[np.isin(truth, side)], side).mean() for side in (WEAK, GOOD)]
    f1 = f1_score(truth, said, labels=sorted(set(truth)), average="macro")
    missed = np.isin(said[np.isin(truth, WEAK)], GOOD).mean()
    return (
        f"weak-or-not {np.mean(recalls):.3f}, accuracy {(truth == said).mean():.3f}, "
        f"macro F1 {f1:.2f}, weak called good {missed:.2f}"
        f", blank {(said == '').mean():.3f}, {len(truth)} cycles"
    )


def classes(data):
    """Six blocks; each of the last five from all that lies over 50 m behind its start."""
    folder = data / "yinsong-cycles"
    rock = folder / "rock-log.xlsx"
    with office(folder, folder / "cycles.csv") as desk:
        chainage_m = column(desk.metres(), "chainage_m")
        blocks = np.array_split(np.arange(len(chainage_m)), 6)[1:]
        said, familiar, methods = {}, [], []
        for block in blocks:
            scores = desk.train(np.flatnonzero(chainage_m > chainage_m[block[0]] + 50), rock)
            target = scores["targets"]["rock_class"]
            methods.append(f"{target['method']} (chance {target['chance']:.1g})")
            for given, rows in (("whole log", range(block[-1] + 1)), ("block only", block)):
                for how, mapping in (("machine alone", None), ("with mapping", rock)):
                    table = desk.predict(rows, mapping)[-len(block) :]
                    said.setdefault(f"{how}, {given}", []).extend(r["rock_class"] for r in table)
            familiar += [row["familiar"] == "1" for row in table]
    tested_m = chainage_m[np.concatenate(blocks)]
    truth, last = _classes_at(folder, tested_m), _classes_at(folder, tested_m + 30)
    said["last mapping, no machine data"] = last
    for how, answers in said.items():
        yield f"{how}: {_figures(truth, answers)}"
    changed = (truth != last) & (truth != "") & (last != "")
    for how in ("machine alone, whole log", "with mapping, whole log"):
        yield f"after a change, {how}: {_figures(truth[changed], np.array(said[how])[changed])}"
    yield f"familiar {np.mean(familiar):.3f}; methods {', '.join(methods)}"
    yield "wanted: 0.82 and accuracy 0.58 alone; 0.90 and 0.82 with mapping"


def transfer(data):
    """No later tunnel is public. The stand-in trains where classes run long, in the middle of the
    drive, and tests on both ends, with a longer lag so that the last mapping is as poor."""
    folder = data / "yinsong-cycles"
    rock, lag_m = folder / "rock-log.xlsx", 70
    with office(folder, folder / "cycles.csv") as desk:
        chainage_m = column(desk.metres(), "chainage_m")
        desk.train(np.flatnonzero((chainage_m < 68_350) & (chainage_m > 66_150)), rock)
        desk.site = desk.folder
        text = (folder / "site.toml").read_text("utf-8").replace("lag_m = 30", f"lag_m = {lag_m}")
        (desk.site / "site.toml").write_text(text, "utf-8")
        (desk.site / "channels.csv").write_bytes((folder / "channels.csv").read_bytes())
        tested = (chainage_m > 68_400) | (chainage_m < 66_100)
        truth = _classes_at(folder, chainage_m[tested])
        for how, mapping in (("machine alone", None), ("with mapping", rock)):
            said = np.array(
                [row["rock_class"] for row in desk.predict(range(len(tested)), mapping)]
            )
            yield f"{how}: {_figures(truth, said[tested])}"
    last = _classes_at(folder, chainage_m[tested] + lag_m)
    yield f"last mapping, {lag_m} m behind: {_figures(truth, last)}"
    yield "a stand-in only. Wanted on later tunnel: 0.65 alone, 0.70 with mapping against 0.64"


def weak_ground(data):
    folder = data / "yinsong-cycles"
    with office(folder, folder / "cycles.csv") as desk:
        table = desk.metres()
    chainage_m, fired = column(table, "chainage_m"), column(table, "weak_ground") == 1
    collapses = pl.read_csv(folder / "collapses.csv").rows()
    caught = sum(fired[(chainage_m <= a) & (chainage_m >= b)].any() for a, b, _ in collapses)
    false = fired[np.isin(_classes_at(folder, chainage_m), ("II", "III"))].mean()
    yield f"fires in {caught} of {len(collapses)} collapses (wanted: 5)"
    yield f"fires on {false:.1%} of class II and III cycles (wanted: at most 2 %)"


def leak(data):
    folder = data / "yinsong-all-channels"
    with office(folder, folder / "cycles.csv") as desk:
        scores = desk.train(range(len(desk.lines)))
    clocks = [one["name"] for one in scores["dropped_channels"] if one["reason"] == "clock-like"]
    yield f"clock-like: {', '.join(clocks)}"
    target = scores["targets"]["rock_class"]
    best = max(row["score"]["accuracy"] for row in target["methods"] if row["role"] == "method")
    yield (
        f"reported accuracy {target['score']['accuracy']:.2f} ({target['method']}, "
        f"{'used' if target['use'] else 'withheld'}); the best method's {best:.2f}; a leak, 0.9"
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
