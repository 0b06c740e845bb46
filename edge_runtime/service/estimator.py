"""The installed model: loaded off the polling thread, and never able to stop the recording."""

import contextlib
import importlib
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from edge_runtime.boring.faults import loads_at_fault
from edge_runtime.boring.records import Metre
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.models.estimate import Estimate, Withheld
from edge_runtime.models.installed import InstalledModels
from edge_runtime.models.mapping import MappedGround
from edge_runtime.site.config import Site
from edge_runtime.store.notes import Note, mapped_stretches

if TYPE_CHECKING:
    from edge_runtime.models.inference import Model

RETRY_S = 4.0  # installing the same bundle again repairs its file, under the same serial
_FIRST_LOAD_S = 20.0
_CHANNEL_FAULT = Withheld("channel_fault", "The PLC's channels disagree with each other.")
_FAILED = Withheld("model_failed", "The model failed on this metre.")


class Estimator:
    def __init__(self, site: Site, state_dir: Path, tell: Callable[[Event], None]) -> None:
        self._site, self._installed, self._tell = site, InstalledModels(state_dir), tell
        self.model: Model | None = None
        self._load_fault: Event | None = None
        self._run_fault: Event | None = None
        self._failed: tuple[int | None, float] | None = None  # the serial, and when
        self._looked = threading.Event()
        self.use_notes([])

    @property
    def fault(self) -> Event | None:
        return self._load_fault or self._run_fault

    @property
    def loading(self) -> bool:
        return not self._looked.is_set()

    def use_notes(self, notes: Iterable[Note]) -> None:
        self._mapped = MappedGround(mapped_stretches(notes), self._site.machine.forward)

    def look_for_model(self) -> None:
        """Take up whatever is installed. Slow when that has changed."""
        installed, serial = self._installed, None
        try:
            serial = installed.active_serial()
            failed = self._failed
            if failed and failed[0] == serial and time.monotonic() - failed[1] < RETRY_S:
                return
            if failed or serial != (self.model.serial if self.model else None):
                self._switch(installed.load_active(self._site))
        except Exception as error:  # onnxruntime's errors share no narrower base
            # The one before must not run on under the name of the one that is installed.
            self.model, self._failed = None, (serial, time.monotonic())
            self._load_fault = self._told(error, self._load_fault)
        finally:
            self._looked.set()

    @staticmethod
    def warm_up() -> None:
        """Importing onnxruntime holds up every thread, so it is done before a model arrives."""
        with contextlib.suppress(ImportError):  # told when a model is loaded
            importlib.import_module("edge_runtime.models.inference")

    def wait_for_first_look(self) -> None:
        self._looked.wait(_FIRST_LOAD_S)
        self._looked.set()

    def estimate(self, metre: Metre) -> Estimate | None:
        model = self.model
        if model is None:
            return None
        if loads_at_fault(metre.stretch.faults):
            return _all_withheld(model, _CHANNEL_FAULT)
        # What is entered in the cab has been mapped, however close behind the face it lies.
        mapping = self._mapped.latest(metre.stretch.chainage_m, lag_m=0.0)
        try:
            estimate = model.estimate(metre, mapping)
        except Exception as error:
            self._run_fault = self._told(error, self._run_fault)
            return _all_withheld(model, _FAILED)
        self._run_fault = None
        return estimate

    def _switch(self, model: "Model | None") -> None:
        self.model = model
        self._failed = self._load_fault = self._run_fault = None
        if model:
            text = f"Model {model.serial} is running."
            self._tell(Event("model_running", "info", text, {"serial": str(model.serial)}))

    def _told(self, error: Exception, current: Event | None) -> Event:
        cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        text = f"The model gives no estimates. Recording and the indices go on. {cause}"
        fault = Event("model_failed", "fault", text, {"cause": cause})
        if fault != current:
            self._tell(fault)
        return fault


def _all_withheld(model: "Model", why: Withheld) -> Estimate:
    targets = (*model.manifest.targets, "rock_class")
    return Estimate(model.serial, withheld=dict.fromkeys(targets, why))
