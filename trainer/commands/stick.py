"""`tbm-trainer stick`"""

import time
from pathlib import Path

import click

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("stick")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--key", "key_path", type=_FILE, required=True, help="The site's private key.")
@click.option("--model", "bundle_path", type=_FILE, help="A model for the machine to install.")
@click.option("--baseline", "baseline_path", type=_FILE, help="The tender's ground, for the cab.")
@click.option("--site", "site_path", type=click.Path(path_type=Path), help="For --baseline.")
@click.option("--collect", is_flag=True, help="Ask the machine to copy its data to the stick.")
def command(
    folder: Path,
    key_path: Path,
    bundle_path: Path | None,
    baseline_path: Path | None,
    site_path: Path | None,
    collect: bool,
) -> None:
    """Prepare a stick. FOLDER is its top, such as E:\\ or /media/you/STICK."""
    from edge_runtime.models.bundle import read_bundle
    from edge_runtime.models.keys import load_signing_key
    from edge_runtime.models.refusal import ModelRefused
    from trainer.export.stick import put_baseline, put_collect_request, put_model

    if not (bundle_path or baseline_path or collect):
        raise click.UsageError("Give --model FILE, --baseline FILE or --collect, or several.")
    key = load_signing_key(key_path)
    if baseline_path:
        from edge_runtime.site.baseline import Delivered
        from edge_runtime.site.config import load_site
        from trainer.rock.reading import read_baseline

        if site_path is None:
            raise click.UsageError("A tender is for one machine: give its files with --site.")
        site = load_site(site_path)
        stretches = read_baseline(baseline_path, site)
        put_baseline(folder, Delivered(site.machine.name, time.time(), stretches), key)
        click.echo(f'The stick carries the tender for "{site.machine.name}".')
    if bundle_path:
        manifest = put_model(folder, bundle_path)
        click.echo(f'The stick carries the model {bundle_path} for "{manifest.machine}".')
        try:
            read_bundle(bundle_path, [key.verify_key])
        except ModelRefused:
            click.echo(
                f"Warning: {bundle_path} was not signed with {key_path}. "
                "The machine takes it only if it trusts that other key too.",
                err=True,
            )
    if collect:
        put_collect_request(folder, key)
        click.echo("The stick asks for the machine's data. Keep it as you would that data.")
    click.echo("Eject it, plug it into the machine's PC, and watch the cab screen.")
