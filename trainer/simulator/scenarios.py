"""The kinds of drive that can be simulated."""

from typing import NamedTuple


class Scenario(NamedTuple):
    summary: str
    massive_ucs_mpa: float | None = None  # one massive rock throughout, with no faults
    top_speed_mm_min: float = 120.0
    squeezes_midway: bool = False
    samples_from_elsewhere: bool = False
    drift: float = 1.0  # multiplies every sensor's drift


SCENARIOS = {
    "default": Scenario("Mixed rock, with fault zones and a squeezing stretch now and then."),
    "hard-rock": Scenario(
        "Massive 280 MPa rock, bored at 7 mm/min.", massive_ucs_mpa=280.0, top_speed_mm_min=7.0
    ),
    "squeezing": Scenario(
        "Weak rock grips the shield, 60 % of the way along the drive.", squeezes_midway=True
    ),
    "unrelated-labels": Scenario(
        "The rock samples come from another tunnel, and the sensors drift badly.",
        samples_from_elsewhere=True,
        drift=5.0,
    ),
}
