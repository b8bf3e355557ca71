"""The findings about the work itself, each beside what only looks like it."""

import pytest

from tests.support import diagnosing, raised, rows
from tests.timelines import as_json, call, copied, frame, kernel, label, launched, op, span, step, timeline

SGEMM, TENSOR_GEMM = "ampere_sgemm_128x64_tn", "ampere_bf16_s16816gemm_bf16_128x64_tn"
POINTWISE = "void at::native::vectorized_elementwise_kernel<4, at::native::MulFunctor<float>>(int)"
NORM = "void at::native::vectorized_layer_norm_kernel<float>(int)"


def on(gpu, *events):
    return as_json(*events, deviceProperties=[{"name": gpu}])


def back_to_back(*work, times=8, **args):
    """(op, kernel, microseconds), over and over. The host is far ahead, and waits at the end."""
    events, busy_until = [], 10
    for number, (name, ran, took) in enumerate(work * times):
        events += [op(name, 3 * number, 2)] if name else []
        events += launched(3 * number + 0.5, busy_until, took, name=ran, **args)
        busy_until += took
    queued = 3 * len(work) * times
    return [*events, call("cudaDeviceSynchronize", queued, busy_until + 1 - queued)]


def mlp(gemm):
    others = [(f"aten::{name}", f"{name}_kernel", 20) for name in ("relu", "embedding", "argmax")]
    return back_to_back(("aten::addmm", gemm, 900), ("aten::native_layer_norm", NORM, 40), *others)


def attention(first, between, second):
    middle = [(name, f"void at::native::{name[6:]}_kernel<float>(int)", 400) for name in between]
    return back_to_back((first, TENSOR_GEMM, 200), *middle, (second, TENSOR_GEMM, 200))


def on_the_cpu(*ops, start=0):
    """(name, microseconds, arguments), one after the other."""
    events = []
    for name, took, *args in ops:
        events.append(op(name, start, took, **dict(*args)))
        start += took
    return events


def training(*update, optimizer="AdamW", closure=False):
    events = []
    for number in range(3):
        at = 2000 * number
        begins = at if closure else at + 1000
        events += on_the_cpu(("aten::mm", 500), ("autograd::engine::evaluate_function: MmBackward0", 499), start=at)
        events += [step(number, at, 2000), label(f"Optimizer.step#{optimizer}.step", begins, at + 2000 - begins)]
        events += on_the_cpu(*update, start=at + 1000)
    return as_json(events)


def generation(lengths, trains=False):
    ops = []
    for length in lengths:
        shapes = {"Input Dims": [[length, 64], [64, 256]]}
        ops += [("aten::mm", 400, shapes), ("aten::_softmax", 20), ("aten::mm", 400, shapes), ("aten::argmax", 5)]
    events = on_the_cpu(*ops)
    if trains:
        for number, length in enumerate(lengths):
            at = 10_000 + 100 * number
            events += [
                op("MmBackward0", at, 90),
                op("aten::mm", at + 1, 80, **{"Input Dims": [[length, 256], [256, 64]]}),
            ]
    return as_json(events)


def sampling(cats):
    layer = [("aten::linear", 300), *[("aten::cat", 5)] * cats, ("aten::scaled_dot_product_attention", 50)]
    token = [("aten::embedding", 5), *layer * 3, ("aten::softmax", 5), ("aten::multinomial", 5), ("aten::cat", 5)]
    return as_json(on_the_cpu(*token * 6))


def grids(sizes):
    events = []
    for number, size in enumerate(sizes):
        at = 1000 * number
        for offset, name, took in [(0, "embedding", 5), (10, "linear", 900), (20, "softmax", 5), (30, "gelu", 5)]:
            begins = at + 5 + (offset if offset <= 10 else 900 + offset)
            events += [op(f"aten::{name}", at + offset, 5), *launched(at + offset + 1, begins, took, grid=[size, 1, 1])]
        events += [op("aten::argmax", at + 40, 5), call("cudaStreamSynchronize", at + 50, 892)]
    return as_json(events)


def own_kernel(grid, block, name="solve(float*)"):
    return on("A100", back_to_back((None, name, 5000), grid=[grid, 1, 1], block=[block, 1, 1]))


CHAIN = [(name, POINTWISE, 200) for name in ("aten::pow", "aten::mul", "aten::add", "aten::copy_")]
PER_TENSOR = [("aten::mul_", 24), ("aten::addcdiv_", 24)] * 20
CASES = {
    "fp32": ("precision", on("A100", mlp(SGEMM))),
    "fp32 on an unnamed gpu": ("precision", as_json(mlp(SGEMM))),
    "tensor cores": (None, on("A100", mlp(TENSOR_GEMM))),
    "tf32": (None, on("A100", mlp("cutlass_80_tensorop_s1688gemm_64x64"))),
    "no tensor cores": (None, on("GeForce GTX 1660", mlp("volta_sgemm_128x64_nn"))),
    "benchmark": (None, on("A100", back_to_back(("aten::mm", SGEMM, 900)))),
    "chains": ("fusion", on("A100", back_to_back(("aten::mm", TENSOR_GEMM, 400), *CHAIN))),
    "lone activations": (None, on("A100", back_to_back(("aten::mm", TENSOR_GEMM, 400), CHAIN[0]))),
    "compiled": (None, on("A100", back_to_back(*[(None, f"triton_poi_fused_mul_{n}", 200) for n in range(4)]))),
    "attention": ("attention", on("A100", attention("aten::bmm", ["aten::_softmax"], "aten::bmm"))),
    "a router": (None, on("A100", attention("aten::addmm", ["aten::_softmax"], "aten::addmm"))),
    "a loss": (None, on("A100", attention("aten::bmm", ["aten::_log_softmax"], "aten::bmm"))),
    "cpu attention": ("attention", as_json(on_the_cpu(("aten::bmm", 90), ("aten::_softmax", 90), ("aten::bmm", 90)))),
    "one block": ("occupancy", own_kernel(1, 256)),
    "half a warp": ("occupancy", own_kernel(10**6, 16)),
    "a full grid": (None, own_kernel(1000, 256)),
    "a collective": (None, own_kernel(2, 256, "ncclKernel_AllReduce")),
    "per tensor": ("optimizer", training(*PER_TENSOR)),
    "sparse": (None, training(*PER_TENSOR, optimizer="SparseAdam")),
    "after a closure": ("optimizer", training(*PER_TENSOR, closure=True)),
    "fused": (None, training(("aten::add_", 10), ("aten::_fused_adamw_", 900))),
    "muon": (None, training(("aten::add_", 10), ("aten::mm", 900), optimizer="Muon")),
    "a growing prefix": ("kv-cache", generation(range(200, 208))),
    "cached": (None, generation([200, *[1] * 7])),
    "any lengths": (None, generation([200, 204, 205, 230, 190, 260])),
    "sorted batches": (None, generation(range(200, 208), trains=True)),
    "growing grids": ("kv-cache", grids(range(1000, 1008))),
    "steady grids": (None, grids([1000, *[1] * 7])),
    "no cache is written": ("kv-cache", sampling(cats=0)),
    "a cache is written": (None, sampling(cats=2)),
}
OWN = {"precision", "fusion", "attention", "occupancy", "optimizer", "kv-cache"}


@diagnosing(lambda case: CASES[case][1])
@pytest.mark.parametrize("case", CASES)
def test_only_the_real_thing_is_raised(case, diagnosis):
    assert OWN & set(raised(diagnosis)) == {CASES[case][0]} - {None}


@diagnosing(lambda case: CASES[case][1])
@pytest.mark.parametrize(
    ("case", "saving_us"),
    [
        ("fp32", 8 * 900 * (1 - 19.5 / 312 / 0.7)),
        ("chains", 8 * 600),
        ("attention", 8 * 400),
        ("one block", 8 * 5000 * (1 - 1 / 108)),
        ("per tensor", 3 * 1000 * 0.65),
        ("after a closure", 3 * 1000 * 0.65),
    ],
)
def test_the_saving_is_replayed(case, saving_us, diagnosis):
    assert raised(diagnosis)[CASES[case][0]].saving_ns / 1000 == pytest.approx(saving_us, rel=0.02)


@pytest.mark.parametrize(("gpu", "advised"), [("A100", "torch.bfloat16"), ("Tesla V100", "GradScaler")])
def test_precision_advises_a_type_that_the_gpu_has(gpu, advised):
    advice = raised(on(gpu, mlp(SGEMM)))["precision"].advice
    assert advised in advice
    assert "changes results" in advice


def test_a_table_of_kernels_shows_precision():
    table = "Time (%),Total Time (ns),Instances,Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns),Name\n"
    for share, name in [(70, SGEMM), (20, NORM), (10, POINTWISE)]:
        table += f'{share},{share * 10**7},100,{share * 10**5},{share * 10**5},1,{share * 10**5},0,"{name}"\n'
    assert raised(table)["precision"].culprits[0].name == SGEMM


def module(name, start, duration):
    return span("python_function", f"nn.Module: {name}", start, duration)


def two_layers():
    events = [frame("train.py:1", "main", 0, 900), module("Net_0", 1, 200)]
    for layer in range(2):
        at, back = 10 + 50 * layer, 400 - 50 * layer
        events += [module(f"Block_{layer}", at, 40), frame("net.py:7", "forward", at + 1, 30)]
        events += [op("aten::mm", at + 2, 10, **{"Sequence number": layer}), *launched(at + 3, at + 5, 7)]
        events += [op("MmBackward0", back, 20, thread=2, **{"Sequence number": layer})]
        events += [op("aten::mm", back + 1, 10, thread=2), *launched(back + 2, back + 5, 11, thread=2)]
    return timeline(events, op("aten::sum", 250, 10), launched(251, 255, 1))


def test_layers_fold_into_one_row_and_get_their_backward_time():
    assert rows(
        two_layers(), "SELECT path, phase, calls, host_ns / 1000, device_ns / 1000 FROM modules ORDER BY ALL"
    ) == [
        ("Net", "backward", 1, 40, 22),
        ("Net", "forward", 1, 200, 14),
        ("Net.Block", "backward", 2, 40, 22),
        ("Net.Block", "forward", 2, 80, 14),
    ]


def test_a_kernel_has_the_context_of_its_launch():
    sql = "SELECT op, module, location, count(*) FROM work WHERE category = 'kernel' GROUP BY ALL ORDER BY ALL"
    assert rows(two_layers(), sql) == [
        ("aten::mm", "Net.Block", "net.py:7 forward", 4),
        ("aten::sum", None, "train.py:1 main", 1),
    ]


def test_a_function_has_all_that_it_calls_and_launches():
    sql = "SELECT name, location, calls, host_ns / 1000, device_ns / 1000 FROM functions"
    assert rows(two_layers(), sql) == [("main", "train.py:1", 1, 900, 37), ("forward", "net.py:7", 2, 60, 36)]


def test_a_recursive_function_counts_its_time_once():
    traces = timeline(frame("a.py:1", "f", 0, 100), frame("a.py:1", "f", 10, 50), op("aten::mm", 20, 5))
    assert rows(traces, "SELECT calls, host_ns FROM functions") == [(2, 100_000)]


def test_a_servers_labels_are_its_steps():
    names = [
        "execute_context_2(6144)_generation_3(3)",
        "execute_8_context_0(sq0sk0sqsq0sqsk0)_generation_8(sq8sk99sqsq8sqsk99)",
        "execute_context_1(888_788544)_generation_0(0)",
        "step[EXTEND bs=15 toks=1536]",
    ]
    marks = [label(name, 100 * number, 90) for number, name in enumerate(names)]
    traces = timeline(marks, label("step[DECODE bs=8]", 110, 50))
    assert rows(traces, "SELECT kind, requests, tokens FROM steps") == [
        ("mixed", 5, 6147),
        ("decode", 8, 8),
        ("prefill", 1, 888),
        ("prefill", 15, 1536),
    ]


def test_a_servers_first_step_begins_when_the_gpu_gets_to_it():
    traces = timeline(label("step[DECODE bs=8]", 0, 100), launched(10, 9000, 500))
    assert rows(traces, "SELECT wall_ns FROM steps") == [(500_000,)]


def test_a_prefill_among_steps_of_decoding_is_neither_jitter_nor_warm_up():
    events, at = [], 0
    for number in range(20):
        name, took = ("step[DECODE bs=8]", 5000) if number % 5 else ("step[EXTEND bs=1 toks=900]", 60_000)
        events += [label(name, at, took), *launched(at + 1, at + 3, took - 5)]
        at += took
    assert not {"jitter", "warmup"} & set(raised(as_json(events)))


def test_a_finding_names_the_module():
    work = back_to_back(("aten::mm", TENSOR_GEMM, 400), *CHAIN)
    assert raised(on("A100", module("MyNorm_3", 0, 119.5), work))["fusion"].culprits[0].name == "MyNorm"


def test_without_labels_the_servers_function_marks_a_step_and_the_model_is_blamed():
    server = "/work/sglang/python/sglang/srt/"
    traces = timeline(
        frame(f"{server}managers/scheduler.py:9", "run_batch", 0, 90),
        frame(f"{server}model_executor/model_runner.py:5", "forward_decode", 1, 80),
        frame(f"{server}models/llama.py:3", "forward", 2, 70),
        frame(f"{server}layers/linear.py:4", "forward", 3, 60),
        frame("guard.py:2", "wrapper", 4, 50),
        launched(5, 10, 5),
        frame("mine.py:1", "run_batch", 100, 50),
    )
    assert rows(traces, "SELECT kind, kernels FROM steps") == [("decode", 1)]
    assert rows(traces, "SELECT location FROM work WHERE category = 'kernel'") == [
        (f"{server}models/llama.py:3 forward",)
    ]


@pytest.mark.parametrize(("again", "finding"), [(False, "warmup"), (True, "transfer-bound")])
def test_weights_that_are_uploaded_once_are_a_one_time_cost(again, finding):
    events = []
    for at in range(0, 14_000 * (1 + again), 14_000):
        for tensor in range(12):
            start = at + 1000 * tensor
            events += copied(start, 990, start + 5, 980, 10**7 + tensor, "HtoD (Pageable -> Device)")
        events += launched(at + 12_000, at + 12_005, 1900, name=TENSOR_GEMM)
    assert {"warmup", "transfer-bound"} & set(raised(as_json(events))) == {finding}


def test_a_lasting_cause_comes_before_a_larger_one_time_cost():
    later = [event | {"ts": event["ts"] + 20_000} for event in mlp(SGEMM)]
    found = raised(on("A100", call("cudaFree", 0, 19_990), op("aten::empty", 0, 19_995), later))
    assert [id_ for id_ in found if id_ != "gpu-idle"] == ["precision", "warmup"]


def test_a_kernel_that_faults_its_pages_in_is_transfer_bound():
    name = "Memcpy HtoD (Managed -> Device)"
    pages = [kernel(20 + 10 * n, 4, 9, name, cat="gpu_memcpy", bytes=40_000) for n in range(200)]
    traces = as_json(launched(0, 10, 2100, name="add(float*)"), pages, call("cudaDeviceSynchronize", 2, 2110))
    finding = raised(traces)["transfer-bound"]
    assert finding.culprits[0].name == "page faults in add"
    assert finding.saving_ns == pytest.approx((1994 - 800) * 1000, rel=0.02)


def test_kernels_that_a_graph_hides_are_not_judged():
    replays = timeline(*(launched(1000 * at, 1000 * at + 10, 900, name="CUDA graph 4") for at in range(40)))
    [trace] = replays.diagnose().traces
    assert {"precision", "fusion", "occupancy"} <= {skipped.id for skipped in trace.not_checked}
