"""tbm-trainer init."""

import codecs
from pathlib import Path

import click


@click.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for site.toml and channels.csv.",
)
@click.option("--name", default="TBM 1", show_default=True, help="The machine's name.")
@click.option("--encoding", help="The log's, if its column names come out garbled.")
def command(logs: tuple[Path, ...], out: Path, name: str, encoding: str | None) -> None:
    """Draft site.toml and channels.csv from a log, with roles checked against physics."""
    from edge_runtime.common.errors import UserError
    from edge_runtime.common.text import counted, quoted
    from trainer.drafting.excerpt import read_excerpt
    from trainer.drafting.roles import propose
    from trainer.drafting.writing import refuse_to_overwrite, write_draft
    from trainer.logs.findings import echo

    try:
        codecs.lookup(encoding or "utf-8")
    except LookupError:
        raise click.BadParameter("try gbk, cp1252 or utf-16.", param_hint="--encoding") from None
    refuse_to_overwrite(out)
    excerpt = read_excerpt(logs, encoding)
    proposal = propose(excerpt)
    drive = write_draft(out, name, excerpt, proposal, encoding)

    names = excerpt.header.names
    click.echo(f"Drafted {out / 'site.toml'} and channels.csv from {excerpt.table.place}.")
    if excerpt.time_column is not None:
        click.echo(f"  {'time':12}{'':8}{quoted(names[excerpt.time_column])}")
    for role, option in proposal.roles.items():
        click.echo(f"  {role:12}{option.unit:8}{quoted(names[option.column])}")
    for check in proposal.checks:
        click.echo(f"Confirmed: {check}")
    for doubt in proposal.doubts:
        click.echo(f"To check: {doubt}")
    if isinstance(drive, UserError):
        click.echo(f"The draft does not work yet:\n{drive}")
    else:
        echo(finding for finding in drive.findings if finding.level != "info")
        count = counted(len(drive.metres), "row" if proposal.windows else "metre")
        length_m = drive.metres[-1].stretch.bored_m if drive.metres else 0
        click.echo(f"With the draft, that log gives {count}, over {length_m:,.1f} m of tunnel.")
    for question in proposal.questions:
        click.echo(f"To fill in: {question}")
    click.echo("Next: check time_zone in site.toml, then run tbm-trainer metres.")
