"""`tbm-edge model`"""

from pathlib import Path

import click

from edge_runtime.common.command_line import site_option, state_option


@click.group("model")
def command() -> None:
    """Install, list or roll back models. The running service takes up a change by itself."""


@command.command("install")
@click.argument("bundle_path", metavar="MODEL", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--allow-older", is_flag=True, help="Even if the model in use was signed later.")
@site_option
@state_option
def install_model(bundle_path: Path, allow_older: bool, site_path: Path, state_dir: Path) -> None:
    """Verify a model, try it, and put it in use."""
    from edge_runtime.models.install import install_file
    from edge_runtime.models.installed import InstalledModels
    from edge_runtime.site.config import load_site
    from edge_runtime.usb.messages import tell

    event = install_file(InstalledModels(state_dir), bundle_path, load_site(site_path), allow_older)
    tell(state_dir, event)


@command.command("list")
@site_option
@state_option
def list_models(site_path: Path, state_dir: Path) -> None:
    """Show the model in use, then those that a rollback would restore."""
    from edge_runtime.common.errors import UserError
    from edge_runtime.models.install import model_date
    from edge_runtime.models.installed import InstalledModels
    from edge_runtime.site.config import load_site

    site, installed = load_site(site_path), InstalledModels(state_dir)
    index = installed.index()
    if not index.models:
        click.echo("No model is installed. Plug in a stick, or use `tbm-edge model install`.")
    for model in index.models:
        state = "active" if model == index.active else "earlier"
        click.echo(f"{model.serial}  signed {model_date(model.serial, site)}  {state}")
        try:
            installed.open(model, site)
        except UserError as error:
            click.echo(f"  Cannot run. {error}")
    for serial in sorted({*index.rolled_back} - {m.serial for m in index.models}, reverse=True):
        click.echo(f"{serial}  signed {model_date(serial, site)}  rolled back")


@command.command("rollback")
@site_option
@state_option
def roll_back_model(site_path: Path, state_dir: Path) -> None:
    """Go back to the model before. No stick can undo this."""
    from edge_runtime.models.install import roll_back
    from edge_runtime.models.installed import InstalledModels
    from edge_runtime.site.config import load_site
    from edge_runtime.usb.messages import tell

    tell(state_dir, roll_back(InstalledModels(state_dir), load_site(site_path)))
