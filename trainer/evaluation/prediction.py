"""A drive through a bundle, by the machine's own inference code."""

from collections.abc import Sequence
from pathlib import Path

from edge_runtime.boring.history import assess_all
from edge_runtime.boring.records import Metre
from edge_runtime.common.errors import UserError
from edge_runtime.models.bundle import check_fit, read_bundle
from edge_runtime.models.estimate import Estimate
from edge_runtime.models.inference import Model
from edge_runtime.site.config import Site
from trainer.evaluation.baselines import mapped_ground, mapping_lag_m
from trainer.logs.drive import Drive
from trainer.rock.labels import Label


def load_model(path: Path, site: Site) -> Model:
    """All is checked but who signed it: the office need not hold the machine's keys."""
    bundle = read_bundle(path, None)
    check_fit(bundle, str(path), site)
    try:
        model = Model(bundle.manifest, bundle.files, site)
        model.check_references()
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise UserError(
            f"{path}: the model does not run here ({error}). Train it again."
        ) from error
    return model


def as_judged(model: Model, drive: Drive, site: Site) -> list[Metre]:
    """As on the machine, the warnings start from the usual loads that the model brings."""
    usual, stretches = model.manifest.usual, [metre.stretch for metre in drive.metres]
    return assess_all(site, stretches, usual, drive.slices) if usual else drive.metres


def predict(
    model: Model, metres: Sequence[Metre], site: Site, mapping: Sequence[Label] = ()
) -> list[Estimate]:
    ground, lag_m = mapped_ground(mapping, site), mapping_lag_m(site)
    return model.estimates(metres, [ground.latest(m.stretch.chainage_m, lag_m) for m in metres])
