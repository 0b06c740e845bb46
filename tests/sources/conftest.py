import pytest

from edge_runtime.site.config import load_site
from edge_runtime.sources.modbus.device import modbus_device
from edge_runtime.sources.poller import Poller
from tests.support.plc import write_site


@pytest.fixture
def clock():
    """The poller's time, which stands still until a test moves it."""
    return [1.0]


@pytest.fixture
def open_poller(tmp_path, clock):
    pollers = []

    def open_one(channels, **plc):
        site = load_site(write_site(tmp_path, channels, **({"timeout_s": 5} | plc)))
        pollers.append(Poller(site.only(""), modbus_device(site.plc), lambda: clock[0]))
        return pollers[-1]

    yield open_one
    for poller in pollers:
        poller.close()
