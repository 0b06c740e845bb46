"""Site files of the first release. `as-loaded.json` is what that release made of each."""

import json
from pathlib import Path

import msgspec
import pytest

from edge_runtime.site.config import load_site
from edge_runtime.sources.source import ready_source

FIXTURES = Path(__file__).parent / "fixtures" / "format_1"


def narrowed(now, then):
    """Without the keys that were added since."""
    if isinstance(then, dict):
        return {key: narrowed(now[key], then[key]) for key in then}
    if isinstance(then, list):
        return [narrowed(*pair) for pair in zip(now, then, strict=True)]
    return now


@pytest.mark.parametrize("name", ["double-shield", "every-key"])
def test_a_site_of_the_first_release_means_what_it_did(name):
    site = load_site(FIXTURES / name)
    then = json.loads((FIXTURES / name / "as-loaded.json").read_text("utf-8"))
    now = msgspec.to_builtins(site, enc_hook=str)
    now["plc"]["frozen_after_s"] = site.plc.still_limit_s
    assert narrowed(now, then) == then
    assert ready_source(site.as_polled(), "").plan
