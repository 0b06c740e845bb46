"""The models on the machine: STATE/models/ holds the bundles, and shelf.json says which is in use.

A bundle is on the disk before shelf.json names it, and is deleted only after shelf.json has
dropped it. Replacing shelf.json is the switch, so a kill or power cut leaves the old model or
the new one. Readers take no lock.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from edge_runtime.common import lock
from edge_runtime.common.durable import UNFINISHED_SUFFIX, as_owner_of, sync_folder, write_durably
from edge_runtime.common.errors import FormatOnly, UserError
from edge_runtime.models.bundle import SUFFIX, Bundle, check_fit, copy_bundle, open_bundle
from edge_runtime.models.refusal import ModelRefused
from edge_runtime.site.config import Site

if TYPE_CHECKING:
    from edge_runtime.models.inference import Model

INDEX_FORMAT = 1
KEPT_MODELS = 10
_LOCK_WAIT_S = 360.0  # longer than a trial


class InstalledModel(msgspec.Struct, frozen=True):
    serial: int
    sha256: str  # of the whole file

    @property
    def file_name(self) -> str:
        return f"{self.serial}-{self.sha256[:12]}{SUFFIX}"


class Index(msgspec.Struct, frozen=True):
    format: int = INDEX_FORMAT
    models: tuple[InstalledModel, ...] = ()  # the one in use, then what each rollback would restore
    rolled_back: tuple[int, ...] = ()  # serials taken out at the keyboard: no stick may return them

    @property
    def active(self) -> InstalledModel | None:
        return self.models[0] if self.models else None


class IndexDamaged(UserError):
    pass


class InstalledModels:
    def __init__(self, state_dir: Path) -> None:
        self.state_dir = state_dir
        self._folder = state_dir / "models"
        self._index_path = self._folder / "shelf.json"

    def index(self) -> Index:
        try:
            text = self._index_path.read_bytes()
        except FileNotFoundError:
            return Index()
        try:
            if msgspec.json.decode(text, type=FormatOnly).format > INDEX_FORMAT:
                raise UserError(
                    f"{self._index_path}: a newer release of tbm-edge wrote this list of models. "
                    "Install that release again."
                )
            return msgspec.json.decode(text, type=Index)
        except msgspec.DecodeError as error:
            raise IndexDamaged(
                f"{self._index_path}: the list of models is damaged. Install the model again."
            ) from error

    def active_serial(self) -> int | None:
        """Raises UserError if the list of models is unusable."""
        active = self.index().active
        return active.serial if active else None

    def load_active(self, site: Site) -> "Model | None":
        """Raises UserError if the model is damaged, or no longer fits the site."""
        active = self.index().active
        if active is None:
            return None
        from edge_runtime.models.inference import Model

        bundle = self.open(active, site)
        return Model(bundle.manifest, bundle.files, site)

    def open(self, model: InstalledModel, site: Site) -> Bundle:
        """The signature was checked at install, so withdrawing a key does not stop its model."""
        path = self.path_of(model)
        bundle = open_bundle(self._read(model), str(path), None)
        check_fit(bundle, str(path), site)
        return bundle

    def is_sound(self, model: InstalledModel) -> bool:
        try:
            self._read(model)
        except ModelRefused:
            return False
        return True

    def path_of(self, model: InstalledModel) -> Path:
        return self._folder / model.file_name

    @contextmanager
    def changing(self) -> Iterator[None]:
        """One change at a time."""
        with as_owner_of(self.state_dir):
            self._folder.mkdir(parents=True, exist_ok=True)
            sync_folder(self.state_dir)
        refusal = "another install is under way. Wait for it to end, and try again."
        with lock.holding(self._folder, _LOCK_WAIT_S, refusal):
            yield

    def switch(self, index: Index, new_bundle: bytes | None = None) -> None:
        """Inside `changing`: put the first model of `index` in use, storing its bytes if given."""
        index = msgspec.structs.replace(index, models=index.models[:KEPT_MODELS])
        kept = {model.file_name for model in index.models}
        with as_owner_of(self.state_dir):
            if new_bundle is not None:
                write_durably(self.path_of(index.models[0]), new_bundle)
            write_durably(self._index_path, msgspec.json.format(msgspec.json.encode(index)))
            for path in self._folder.iterdir():
                if path.suffix in (SUFFIX, UNFINISHED_SUFFIX) and path.name not in kept:
                    path.unlink()

    def _read(self, model: InstalledModel) -> bytes:
        path = self.path_of(model)
        again = "Install it again, or go back to the one before with `tbm-edge model rollback`."
        try:
            data = copy_bundle(path)
        except OSError as error:
            raise ModelRefused(
                "unreadable", str(path), f"the model cannot be read ({error.strerror}). {again}"
            ) from error
        if hashlib.sha256(data).hexdigest() != model.sha256:
            raise ModelRefused("damaged", str(path), f"the model file is damaged. {again}")
        return data
