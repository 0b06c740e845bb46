"""A loaded site: site.toml together with its channels."""

from functools import cached_property
from pathlib import Path

from msgspec.structs import asdict, replace

from edge_runtime.common.errors import UserError
from edge_runtime.site.channel_file import read_channels
from edge_runtime.site.channels import CLOCK_ROLES, Channel
from edge_runtime.site.formulas import Formulas
from edge_runtime.site.plc import Plc
from edge_runtime.site.site_file import SiteFile, read_site_file, site_file_at


class Site(SiteFile, frozen=True, kw_only=True, dict=True):
    channels: tuple[Channel, ...]
    path: Path = Path("site.toml")

    def column_of(self, role: str) -> int | None:
        """The place in `channels` of the channel that has this role; that of [plc], if several."""
        return self._columns.get(role)

    @cached_property
    def _columns(self) -> dict[str, int]:
        by_source = sorted(enumerate(self.channels), key=lambda pair: pair[1].source)
        return {channel.role: column for column, channel in reversed(by_source)}

    def resolve(self, relative_path: str) -> Path:
        return self.path.parent / relative_path

    def required_plc(self) -> Plc:
        if self.plc is None:
            raise UserError(f"{self.path}: there is no [plc] section. Add one with the PLC's url.")
        return self.plc

    def only(self, source: str) -> "Site":
        """As one source sees it: its own section as `plc`, and the channels that it reads."""
        plc = self.sources[source] if source else self.required_plc()
        channels = [c for c in self.channels if c.source == source and c.address is not None]
        clock = self.column_of("time")
        lacks_clock = not any(channel.role == "time" for channel in channels)
        if plc.scheme.addresses == "columns" and lacks_clock and clock is not None:
            name, unit = self.channels[clock].name, self.channels[clock].unit
            channels.append(Channel(name, "time", unit, name, type="float64", source=source))
        return replace(self, plc=plc, sources={}, channels=tuple(channels))

    def as_polled(self) -> "Site":
        """As the service sees it. A channel that only logs have plays no role.

        Nor does the clock of a further source, which shows only whether that one is frozen.
        """
        rests_on = Formulas(self.channels).rests_on
        unpolled = {  # by role: the channel that lacks an address
            channel.role: self.channels[measured].name
            for column, channel in enumerate(self.channels)
            for measured in rests_on.get(column, [column])
            if channel.role and not _is_further_clock(channel)
            if self.channels[measured].address is None
        }
        needed = ["thrust", "torque", "rpm"]
        polled_roles = {c.role for c in self.channels} - unpolled.keys()
        if not polled_roles & {"speed", "penetration"}:
            needed += ["speed", "penetration"]
        for role in needed:
            if role in unpolled:
                raise UserError(
                    f"{self.resolve(self.machine.channels)}: {unpolled[role]} has no address, but "
                    f"metres need the {role}. Fill in its address and type from the PLC's tag list."
                )
        channels = tuple(
            replace(c, role="ignore") if c.role in unpolled or _is_further_clock(c) else c
            for c in self.channels
        )
        return replace(self, channels=channels)


def _is_further_clock(channel: Channel) -> bool:
    return bool(channel.source) and channel.role in CLOCK_ROLES


def load_site(path: Path) -> Site:
    """Read and check site.toml, or the one in the folder `path`, and the channels that it names."""
    file = read_site_file(path := site_file_at(path))
    channels = read_channels(path.parent / file.machine.channels, file.all_sources)
    return Site(**asdict(file), channels=channels, path=path)
