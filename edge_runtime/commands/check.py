"""tbm-edge check."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_runtime.common.command_line import site_option

if TYPE_CHECKING:
    from edge_runtime.site.config import Site


@click.command()
@site_option
def command(site_path: Path) -> None:
    """Check the site files and keys, and print the request plan. Connects to nothing."""
    from edge_runtime.boring.builder import MetreBuilder
    from edge_runtime.models.keys import load_trusted_keys
    from edge_runtime.site.config import load_site

    site = load_site(site_path)
    click.echo(f"Machine {site.machine.name}: {len(site.channels)} channels")
    for channel in site.channels:
        if channel.role not in ("", "ignore"):
            unit = f" ({channel.unit})" if channel.unit else ""
            click.echo(f"  {channel.role:<12}{channel.name}{unit}")
    if site.plc:
        click.echo("\n".join(_plan_lines(site)))
    if site.plc or site.log.rows == "samples":
        MetreBuilder(site.as_polled() if site.plc else site)  # refuses a lack of roles
    if site.models.trusted_keys:
        click.echo(f"\nTrusted keys: {len(load_trusted_keys(site))}")
    click.echo("".join(f"\nNote: {note}" for note in _notes(site)))
    click.echo("\nThe site files are in order." + (" Next: tbm-edge probe" if site.plc else ""))


def _plan_lines(site: "Site") -> Iterator[str]:
    from edge_runtime.common.errors import UserError
    from edge_runtime.common.text import counted
    from edge_runtime.sources.source import LONGEST_POLL_S, ready_source

    for name in site.all_sources:
        source = ready_source(site, name)
        # The watchdog does not wait for a further source, which has a thread of its own.
        if not name and (worst_s := source.worst_poll_s()) > LONGEST_POLL_S:
            raise UserError(
                f"{site.path}: if each reply came only just within plc.timeout_s, a poll would "
                f"take {worst_s:.3g} s, and the service's watchdog allows it {LONGEST_POLL_S:g} s. "
                "Shorten plc.timeout_s or the pauses, or raise plc.max_gap for fewer requests."
            )
        yield from [f"\n[sources.{name}]" if name else "", *source.plan_lines()]
    if worked_out := [channel for channel in site.channels if channel.formula]:
        yield from ["\nWorked out:", *(f"  {c.name} = {c.formula}" for c in worked_out)]
    if log_only := [channel.name for channel in site.channels if not channel.is_polled]:
        shown = ", ".join(log_only[:10]) + (", ..." if len(log_only) > 10 else "")
        yield f"{counted(len(log_only), 'channel')} with no address, not polled: {shown}"


def _notes(site: "Site") -> Iterator[str]:
    """What is allowed, but costs something that the electrician may not expect."""
    yield from _missing_keys(site)
    if site.plc is None:
        yield "there is no [plc] section, so this site serves the trainer only."
        return
    polled = site.as_polled()
    for name, plc in site.all_sources.items():
        roles = {channel.role for channel in site.only(name).channels}
        if plc.scheme.addresses != "columns" and not roles & {"time", "heartbeat"}:
            frozen = f"source {name}" if name else "PLC"
            yield f"no time or heartbeat channel is polled, so a frozen {frozen} cannot be noticed."
    if any(c.source for c in polled.channels if c.role in ("thrust", "torque", "rpm")):
        yield "[plc] sets the pace and the cab's state, so it is best the source with the loads."
    if polled.column_of("chainage") is None:
        yield (
            "no chainage channel is polled, so metres are counted from the start of the drive. "
            "Enter the start and each survey in the cab, or with: tbm-edge chainage."
        )
    by_place = any(not isinstance(one.since, str) for one in site.boring.recalibrations)
    if by_place and polled.column_of("chainage") is None:
        yield "a recalibration from a chainage needs a chainage channel. Give its date instead."
    if not site.models.trusted_keys:
        yield "models.trusted_keys is empty, so no model can be installed."


def _missing_keys(site: "Site") -> Iterator[str]:
    if site.machine.type is None:
        yield (
            'give machine.type: "gripper", "single-shield", "double-shield" or "soft-ground". '
            "Without it, a slowly turning head gets no weak chance and fewer warnings."
        )
    soil = site.machine.type == "soft-ground"
    sizes = ("diameter_m",) if soil else ("diameter_m", "cutters", "cutter_diameter_mm")
    if lacking := [f"machine.{key}" for key in sizes if getattr(site.machine, key) is None]:
        loads = "" if soil else ", and the load on a cutter cannot be judged"
        yield f"give {', '.join(lacking)}. Until then some indices stay blank{loads}."
