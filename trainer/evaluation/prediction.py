"""A drive through a bundle, by the machine's own inference code."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from edge_runtime.boring.records import Metre
from edge_runtime.common.errors import UserError
from edge_runtime.models.bundle import check_fit, read_bundle
from edge_runtime.models.estimate import Estimate
from edge_runtime.models.inference import Model
from edge_runtime.models.mapping import MappedGround
from edge_runtime.site.config import Site
from trainer.rock.labels import Label

_USUAL_LAG_M = 30.0


def mapping_lag_m(site: Site) -> float:
    """With no lag at all, a metre's own class would be handed back as its estimate."""
    return _USUAL_LAG_M if site.rock.mapping_lag_m is None else site.rock.mapping_lag_m


def mapped_ground(labels: Sequence[Label], site: Site) -> MappedGround:
    stretches = ((label.from_m, label.to_m, str(label.value)) for label in labels)
    return MappedGround(stretches, site.machine.forward)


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


def predict(
    model: Model, metres: Sequence[Metre], site: Site, mapping: Sequence[Label] = ()
) -> Iterator[Estimate]:
    ground, lag_m = mapped_ground(mapping, site), mapping_lag_m(site)
    for metre in metres:
        yield model.estimate(metre, ground.latest(metre.stretch.chainage_m, lag_m))
