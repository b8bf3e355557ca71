"""traceq against its peers. Run it with `make bench`; docs/performance.md has the options and the results."""

import argparse
import compileall
from pathlib import Path

from benchmarks import batch, inputs, logs, make_nsys, ranks, replay, report, scaling
from benchmarks.measure import TRACEQ, compare, in_turns, python

ROOT = Path(__file__).parent.parent
PASTE = ROOT / "sample_traces" / "torch-table" / "sync-stall-simulated.txt"

JSON_LOAD = "import json, sys; json.load(open(sys.argv[1]))"
HTA = """import os, sys
from hta.trace_analysis import TraceAnalysis
path = os.path.abspath(sys.argv[1])
analysis = TraceAnalysis(trace_files={0: path}, trace_dir=os.path.dirname(path), include_last_profiler_step=True)
analysis.get_temporal_breakdown(visualize=False)
analysis.get_gpu_kernel_breakdown(visualize=False)"""
TRACELENS = """import sys, tempfile
from TraceLens.Reporting.generate_perf_report_pytorch import main
with tempfile.TemporaryDirectory() as folder:
    sys.argv[1:] = ["--profile_json_path", sys.argv[1], "--output_csvs_dir", folder]
    main()"""
FETCHALL = """import sqlite3, sys
database = sqlite3.connect(sys.argv[1])
rows = [database.execute(f"SELECT * FROM CUPTI_ACTIVITY_KIND_{kind}").fetchall() for kind in ("KERNEL", "RUNTIME")]"""


def chrome(options: argparse.Namespace) -> None:
    trace = inputs.plain(options.trace) if options.trace else inputs.simulated_trace(300)
    print(f"{trace.name}, {trace.stat().st_size / 1e6:.0f} MB")
    copies = {
        "gzipped": inputs.gzipped(trace),
        "cut off": inputs.damaged(trace, True),
        "with a bad byte": inputs.damaged(trace, False),
    }
    commands = {"json.load": python(JSON_LOAD, trace), "traceq": (*TRACEQ, trace)}
    costs = in_turns(commands | {f"traceq, {how}": (*TRACEQ, path) for how, path in copies.items()}, options.repeats)
    ours = costs["traceq"]
    compare("time, of json.load's", ours.seconds / costs["json.load"].seconds, 0.4)
    compare("memory, of json.load's", ours.megabytes / costs["json.load"].megabytes, 0.5)
    for how in copies:
        compare(
            f"{how}, of the plain file",
            costs[f"traceq, {how}"].seconds / ours.seconds,
            1.3 if how == "gzipped" else 1.5,
        )
    for name, code, interpreter, target in (
        ("HolisticTraceAnalysis", HTA, options.hta, 20),
        ("TraceLens", TRACELENS, options.tracelens, 30),
    ):
        if interpreter:
            peer, beside = in_turns(
                {name: python(code, trace, interpreter=interpreter), "traceq": (*TRACEQ, trace)}, 1
            ).values()
            compare(f"faster than {name}", peer.seconds / beside.seconds, target, at_least=True)
        else:
            print(f"  {name} was not run: --help says how to give a Python that has it.")


def stacks(options: argparse.Namespace) -> None:
    if options.stacks:
        _against_json_load(inputs.plain(options.stacks), options, 0.4, 0.5)
    else:
        print("No trace with Python stacks was run: give --stacks.")


def whatif(options: argparse.Namespace) -> None:
    trace = inputs.plain(options.trace) if options.trace else inputs.simulated_trace(300)
    print(f"whatif on {trace.name}")
    commands = {
        "diagnose": (*TRACEQ, trace),
        "--where": (*TRACEQ, "whatif", trace, "--where", "category = 'kernel'", "--speedup", "2"),
        "--fix": (*TRACEQ, "whatif", trace, "--fix", options.fix),
    }
    costs = in_turns(commands, options.repeats)
    for name in ("--where", "--fix"):
        compare(f"{name}, of a diagnosis' time", costs[name].seconds / costs["diagnose"].seconds, 1.2)


def syncs(options: argparse.Namespace) -> None:
    """The most work for each byte: a wait and an idle gap after nearly every kernel of the backward pass."""
    _against_json_load(inputs.simulated_trace(300, sync_in_every_layer=True), options, 0.5, 0.6)


def _against_json_load(trace: Path, options: argparse.Namespace, most_time: float, most_memory: float) -> None:
    print(f"{trace.name}, {trace.stat().st_size / 1e6:.0f} MB")
    peer, ours = in_turns({"json.load": python(JSON_LOAD, trace), "traceq": (*TRACEQ, trace)}, options.repeats).values()
    compare("time, of json.load's", ours.seconds / peer.seconds, most_time)
    compare("memory, of json.load's", ours.megabytes / peer.megabytes, most_memory)


def large(options: argparse.Namespace) -> None:
    if bool(options.trace) != bool(options.large):
        print("The large trace was not run: give --large with a trace ten times the size of the other.")
        return
    small = options.trace or inputs.simulated_trace(300)
    big = options.large or inputs.simulated_trace(3000)
    print(f"{big.name}, {big.stat().st_size / 1e6:.0f} MB")
    commands = {
        "a tenth of it": (*TRACEQ, small),
        "all": (*TRACEQ, big),
        "all, --memory-limit 1GB": (*TRACEQ, big, "--memory-limit", "1GB"),
    }
    costs = in_turns(commands, min(options.repeats, 3))
    compare("time, of a tenth's", costs["all"].seconds / costs["a tenth of it"].seconds, 12)
    compare("memory", costs["all"].megabytes / 1000, 2.5, " GB")


def nsys(options: argparse.Namespace) -> None:
    export = inputs.cached("simulated-million-kernels.sqlite", lambda path: make_nsys.make(path, 1_000_000))
    print(export.name)
    costs = in_turns({"fetchall": python(FETCHALL, export), "traceq": (*TRACEQ, export)}, options.repeats)
    compare("time, of fetchall's", costs["traceq"].seconds / costs["fetchall"].seconds, 1.5)


def xplane(options: argparse.Namespace) -> None:
    """100 MB, and the same events as JSON."""
    binary, text = inputs.simulated_xplane()
    print(f"{binary.name}, {binary.stat().st_size / 1e6:.0f} MB; as JSON {text.stat().st_size / 1e6:.0f} MB")
    peer, ours = in_turns({"as JSON": (*TRACEQ, text), "as XPlane": (*TRACEQ, binary)}, options.repeats).values()
    compare("time, of the JSON's", ours.seconds / peer.seconds, 1)


def paste(options: argparse.Namespace) -> None:
    print(PASTE.name)
    commands = {
        "import duckdb, pyarrow, numpy, click, pandas": python("import duckdb, pyarrow, numpy, click, pandas"),
        "traceq": (*TRACEQ, PASTE),
        "traceq --help": (*TRACEQ, "--help"),
    }
    imports, ours, _ = in_turns(commands, 5 * options.repeats).values()
    compare("time, of the imports'", ours.seconds / imports.seconds, 2)


PARTS = {
    "chrome": chrome,
    "stacks": stacks,
    "syncs": syncs,
    "whatif": whatif,
    "large": large,
    "nsys": nsys,
    "xplane": xplane,
    "ranks": ranks.run,
    "log": logs.log,
    "diff": logs.diff,
    "paste": paste,
    "report": report.run,
    "triage": batch.triage,
    "jobs": batch.jobs,
    "store": batch.store,
    "scaling": lambda options: scaling.run(),
    "replay": replay.run,  # last, because it loads traces into this process
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("trace", nargs="?", type=Path, help="a Chrome trace; by default a simulated one of 300 MB")
    parser.add_argument("--large", type=Path, help="one ten times as large")
    parser.add_argument("--stacks", type=Path, help="one with Python stacks")
    parser.add_argument("--fix", default="sync-stall", help="a finding of the trace, for whatif")
    parser.add_argument("--tracelens", type=Path, help="the Python of an environment with TraceLens")
    parser.add_argument("--hta", type=Path, help="the Python of an environment with HolisticTraceAnalysis")
    parser.add_argument("--pastes", type=Path, help="a folder of pasted tables, to make the triage's from")
    parser.add_argument("--only", action="append", choices=PARTS, help="run only this part")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    # An installed package has its bytecode, and so must the checkout.
    for folder in ("traceq", "parsers", "queries"):
        compileall.compile_dir(ROOT / folder, quiet=1)
    for name in options.only or PARTS:
        PARTS[name](options)


main()
