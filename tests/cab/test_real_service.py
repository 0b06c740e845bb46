"""The page and the registers of the real `tbm-edge run`, while things are killed around them."""

import re

import pytest
from playwright.sync_api import expect

from edge_runtime.cab.registers import CONDITION_CODES, NO_NUMBER
from edge_runtime.store.inbox import post_event
from edge_runtime.usb import messages
from tests.support.cab import read_panel
from tests.support.cab_service import boring_machine, mishaps

A_RANGE = re.compile(r"\d–\d")


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with boring_machine(tmp_path_factory.mktemp("machine"), poll_interval_s=0.2) as running:
        yield running


def test_the_estimate_is_withdrawn_and_comes_back_with_no_reload(machine, page):
    service, plc, panel_port = machine
    page.goto(service.url)
    page.evaluate("window.sameLoad = true")
    ucs = page.locator("#now-ucs_mpa .figure")
    for name, (cause, end, condition) in mishaps(service, plc).items():
        expect(ucs, name).to_have_text(A_RANGE, timeout=90_000)
        cause()
        expect(page.locator("body"), name).to_have_attribute("data-standing", condition)
        expect(page.locator(".value, .gauge"), name).to_have_count(0)
        expect(page.locator("[data-track=ucs_mpa] .band"), name).to_be_visible()
        if condition != "down":
            assert read_panel(panel_port, 2, 2) == {2: CONDITION_CODES[condition], 3: 0}, name
            assert read_panel(panel_port, 22, 1, "4:int") == {22: NO_NUMBER}, name
        end()
    expect(ucs).to_have_text(A_RANGE, timeout=90_000)
    assert read_panel(panel_port, 22, 1, "4:int")[22] > 0
    assert page.evaluate("window.sameLoad")


def test_the_running_model_takes_up_a_mapping_and_drops_it_when_it_is_removed(machine, page):
    service = machine[0]

    def uses_mapping(wanted):
        metre = service.api("now")["provisional"]
        return metre and metre["rock"] and metre["rock"]["used_mapping"] == wanted

    service.wait(lambda: uses_mapping(False))
    page.goto(f"{service.url}#notes")
    page.tap("[data-kind=mapping]")
    page.tap("[data-class=IV]")
    page.tap("#save")
    service.wait(lambda: uses_mapping(True))
    page.tap(".note button")
    page.tap("#remove")
    service.wait(lambda: uses_mapping(False))


def test_what_another_process_says_of_a_stick_reaches_the_screen(machine, page):
    service = machine[0]
    page.goto(service.url)
    for event in (messages.READING, messages.NOTHING, messages.CAN_PULL):
        post_event(service.state_dir, event)
    expect(page.locator("[data-notice=visit] b")).to_have_text("The stick can be pulled.")
    page.tap("nav [href='#diagnostics']")
    expect(page.locator("#events")).to_contain_text("holds no model")
