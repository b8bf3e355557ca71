"""Checks that time and memory grow linearly: every format and every query, at one size and at ten times that."""

import json
import marshal
import pickle
import struct
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import inputs, make_nsys
from sample_traces.programs import simulate_memory, simulate_rocm, simulate_xplane
from sample_traces.programs.simulated_training import Training

GROWTH = 10
# Sorting and caches cost a little more than linear; a quadratic step would show as a hundred.
LIMIT = 20

_MEASURE = """import json, re, sys, time
import pandas, traceq
from traceq.db import catalog
times = {}
def timed(name, work):
    began = time.perf_counter()
    result = work()
    times[name] = time.perf_counter() - began
    return result
traces = timed("load", lambda: traceq.load(sys.argv[1]))
traces.database.connection.execute("SET max_temp_directory_size = '4GB'")  # a quadratic query must not fill the disk
timed("diagnose", traces.diagnose)
for view in catalog.public_views():
    timed(view, lambda: traces.sql(f"CREATE OR REPLACE TEMP TABLE result AS FROM {view}"))
print(json.dumps([times, int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])]))"""


def _training(size: int) -> str:
    problems = {"item_in_hook": True, "all_reduce_us": 900, "free_us": 50, "finalizer_us": 900, "bytes_on_cpu": 10**6}
    return Training(steps=size // 200, load_us=2000, **problems).run().to_json()  # type: ignore[arg-type]


def _spans(size: int, threads: int = 1, streams: int = 1, depth: int = 1) -> str:
    """Launches under `depth` Python frames, spread over threads and streams, with a wait after every tenth."""
    events = []

    def add(cat: str, name: str, pid: int, tid: int, ts: int, dur: int, **args: int) -> None:
        events.append({"ph": "X", "cat": cat, "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur, "args": args})

    for number in range(size // (depth + 2)):
        start, thread = number * (2 * depth + 200), number % threads
        for level in range(depth):
            add("python_function", f"model.py({level}): layer", 1, thread, start + level, 2 * (depth - level) + 190)
        add("cuda_runtime", "cudaLaunchKernel", 1, thread, start + depth, 5, correlation=number)
        add("kernel", "gemm", 0, number % streams, start + depth + 8, 40, correlation=number)
        if number % 10 == 0:
            add("cuda_runtime", "cudaDeviceSynchronize", 1, thread, start + depth + 6, 45)
    return json.dumps({"traceEvents": events})


def _lines(head: str, line: str, size: int, foot: str = "") -> str:
    return head + "".join(line.format(n=number, load=number % 100) + "\n" for number in range(size)) + foot


def _stack(number: int) -> list[int]:
    return [number % 3, 3 + number % 97, 100 + number]


def _vmprof(size: int) -> bytes:
    samples = (
        b"\1" + struct.pack("<6q", 1, 3, *(8 * frame + 8 for frame in reversed(_stack(n))), 1) for n in range(size)
    )
    names = (f"py:f{frame}:1:train.py".encode() for frame in range(size + 100))
    records = (b"\2" + struct.pack("<2q", 8 * frame + 8, len(name)) + name for frame, name in enumerate(names))
    return b"".join([struct.pack("<5q", 0, 3, 0, 1000, 0), b"\5\0\4\0\7cpython", *samples, *records, b"\3"])


def _pstats(size: int) -> bytes:
    def callers(number: int) -> dict[tuple[str, int, str], tuple[int, int, float, float]]:
        return {("train.py", number // 2, f"f{number // 2}"): (1, 1, 0.001, 0.001)} if number else {}

    return marshal.dumps({("train.py", n, f"f{n}"): (1, 1, 0.001, 0.001, callers(n)) for n in range(size)})


def _speedscope(size: int) -> str:
    profile = {"type": "sampled", "name": "main", "unit": "seconds", "startValue": 0, "endValue": size}
    profile |= {"samples": list(map(_stack, range(size))), "weights": [1] * size}
    shared = {"frames": [{"name": f"f{frame}"} for frame in range(size + 100)]}
    return json.dumps(
        {"$schema": "https://www.speedscope.app/file-format-schema.json", "shared": shared, "profiles": [profile]}
    )


def _pyinstrument(size: int) -> str:
    def frame(name: str, time: int, children: list[object]) -> object:
        return {"function": name, "file_path": "train.py", "line_no": 1, "time": time, "children": children}

    root = frame("main", size, [frame(f"f{number}", 1, []) for number in range(size)])
    return json.dumps({"duration": size, "sample_count": size, "cpu_time": size, "root_frame": root})


def _nvprof_database(path: Path, size: int) -> None:
    import shutil
    import sqlite3

    shutil.copyfile(Path(__file__).parent.parent / "sample_traces/nvprof-sqlite/simulated-item-in-loop.nvprof", path)
    with sqlite3.connect(path) as database:
        [(calls, span)] = database.execute("SELECT count(*), max(end) - min(start) FROM CUPTI_ACTIVITY_KIND_RUNTIME")
        for kind in ("RUNTIME", "CONCURRENT_KERNEL", "MEMCPY"):
            table = f"CUPTI_ACTIVITY_KIND_{kind}"
            names = [name for _, name, *_ in database.execute(f"PRAGMA table_info({table})") if name != "_id_"]
            shifts = {"start": 2 * span, "end": 2 * span, "correlationId": 10 * calls}
            shifted = ", ".join(f'"{name}" + n * {shifts[name]}' if name in shifts else f'"{name}"' for name in names)
            database.execute(
                f"WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {size // calls}) "
                f"INSERT INTO {table} ({', '.join(map(json.dumps, names))}) SELECT {shifted} FROM {table}, copies"
            )


def _snapshot(size: int) -> bytes:
    return pickle.dumps(simulate_memory.Allocator().train(steps=size // 150, layers=25, leak=10**6).snapshot())


def _xplane(size: int) -> bytes:
    return simulate_xplane.as_xplane(simulate_xplane.training(steps=size // 155))


def _rocprof_tables(path: Path, size: int) -> None:
    path.mkdir()
    for name, text in simulate_rocm.tables(*simulate_rocm.run(size // 6)).items():
        (path / f"1_{name}.csv").write_text(text)


_TORCH_HEAD = "Name  Self CPU %  Self CPU  CPU total %  CPU total  CPU time avg  # of Calls\n"
_TORCH_ROW = "aten::op{n}  0.01%  1.000ms  0.01%  1.000ms  1.000ms  1"
_NSYS_HEAD = "Time (%),Total Time (ns),Instances,Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns),Name\n"
_NVPROF_HEAD = "==1== Profiling result:\nTime(%)  Time  Calls  Avg  Min  Max  Name\n"
_THEANO_HEAD = "Apply\n------\n<% time> <sum %> <apply time> <time per call> <#call> <id> <Apply name>\n"
_LIGHTNING_HEAD = "| Action | Mean duration (s) | Num calls | Total time (s) | Percentage % |\n"
_TRTEXEC_HEAD = "=== Profile (100 iterations ) ===\nTime(ms)  Avg.(ms)  Median(ms)  Time(%)  Layer\n"
_TRTEXEC_QUERY = '{{"startEnqMs": {n}, "endEnqMs": {n}.1, "startComputeMs": {n}.1, "computeMs": 0.8}},'
_NCU_LAUNCH = "  k{n}() (9, 1, 1)x(32, 1, 1), Context 1, Stream 7\n    Duration  us  1.50\n    Grid Size  9"
_LINES_HEAD = "Timer unit: 1e-06 s\nLine #  Hits  Time  Per Hit  % Time  Line Contents\n"
_MXNET_HEAD = """Profile Statistics:
operator
=================
Name  Total Count  Time (ms)  Min Time (ms)  Max Time (ms)  Avg Time (ms)
----  ---
"""

# The usual size, and what makes the content.
CONTENTS: dict[str, tuple[int, Callable[[int], str | bytes]]] = {
    "chrome, every problem": (100_000, _training),
    "chrome, stacks 1,000 deep": (100_000, partial(_spans, depth=1000)),
    "chrome, 500 streams": (100_000, partial(_spans, streams=500)),
    "chrome, 5,000 threads": (100_000, partial(_spans, threads=5000)),
    "torch-table": (3000, partial(_lines, _TORCH_HEAD, _TORCH_ROW, foot="Self CPU time total: 100.000s\n")),
    "nsys-stats": (5000, partial(_lines, _NSYS_HEAD, "0.0,1000,1,1000.0,1000.0,1000,1000,0.0,kernel{n}")),
    "nvprof-text": (5000, partial(_lines, _NVPROF_HEAD, "0.00%  1.0000ms  1  1.0000ms  1.0000ms  1.0000ms  kernel{n}")),
    "theano": (3000, partial(_lines, _THEANO_HEAD, "0.0%  0.0%  0.001s  1.00e-03s  1  {n}  GpuFromHost(Op{n}.0)")),
    "mxnet-table": (5000, partial(_lines, _MXNET_HEAD, "op{n}  1  1.0000  1.0000  1.0000  1.0000")),
    "lightning-table": (5000, partial(_lines, _LIGHTNING_HEAD, "| hook{n} | 0.001 | 1 | 0.001 | 0.0 |")),
    "torch-memory": (100_000, _snapshot),
    "torch-memory, summaries": (500, lambda size: simulate_memory.summary(100, 200, 300) * size),
    "xplane": (100_000, _xplane),
    "rocpd": (100_000, lambda size: simulate_rocm.database_bytes(*simulate_rocm.run(size // 6))),
    "chrome, rocprof": (50_000, lambda size: simulate_rocm.results_json(*simulate_rocm.run(size // 5))),
    "trtexec": (5000, partial(_lines, _TRTEXEC_HEAD, "1.00  0.0100  0.0100  0.0  layer{n}")),
    "trtexec, times": (5000, partial(_lines, "[\n", _TRTEXEC_QUERY)),
    "ncu": (2000, partial(_lines, "==PROF== Connected to process 1\n", _NCU_LAUNCH)),
    "line-profiler": (5000, partial(_lines, _LINES_HEAD, "{n}  1  10.0  10.0  0.0  y = f{n}(x)")),
    "py-spy-top": (2000, partial(_lines, "", "Thread 1 (active)\n    f{n} (a.py:3)\n    main (a.py:{load})")),
    "vmprof": (20_000, _vmprof),
    "pstats": (10_000, _pstats),
    "collapsed": (10_000, partial(_lines, "", "main (train.py:1);step (train.py:{load});f{n} (train.py:3) 1")),
    "speedscope": (20_000, _speedscope),
    "pyinstrument": (20_000, _pyinstrument),
    "timing-log": (10_000, partial(_lines, "", "iter {n}: loss 1.0, time 1{load}.5ms")),
    "tegrastats": (5000, partial(_lines, "", "RAM 100/4000MB (lfb 1x4MB) CPU [{load}%@2000] GR3D_FREQ {load}%@900")),
    "nvidia-smi": (10_000, partial(_lines, "index, utilization.gpu [%]\n", "0, {load} %")),
}  # fmt: skip


def _write(content: Callable[[int], str | bytes], path: Path, size: int) -> None:
    made = content(size)
    path.write_bytes(made.encode() if isinstance(made, str) else made)


CASES: dict[str, tuple[int, Callable[[Path, int], None]]] = {
    **{name: (size, partial(_write, content)) for name, (size, content) in CONTENTS.items()},
    "nsys-sqlite": (50_000, make_nsys.make),
    "nvprof-sqlite": (50_000, _nvprof_database),
    "rocprof-csv": (100_000, _rocprof_tables),
}


def _measure(name: str, size: int, make: Callable[[Path, int], None]) -> tuple[dict[str, float], int]:
    path = inputs.cached(f"scaling-{'-'.join(name.replace(',', '').split())}-{size}", lambda path: make(path, size))
    times, memory = json.loads(
        subprocess.run([sys.executable, "-c", _MEASURE, path], stdout=subprocess.PIPE, check=True).stdout
    )
    return times, memory


def run() -> None:
    print(f"Growth for {GROWTH} times the input; a step counts once it takes 0.2 s")
    for name, (size, make) in CASES.items():
        (small, small_memory), (large, large_memory) = (_measure(name, size * factor, make) for factor in (1, GROWTH))
        growth = {step: large[step] / small[step] for step in large if large[step] >= 0.2 or step == "load"}
        worst = max(growth, key=lambda step: growth[step])
        verdict = "linear" if max(growth[worst], large_memory / small_memory) <= LIMIT else "MISSED"
        print(
            f"  {name:28}{sum(large.values()):6.1f} s  time {sum(large.values()) / sum(small.values()):4.1f}×  "
            f"memory {large_memory / small_memory:4.1f}×  worst {growth[worst]:4.1f}× ({worst}): {verdict}",
            flush=True,
        )
