"""Writes the proposal as a site folder, and tries it on the log."""

import json
from pathlib import Path

import numpy as np

from edge_runtime.common.csv_file import Cell, write_csv
from edge_runtime.common.dates import order_doubt
from edge_runtime.common.durable import write_durably
from edge_runtime.common.errors import UserError
from edge_runtime.common.header import match_columns
from edge_runtime.common.text import quoted
from edge_runtime.site.channel_rules import MAX_NAME_CHARACTERS
from edge_runtime.site.channels import USUAL_MARKERS
from edge_runtime.site.config import Site, load_site
from edge_runtime.site.sections import Machine
from trainer.drafting.evidence import Proposal
from trainer.drafting.excerpt import Excerpt
from trainer.drafting.names import is_counter, listed_name
from trainer.drafting.places import has_place
from trainer.files.layouts import BLANKS
from trainer.logs.drive import Drive, read_drive
from trainer.rock.columns import target_columns

_GUESSED_ROW_LENGTH_M = 1.5


def refuse_to_overwrite(folder: Path) -> None:
    for name in ("site.toml", "channels.csv"):
        if (folder / name).exists():
            raise UserError(f"{folder / name} exists, so nothing was written. Give another --out.")


def write_draft(
    folder: Path, name: str, excerpt: Excerpt, proposal: Proposal, encoding: str | None
) -> Drive | UserError:
    """Gives what the log comes to. The proposal loses each role that it can do without and that
    the log is refused for, and its doubts gain what the site file had to guess."""
    try:
        if not proposal.windows:
            excerpt.check_times()
    except UserError:
        if "ring" not in proposal.roles or has_place(proposal):
            raise
        proposal.windows = True  # a ring's mean needs no seconds
        proposal.roles.pop("stroke", None)
    if (unread := excerpt.unread_time) is not None:
        _keep_unread_time(excerpt, unread, proposal)
    while True:
        log, guesses = _log_section(excerpt, proposal, encoding)
        text = _site_text(
            name, excerpt, proposal, log, proposal.doubts + guesses + proposal.questions
        )
        columns, channels = ["name", "role", "unit", "missing"], _channels(excerpt, proposal)
        if proposal.rpm_formula:
            columns, channels = [*columns, "formula"], [[*row, ""] for row in channels]
            channels.append(["rpm worked out", "rpm", "rpm", "", proposal.rpm_formula])
        write_csv(folder / "channels.csv", columns, channels)
        write_durably(folder / "site.toml", text.encode())
        result: Drive | UserError
        try:
            site = load_site(folder)
            result = read_drive(excerpt.paths, site, progress=True, use_cache=False, core_only=True)
        except UserError as error:
            if _give_way(str(result := error), excerpt, proposal):
                continue
        proposal.doubts += guesses
        return result


def _keep_unread_time(excerpt: Excerpt, column: int, proposal: Proposal) -> None:
    """Without it, samples would pass for rings. With the role, the log is refused for it."""
    header = excerpt.header
    text = f"{quoted(header.names[column])} seems to be the time, but "
    text += f"{quoted(next(filter(str.strip, header.cells(column))))} cannot be read as one. "
    if proposal.windows and (has_place(proposal) or "ring" in proposal.roles):
        text += "The rows are placed without it. "
    else:
        excerpt.time_column, proposal.windows = column, False
    proposal.doubts.append(text + "Export it in a form such as 2024-02-01 13:05:09.")


def _give_way(refusal: str, excerpt: Excerpt, proposal: Proposal) -> bool:
    roles, names = proposal.roles, excerpt.header.names
    places = (names[roles[role].column] for role in ("chainage", "stroke") if role in roles)
    # With no time, the rows' interval was a guess. A chainage or a ring places them without it.
    untimed = excerpt.time_column is None and not proposal.windows
    if untimed and roles.keys() & {"chainage", "ring"} and any(n in refusal for n in places):
        proposal.windows = True
        roles.pop("stroke", None)
        return True
    spare = ["stroke", "ring", "chainage"] + ["penetration"] * ({"speed", "rpm"} <= roles.keys())
    for role in (role for role in spare if role in roles and f'" ({role})' in refusal):
        name = quoted(names[roles.pop(role).column])
        cause = refusal.partition(f'" ({role}) ')[2].split(". ")[0]
        proposal.doubts.append(f"{name} has no role, since as the {role} it {cause}.")
        return True
    return False


def _channels(excerpt: Excerpt, proposal: Proposal) -> list[list[Cell]]:
    header = excerpt.header
    roles = {option.column: (role, option.unit) for role, option in proposal.roles.items()}
    if excerpt.time_column is not None:
        roles[excerpt.time_column] = (
            "time",
            "ms" if header.units[excerpt.time_column] == "ms" else "s",
        )
    # Rock is what the model must tell, so it must never be among its inputs.
    rock = match_columns(
        header, list(target_columns(Site(machine=Machine("-"), channels=())).values())
    )
    rows: list[list[Cell]] = []
    for column in sorted({*excerpt.numeric, *roles} - set(rock)):
        name = listed_name(header.names[column])
        if len(name) <= MAX_NAME_CHARACTERS and any(map(str.isalnum, name)):
            values = excerpt.values[:, column]
            is_clock = np.nan_to_num(values).min() > 1e9
            plain = "ignore" if is_counter(name) or is_clock else "", header.units[column][:20]
            markers = [f"{marker:g}" for marker in USUAL_MARKERS if (values == marker).any()]
            # A list begins with its separator, or Excel would take it for a formula.
            missing = int(markers[0]) if len(markers) == 1 else "".join(f"|{m}" for m in markers)
            rows.append([name, *roles.get(column, plain), missing])
    return rows


def _log_section(
    excerpt: Excerpt, proposal: Proposal, encoding: str | None
) -> tuple[list[str], list[str]]:
    """Its lines, and the doubts about them."""
    log, doubts = [f'rows = "{"windows" if proposal.windows else "samples"}"'], []
    if proposal.row_length_m:
        log.append(f"row_length_m = {proposal.row_length_m}")
    elif proposal.windows and not has_place(proposal) and "length" not in proposal.roles:
        log.append(f"row_length_m = {_GUESSED_ROW_LENGTH_M}  # a guess")
        what = "ring." if "ring" in proposal.roles else "row. Each is taken for a ring or a stroke."
        doubts.append(f"There is no chainage. Set row_length_m to the length of one {what}")
    elif not has_place(proposal):
        doubts.append("There is no chainage, so metres are counted from 0.")
    if (interval_s := proposal.interval_s) and not proposal.windows:
        log.append(f"interval_s = {interval_s}")
        doubts.append(f"There is no time. By advance and speed, rows are {interval_s:g} s apart.")
    if len(orders := excerpt.date_orders) == 1:
        log.append(f'date_order = "{min(orders)}"')
    elif orders:
        log += [f'# date_order = "{order}"' for order in sorted(orders)]
        doubts.append(f"The dates are ambiguous: {order_doubt(orders)}.")
    if any(layout.kind == BLANKS for layout in excerpt.layouts):
        log.append('blanks = "unchanged"  # or "missing"')
        doubts.append("A blank cell was taken to mean that the value has not changed.")
    elif excerpt.layouts:
        log.append(f"# The log has {excerpt.layouts[0].kind}, which needs no setting.")
    if encoding:
        log.append(f"encoding = {json.dumps(encoding)}")
    return log, doubts


def _site_text(
    name: str, excerpt: Excerpt, proposal: Proposal, log: list[str], doubts: list[str]
) -> str:
    direction = "decreasing" if proposal.decreasing else "increasing"
    log_lines = "\n".join(log)
    printable = ("".join(filter(str.isprintable, doubt)) for doubt in doubts)
    to_check = "".join(f"# To check: {doubt}\n" for doubt in printable)
    return f"""\
# A draft from a log. Check it, and the roles and units in channels.csv.
{to_check}
[machine]
name = {json.dumps(name, ensure_ascii=False)}  # a model is tied to this name
channels = "channels.csv"
chainage_direction = "{direction}"
time_zone = "{_time_zone(excerpt)}"  # that of the log's times, such as "Europe/Berlin"
# Fill these in from the machine's data sheet. What rests on them is blank until then.
# type = "gripper"  # or "single-shield", "double-shield", "soft-ground"
# diameter_m = 7.9
# cutters = 56
# cutter_diameter_mm = 483

[log]
{log_lines}

# The names of the columns in the geologist's file, where they are not these keys.
# [rock]
# chainage = "chainage"  # or from and to
# ucs_mpa = "ucs_mpa"
# jf_per_m = "jf_per_m"
# rock_class = "rock_class"

# For the machine's PC. Then add the columns address and type to channels.csv.
# [plc]
# url = "tcp://127.0.0.1:5020"
# addressing = "zero-based"
"""


def _time_zone(excerpt: Excerpt) -> str:
    """Some loggers write the time since 1970 beside the local time, which tells the offset."""
    for column in excerpt.numeric:
        for per_second in (1, 1000):
            hours = (excerpt.time_s[:20] - excerpt.values[:20, column] / per_second) / 3600
            if (np.abs(hours - hours[:1].round()) < 0.01).all() and 0.5 < abs(hours[0]) < 12.5:
                return f"Etc/GMT{-round(hours[0]):+d}"  # in these names the sign is reversed
    return "UTC"
