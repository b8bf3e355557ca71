"""The report's main uses in Firefox. Playwright drives only its own build, so this uses Mozilla's Marionette."""

import os
import shutil

import pytest

import traceq
from sample_traces.programs.simulated_ranks import Job
from tests.render.report.support import HEALTHY, STALL, page_of
from tests.support import SAMPLES, read
from traceq.render.report import diff_page

pytestmark = pytest.mark.slow

driver = pytest.importorskip("marionette_driver")


@pytest.fixture(scope="module")
def firefox():
    if not (program := shutil.which("firefox-esr")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("firefox-esr is not installed")
    prefs = {"network.dns.disabled": True, "ui.prefersReducedMotion": 1}
    client = driver.marionette.Marionette(bin=program, headless=True, port=0, gecko_log="-", prefs=prefs)
    try:
        client.start_session()
        client.set_window_rect(width=1280, height=1000)
        client.timeout.implicit = 30
        yield client
    finally:
        client.cleanup()


class Tab:
    def __init__(self, client, path, html):
        path.write_text(html, encoding="utf-8")
        self.client = client
        client.navigate(path.as_uri())

    def find(self, selector):
        return self.client.find_element("css selector", selector)

    def until(self, condition):
        ignored = driver.errors.StaleElementException
        driver.Wait(self.client, timeout=30, ignored_exceptions=ignored).until(lambda _: condition())

    def shows(self, selector, text):
        self.until(lambda: text in self.find(selector).text)


def test_a_finding_a_search_and_a_copied_link(firefox, tmp_path):
    tab = Tab(firefox, tmp_path / "report.html", page_of(STALL))
    tab.find("[data-finding=sync-stall] h3 button").click()
    tab.shows(".chain", "hooks.py:88 log_grad_norm")
    tab.find("[aria-label='Search events']").send_keys("_local_scalar", driver.keys.Keys.ENTER)
    tab.shows("[role=status]", "of 72")
    tab.until(lambda: "event=" in firefox.get_url())
    firefox.refresh()
    tab.shows(".details strong", "aten::_local_scalar_dense")


def test_the_wheel_zooms_and_a_drag_pans(firefox, tmp_path):
    tab = Tab(firefox, tmp_path / "report.html", page_of(STALL))
    canvas = tab.find(".lanes canvas[data-from='0']")
    firefox.actions.sequence("key", "keys").key_down(driver.keys.Keys.CONTROL).perform()
    firefox.actions.sequence("wheel", "wheel").scroll(0, 0, 0, -200, origin=canvas).perform()
    firefox.actions.release()
    tab.until(lambda: canvas.get_attribute("data-from") != "0")
    zoomed = int(canvas.get_attribute("data-from"))
    mouse = firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
    mouse.pointer_move(0, 0, origin=canvas).pointer_down().pointer_move(-100, 0, origin=canvas).pointer_up().perform()
    tab.until(lambda: int(canvas.get_attribute("data-from")) > zoomed)


def test_an_overview_leads_to_a_flame_graph_and_back_and_to_a_late_rank(firefox, tmp_path):
    ranks = Job("data", chores_us={2: 9000}).run()[1]
    tab = Tab(firefox, tmp_path / "report.html", page_of(SAMPLES / "vmprof" / "del-hotspot.prof", *ranks))
    tab.find("a[href$='/del-hotspot']").click()
    tab.shows(".details strong", "__del__")
    firefox.go_back()
    tab.find("a[href^='#run-']").click()
    keys = driver.keys.Keys
    tab.find("[aria-label='Waiting in collectives'] [role=application]").send_keys(keys.DOWN, keys.DOWN, keys.ENTER)
    tab.shows("header", "rank 2")
    tab.shows(".details strong", "nccl")


def test_a_diff_leads_to_the_new_finding(firefox, tmp_path):
    with read(HEALTHY) as before, read(STALL) as after:
        tab = Tab(firefox, tmp_path / "report.html", diff_page(traceq.diff(before, after), before, after))
    tab.find("a[href$='/sync-stall']").click()
    tab.shows(".chain", "aten::item")
