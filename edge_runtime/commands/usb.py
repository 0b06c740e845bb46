"""`tbm-edge usb`"""

from pathlib import Path

import click

from edge_runtime.common.command_line import site_option, state_option


@click.command("usb")
@click.argument(
    "folders",
    metavar="FOLDER...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
)
@site_option
@state_option
def command(folders: tuple[Path, ...], site_path: Path, state_dir: Path) -> None:
    """Take the model from a mounted stick, and answer its collect request.

    This runs by itself when a stick is plugged in.
    """
    from edge_runtime.common.errors import UserError
    from edge_runtime.site.config import load_site
    from edge_runtime.usb import messages
    from edge_runtime.usb.visit import visit

    all_well = True
    try:
        for event in visit(folders, load_site(site_path), state_dir):
            messages.tell(state_dir, event)
            all_well &= event.level == "info"
    except (UserError, OSError) as error:
        messages.tell(state_dir, messages.failed(str(error)))
        all_well = False
    if not all_well:
        raise SystemExit(messages.TOLD_STATUS)
