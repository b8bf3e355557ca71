"""The headline, the budget, the roofline, memory and a run's page, in a browser."""

import re
from functools import cache

import pytest

from sample_traces.programs.simulated_ranks import Job
from tests.render.report.looking import in_view, panel, settle
from tests.render.report.support import STALL, page_of, stalling
from tests.support import SAMPLES, read
from tests.timelines import as_json, frame, launched, op, span, step
from traceq.model.figures import size
from traceq.render import sentences

pytestmark = pytest.mark.slow

expect = pytest.importorskip("playwright.sync_api").expect


@cache
def model_page():
    """An A100 runs a product of 800 µs, or once 900 µs, and a ReLU of 100 µs in each step."""
    events, side = [], [2048, 2048]
    for number in range(4):
        at, busy = 1020 * number, 900 if number == 2 else 800
        events += [
            step(number, at, 1020),
            span("python_function", "nn.Module: Net_0", at + 1, 60),
            span("python_function", "nn.Module: Linear_0", at + 2, 20),
            op("aten::mm", at + 3, 10, **{"Input Dims": [side, side], "Input type": ["float", "float"]}),
            *launched(at + 4, at + 10, busy, name="ampere_sgemm_128x64_nn"),
            op("aten::relu", at + 30, 10, **{"Input Dims": [side], "Input type": ["float"]}),
            *launched(at + 31, at + 10 + busy, 100, name="vectorized_elementwise_kernel"),
        ]
    return page_of(as_json(events, deviceProperties=[{"id": 0, "name": "NVIDIA A100-SXM4-40GB"}]))


@cache
def late_ranks():
    return Job("data", chores_us={2: 9000}).run()[1]


@cache
def run_page():
    return page_of(*late_ranks())


def test_a_page_leads_with_the_headline_and_the_plan(visit):
    with read(as_json(stalling())) as traces:
        [trace] = traces.diagnose().traces
    tab = visit(page_of(as_json(stalling())))
    told = tab.locator("main section").first.locator("p").all_inner_texts()
    assert [text.replace("\xa0", " ") for text in told] == [trace.headline.replace("`", ""), sentences.plan(trace)]
    assert sum(float(text[:-1]) for text in tab.locator(".share b").all_inner_texts()) == pytest.approx(100, abs=2)


def test_a_part_opens_its_modules_ops_and_kernels_and_leads_to_the_timeline(visit):
    tab = visit(model_page())
    part = tab.get_by_role("button", name="matrix products aten::mm")
    part.click()
    rows = tab.locator(".contents:visible button")
    expect(rows).to_have_text(["Net.Linear3.3 ms", "aten::mm3.3 ms", "ampere_sgemm_128x64_nn3.3 ms"])
    expect(tab.locator(".chain li").last).to_contain_text("on the GPU · 900 µs")
    rows.nth(1).click()
    expect(tab.locator(".chain .name")).to_have_text(["aten::mm"])
    tab.reload()
    expect(rows.nth(1)).to_have_attribute("aria-pressed", "true")
    part.click()
    expect(rows).to_have_count(0)


@pytest.mark.parametrize("on_gpu", [True, False])
def test_a_module_leads_to_its_own_work(visit, on_gpu):
    events = []
    for at, module, name, busy in [(0, "Wide", "aten::mm", 800), (1000, "Narrow", "aten::bmm", 300)]:
        events += [span("python_function", f"nn.Module: {module}_0", at, busy + 9), op(name, at + 1, busy)]
        events += launched(at + 2, at + 5, busy) * on_gpu
    tab = visit(page_of(as_json(events)))
    tab.get_by_role("button", name="matrix products aten::mm").click()
    tab.locator(".contents:visible button", has_text="Narrow").click()
    expect(tab.locator(".chain .name").first).to_have_text("aten::bmm")


@pytest.mark.parametrize(("end", "pause", "start"), [(2000, "ends a 700 µs", 500), (4000, "starts a 2.3 ms", 1700)])
def test_a_part_without_a_name_leads_to_the_longest_pause_in_ops(visit, end, pause, start):
    ops = [op("aten::mm", 0, 100), op("aten::mm", 90, 410, thread=2), op("aten::mm", 1200, 500)]
    tab = visit(page_of(as_json(step(0, 0, end), ops)))
    tab.locator("button.share", has_text="Python").click()
    expect(tab.locator(".chain")).to_contain_text(f"{pause} pause")
    expect(tab.locator(".contents:visible")).to_contain_text("names no op or function")
    assert 0 < in_view(tab)[0] < 1000 * start < in_view(tab)[1]


def test_a_tables_budget_says_that_it_is_the_gpus(visit):
    tab = visit(page_of(SAMPLES / "torch-table" / "sync-stall-simulated.txt"))
    expect(tab.locator(".budget h3")).to_have_text("Where the GPU’s time goes")


def test_a_sleeping_thread_does_not_lead_the_hosts_table(visit):
    asleep = span("python_function", "<built-in function sleep>", 0, 1000, thread=2)
    tables = panel(visit(page_of(as_json(op("aten::mm", 0, 750), op("aten::relu", 750, 250), asleep))), "Tables")
    expect(tables.locator("tbody tr")).to_have_text(["aten::mmop1750 µs75%", "aten::reluop1250 µs25%"])
    tables.get_by_role("button", name="Helper threads").click()
    expect(tables.locator("tbody tr")).to_have_text(["sleeppython11 ms"])


def test_a_bar_that_is_cut_off_keeps_its_share_of_input(visit):
    chart = panel(visit(page_of(SAMPLES / "timing-log" / "cpu-training.log")), "Step times")
    whole, waiting = (float(chart.locator("rect").nth(at).get_attribute("height")) for at in (0, 1))
    assert waiting / whole == pytest.approx(9.84 / 52, abs=0.01)


def test_a_part_in_which_the_gpu_idles_leads_to_a_gap(visit):
    tab = visit(page_of(STALL))
    tab.locator("button.share", has_text="launches").click()
    expect(tab.locator(".chain")).to_contain_text("GPU idle")


def test_a_part_that_a_built_in_takes_leads_to_it(visit):
    tab = visit(page_of(SAMPLES / "chrome" / "cpu-training.json.gz"))
    tab.locator("button.share", has_text="the profiler").click()
    expect(tab.locator(".chain .name")).to_have_text(["_record_function_enter_new"])


def test_the_roofline_gives_an_ops_share_of_the_peak(visit):
    tab = visit(model_page())
    roofline = panel(tab, "Roofline")
    expect(roofline.locator(".dot")).to_have_count(2)
    expect(roofline.locator(".roof")).to_have_count(3)
    roofline.locator(".plot").scroll_into_view_if_needed()
    settle(tab)  # scrolling hides a tooltip
    roofline.locator(".plot").press("ArrowRight")
    # 2 * 2048³ FLOP in 825 µs.
    expect(tab.get_by_role("tooltip")).to_contain_text(re.compile("aten::mm.*20.8 TFLOP/s.*of the compute peak"))
    roofline.locator(".plot").press("Enter")
    expect(tab.locator(".chain .name")).to_have_text(["aten::mm"])


def test_memory_over_time_says_what_holds_the_peak(visit):
    sample = SAMPLES / "torch-memory" / "simulated-growth.pickle.gz"
    with read(sample) as traces:
        [(name, peak)] = traces.sql("SELECT arg_max(name, bytes), sum(bytes)::BIGINT FROM peak_memory").fetchall()
    memory = panel(visit(page_of(sample)), "Memory allocated")
    expect(memory.locator(".summit")).to_be_visible()
    expect(memory.locator("h3")).to_have_text(f"At the peak of {size(peak)}")
    expect(memory.locator(".holder .code").first).to_have_text(name)


def test_a_run_opens_on_its_own_answer_and_leads_to_the_late_rank(visit):
    tab = visit(run_page())
    expect(panel(tab, "Answer")).to_contain_text("Rank 2 keeps the others waiting")
    tab.locator("[data-finding=straggler] h3 button").click()
    expect(tab.locator("header")).to_contain_text("rank 2")
    expect(tab.locator(".chain")).to_contain_text("nccl")
    tab.get_by_role("link", name="‹ Run").click()
    expect(tab.locator("header")).to_contain_text("4 ranks")


def test_ranks_against_collectives_show_who_waited(visit):
    tab = visit(run_page())
    cells = panel(tab, "Waiting in collectives").get_by_role("application")
    cells.press("ArrowDown")
    expect(tab.get_by_role("tooltip")).to_contain_text("Rank 1 waited 9.01 ms")
    cells.press("ArrowDown")
    expect(tab.get_by_role("tooltip")).to_contain_text("Rank 2 waited 0 ns")
    cells.press("Enter")
    expect(tab.locator("header")).to_contain_text("rank 2")
    expect(panel(tab, "Timeline").locator(".details strong")).to_contain_text("nccl")


def test_an_overview_leads_with_a_runs_headline(visit):
    tab = visit(page_of(*late_ranks(), STALL))
    expect(tab.locator(".tallies li")).to_have_text(["2sources with problems"])
    expect(panel(tab, "Answer")).to_contain_text("Rank 2 keeps the others waiting")
    panel(tab, "Answer").get_by_role("link").click()
    expect(panel(tab, "Waiting in collectives")).to_be_visible()


def test_a_stragglers_culprit_keeps_a_highlight(visit):
    slow = Job("data", slow_gpus={1: 1.5}).run()[1]
    # No one of its kernels is slower by much, so the culprit is the rest of its work.
    names = iter(range(10_000))
    varied = [re.sub("gemm", lambda _: f"gemm{next(names) % 16}", trace) for trace in slow]
    tab = visit(page_of(*varied))
    tab.locator("[data-finding=straggler] h3 button").click()
    expect(tab.locator(".chain")).to_contain_text("nccl")
    tab.get_by_role("button", name="the rest of its GPU").click()
    expect(tab.locator(".chain")).to_contain_text("nccl")
    expect(tab.get_by_role("button", name="the rest of its GPU")).to_have_attribute("aria-pressed", "true")


def test_host_work_leads_to_the_function_at_its_location(visit):
    events = []
    for at in range(0, 80_000, 10_000):
        events += [
            step(at // 10_000, at, 10_000),
            frame("metrics.py:3", "update", at + 1, 6000),
            op("aten::mm", at + 6010, 20),
            *launched(at + 6012, at + 6020, 3900),
        ]
    tab = visit(page_of(as_json(events, frame("other.py:1", "update", 0, 70_000, thread=2))))
    tab.locator("[data-finding=host-work] .culprit").first.click()
    expect(tab.locator(".chain .name").first).to_have_text("metrics.py:3 update")
