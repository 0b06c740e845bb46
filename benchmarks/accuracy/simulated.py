"""The figures on simulated drives. Samples go straight to the metre code, with no files between."""

import numpy as np
import skfuzzy
from msgspec.structs import replace

from edge_runtime.boring.builder import MetreBuilder
from edge_runtime.boring.history import assess_all
from edge_runtime.models.inference import Model, starter_model
from trainer.evaluation.prediction import predict
from trainer.library.training import train_drive
from trainer.logs.drive import Drive
from trainer.methods.fcm import FuzzyCMeans
from trainer.rock.labels import Label, RockLog
from trainer.simulator.drive import SimulatedDrive
from trainer.simulator.sensors import START_CHAINAGE_M

SEEDS = range(5)
TARGETS = ("ucs_mpa", "jf_per_m", "rock_class")


def bore(simulated):
    builder, drive = MetreBuilder(simulated.site), Drive()
    for time_s, values in simulated.batches():
        output = builder.feed(time_s, values)
        drive.metres += output.metres
        drive.slices += output.slices
    return drive


def before(drive, end_m):
    return Drive(
        [metre for metre in drive.metres if metre.stretch.to_m <= end_m],
        [part for part in drive.slices if part.to_m <= end_m],
    )


def labels(table):
    return RockLog({
        name: [Label(at, at, value, str(at)) for at, value in table["chainage_m", name].rows()]
        for name in TARGETS
    })  # fmt: skip


def strength():
    """300 samples over the first 1.8 km, then 600 m that the model has not seen."""
    found = []
    for seed in SEEDS:
        simulated = SimulatedDrive(seed, 2400, rock_samples=400)
        drive, samples, end_m = bore(simulated), simulated.rock_samples(), START_CHAINAGE_M + 1800
        bundle, results = train_drive(before(drive, end_m), labels(samples[:300]), simulated.site)
        later = [metre for metre in drive.metres if metre.stretch.from_m >= end_m]
        estimates = predict(Model(*bundle, simulated.site), later, simulated.site)
        by_metre = {int(m.stretch.chainage_m): e for m, e in zip(later, estimates, strict=True)}
        cut = [metre.stretch for metre in drive.metres if metre.stretch.has_cut_rock]
        log_fpi = {int(one.chainage_m): np.log(one.core[0] / one.core[4]) for one in cut}
        told = []
        for name in TARGETS[:2]:
            truth, sampled = (_pairs(t, name, by_metre) for t in (simulated.truth(), samples))
            covered = np.mean([one.low <= value <= one.high for value, one in sampled])
            median = samples[:300][name].median()
            guessed = 100 * np.mean([abs(median / value - 1) for value, _ in truth])
            scored = {at for at, one in by_metre.items() if name in one.numbers}
            by_fpi = _fpi_mape(log_fpi, name, samples[:300], simulated.truth(), scored)
            found.append((_mape(truth), by_fpi, guessed, _mape(sampled), 100 * covered))
            told.append(f"{name} ({results.targets[name].method}) {_told(found[-1])}")
        unfamiliar = np.mean([one.familiar is False for one in by_metre.values()])
        yield f"seed {seed}: {'; '.join(told)}; unfamiliar {unfamiliar:.1%}"
    for place, name in enumerate(TARGETS[:2]):
        yield f"mean, {name}: {_told(np.mean(found[place::2], axis=0))}"
    yield "wanted for ucs_mpa: at most 12 % against the truth, coverage from 72 to 90 %"


def classes():
    """As above, for the class. The simulator's rock is not the starter's, so training must move."""
    for seed in SEEDS[:3]:
        simulated = SimulatedDrive(seed, 2400, interval_s=30, rock_samples=400)
        drive, site, end_m = bore(simulated), simulated.site, START_CHAINAGE_M + 1800
        rock = labels(simulated.rock_samples()[:300])
        bundle, results = train_drive(before(drive, end_m), rock, site)
        later = [metre for metre in drive.metres if metre.stretch.from_m >= end_m]
        true = {int(at): name for at, name in simulated.truth()["chainage_m", "rock_class"].rows()}
        truth = np.array([true.get(int(metre.stretch.chainage_m)) for metre in later])
        weak, told = np.isin(truth, site.rock.weak_classes), []
        for name, model in (("starter", starter_model(site)), ("trained", Model(*bundle, site))):
            found = predict(model, later, site)
            chance = np.array([one.weak_chance for one in found], float)
            told.append(f"{name} Brier {np.nanmean((chance - weak) ** 2):.3f}")
        seen = [label.value for label in rock.labels["rock_class"]]
        yield (
            f"seed {seed}: {', '.join(told)}; {results.targets['rock_class'].method} is right "
            f"{np.mean(truth == [one.rock_class for one in found]):.2f}, the commonest class "
            f"{np.mean(truth == max(seen, key=seen.count)):.2f}; weak rock is {weak.mean():.2f}"
        )


def _pairs(table, name, by_metre):
    found = ((value, by_metre.get(int(at))) for at, value in table["chainage_m", name].rows())
    return [(value, one.numbers[name]) for value, one in found if one and name in one.numbers]


def _mape(pairs):
    return 100 * np.mean([abs(one.value / value - 1) for value, one in pairs])


def _fpi_mape(log_fpi, name, samples, truth, scored):
    """Of a power law in FPI, fitted to the samples, on the metres that the model is scored on."""

    def columns(table, metres):
        rows = table["chainage_m", name].rows()
        return np.array([(log_fpi[int(at)], y) for at, y in rows if int(at) in metres]).T

    x, y = columns(samples, log_fpi)
    line = np.polyfit(x, np.log(y), 1)
    x, y = columns(truth, scored)
    return 100 * np.mean(abs(np.exp(np.polyval(line, x)) / y - 1))


def _told(figures):
    return (
        "MAPE {:.1f} % against the truth (a regression on FPI: {:.1f} %, "
        "the samples' median: {:.1f} %), "
        "{:.1f} % against samples, coverage {:.0f} %"
    ).format(*figures)


def unrelated():
    shown = []
    for seed in range(10):
        simulated = SimulatedDrive(seed, 1200, "unrelated-labels", 30, rock_samples=150)
        results = train_drive(
            bore(simulated), labels(simulated.rock_samples()), simulated.site
        ).results
        shown += [results.targets[name].use for name in TARGETS]
    yield f"{shown.count(False)} of {len(shown)} rock targets withheld, over 10 seeds (wanted: all)"


def causality():
    simulated = SimulatedDrive(0, 900, interval_s=30, rock_samples=150)
    drive, samples, site = bore(simulated), simulated.rock_samples(), simulated.site
    early = before(drive, START_CHAINAGE_M + 600)
    first, second = (train_drive(early, labels(samples[:100]), site).bundle for _ in range(2))
    yield f"the same data and seed give the same ONNX files: {first.files == second.files}"
    model, mapping = Model(*first, site), labels(samples).labels["rock_class"]
    cut_m = START_CHAINAGE_M + 750
    other = [replace(one, value="V") if one.from_m > cut_m - 30 else one for one in mapping]
    stretches = [metre.stretch for metre in drive.metres]
    harder = [replace(s, core=s.core * 2) if s.to_m > cut_m else s for s in stretches]
    pairs = zip(
        predict(model, assess_all(site, stretches), site, mapping),
        predict(model, assess_all(site, harder), site, other),
        strict=True,
    )
    changed = np.array([one != another for one, another in pairs])
    earlier = np.array([stretch.to_m <= cut_m for stretch in stretches])
    yield (
        f"other later rows and labels changed {changed[earlier].sum()} of {earlier.sum()} earlier "
        f"estimates (wanted: 0), and {changed[~earlier].sum()} of {(~earlier).sum()} later ones"
    )


def fcm():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(600, 4)) + 4 * np.eye(4)[rng.integers(3, size=600)]
    ours = FuzzyCMeans(3, tol=1e-9).fit(rows).cluster_centers_
    theirs = skfuzzy.cmeans(rows.T, 3, 2, 1e-9, 1000, seed=0)[0]
    apart = np.linalg.norm(ours[:, None] - theirs, axis=2).min(axis=1).max()
    yield f"centres differ from scikit-fuzzy's by at most {apart:.1e}"
