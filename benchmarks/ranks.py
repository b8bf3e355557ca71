"""What the ranks of a simulated data-parallel run cost."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import TRACEQ, compare, in_turns
from sample_traces.programs.simulated_ranks import Job

_STEPS = 100  # about 0.8 MB a rank


def _folder(size: int, steps: int) -> Path:
    def make(folder: Path) -> None:
        folder.mkdir()
        for rank, trace in enumerate(Job("data", size, steps, chores_us={size // 2: 3000}).run()[1]):
            (folder / f"rank{rank}.json").write_text(trace)

    return inputs.cached(f"simulated-{size}-ranks-{steps}-steps", make)


def run(options: argparse.Namespace) -> None:
    print("128 ranks, one rank with as many events, and 1,024 ranks")
    folders = {"one rank": _folder(1, 128 * _STEPS), "128 ranks": _folder(128, _STEPS)}
    commands = {name: (*TRACEQ, folder) for name, folder in folders.items()}
    one, many = in_turns(commands, min(options.repeats, 3)).values()
    compare("time, of one file's", many.seconds / one.seconds, 1.5)
    folder = _folder(1024, _STEPS)
    with tempfile.TemporaryDirectory() as store:
        commands = {
            "1,024 ranks": (*TRACEQ, folder),
            "ingest --jobs 2": (*TRACEQ, "ingest", folder, "--store", store, "--jobs", "2"),
            # With a threshold of its own, so that the stored diagnosis is of no use.
            "from the store": (*TRACEQ, store, "--set", "straggler.high=0.3"),
        }
        costs = in_turns(commands, 1)
    for name in ("1,024 ranks", "from the store"):
        compare(f"memory, {name}", costs[name].megabytes / 1000, 4, " GB")
