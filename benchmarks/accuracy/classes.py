"""Rock class on the two field tunnels. The shipped starter has seen them, so it is refitted."""

from functools import cache

import numpy as np
from msgspec.structs import replace
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from edge_runtime.models import starter
from edge_runtime.models.inference import Model
from edge_runtime.site.config import load_site
from trainer.evaluation.baselines import mapped_ground, mapping_lag_m
from trainer.evaluation.folds import forward_folds
from trainer.evaluation.mapped import MappedInputs
from trainer.evaluation.prediction import predict
from trainer.evaluation.samples import match
from trainer.evaluation.scores import class_score, just_after_change
from trainer.export.starter import ROCK_FILES, fit_starter, read_tunnel, starter_files
from trainer.library.training import Options, train_drive
from trainer.logs.drive import Drive, read_drive
from trainer.methods.class_model import class_shares, weak_flags
from trainer.methods.starter import LOAD_INPUTS, STARTER_INPUTS, Starter, log_loads
from trainer.rock.labels import RockLog
from trainer.rock.reading import read_rock_files

TRUST_IN_LAST_MAPPING = 0.8


@cache
def tunnels(data):
    return {name: read_tunnel(data, name) for name in ROCK_FILES}


def forward(data):
    """Six blocks. The last five are estimated by the cab's code, with a model trained on what
    lies over 50 m behind its start, and a starter fitted on that and on the other tunnel."""
    for name, rock_file in ROCK_FILES.items():
        site = load_site(data / name)
        drive = read_drive([data / name / "cycles.csv"], site, use_cache=False)
        labels = read_rock_files([data / name / rock_file], site).labels["rock_class"]
        pairs, classes = match(labels, drive, site)[0], site.rock.classes
        truth = np.array([classes.index(label.value) for _, label in pairs])
        own, others = tunnels(data)[name], [t for n, t in tunnels(data).items() if n != name]
        rows = [metre.stretch.metre for metre, _ in pairs]
        ground, lag_m = mapped_ground(labels, site), mapping_lag_m(site)
        latest = (ground.latest(metre.stretch.chainage_m, lag_m) for metre, _ in pairs)
        last = np.array([classes.index(one.rock_class) if one else np.nan for one in latest])
        steps = dict(zip(classes, starter.steps(site.rock), strict=True))
        lagged = MappedInputs.of([m for m, _ in pairs], drive.metres, labels, site, steps).tested
        found, weak_chances, methods, folds = {}, {}, [], forward_folds(own.bored_m)
        given, shown = [], {}
        for fold in folds:
            start = fit_starter([*others, own.before(fold.cut_m)])
            behind = Drive([m for m in drive.metres if m.stretch.bored_m < fold.cut_m])
            edge_m = behind.metres[-1].stretch.chainage_m  # both drives count down
            known = [replace(x, from_m=max(x.from_m, edge_m)) for x in labels if x.to_m > edge_m]
            rock = RockLog({"rock_class": known})
            bundle, results = train_drive(behind, rock, site, Options(start=start))
            target = results.targets["rock_class"]
            given += [target.use] * len(fold.test)
            methods.append(
                f"{target.method}/{target.method_with_mapping}" if target.use else "none"
            )
            commonest = np.tile(class_shares(truth[fold.train], len(classes)), (len(fold.test), 1))
            answers = {"commonest class": commonest}
            model = Model(*bundle, site, starter_files(start))
            for how, mapping in (("ours, alone", []), ("ours, with mapping", labels)):
                every = predict(model, drive.metres, site, mapping)
                estimates = [every[rows[row]] for row in fold.test]
                answers[how] = _chances(estimates, commonest)
                shown.setdefault(how, []).extend(
                    classes.index(one.rock_class) if one.rock_class else commonest[0].argmax()
                    for one in estimates
                )
                weak_chances.setdefault(how, []).extend(one.weak_chance for one in estimates)
            marks = last[fold.test, None] == np.arange(len(classes))
            trust = TRUST_IN_LAST_MAPPING * marks.any(axis=1, keepdims=True)
            answers["last mapping"] = trust * marks + (1 - trust) * commonest
            pooled = _pooled_regression(
                [*others, own.before(fold.cut_m)], own.rows[fold.test], lagged[fold.test]
            )
            answers["pooled regression, alone"], answers["pooled regression, with mapping"] = pooled
            for how, chances in answers.items():
                found.setdefault(how, []).append(chances)
        tested = np.concatenate([fold.test for fold in folds])
        after = just_after_change(truth, own.bored_m)[tested]
        for how, blocks in found.items():
            own_answers = shown.get(how), weak_chances.get(how)
            told = _told(truth[tested], np.vstack(blocks), *own_answers, site, after)
            yield f"{name}, {how}: {told}"
        if not all(given):
            chances = np.vstack(found["ours, alone"])[given]
            places = np.array(shown["ours, alone"])[given]
            told = _told(truth[tested][given], chances, places, None, site, after[given])
            yield f"{name}, ours, alone, in the folds that gave a class: {told}"
        yield f"{name}: {len(tested):,} cycles; by fold, alone/with mapping: {', '.join(methods)}"


def _pooled_regression(known, rows, lagged):
    """A multinomial ridge on the starter's twelve logarithms; then with the mapped class and how
    far the loads have moved since. Its answers are of I to V, for rows and their mappings."""
    width, steps = len(STARTER_INPUTS), np.concatenate([tunnel.steps for tunnel in known])
    fitted = np.vstack([tunnel.rows for tunnel in known])

    def inputs(measured, mapped):
        marks = np.where(np.isnan(mapped[:, :1]), np.nan, mapped[:, :1] == np.arange(4))
        logs = log_loads(measured, measured[:, len(LOAD_INPUTS) : width])
        return np.column_stack([logs, marks, np.log(mapped[:, 1])])

    past, later = inputs(fitted, fitted[:, width:]), inputs(rows, lagged)
    chances = np.zeros((len(rows), 5))
    for columns in (slice(len(LOAD_INPUTS)), slice(None)):
        whole, asked = (np.isfinite(one[:, columns]).all(axis=1) for one in (past, later))
        model = make_pipeline(StandardScaler(), LogisticRegression(C=0.05, max_iter=500))
        model.fit(past[whole, columns], steps[whole])
        chances[asked, 1:] = model.predict_proba(later[asked, columns])
        yield chances.copy()


def _chances(estimates, commonest):
    """Where the cab gives no class, the commonest stands in."""
    return np.array([
        list(one.class_probabilities.values()) or usual
        for one, usual in zip(estimates, commonest, strict=True)
    ])  # fmt: skip


def _told(truth, chances, shown, weak_chances, site, after):
    answers = np.column_stack([chances.argmax(axis=1) if shown is None else shown, chances])
    weak = weak_flags(site.rock)
    score = class_score(truth, answers, weak, after)
    stated = np.array(weak_chances or [None], float)
    brier = np.mean((np.where(np.isnan(stated), chances @ weak, stated) - weak[truth]) ** 2)
    return (
        f"accuracy {score.accuracy:.3f}, stated {score.confidence:.3f}, log loss "
        f"{score.log_loss:.3f}, Brier {brier:.3f}, weak missed "
        f"{score.weak_called_good:.2f}, after a change {score.after_change_accuracy:.2f}, "
        f"changes {score.changes} (mapping {score.mapped_changes})"
    )


def transfer(data):
    """The starter fitted on one tunnel and tried on the other, from machine data alone."""
    for name, tunnel in tunnels(data).items():
        start = fit_starter([one for other, one in tunnels(data).items() if other != name])
        chance, weak = (
            Starter(start).predict_proba(tunnel.rows)[:, 2:].sum(axis=1),
            tunnel.steps > 1,
        )
        balanced = ((chance[weak] >= 0.5).mean() + (chance[~weak] < 0.5).mean()) / 2
        thrust, penetration = tunnel.rows[:, 0], tunnel.rows[:, 2]
        yield (
            f"tried on {name}: AUC {roc_auc_score(weak, chance):.3f} (wanted: 0.90), balanced "
            f"accuracy {balanced:.3f} (wanted: 0.75), Brier {np.mean((chance - weak) ** 2):.3f}; "
            f"FPI alone has AUC {roc_auc_score(weak, -thrust / penetration):.3f}"
        )
