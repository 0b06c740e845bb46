"""The builder's snapshot as releases 0.1 and 0.2 stored it, so that an upgrade loses no metre.

The position, the samples of the metre in progress and all that was learned carry over. A fault that
stood is found again within minutes.
"""

import math
from typing import Any

import msgspec
import numpy as np

from edge_runtime.boring.history import MEASURES, USUAL
from edge_runtime.boring.medians import Medians, RunningMedian
from edge_runtime.common.arrays import pack_array, unpack_array


def upgraded(snapshot: bytes) -> bytes:
    stored = msgspec.msgpack.decode(snapshot)
    old = stored["state"]
    phases, face, history = old["phases"], old["face"], old["history"]
    state = {name: old[name] for name in ("channel_names", "forward", "strokes") if name in old}
    state |= {
        "wiring": "",
        "scaled_at_m": old.get("scaled_at_m", math.nan),
        "open_tick": {"last_s": old["time_s"], "before_s": old["time_s"]},
        "clock": {
            "time_s": old["time_s"],
            "sound_s": old["sound_time_s"],
            "interval_s": old["interval_s"],
            "phase": old["shown_phase"],
            "span_from_s": old.get("span_from_s", old["time_s"]),
        },
        "learned": {
            "usual": phases["usual"],
            "usual_over_m": phases["usual_over_m"],
            "idle_knm": phases["idle_torque_knm"],
        },
        "odometer": {"stroke_mm": old["odometer"]["stroke_mm"]},
        "push": {name: phases[name] for name in ("phase", "now", "level")},
        "face": {name: face[name] for name in ("at_m", "reading_m", "pushed_m", "behind_m")}
        | {"bored_m": old["bored_m"], "labelled": not math.isnan(face["at_m"])}
        | {"agreed_m": face["reading_m"], "unbroken": not face["resting"]},
        "metre": {
            "number": old["next_metre"],
            "history": _history(history),
            "slices": old["metre_slices"],
            "recent": old["recent_slices"],
        },
    }
    if leap_m := face.get("leap_m"):  # that release took up a long gap some metres later
        relabelled = not math.isnan(face["leap_from_m"])
        state["face"] |= {"bored_m": old["bored_m"] + leap_m} if relabelled else {}
        state["face"] |= {} if relabelled else {"unseen_most_m": 2 * leap_m, "is_new": True}
        state["gap_s"] = old["gap_s"]
    if part := old["open_slice"]:
        core = unpack_array(np.ndarray, stored["buffered_core"])
        state["part"] = part | {"labelled": True, "bored_m": old["bored_m"], "rows": len(core)}
        state["part"]["core"] = [np.pad(core, ((0, 0), (0, 1)))]
        state["part"]["values"] = [stored["buffered_values"]]
        if folded := part["folded"]:  # the open slice's own figures already hold these two
            nothing = np.zeros(len(part["removed"]), np.int64)
            state["metre"]["open_slice"] = folded | {"covered_m": 0.0, "removed": nothing}
        if cuts := part.get("cuts"):
            state["part"]["cut"] = cuts[-1]
    return msgspec.msgpack.encode({"state": state, "format": 2}, enc_hook=pack_array)


def _history(old: dict[str, Any]) -> dict[str, Any]:
    """That release did not keep warned ground apart, so all of it stands for the sound."""
    running = {}
    for name, counts in zip(MEASURES, unpack_array(np.ndarray, old["bins"]).tolist(), strict=True):
        running[name] = RunningMedian({n: one for n, one in enumerate(counts) if one}, sum(counts))

    def medians(names: tuple[str, ...]) -> Medians:
        values = {name: old["medians"][MEASURES.index(name)] for name in names}
        return Medians(old["metres"], values, {name: running[name] for name in names})

    kept = ("recent", "faded_logs", "faded_weight", "holds")
    history = {name: old[name] for name in kept if name in old} | {"unwarned": old["metres"]}
    return history | {"all_ground": medians(MEASURES), "sound_ground": medians(USUAL)}
