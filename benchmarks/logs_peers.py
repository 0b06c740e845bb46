"""What a user would run instead of `tbm-trainer metres`, and the floor under both.

python -m benchmarks.logs_peers pandas|pandas-roles|polars|polars-roles SITE_FOLDER LOG_FOLDER OUT
"""

import csv
import sys
import zipfile
from pathlib import Path


def role_names(site):
    with (site / "channels.csv").open(encoding="utf-8-sig") as file:
        rows = csv.DictReader(file)
        return {row["role"]: row["name"] for row in rows if row["role"] not in ("", "ignore")}


def with_pandas(site, logs, out, roles_only):
    """Read each file, drop stoppage, trim at 3 sigma, and take every channel's mean by metre."""
    import numpy as np
    import pandas as pd

    role = role_names(site)
    sums, counts = [], []
    for path in logs:
        log = pd.read_csv(path, usecols=list(role.values()) if roles_only else None)
        boring = (log[role["speed"]] >= 10) & (log[role["rpm"]] > 0) & (log[role["torque"]] > 0)
        log = log[boring].select_dtypes("number")
        metre = np.floor(log[role["chainage"]]).to_numpy()
        by_metre = log.groupby(metre)
        sound = (log - by_metre.transform("mean")).abs() <= 3 * by_metre.transform("std")
        by_metre = log.where(sound).groupby(metre)
        sums.append(by_metre.sum())
        counts.append(by_metre.count())
    # A metre may span two files.
    (pd.concat(sums).groupby(level=0).sum() / pd.concat(counts).groupby(level=0).sum()).to_csv(out)


def bare_polars(site, logs, out, roles_only):
    """Parse the columns and do nothing with them."""
    import polars as pl

    role = role_names(site)
    columns = list(role.values()) if roles_only else None
    schema, rows = None, 0
    for path in logs:
        source = path
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                source = archive.read(archive.namelist()[0])
        if schema is None:
            names = pl.read_csv(source, n_rows=1, infer_schema=False).columns
            schema = {name: pl.String if name == role["time"] else pl.Float64 for name in names}
        rows += len(pl.read_csv(source, schema=schema, columns=columns, null_values="null"))
    out.write_text(f"{rows}\n")


if __name__ == "__main__":
    peer, site_folder, log_folder, out_path = sys.argv[1], *map(Path, sys.argv[2:])
    run = {"pandas": with_pandas, "polars": bare_polars}[peer.removesuffix("-roles")]
    run(site_folder, sorted(log_folder.iterdir()), out_path, peer.endswith("-roles"))
