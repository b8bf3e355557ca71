"""Triage, ingest and the store."""

import argparse
import os
import re
import shutil
import tempfile
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import TRACEQ, Command, compare, in_turns

SAMPLES = Path(__file__).parent.parent / "sample_traces"
QUERIES = ("top", "kernels", "gpu_breakdown", "sync_stalls", "steps", "gpu_idle_gaps", "launches", "critical_path")

_TIME = re.compile(r"\d+\.\d{3,}(?=(?:us|ms|s)\b)")


def pastes(count: int, models: Path | None) -> Path:
    """Each is one of the models with its times scaled by a factor of its own."""

    def make(folder: Path) -> None:
        paths = sorted(models.iterdir()) if models else sorted(SAMPLES.glob("torch-table/*.txt"))
        texts = [text for path in paths if len(_TIME.findall(text := path.read_text(errors="replace"))) > 9]
        folder.mkdir()
        for number in range(count):
            factor = 1 + number / 10_000
            text = _TIME.sub(lambda time, by=factor: f"{float(time[0]) * by:.3f}", texts[number % len(texts)])
            (folder / f"{number:05}.txt").write_text(text)

    return inputs.cached(f"{models.name if models else 'simulated'}-{count}-pastes", make)


def triage(options: argparse.Namespace) -> None:
    thousand, more = (pastes(count, options.pastes) for count in (1000, 10_000))
    print(thousand.name)
    commands = {
        "one": (*TRACEQ, "triage", min(thousand.iterdir())),
        "1,000": (*TRACEQ, "triage", thousand),
        "1,000, --jobs 1": (*TRACEQ, "triage", thousand, "--jobs", "1"),
    }
    costs = in_turns(commands, min(options.repeats, 3)) | in_turns({"10,000": (*TRACEQ, "triage", more)}, 1)
    compare("1,000, of one's time", costs["1,000"].seconds / costs["one"].seconds, 12)
    compare("10,000, of 1,000's time", costs["10,000"].seconds / costs["1,000"].seconds, 12)


def _large(options: argparse.Namespace) -> Path:
    return inputs.plain(options.trace) if options.trace else inputs.simulated_trace(300)


def jobs(options: argparse.Namespace) -> None:
    trace = _large(options)
    print(f"four times {trace.name}")
    cores = sorted(os.sched_getaffinity(0))[:2]
    with tempfile.TemporaryDirectory() as folder:
        # Each is cut off somewhere else, so that no two are the same trace.
        copies = [shutil.copyfile(trace, Path(folder, f"{number}.json")) for number in range(4)]
        for number, copy in enumerate(copies):
            os.truncate(copy, trace.stat().st_size - number * 10**5)

        def ingest(count: int) -> Command:
            pinned = ("taskset", "-c", ",".join(map(str, cores[:count])))
            command = (*pinned, *TRACEQ, "ingest", *copies, "--store", Path(folder, "store"), "--jobs", str(count))
            return ("sh", "-c", 'rm -rf "$0" && exec "$@"', Path(folder, "store"), *command)

        commands = {"ingest on one core": ingest(1), "ingest --jobs 2": ingest(2)}
        one, two = in_turns(commands, min(options.repeats, 3)).values()
    compare("faster than one core", one.seconds / two.seconds, 1.6, at_least=True)


def store(options: argparse.Namespace) -> None:
    trace = _large(options)
    print(f"{trace.name} in a store")
    with tempfile.TemporaryDirectory() as folder:
        in_turns({"ingest": (*TRACEQ, "ingest", trace, "--store", folder)}, 1)
        size = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
        compare("size, of the gzipped JSON's", size / inputs.gzipped(trace).stat().st_size, 1)
        for name in QUERIES:
            commands = {
                f"{name} from {where}": (*TRACEQ, "query", name, path, "--format", "csv")
                for where, path in (("JSON", trace), ("the store", folder))
            }
            parsed, stored = in_turns(commands, options.repeats).values()
            compare("time, of that from JSON", stored.seconds / parsed.seconds, 0.333)
