"""How near a replay across ranks comes to a simulator that shares no code with it."""

import argparse
import io
import math
from dataclasses import replace

import traceq
from benchmarks.measure import compare
from sample_traces.programs.simulated_ranks import Job

PARALLELISMS = ("data", "tensor", "pipeline")
_COMPUTE = "category = 'kernel' AND class = 'gemm'"
# The job, what is asked, and the job that then runs.
CHANGES = {
    "one slow gpu": ({"slow_gpus": {2: 2}}, f"{_COMPUTE} AND rank = 2", 2, {"slow_gpus": {}}),
    "up to the next": ({"slow_gpus": {2: 3, 0: 2}}, f"{_COMPUTE} AND rank = 2", 3, {"slow_gpus": {0: 2}}),
    "a rank that only waits": ({"slow_gpus": {2: 2}}, f"{_COMPUTE} AND rank = 1", 2, {"slow_gpus": {2: 2, 1: 0.5}}),
    "a chore": ({"chores_us": {1: 5000, 3: 1500}}, "name = 'chore' AND rank = 1", math.inf, {"chores_us": {3: 1500}}),
    "a faster link": ({"transfer_us": 1600, "slow_gpus": {0: 2}}, "class = 'collective'", 4, {"transfer_us": 400}),
}


def replay_error(parallelism: str, change: str, size: int = 4) -> float:
    """As a share of the wall time."""
    slowed, where, speedup, changed = CHANGES[change]
    job = Job(parallelism, size, **slowed)
    (slow_us, traces), (fast_us, _) = job.run(), replace(job, **changed).run()
    with traceq.load(*(io.BytesIO(trace.encode()) for trace in traces)) as run:
        after_ns = max(outcome.after_ns for outcome in run.whatif(where, speedup).traces)
    return abs(after_ns / 1000 - fast_us) / slow_us


def run(options: argparse.Namespace) -> None:
    print(f"The largest error of replay on {len(CHANGES)} changes to 8 simulated ranks")
    for parallelism in PARALLELISMS:
        compare(f"{parallelism} parallelism", 100 * max(replay_error(parallelism, each, 8) for each in CHANGES), 3, "%")
