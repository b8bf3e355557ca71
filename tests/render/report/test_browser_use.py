"""Searching, selecting, linking and going back, in a browser."""

import re
from functools import cache

import pytest

from tests.render.report.looking import in_view, panel
from tests.render.report.support import STALL, Unpacked, page_of, stalling
from tests.timelines import as_json, call, kernel, launched, op
from traceq.render.report import page

pytestmark = pytest.mark.slow

expect = pytest.importorskip("playwright.sync_api").expect

WRAPPED = "void at::native::reduce_kernel<512, at::native::ReduceOp<float>>(int)"
LONG = f"void cutlass::Kernel<{'Shape<64, 64>, ' * 60}End>(int)"


@cache
def busy_page():
    """Besides the stalls, two kernels of awkward names, and a graph of 544 kernels of 2 µs."""
    graph = [kernel(9100 + 3 * at, 2, name=f"node{at}", correlation=10**9) for at in range(544)]
    named = [*launched(8100, 8110, 50, name=WRAPPED), *launched(8200, 8210, 50, name=LONG)]
    return page_of(as_json(stalling(), named, call("cudaGraphLaunch", 9000, 50, correlation=10**9), graph))


def search(tab, text):
    panel(tab, "Timeline").get_by_role("searchbox").fill(text)
    return panel(tab, "Timeline").get_by_role("status")


def select(tab, text):
    search(tab, text)
    tab.keyboard.press("Enter")
    return panel(tab, "Timeline").locator(".details")


def test_search_finds_a_name_as_it_is_shown_or_whole_and_counts_no_gap(visit):
    tab = visit(busy_page())
    for text in (WRAPPED, "reduce_kernel<512, ReduceOp<float>>", "reduce_kernel<512, Red…", LONG):
        expect(search(tab, text)).to_have_text(re.compile("^1 found"))
    expect(search(tab, "aten::item")).to_have_text(re.compile("^8 found"))


def test_search_counts_merged_events(visit, monkeypatch):
    monkeypatch.setattr(page, "DATA_BYTES", 90_000)
    tab = visit(page_of(as_json(stalling(steps=60, worst=40, filler=400))))
    expect(search(tab, "aten::op3")).to_have_text(re.compile(r"^3,420 found, [\d,]+ of them merged"))


def test_a_graphs_launch_tells_of_all_its_kernels(visit):
    expect(select(visit(busy_page()), "cudaGraphLaunch")).to_contain_text("544 kernels and copies, 1.09 ms in all")


def test_focus_stays_in_the_timeline_when_a_link_changes_the_selection(visit):
    tab = visit(busy_page())
    details = select(tab, "cudaGraphLaunch")
    details.get_by_role("button").first.press("Enter")
    expect(details.locator("strong")).to_have_text("node0")
    tab.keyboard.press("ArrowRight")
    expect(details.locator("strong")).to_have_text("node1")


def test_a_copied_link_keeps_the_zoom_and_the_selection(visit):
    tab = visit(busy_page())
    tab.locator("[data-finding=sync-stall] h3 button").click()
    select(tab, "node77")
    tab.locator(".lanes canvas").press("s")
    first, last = in_view(tab)
    expect(tab).to_have_url(re.compile(f"from={first}&to={last}&event="))
    other = visit(busy_page(), "#" + tab.url.partition("#")[2])
    expect(panel(other, "Timeline").locator(".details strong")).to_have_text("node77")
    expect(other.locator(".chosen")).to_have_attribute("data-finding", "sync-stall")
    assert in_view(other) == [first, last]


def test_back_returns_to_the_place_in_the_overview(visit):
    quiet = [f"main;work {100 + number}\nmain;rest 90\nmain;more 80\n" for number in range(20)]
    tab = visit(page_of(*quiet), viewport={"width": 1000, "height": 400})
    table = panel(tab, "Every trace")
    table.get_by_role("button", name="Source").click()
    link = table.get_by_role("link").last
    link.scroll_into_view_if_needed()
    address, scrolled = link.get_attribute("href"), tab.evaluate("scrollY")
    link.click()
    expect(panel(tab, "Answer")).to_be_visible()
    tab.go_back()
    expect(link).to_be_focused()
    assert (link.get_attribute("href"), tab.evaluate("scrollY")) == (address, scrolled)
    assert scrolled > 0


def test_the_overview_gives_a_cause_one_card(visit):
    stalls = as_json(stalling())
    tab = visit(page_of(STALL, stalls, stalls.replace("aten::item", "aten::nonzero")))
    expect(tab.locator(".groups .kicker")).to_have_text([re.compile("3 sources.*sync-stall")])
    expect(tab.locator(".groups .culprit .figures")).to_have_text(["2 sources", "1 source"])


def table_of(*rows):
    lines = ["  ".join(f"{cell:>70}" if at == 0 else f"{cell:>14}" for at, cell in enumerate(row)) for row in rows]
    rule = "  ".join(["-" * 70, *["-" * 14] * (len(rows[0]) - 1)])
    return "\n".join([rule, lines[0], rule, *lines[1:], rule, ""])


def test_a_finding_marks_the_row_of_a_kernel_that_it_names_without_arguments(visit):
    text = table_of(
        ["Name", "Self CPU", "CPU total", "Self CUDA", "CUDA total", "# of Calls"],
        ["ncclKernel_AllReduce_RING_LL_Sum_float(ncclDevComm*, unsigned long)", "0us", "0us", "800ms", "800ms", "40"],
        ["aten::mm", "10ms", "10ms", "100ms", "100ms", "40"],
        ["ampere_sgemm_128x64_nn", "0us", "0us", "100ms", "100ms", "40"],
    )
    tab = visit(page_of(text + "Self CPU time total: 900ms\nSelf CUDA time total: 900ms\n"))
    tab.locator("[data-finding=comm-exposed] h3 button").click()
    expect(tab.locator("tr.marked")).to_contain_text(["ncclKernel_AllReduce"])


def test_an_old_table_without_self_times_shows_its_rows(visit):
    text = table_of(
        ["Name", "CPU time", "CUDA time", "Calls", "CPU total", "CUDA total"],
        ["conv2d", "100.000us", "300.000us", "10", "1000.000us", "3000.000us"],
        ["relu", "20.000us", "10.000us", "10", "200.000us", "100.000us"],
    )
    rows = panel(visit(page_of(text)), "Tables").locator("tbody tr")
    expect(rows).to_have_text(["conv2d103 ms1 ms", "relu10100 µs200 µs"])


@pytest.mark.parametrize("width", [360, 1400])
def test_the_users_function_is_not_cut_off(visit, width):
    name = "log_gradient_norms_of_every_parameter_group"
    text = as_json(stalling()).replace("train.py(7): log", f"training/callbacks/gradient_monitoring.py(7): {name}")
    tab = visit(page_of(text), viewport={"width": width, "height": 800})
    tab.locator("[data-finding=sync-stall] h3 button").click()
    for shown in (".chain .name", "[data-finding=sync-stall] .where", "td.place"):
        label = tab.locator(shown, has_text=name).first
        assert label.evaluate("label => label.scrollWidth <= label.clientWidth"), shown


@pytest.mark.parametrize("width", [360, 1280])
def test_the_name_of_a_part_or_a_culprit_is_not_cut_off(visit, width):
    name = "aten::_scaled_dot_product_efficient_attention"
    ops = [op(name, at, 990) for at in range(0, 8000, 1000)]
    tab = visit(page_of(as_json(ops)), viewport={"width": width, "height": 800})
    tab.locator("button.share").first.click()
    for label in (tab.locator(shown, has_text=name).first for shown in (".share > *", ".culprit > *")):
        assert label.evaluate("box => box.scrollWidth <= box.clientWidth && box.scrollHeight <= box.clientHeight")


def test_an_op_that_states_its_location_is_not_the_users_code(visit):
    events = [event for event in stalling() if event["cat"] != "python_function"]
    for event in [event for event in events if event["name"] == "aten::item"]:
        events.append(op("aten::is_nonzero", event["ts"] - 1, event["dur"] + 2, **{"Call stack": "train.py(7): log"}))
    html = page_of(as_json(events))
    tab = visit(html)
    tab.locator("[data-finding=sync-stall] h3 button").click()
    expect(tab.locator("[data-finding=sync-stall] .where")).to_contain_text("train.py:7")
    expect(tab.locator(".chain")).to_contain_text("aten::is_nonzero")
    expect(tab.locator(".views")).not_to_contain_text("your code")
    assert "user" not in Unpacked(html).drawing("flame")["kind"]
