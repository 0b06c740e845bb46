"""tbm-trainer metres."""

from pathlib import Path

import click

from edge_runtime.common.command_line import site_option


@click.command()
@click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
@site_option
@click.option(
    "--out", required=True, type=click.Path(path_type=Path), help="A .csv or .xlsx file to write."
)
@click.option("--all-channels", is_flag=True, help="Add the mean of every other channel.")
@click.option("--no-cache", is_flag=True, help="Parse every log afresh, and keep nothing.")
def command(
    data: tuple[Path, ...], site_path: Path, out: Path, all_channels: bool, no_cache: bool
) -> None:
    """Turn logs, zips, folders and machine exports into a table of metres."""
    from edge_runtime.common.csv_file import plain_cell
    from edge_runtime.site.config import load_site
    from edge_runtime.store.metre_table import MetreTable
    from trainer.files.writing import check_table_path, write_table
    from trainer.logs.drive import read_drive
    from trainer.logs.findings import echo

    site = load_site(site_path)
    check_table_path(out, [*data, site.resolve(site.machine.channels)])
    drive = read_drive(
        data, site, progress=True, use_cache=not no_cache, core_only=not all_channels
    )
    check_table_path(out, drive.files)
    echo(drive.findings)
    table = MetreTable(site.machine.time_zone)
    others = [n for n, c in enumerate(site.channels) if all_channels and c.role in ("", "ignore")]
    columns = table.columns + [f"{site.channels[n].name}_mean" for n in others]
    rows = (
        table.row(metre) + [plain_cell(mean) for mean in metre.stretch.means[others].tolist()]
        for metre in drive.metres
    )
    count = write_table(out, columns, rows)
    complete = sum(metre.stretch.complete for metre in drive.metres)
    what = "rows" if site.log.rows == "windows" else f"metres, {complete:,} of them complete,"
    click.echo(f"Wrote {count:,} {what} to {out}.")
