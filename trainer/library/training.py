"""From a drive and its labels to a bundle's content, and all that the report says of it."""

import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from edge_runtime.boring.history import usual_of
from edge_runtime.boring.records import CORE, Metre
from edge_runtime.common.errors import UserError
from edge_runtime.models.bundle import Bundle
from edge_runtime.models.estimate import Estimate
from edge_runtime.models.features import CHANNEL_PREFIX
from edge_runtime.models.inference import Model
from edge_runtime.models.install import model_date
from edge_runtime.models.manifest import EXPECTED_SPEED, GROUP, ROCK_CLASS, Manifest, Part
from edge_runtime.site.config import Site
from trainer.evaluation import verdicts
from trainer.evaluation.comparison import compare
from trainer.evaluation.folds import gap_for
from trainer.evaluation.further import LabelledDrive
from trainer.evaluation.ground import Ground
from trainer.evaluation.grouping import GroupOptions, fit_groups
from trainer.evaluation.results import Dropped, Results, StripRow, finite
from trainer.evaluation.samples import Samples
from trainer.evaluation.starter_ground import starter_was_fitted_on
from trainer.evaluation.study import Examiner, Study
from trainer.evaluation.targets import numeric_targets, study_rock, study_speed
from trainer.evaluation.tasks import NumberTask
from trainer.evaluation.weak_line import line_to_set
from trainer.export.parts import export_part
from trainer.logs.drive import Drive
from trainer.logs.findings import listed
from trainer.methods.base import Fitted
from trainer.methods.groups import Scaling
from trainer.methods.screening import REASONS
from trainer.methods.starter import Coefficients
from trainer.methods.terms import SPEED
from trainer.rock.labels import RockLog

LEAST_METRES = 12

Progress = Callable[[str, float], None]  # what is being done, and the share done so far


@dataclass(frozen=True)
class Options:
    forced: Mapping[str, str] = field(default_factory=dict)  # a method's name, by target
    scaling: Scaling = "logistic"
    groups: GroupOptions = field(default_factory=GroupOptions)
    seed: int = 0
    current: Model | None = None  # the model in the cab
    keep: Sequence[str] = ()  # targets for which the bundle carries `current`'s model
    regroup: bool = False  # find groups afresh, and do not keep `current`'s letters
    further: Sequence[LabelledDrive] = ()
    start: Coefficients | None = None  # in place of the shipped starter's, for a fair test of it


class Trained(NamedTuple):
    bundle: Bundle  # its manifest's hashes are filled in at signing
    results: Results


def train_drive(
    drive: Drive,
    rock: RockLog,
    site: Site,
    options: Options | None = None,
    progress: Progress = lambda doing, share: None,
) -> Trained:
    # Threads would add in a different order each run, and so change the files.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(),
        config_context(skip_parameter_validation=True),
    ):
        warnings.simplefilter("ignore", ConvergenceWarning)  # the forward folds judge each fit
        # PCA divides by the variance, of which rows that are all alike have none.
        warnings.filterwarnings("ignore", category=RuntimeWarning, module="sklearn.decomposition")
        return _train(drive, rock, site, options or Options(), progress)


def _train(
    drive: Drive, rock: RockLog, site: Site, options: Options, progress: Progress
) -> Trained:
    numeric = numeric_targets(site)
    own, current = LabelledDrive(drive, rock, site), options.current
    metres = list(filter(own.can_teach, drive.metres))
    if len(metres) < LEAST_METRES:
        raise UserError(
            f"{listed([str(path) for path in drive.files], 3)}: rock was cut in {len(metres)} "
            f"metres or rows, and training needs {LEAST_METRES}. Give logs of more tunnel."
        )
    ground = Ground(Samples.of(metres, site), options.seed, options.scaling)
    names = (*numeric, ROCK_CLASS, EXPECTED_SPEED)
    steps = len(names) + 2
    studies: dict[str, Study] = {}
    dropped = [Dropped(out.place, out.target, out.reason) for out in rock.left_out]
    for step, name in enumerate(names):
        on_share = partial(_tell, progress, f"Testing methods for {name}", step, steps)
        on_share(0.0)
        examiner = Examiner(site, ground, options.forced.get(name), on_share, options.start)
        if name == EXPECTED_SPEED:
            studies[name] = study_speed(examiner)
        else:
            studies[name], unused = study_rock(name, own, options.further, examiner)
            dropped += unused

    progress("Finding groups", (steps - 2) / steps)
    shown = [studies[name].task for name in numeric if studies[name].result.use]
    numbers = [task for task in shown if isinstance(task, NumberTask)]
    lettered = None if options.regroup else current
    group_parts, grouping = fit_groups(ground, numbers, options.groups, lettered)
    progress("Exporting and checking the model", (steps - 1) / steps)
    parts, files = _exported({n: s.parts for n, s in studies.items()} | {GROUP: group_parts})
    used = {name for chain in parts.values() for part in chain for name in part.inputs}
    manifest = Manifest(
        serial=time.time_ns() // 1_000_000,
        machine=site.machine.name,
        channels={c.name: c.unit for c in site.channels if CHANNEL_PREFIX + c.name in used},
        targets=numeric,
        classes=tuple(studies[ROCK_CLASS].result.classes),
        parts=parts,
        withheld={name: study.withheld for name, study in studies.items() if study.withheld},
        starter_class=not studies[ROCK_CLASS].starter_misleads,
        trained_to_m=finite(metres[-1].stretch.chainage_m),
        usual=usual_of(metres),
    )
    if current and options.keep:
        manifest, files = _with_kept(Bundle(manifest, files), current, options.keep)
    model = Model(manifest, files, site)
    model.check_references()
    flattered = options.start is None and starter_was_fitted_on(metres, site)
    if flattered and (result := studies[ROCK_CLASS].result).score:
        verdict = f"{result.verdict} {verdicts.STARTER_FITTED_HERE}"
        studies[ROCK_CLASS].result = replace(result, verdict=verdict)
    findings = [*drive.findings, *rock.findings]
    results = Results(
        machine=site.machine.name,
        serial=manifest.serial,
        signed=model_date(manifest.serial, site),
        bundle_sha256="",
        seed=options.seed,
        data_files=[path.name for path in drive.files],
        metres=len(metres),
        from_m=finite(metres[0].stretch.from_m),
        to_m=finite(metres[-1].stretch.to_m),
        gap_m=gap_for(ground.samples.bored_m),
        starter_fitted_here=flattered,
        weak_ground_line=line_to_set(drive.metres, _good_metres(own), site),
        current_serial=current.serial if current else None,
        current_signed=model_date(current.serial, site) if current else None,
        targets={
            name: replace(
                one.result,
                comparison=compare(one, current, site.machine.forward) if current else None,
                kept=name in options.keep,
            )
            for name, one in studies.items()
        },
        grouping=grouping,
        dropped_channels=[
            Dropped(name.removeprefix(CHANNEL_PREFIX), reason, REASONS[reason])
            for name, reason in ground.unfit_channels().items()
        ],
        dropped_labels=dropped,
        findings=[one.text for one in sorted(findings, key=lambda one: one.level == "info")],
        warning_count=sum(one.level != "info" for one in findings),
        rock_files=rock.files,
        further_files=[
            name
            for one in options.further
            for name in (*(path.name for path in one.drive.files), *one.rock.files)
        ],
        conversions=[one.text for one in rock.conversions],
        unused_columns=rock.unused_columns,
        disagreements=rock.disagreements,
        strip=list(map(_strip_row, metres, model.estimates(metres))),
    )
    progress("Trained", 1.0)
    return Trained(Bundle(manifest, files), results)


def _good_metres(own: LabelledDrive) -> list[Metre]:
    pairs, rock = own.matched.get(ROCK_CLASS, ([], []))[0], own.site.rock
    good = {*rock.classes} - {*rock.weak_classes}
    return [metre for metre, label in pairs if label.value in good]


def _tell(progress: Progress, doing: str, step: int, steps: int, share_of_step: float) -> None:
    progress(doing, (step + share_of_step) / steps)


def _exported(
    chains: Mapping[str, list[Fitted]],
) -> tuple[dict[str, tuple[Part, ...]], dict[str, bytes]]:
    parts: dict[str, tuple[Part, ...]] = {}
    files: dict[str, bytes] = {}
    for name, chain in chains.items():
        # A site's own target may have any name, which need not make a file's.
        stem = name if name.isascii() and name.isidentifier() else f"target{len(parts)}"
        for number, fitted in enumerate(chain, start=1):
            part, files[f"{stem}-{number}.onnx"] = export_part(f"{stem}-{number}.onnx", fitted)
            parts[name] = (*parts.get(name, ()), part)
    return parts, files


def _with_kept(new: Bundle, current: Model, kept: Sequence[str]) -> Bundle:
    """The new bundle, with the cab's own files for these targets."""
    manifest, old = new.manifest, current.manifest
    parts, files = dict(manifest.parts), dict(new.files)
    for number, name in enumerate(kept):
        for part in parts.pop(name, ()):
            del files[part.file]
        for place, part in enumerate(old.parts[name], start=1):
            files[file := f"kept{number}-{place}.onnx"] = current.files[part.file]
            parts[name] = (*parts.get(name, ()), replace(part, file=file))
    used = {name for chain in parts.values() for part in chain for name in part.inputs}
    channels = manifest.channels | old.channels
    manifest = replace(
        manifest,
        parts=parts,
        channels={name: unit for name, unit in channels.items() if CHANNEL_PREFIX + name in used},
        classes=old.classes if ROCK_CLASS in kept else manifest.classes,
        withheld={name: why for name, why in manifest.withheld.items() if name not in kept},
    )
    return Bundle(manifest, files)


def _strip_row(metre: Metre, estimate: Estimate) -> StripRow:
    stretch = metre.stretch
    numbers = estimate.numbers | {EXPECTED_SPEED: estimate.expected_speed}
    return StripRow(
        bored_m=stretch.bored_m,
        chainage_m=finite(stretch.chainage_m),
        fpi=finite(metre.indices["fpi"]),
        tpi=finite(metre.indices["tpi"]),
        speed_mm_min=finite(stretch.core[CORE.index(SPEED)]),
        weak_ground=metre.weak_ground,
        high_friction=metre.high_friction,
        familiar=estimate.familiar,
        group=estimate.group,
        rock_class=estimate.rock_class,
        numbers={name: (one.value, one.low, one.high) for name, one in numbers.items() if one},
    )
