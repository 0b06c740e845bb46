"""What `status` tells a person and a monitoring script."""

import json
import signal
import time

from edge_runtime.live.validity import HUNG_AFTER_S
from edge_runtime.service import status
from tests.support.plc import MockPlc
from tests.support.runs import drive_site, short_drive
from tests.support.service import RunningService

TIME_S, VALUES = short_drive(strokes=4)
CRASHING_PAGE = """
from edge_runtime.cab.guard import Guard
Guard.__call__ = lambda *_: 1 / 0
from edge_runtime.cli import main
main()
"""


def checked(service):
    done = service.command("status", "--json", "--check", check=False)
    told = json.loads(done.stdout)
    assert done.returncode == (0 if told["ok"] else 3)
    return told


def test_only_a_service_that_records_passes_the_check_and_a_hang_is_never_live(tmp_path):
    site, state = drive_site(tmp_path / "site", poll_interval_s=0.1), tmp_path / "state"
    service = RunningService(site.path, state)
    assert not checked(service)["ok"]
    with service:
        service.wait_for_event("plc_unreachable")
        assert not checked(service)["ok"]
        with MockPlc(site, VALUES, TIME_S):
            service.wait(lambda: checked(service)["ok"])
            service.process.send_signal(signal.SIGSTOP)
            time.sleep(HUNG_AFTER_S)
            hung = status.gather_status(site, state)
    assert (hung.running, hung.service, hung.ok) == (True, None, False)
    assert "does not report" in hung.faults[0]


def test_a_page_that_holds_its_port_but_crashes_is_a_fault(tmp_path):
    site = drive_site(tmp_path / "site")
    with RunningService(site.path, tmp_path / "state", program=("-c", CRASHING_PAGE)) as service:
        told = service.wait(lambda: (told := checked(service))["service"] and told)
        assert "The cab page does not answer" in told["screen_fault"]
        assert told["screen_fault"] in told["faults"]
