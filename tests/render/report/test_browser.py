"""The report in Chromium."""

import re
from functools import cache

import pytest

import traceq
from tests.render.report.looking import in_view, painted, panel
from tests.render.report.support import HEALTHY, STALL, Unpacked, page_of, stalling
from tests.support import SAMPLES, read
from tests.timelines import as_json, frame
from traceq.render.report import diff_page, page

pytestmark = pytest.mark.slow

expect = pytest.importorskip("playwright.sync_api").expect

VMPROF = SAMPLES / "vmprof" / "del-hotspot.prof"
cached_page = cache(page_of)


@pytest.mark.parametrize("motion", ["reduce", "no-preference"])
def test_a_click_on_a_finding_zooms_to_its_chain(visit, motion):
    chain = Unpacked(cached_page(STALL)).drawing("timeline")["chains"][0]
    tab = visit(cached_page(STALL), reduced_motion=motion)
    tab.get_by_role("button", name=".item() in the backward pass").click()
    expect(tab.locator(".chain .name")).to_have_text(
        ["hooks.py:88 log_grad_norm", "aten::item", "cudaMemcpyAsync", "after a sync"]
    )
    expect(tab.locator(".lanes canvas")).to_have_attribute("data-from", str(chain["from"]))
    expect(tab.locator(".lanes canvas")).to_have_attribute("data-to", str(chain["to"]))
    assert painted(tab, [0xD5, 0x5E, 0x00]) > 3000
    expect(tab.locator("tr.marked").first).to_contain_text("aten::item")
    tab.reload()
    expect(tab.locator(".chain li")).to_have_count(4)


def test_the_keyboard_reaches_the_findings_and_drives_the_timeline(visit):
    tab = visit(cached_page(STALL))
    everything = in_view(tab)
    for key in ["Tab"] * (2 + tab.locator("button.share").count()) + ["Enter"]:
        tab.keyboard.press(key)
    first, last = in_view(tab)
    assert last - first < everything[1] / 10
    canvas = tab.locator(".lanes canvas")
    canvas.press("d")
    assert in_view(tab)[0] > first
    canvas.press("w")
    assert in_view(tab)[1] - in_view(tab)[0] == pytest.approx((last - first) / 1.5, abs=2)
    canvas.press("ArrowDown")
    expect(panel(tab, "Timeline").locator(".details")).to_contain_text("GPU idle")
    canvas.press("0")
    assert in_view(tab) == everything
    expect(tab.locator(".chain li")).to_have_count(0)


def test_the_mouse_zooms_pans_and_gets_tooltips(visit):
    tab = visit(cached_page(STALL))
    whole = in_view(tab)[1]
    box = tab.locator(".lanes canvas").bounding_box()
    tab.mouse.move(box["x"] + 160, box["y"] + 81)
    expect(tab.get_by_role("tooltip")).to_contain_text("sgemm")
    tab.keyboard.down("Control")
    tab.mouse.wheel(0, -100)
    tab.keyboard.up("Control")
    expect(tab.locator(".lanes canvas")).not_to_have_attribute("data-to", str(whole))
    first, last = in_view(tab)
    tab.mouse.down()
    tab.mouse.move(box["x"] + 60, box["y"] + 81)
    tab.mouse.up()
    assert in_view(tab)[0] - first == pytest.approx((last - first) * 100 / (box["width"] - 124), rel=0.02)


def test_search_counts_events_and_goes_to_them(visit):
    tab = visit(cached_page(STALL))
    tab.keyboard.press("/")
    tab.keyboard.type("_LOCAL_scalar")
    expect(panel(tab, "Timeline").get_by_role("status")).to_contain_text("72 found")
    tab.keyboard.press("Enter")
    expect(panel(tab, "Timeline").locator(".details")).to_contain_text("aten::_local_scalar_dense")


def test_a_table_sorts_and_filters(visit):
    table = panel(visit(cached_page(VMPROF)), "Tables")
    names = table.locator("tbody td:first-child")
    expect(names.first).to_have_text("__del__")
    table.get_by_role("button", name="Self time").click()
    expect(names.last).to_have_text("__del__")
    table.get_by_role("searchbox").fill("forw")
    expect(names).to_have_text(["forward"])


def test_a_finding_in_a_profile_is_selected_in_the_flame_graph(visit):
    tab = visit(cached_page(VMPROF))
    tab.get_by_role("button", name="Finalizers take").click()
    expect(tab.locator(".details strong")).to_have_text("__del__")
    tab.locator(".flame canvas").press("ArrowUp")
    expect(tab.locator(".details strong")).to_have_text("next_batch")


@pytest.mark.parametrize(
    ("sample", "titles"),
    [
        ("torch-table/sync-stall-simulated.txt", ["How the GPU spent the run", "Tables"]),
        ("collapsed/del-hotspot.txt", ["Flame graph", "Tables"]),
        ("timing-log/cpu-training.log", ["Step times", re.compile("Throughput"), "Tables"]),
        ("tegrastats/gpu-idle-simulated.log", [re.compile(f"^{word}") for word in ("GPU", "CPU", "Memory", "Tables")]),
    ],
)
def test_only_what_the_input_supports_is_shown(visit, sample, titles):
    tab = visit(cached_page(SAMPLES / sample))
    expect(tab.locator("h2")).to_have_text(titles)
    assert not re.search("NaN|undefined", tab.locator("main").inner_text())
    if sample.startswith("collapsed"):
        assert not re.search(r"\d\s(ms|s)\b", tab.locator("main").inner_text()), "its times are only nominal"


def test_merged_events_are_owned_up_to(visit, monkeypatch):
    monkeypatch.setattr(page, "DATA_BYTES", 90_000)
    tab = visit(page_of(as_json(stalling(steps=60, worst=40, filler=400))))
    expect(tab.locator(".merged")).to_contain_text(re.compile(r"[\d,]+ short events in view are merged"))
    tab.locator("[data-finding=sync-stall] h3 button").click()
    expect(tab.locator(".merged")).to_contain_text("Nothing in view is merged")


def test_a_chain_at_the_bottom_of_a_deep_stack_fits_on_the_screen(visit):
    events = stalling() + [frame("deep.py:1", "recurse", -100 + level, 9000 - 2 * level) for level in range(80)]
    tab = visit(page_of(as_json(events)))
    tab.locator("[data-finding=sync-stall] h3 button").click()
    blocking_call, idle_gpu = [0xF0, 0x93, 0x5A], [0xD5, 0x5E, 0x00]
    assert min(painted(tab, blocking_call), painted(tab, idle_gpu)) > 1000


def test_several_sources_open_on_an_overview(visit):
    tab = visit(page_of(STALL, HEALTHY, VMPROF, "no profile"))
    expect(tab.locator(".tallies li")).to_have_text(["2sources with problems", "1healthy", "1could not be read"])
    tab.get_by_role("link", name=".item() in the backward pass").click()
    expect(tab.locator(".chain li")).to_have_count(4)
    tab.go_back()
    panel(tab, "Every trace").get_by_role("link", name="simulated-healthy").click()
    expect(panel(tab, "Answer")).to_contain_text("No problem found")


def test_a_diff_shows_both_runs_and_leads_to_the_new_finding(visit):
    with read(HEALTHY) as before, read(STALL) as after:
        tab = visit(diff_page(traceq.diff(before, after), before, after))
    expect(panel(tab, "Verdict").locator(".badge").first).to_have_text("slower")
    expect(tab.locator(".side .stacked")).to_have_count(2)
    tab.get_by_role("link", name=".item() in the backward pass").click()
    expect(tab.locator(".chain li")).to_have_count(4)
    tab.get_by_role("link", name="Comparison").click()
    expect(tab.locator("h1")).to_have_text("Before and after")


def test_the_theme_follows_the_system_and_the_button(visit):
    tab = visit(cached_page(STALL), color_scheme="dark")
    light_idle = [0xD5, 0x5E, 0x00]
    assert painted(tab, light_idle) == 0
    tab.get_by_role("button", name="light and dark").click()
    assert painted(tab, light_idle) > 0


def test_a_narrow_screen_does_not_scroll_sideways(visit):
    tab = visit(cached_page(STALL), viewport={"width": 340, "height": 700})
    tab.get_by_role("button", name=".item() in the backward pass").click()
    expect(tab.locator(".lanes")).to_be_in_viewport()
    assert tab.evaluate("document.documentElement.scrollWidth") == 340
    assert tab.locator(".scrolls").evaluate("table => table.scrollWidth <= table.clientWidth")


def test_names_from_a_trace_stay_text(visit, tmp_path):
    markup = "</script><!--<script>window.ran=1</script><img src=x onerror=window.ran=1>$script"
    text = as_json(stalling(), deviceProperties=[{"id": 0, "name": markup}])
    for name in ("aten::item", "gemm", ": log", "train.py"):
        text = text.replace(name, name + markup)
    source = tmp_path / "<img src=x onerror=window.ran=1>.json"
    source.write_text(text.replace('"tid": 1,', f'"tid": "{markup}",'))
    tab = visit(page_of(source, HEALTHY))
    expect(tab.locator(".groups")).to_contain_text(markup)
    tab.locator(".groups h3 a").click()
    expect(tab.locator(".chain")).to_contain_text(markup)
    for control in tab.locator(".chain button, .tabs button").all():
        control.click()
    assert tab.evaluate("[window.ran, document.images.length, document.scripts.length]") == [None, 0, 3]


def test_the_policy_allows_only_the_pages_own_script_and_styles():
    policy = re.search('Content-Security-Policy" content="([^"]*)"', cached_page(STALL))[1]
    sources = {source for rule in policy.split("; ") for source in rule.split()[1:]}
    assert policy.startswith("default-src 'none';")
    assert {source for source in sources if not source.startswith("'sha256-")} == {"'none'", "data:"}
