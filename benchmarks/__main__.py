"""traceq against its peers. Run it with `make bench`; docs/performance.md has the options and the results."""

import argparse
import compileall
from pathlib import Path

from benchmarks import batch, inputs, logs, make_nsys, ranks, report, scaling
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
    if options.hta:
        [peer] = in_turns({"HolisticTraceAnalysis": python(HTA, trace, interpreter=options.hta)}, 1).values()
        compare("faster than HolisticTraceAnalysis", peer.seconds / ours.seconds, 20, at_least=True)
    else:
        print("  HolisticTraceAnalysis was not run: give --hta with a Python that has it.")


def syncs(options: argparse.Namespace) -> None:
    """The most work for each byte: a wait and an idle gap after nearly every kernel of the backward pass."""
    trace = inputs.simulated_trace(300, sync_in_every_layer=True)
    print(trace.name)
    peer, ours = in_turns({"json.load": python(JSON_LOAD, trace), "traceq": (*TRACEQ, trace)}, options.repeats).values()
    compare("time, of json.load's", ours.seconds / peer.seconds, 0.5)
    compare("memory, of json.load's", ours.megabytes / peer.megabytes, 0.6)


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
    "syncs": syncs,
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
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("trace", nargs="?", type=Path, help="a Chrome trace; by default a simulated one of 300 MB")
    parser.add_argument("--large", type=Path, help="one ten times as large")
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
