"""Reads `--method`."""

from collections.abc import Sequence

from edge_runtime.common.errors import UserError
from edge_runtime.models.manifest import EXPECTED_SPEED, ROCK_CLASS
from edge_runtime.site.config import Site
from trainer.evaluation.targets import numeric_targets
from trainer.methods.catalogue import Setting, class_methods, number_methods, speed_methods
from trainer.methods.starter import Coefficients


def forced_methods(wishes: Sequence[str], site: Site) -> dict[str, str]:
    """By target. A bare `METHOD` holds for each target that has it; `TARGET=METHOD` goes first."""
    setting = Setting(channels=(), has_scatter=False)
    catalogue = dict.fromkeys(numeric_targets(site), number_methods(setting))
    catalogue[ROCK_CLASS] = class_methods(setting, Coefficients.shipped(), site.rock, site.machine)
    catalogue[EXPECTED_SPEED] = speed_methods(seed=0)
    offered = {target: [one.name for one in methods] for target, methods in catalogue.items()}
    forced: dict[str, str] = {}
    for wish in sorted(wishes, key=lambda wish: "=" in wish):
        target, _, method = (part.strip() for part in wish.rpartition("="))
        if target and target not in offered:
            raise UserError(
                f"--method {wish}: there is no target {target}. Choose from {', '.join(offered)}."
            )
        targets, method = [target] if target else list(offered), method.lower()
        known = dict.fromkeys(name for one in targets for name in offered[one])
        if method not in known:
            raise UserError(
                f"--method {wish}: there is no such method{f' for {target}' if target else ''}. "
                f"Choose from {', '.join(known)}."
            )
        forced |= {one: method for one in targets if method in offered[one]}
    return forced
