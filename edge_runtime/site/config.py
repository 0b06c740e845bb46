"""A loaded site: site.toml together with its channels."""

from pathlib import Path

import msgspec

from edge_runtime.common.errors import UserError
from edge_runtime.site.channel_file import read_channels
from edge_runtime.site.channels import Channel
from edge_runtime.site.plc import Plc
from edge_runtime.site.site_file import SiteFile, read_site_file


class Site(SiteFile, frozen=True, kw_only=True):
    channels: tuple[Channel, ...]
    path: Path = Path("site.toml")

    def column_of(self, role: str) -> int | None:
        """The place in `channels` of the channel that has this role."""
        return next((i for i, c in enumerate(self.channels) if c.role == role), None)

    def resolve(self, relative_path: str) -> Path:
        return self.path.parent / relative_path

    def required_plc(self) -> Plc:
        if self.plc is None:
            raise UserError(
                f"{self.path}: there is no [plc] section. Add one with url and addressing."
            )
        return self.plc

    def as_polled(self) -> "Site":
        """The site as the service sees it: a channel that only logs have plays no role."""
        unpolled = {c.role: c.name for c in self.channels if c.role and c.address is None}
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
            msgspec.structs.replace(c, role="ignore") if c.role and c.address is None else c
            for c in self.channels
        )
        return msgspec.structs.replace(self, channels=channels)


def load_site(path: Path) -> Site:
    """Read and check site.toml, or the one in the folder `path`, and the channels that it names."""
    path = path / "site.toml" if path.is_dir() else path
    file = read_site_file(path)
    addressing = file.plc.addressing if file.plc else None
    channels = read_channels(path.parent / file.machine.channels, addressing)
    return Site(**msgspec.structs.asdict(file), channels=channels, path=path)
