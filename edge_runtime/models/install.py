"""Changing the model in use: which bundle may come in, and going back to the one before."""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from nacl.signing import VerifyKey

from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.models.bundle import Bundle, check_fit, copy_bundle, open_bundle
from edge_runtime.models.installed import Index, IndexDamaged, InstalledModel, InstalledModels
from edge_runtime.models.keys import load_trusted_keys
from edge_runtime.models.refusal import ModelRefused
from edge_runtime.models.trial import run_trial
from edge_runtime.site.config import Site

# Who asks. Only someone at the keyboard may bring back a model that was rolled back.
Authority = Literal["stick", "keyboard", "keyboard_allows_older"]


class Candidate(NamedTuple):
    """A bundle that is signed by a trusted key and made for this machine."""

    source: str
    data: bytes
    bundle: Bundle

    @property
    def serial(self) -> int:
        return self.bundle.manifest.serial


def verify(data: bytes, source: str, site: Site, keys: Sequence[VerifyKey]) -> Candidate:
    bundle = open_bundle(data, source, keys)
    check_fit(bundle, source, site)
    return Candidate(source, data, bundle)


def install_file(
    installed: InstalledModels, path: Path, site: Site, allow_older: bool = False
) -> Event:
    """Install at the keyboard."""
    candidate = verify(copy_bundle(path), str(path), site, load_trusted_keys(site))
    return install(
        installed, candidate, site, "keyboard_allows_older" if allow_older else "keyboard"
    )


def install(
    installed: InstalledModels, candidate: Candidate, site: Site, authority: Authority
) -> Event:
    """Try the candidate and switch it in. Raises ModelRefused, and then nothing has changed."""
    new = InstalledModel(candidate.serial, hashlib.sha256(candidate.data).hexdigest())
    try:
        with installed.changing():
            index = _index_or_fresh(installed)
            if new != index.active:
                _check_order(index, candidate, authority, site)
            elif installed.is_sound(new):
                return _event("model_unchanged", "is in use already", new.serial, site)
            run_trial(candidate.bundle, candidate.source, site)
            displaced = [m.serial for m in index.models if m.serial > new.serial]
            installed.switch(
                Index(
                    models=(new, *(m for m in index.models if m.serial != new.serial)),
                    rolled_back=tuple(sorted({*index.rolled_back, *displaced} - {new.serial})),
                ),
                candidate.data,
            )
    except OSError as error:
        raise ModelRefused(
            "not_stored",
            candidate.source,
            f"the model could not be stored in {installed.state_dir} ({error.strerror}). "
            "Check the free space, and that the command runs as root or as the service's user.",
        ) from error
    return _event("model_installed", "is installed", new.serial, site)


def roll_back(installed: InstalledModels, site: Site) -> Event:
    nothing_earlier = UserError(
        f"{installed.state_dir}: there is no earlier model to go back to. "
        "To put another in, use `tbm-edge model install --allow-older MODEL`."
    )
    if len(installed.index().models) < 2:
        raise nothing_earlier
    with installed.changing():
        index = installed.index()
        if len(index.models) < 2:
            raise nothing_earlier
        current, previous = index.models[:2]
        run_trial(installed.open(previous, site), str(installed.path_of(previous)), site)
        rolled_back = {*index.rolled_back, current.serial} - {previous.serial}
        installed.switch(Index(models=index.models[1:], rolled_back=tuple(sorted(rolled_back))))
    return _event("model_rolled_back", "is back in use", previous.serial, site)


def model_date(serial: int, site: Site) -> str:
    """When it was signed, in the site's time. A serial is the office's clock in milliseconds."""
    try:
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=serial)
        return f"{moment.astimezone(ZoneInfo(site.machine.time_zone)):%Y-%m-%d %H:%M}"
    except OverflowError:
        return "an unknown date"


def _index_or_fresh(installed: InstalledModels) -> Index:
    try:
        return installed.index()
    except IndexDamaged:
        return Index()


def _check_order(index: Index, candidate: Candidate, authority: Authority, site: Site) -> None:
    model = f"the model of {model_date(candidate.serial, site)}"
    if authority == "stick" and candidate.serial in index.rolled_back:
        raise ModelRefused(
            "rolled_back",
            candidate.source,
            f"{model} was taken out of use on this machine, and a stick cannot "
            "bring it back. Bring a newer model, or use `tbm-edge model install` at the keyboard.",
        )
    active = index.active
    if active and candidate.serial <= active.serial and authority != "keyboard_allows_older":
        raise ModelRefused(
            "older",
            candidate.source,
            f"{model} is older than, or as old as, the one in use, of "
            f"{model_date(active.serial, site)}. Bring a newer model, or use "
            "`tbm-edge model install --allow-older` at the keyboard.",
        )


def _event(code: str, what: str, serial: int, site: Site) -> Event:
    date = model_date(serial, site)
    text = f"The model of {date} {what}."
    return Event(code, "info", text, {"serial": str(serial), "date": date})
