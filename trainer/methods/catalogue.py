"""Every method and baseline by name: its inputs and its estimator. Each list is simplest first."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVR

from edge_runtime.boring.records import CORE
from edge_runtime.models.features import SCATTER
from edge_runtime.site.rock import Rock
from trainer.methods import terms
from trainer.methods.blend import FuzzyBlend
from trainer.methods.class_model import Freedom, FromStarter
from trainer.methods.fcm_ann import FcmAnnRegressor
from trainer.methods.groups import (
    KEPT_VARIANCE,
    Clustering,
    GroupMedian,
    Groups,
    GroupShares,
    Scaling,
)
from trainer.methods.starter import LOAD_INPUTS, Coefficients
from trainer.methods.steps import Float32, Level, StandardTarget, WithinReach
from trainer.methods.terms import LogTerms, Term

LAST_SPEED = "speed_mm_min_last"
STARTER = "starter"
STARTER_HEAD_START = 1.5  # refitting on one site was as often worse as better
_RIDGE_PENALTIES = (0.1, 0.3, 1.0, 3.0, 10.0)

Head = tuple[float, ...]  # as features.CUTTERHEAD


class Method(NamedTuple):
    name: str
    description: str
    inputs: tuple[str, ...]
    estimator: Any  # unfitted
    least_rows: int = 0  # with fewer, it is tried only when forced
    base: str | None = None  # an input: the estimator learns the target's ratio to it
    head_start: float = 1.0  # in standard errors: what a later method must beat it by

    @property
    def is_core_only(self) -> bool:
        """Whether it can answer for every metre that cut rock, and so serve as the fallback."""
        return not any(":" in name or name.endswith("_sd") for name in self.inputs)


class Setting(NamedTuple):
    """What the methods can draw on."""

    channels: tuple[str, ...]  # the inputs that passed the screening
    has_scatter: bool
    seed: int = 0
    scaling: Scaling = "logistic"


def _on_logs(name: str, text: str, used: Sequence[Term], *steps: Any, **more: Any) -> Method:
    # Ground is judged familiar by all five core channels, whichever of them a method weighs.
    core = () if "base" in more else CORE
    inputs = tuple(dict.fromkeys([*core, *(key for term in used for key in term)]))
    return Method(name, text, inputs, make_pipeline(LogTerms(inputs, used), *steps), **more)


def _on_channels(setting: Setting, name: str, text: str, *steps: Any) -> Method:
    return Method(name, text, (*CORE, *setting.channels), make_pipeline(*steps), least_rows=40)


def _published(
    setting: Setting, by_group: Callable[[Groups], Any], learners: dict[str, tuple[str, Any]]
) -> list[Method]:
    def grouped(clustering: Clustering) -> Method:
        groups = Groups(clustering, setting.scaling, setting.seed)
        text = f"The usual value in each {clustering} group of all channels"
        return _on_channels(setting, f"groups-{clustering}", text, by_group(groups))

    scaler, pca = MinMaxScaler((-1, 1)), PCA(KEPT_VARIANCE, svd_solver="full")
    methods = [grouped("k-means"), grouped("fcm")]
    for name, (text, learner) in learners.items():
        rounding = [] if name == "network" else [Float32()]
        text = f"{text} on the principal components of all channels"
        methods.append(_on_channels(setting, f"pca-{name}", text, scaler, pca, *rounding, learner))
    text = "Neural network on all channels"
    return [*methods, _on_channels(setting, "all-network", text, scaler, learners["network"][1])]


def _network(kind: type, seed: int) -> Any:
    return kind(
        hidden_layer_sizes=(8,),
        activation="tanh",
        solver="lbfgs",
        alpha=3.0,
        max_iter=100,
        random_state=seed,
    )


def _forest(kind: type, seed: int) -> Any:
    """Bounded, since the machine holds it in memory."""
    return kind(40, max_leaf_nodes=32, min_samples_leaf=3, max_features=0.4, random_state=seed)


def number_methods(setting: Setting) -> list[Method]:
    ridge, seed = RidgeCV(np.array(_RIDGE_PENALTIES)), setting.seed
    core = [*terms.CORE_TERMS, *terms.INDEX_TERMS]
    full = [*core, *terms.CHANGES, *(terms.SCATTER_TERMS if setting.has_scatter else ())]
    learners = {
        "network": ("Neural network", StandardTarget(_network(MLPRegressor, seed))),
        "svr": ("Support vector regression", StandardTarget(SVR())),
        "forest": ("Random forest", _forest(RandomForestRegressor, seed)),
    }
    return [
        _on_logs("calibration", "A power law in one index", [terms.STRENGTH], Ridge(0.01)),
        _on_logs("core-ridge", "Ridge on core channels and indices", core, ridge, least_rows=20),
        _on_logs(
            "ridge", "Ridge on those, their scatter and the metres just bored", full, ridge,
            least_rows=20,
        ),
        _on_logs(
            "fuzzy-blend", "That ridge, corrected in each fuzzy group", full,
            FuzzyBlend(ridge, seed=seed), least_rows=40,
        ),
        *_published(setting, GroupMedian, learners),
    ]  # fmt: skip


def class_methods(
    setting: Setting, start: Coefficients, rock: Rock, head: Head | None
) -> list[Method]:
    """`head` is None where the starter has no answer for the machine."""
    scatter = SCATTER[:2] if setting.has_scatter else ()

    def from_starter(freedom: Freedom, text: str, sizes: Head | None, *more: str) -> Method:
        return Method(
            freedom, text, (*LOAD_INPUTS, *more), FromStarter(start, rock, sizes, freedom)
        )

    starter = from_starter("starter", "The starter, from machine data alone", head)
    return [
        *([starter._replace(head_start=STARTER_HEAD_START)] if head else []),
        from_starter("adjusted", "The starter, adjusted to this site's mapping", head),
        from_starter("refitted", "The starter, refitted to this machine's loads", None, *scatter),
        *published_classifiers(setting),
    ]


def published_classifiers(setting: Setting) -> list[Method]:
    learners = {
        "network": ("Neural network", _network(MLPClassifier, setting.seed)),
        "forest": ("Random forest", _forest(RandomForestClassifier, setting.seed)),
    }
    return _published(setting, GroupShares, learners)


def speed_methods(seed: int) -> list[Method]:
    """None sees this metre's speed or penetration, or anything derived from them."""
    changes, ridge = terms.SPEED_CHANGES, WithinReach(Ridge(1.0))
    network = WithinReach(FcmAnnRegressor(random_state=seed))
    text = "the change in thrust, torque and rpm, and earlier speeds"
    return [
        Method("last-metre", "The last metre's speed", (LAST_SPEED,), Level(0.0), base=LAST_SPEED),
        _on_logs("speed-ridge", f"Ridge on {text}", changes, ridge, base=LAST_SPEED),
        _on_logs(
            "fcm-ann", f"FCM-ANN on {text}", changes, network, base=LAST_SPEED, least_rows=100
        ),
    ]


MEDIAN = Method("median", "The median: knowing nothing", CORE, Level())
COMMONEST = Method("commonest", "The commonest class: knowing nothing", CORE, None)
NUMBER_BY_FPI = _on_logs("fpi", "A regression on FPI", [terms.FPI], Ridge(1e-6))
CLASS_BY_FPI = _on_logs("fpi", "A regression on FPI", [terms.FPI], LogisticRegression())
FIRST_METRE_SPEED = Method(
    "end-of-training", "The speed at the end of the training data", CORE[:3], Level(last=3)
)
