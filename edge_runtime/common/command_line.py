"""What the two command lines share: lazy commands, plain errors and the standard options."""

import errno
import importlib
import io
import pkgutil
import sys
import traceback
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from edge_runtime.common.errors import UserError

INSTALLED_SITE = Path("/etc/tbm-edge/site.toml")
INSTALLED_STATE = Path("/var/lib/tbm-edge")

_OF_A_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO)
_OWN_PACKAGES = ("edge_runtime", "trainer", "__main__")
_OLDER_PROCESSOR = "Missing required CPU features"
_REMEDIES = {
    _OLDER_PROCESSOR: "this processor lacks AVX2, which the usual build of polars needs. "
    'Install the build for older ones: pip install "polars[rtcompat]"',
    "DLL load failed": "a library could not be loaded, most likely for want of Microsoft's Visual "
    "C++ runtime. Install it from https://aka.ms/vs/17/release/vc_redist.x64.exe and try again.",
}

no_cache_option = click.option(
    "--no-cache", is_flag=True, help="Parse every log afresh, and keep nothing."
)
site_option = click.option(
    "--site",
    "site_path",
    type=click.Path(path_type=Path),
    default=INSTALLED_SITE,
    show_default=True,
    help="site.toml, or the folder that holds it.",
)
state_option = click.option(
    "--state",
    "state_dir",
    type=click.Path(file_okay=False, path_type=Path),
    default=INSTALLED_STATE,
    show_default=True,
    help="The folder for the database and models.",
)


class PackageCommands(click.Group):
    """Each module of a package is a command. For a quick start, only one is imported."""

    def __init__(
        self, *args: Any, package: str, sections: Mapping[str, Sequence[str]], **kwargs: Any
    ) -> None:
        """`sections` gives the headings of the help, and the commands under each."""
        super().__init__(*args, **kwargs)
        self._package, self._sections = package, sections

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(importlib.import_module(self._package).__path__)
        return sorted(m.name.replace("_", "-") for m in modules if not m.name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = importlib.import_module(f"{self._package}.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        names = self.list_commands(ctx)
        rest = [name for name in names if not any(name in s for s in self._sections.values())]
        width = max(map(len, names))
        for heading, section in {**self._sections, "Other commands": rest}.items():
            rows = [
                (name.ljust(width), command.get_short_help_str(sys.maxsize))
                for name in section
                if (command := self.get_command(ctx, name))
            ]
            with formatter.section(heading):
                formatter.write_dl(rows)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        # Redirected on Windows, output is in a code page that lacks most of the world's names.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                encoding = stream.encoding if stream.isatty() else "utf-8"
                stream.reconfigure(encoding=encoding, errors="backslashreplace")
        # polars only warns of an older processor, and then crashes with no message.
        warnings.filterwarnings("error", _OLDER_PROCESSOR, RuntimeWarning)
        try:
            return super().main(*args, **kwargs)
        except Exception as error:
            if library := _library_that_failed(error):
                raise SystemExit(f"Error: {_remedy(library, error)}") from error
            raise

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            if error.filename is None and error.errno not in _OF_A_DISK:
                raise
            name = "" if error.filename is None else f"{error.filename}: "
            raise click.ClickException(
                f"{name}{error.strerror}. Check the path, your rights to it and the free space, "
                "and close the file if another program has it open."
            ) from error


def _library_that_failed(error: Exception) -> str | None:
    """The one that was being imported. Versions that do not fit raise errors of every kind."""
    modules = [
        frame.f_globals.get("__name__", "")
        for frame, _ in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_name == "<module>"
    ]
    if isinstance(error, ImportError) and error.name:
        modules.append(error.name)
    packages = (module.partition(".")[0] for module in modules)
    return next((package for package in packages if package not in _OWN_PACKAGES), None)


def _remedy(library: str, error: Exception) -> str:
    for cause, remedy in _REMEDIES.items():
        if cause in str(error):
            return remedy
    said = str(error).strip().partition("\n")[0]
    return (
        f"the library {library} could not be loaded ({said}). Install tbm-edge again: in the "
        "office into a new virtual environment, and on the machine from its kit."
    )
