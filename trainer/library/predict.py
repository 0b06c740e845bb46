"""A model's estimates for each metre of a drive."""

from pathlib import Path

import polars as pl

from edge_runtime.common.collection import seldom_collected
from edge_runtime.models.inference import starter_model
from edge_runtime.models.manifest import ROCK_CLASS
from edge_runtime.site.config import load_site
from edge_runtime.store.metre_table import MetreTable
from trainer.evaluation import prediction
from trainer.files.writing import check_table_path, write_table
from trainer.library.arguments import OnePath, Paths, as_frame, as_paths
from trainer.logs.drive import read_drive
from trainer.logs.findings import echo
from trainer.rock.reading import read_rock_files


@seldom_collected()
def predict(
    bundle: OnePath,
    data: Paths,
    *,
    site: OnePath,
    rock: Paths = (),
    out: OnePath | None = None,
    cache: bool = True,
    verbose: bool = False,
) -> pl.DataFrame:
    """One row a metre, by the same code as on the machine. `bundle` may be the word "starter".

    A row uses only the mapping in `rock` that lies well behind it. The table is also written to
    `out`, if given. With `verbose`, progress and what was found in the files go to stderr.
    """
    config, logs, rock_files = load_site(Path(site)), as_paths(data), as_paths(rock)
    if out is not None:
        channels = config.resolve(config.machine.channels)
        check_table_path(Path(out), [Path(bundle), *logs, channels, *rock_files])
    is_starter = isinstance(bundle, str) and bundle == "starter"
    model = starter_model(config) if is_starter else prediction.load_model(Path(bundle), config)
    # A table of cores alone is no mistake where the model has no class of its own.
    needs_mapping = is_starter or ROCK_CLASS in model.manifest.parts
    mapped = read_rock_files(rock_files, config, [ROCK_CLASS] if needs_mapping else None)
    drive = read_drive(logs, config, progress=verbose, use_cache=cache)
    if verbose:
        echo([*mapped.all_findings(), *drive.findings])
    metres = prediction.as_judged(model, drive, config)
    estimates = prediction.predict(model, metres, config, mapped.labels.get(ROCK_CLASS, []))
    table = MetreTable(config.machine.time_zone, model.manifest.targets)
    rows = list(map(table.row, metres, estimates))
    if out is not None:
        check_table_path(Path(out), drive.files)
        write_table(Path(out), table.columns, rows)
    return as_frame(table.columns, rows, table.kinds)
