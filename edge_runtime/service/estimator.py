"""The installed model, or else the starter: loaded off the polling thread, and harmless to it."""

import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from edge_runtime.boring.records import Metre
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.models.estimate import Estimate, Withheld
from edge_runtime.models.install import model_date
from edge_runtime.models.installed import InstalledModels
from edge_runtime.models.mapping import MappedGround
from edge_runtime.models.trail import Trail
from edge_runtime.site.config import Site
from edge_runtime.store.notes import Note, mapped_stretches

if TYPE_CHECKING:
    from edge_runtime.models.inference import Model

RETRY_S = 4.0  # installing the same bundle again repairs its file, under the same serial
_FIRST_LOAD_S = 20.0
_FAILED = Withheld("model_failed", "The model failed on this metre.")


class Estimator:
    def __init__(self, site: Site, state_dir: Path, tell: Callable[[Event], None]) -> None:
        self._site, self._installed, self._tell = site, InstalledModels(state_dir), tell
        self.model: Model | None = None  # the installed one
        self._starter: Model | None = None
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

    @property
    def usual(self) -> dict[str, float]:
        model = self.model
        return model.manifest.usual if model else {}

    def use_notes(self, notes: Iterable[Note]) -> None:
        """By the distance bored where they all have one, since a survey moves the chainage."""
        mapped, forward = [note for note in notes if note.rock_class], self._site.machine.forward
        stretches = [
            (forward * note.from_bored_m, forward * note.to_bored_m, str(note.rock_class))
            for note in mapped
            if note.from_bored_m is not None and note.to_bored_m is not None
        ]
        placed = len(stretches) == len(mapped)
        ground = MappedGround(stretches if placed else mapped_stretches(mapped), self._site)
        self._mapped = ground, placed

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
            self._load_starter()
            self._looked.set()

    def wait_for_first_look(self) -> None:
        self._looked.wait(_FIRST_LOAD_S)
        self._looked.set()

    def estimate(self, metre: Metre, trail: Trail | None = None) -> Estimate | None:
        model = self.model or self._starter
        if model is None:
            return None
        # What is entered in the cab has been mapped, however close behind the face it lies.
        (mapped, placed), stretch = self._mapped, metre.stretch
        middle_m = self._site.machine.forward * (stretch.bored_m - stretch.covered_m / 2)
        mapping = mapped.latest(middle_m if placed else stretch.chainage_m, lag_m=0.0)
        try:
            estimate = model.estimate(metre, mapping, trail)
        except Exception as error:
            self._run_fault = self._told(error, self._run_fault)
            return model.all_withheld(_FAILED)
        self._run_fault = None
        return estimate

    def _load_starter(self) -> None:
        if self._starter is None and self.model is None:
            try:
                from edge_runtime.models.inference import starter_model

                self._starter = starter_model(self._site)
            except Exception as error:  # as above, and onnxruntime may not even import
                self._load_fault = self._told(error, self._load_fault)

    def _switch(self, model: "Model | None") -> None:
        self.model = model
        self._failed = self._load_fault = self._run_fault = None
        if model:
            serial, date = str(model.serial), model_date(model.serial, self._site)
            text = f"The model of {date} is running."
            self._tell(Event("model_running", "info", text, {"serial": serial, "date": date}))

    def _told(self, error: Exception, current: Event | None) -> Event:
        cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        text = "The model gives no estimates. Recording and the indices go on."
        fault = Event("model_failed", "fault", text, {"cause": cause})
        if fault != current:
            self._tell(replace(fault, text=f"{text} {cause}"))  # for the log, not the banner
        return fault
