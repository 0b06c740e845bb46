"""Which of the geologist's mapping a metre may use."""

from collections.abc import Iterable

from edge_runtime.models.estimate import Mapping

REACH_M = 200.0  # from further behind, a mapped class says no more than the machine does

MappedStretch = tuple[float, float, str]  # both ends as chainages, in either order; the class


def latest_mapping(
    mapped: Iterable[MappedStretch], chainage_m: float, forward: int, lag_m: float | None
) -> Mapping | None:
    """The class nearest the face, of the ground that lies `lag_m` or more behind `chainage_m`.

    Where two stretches cover that place, the later in `mapped` holds.
    """
    face_m = forward * chainage_m
    limit_m = face_m - (lag_m or 0.0)
    latest = None
    for one_end_m, other_end_m, rock_class in mapped:
        start_m, end_m = sorted((forward * one_end_m, forward * other_end_m))
        behind_m = face_m - min(end_m, limit_m)
        if start_m <= limit_m and behind_m <= (latest.behind_m if latest else REACH_M):
            latest = Mapping(rock_class, behind_m)
    return latest
