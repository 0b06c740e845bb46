import os
import traceback
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from tests.support.programs import PEERS, need

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")
# It also draws on the constants of modules that earlier tests have loaded, which no seed fixes.
assert providers._get_local_constants
providers._get_local_constants = providers.Constants


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except FileNotFoundError as error:
        if (program := error.filename or program_not_started(error)) in PEERS:
            need(program)
        raise


def program_not_started(error):
    """Windows leaves its name out of the error. There `args` is the command line."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return str(frame.f_locals.get("args")).partition(" ")[0]


pytest_runtest_setup = pytest_runtest_call


@pytest.fixture(scope="session")
def field_data():
    folder = os.environ.get("TBM_FIELD_DATA")
    if not folder:
        pytest.skip("set TBM_FIELD_DATA to the folder of field data")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def private_log_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TBM_CACHE_DIR", str(tmp_path_factory.mktemp("log-cache")))
        yield
