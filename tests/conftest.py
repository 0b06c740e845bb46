import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.programs import PEERS, need

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except FileNotFoundError as error:
        if error.filename in PEERS:
            need(error.filename)
        raise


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
