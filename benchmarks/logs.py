"""What long simulated training logs cost, and the diff of two long runs."""

import argparse
import random
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial
from itertools import count, islice
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import TRACEQ, compare, in_turns, python

_STEPS = 100_000  # of a run that is compared
_EPOCH = 5000  # steps

Layout = Callable[[int, float, float], str]  # from a step's number, its seconds and the seconds so far


def _loss(step: int) -> float:
    return 2 + 9 / (1 + step / 500) + random.random() / 10


def _time(clock: float) -> str:
    return (datetime(2025, 3, 1) + timedelta(seconds=clock)).isoformat(" ", "milliseconds")


def _nanogpt(step: int, seconds: float, clock: float) -> str:
    evaluation = f"step {step}: train loss {_loss(step):.4f}, val loss {_loss(step):.4f}\n" * (step % 2000 == 0)
    return f"{evaluation}iter {step}: loss {_loss(step):.4f}, time {seconds * 1000:.2f}ms, mfu {8 / seconds:.2f}%\n"


def _megatron(step: int, seconds: float, clock: float) -> str:
    return (
        f" [{_time(clock)[:-4]}] iteration {step:8}/ 9000000 | consumed samples: {step * 512:12} | "
        f"elapsed time per iteration (ms): {seconds * 1000:.1f} | learning rate: {3e-4 / (1 + step / 1e5):.6E} | "
        f"global batch size:   512 | lm loss: {_loss(step):.6E} | loss scale: 1.0 | grad norm: {random.random():.3f} | "
        "number of skipped iterations:   0 | number of nan iterations:   0 |\n"
    )


def _tqdm(step: int, seconds: float, clock: float) -> str:
    epoch, done = divmod(step, _EPOCH)
    share = (done + 1) / _EPOCH
    bar = ("█" * int(10 * share) + " ▏▎▍▌▋▊▉"[int(80 * share) % 8]).ljust(10)[:10]
    past, left = (f"{int(n * seconds) // 60:02}:{int(n * seconds) % 60:02}" for n in (done, _EPOCH - done))
    figures = f"[{past}<{left}, {1 / seconds:5.2f}it/s, loss={_loss(step):.3g}]"
    return f"\rEpoch {epoch}: {share:4.0%}|{bar}| {done + 1}/{_EPOCH} {figures}" + "\n" * (share == 1)


def _keras(step: int, seconds: float, clock: float) -> str:
    epoch, done = divmod(step, _EPOCH)
    figures = f"loss: {_loss(step):.4f} - accuracy: {1 / _loss(step):.4f}"
    if done + 1 == _EPOCH:
        return f"\r{_EPOCH}/{_EPOCH} [{'=' * 30}] - {_EPOCH * seconds:.0f}s {seconds * 1000:.0f}ms/step - {figures}\n"
    bar = ("=" * (30 * done // _EPOCH) + ">").ljust(30, ".")
    line = f"{done + 1:4}/{_EPOCH} [{bar}] - ETA: {(_EPOCH - done) * seconds:.0f}s - {figures}"
    return ("\b" * len(line) if done else f"Epoch {epoch + 1}/1000\n") + f"\r{line}"


def _hugging_face(step: int, seconds: float, clock: float) -> str:
    figures = {"loss": round(_loss(step), 4), "grad_norm": random.random(), "learning_rate": 3e-4 / (1 + step / 1e5)}
    return f"{figures | {'step_time': round(seconds, 4), 'epoch': round(step / _EPOCH, 2)}}\n"


def _ranks(step: int, seconds: float, clock: float) -> str:
    lines = [
        f"[rank{rank}]: {_time(clock + rank / 500)} - train - INFO - step {step} | loss {_loss(step):.4f} | "
        f"step time {seconds + random.random() / 500:.4f}s | data time {random.random() / 200:.4f}s\n"
        for rank in random.sample(range(4), 4)
    ]
    if step % 50 == 7:
        lines.insert(2, f"node-3:{4100 + step % 4}:4188 [0] NCCL INFO comm {random.getrandbits(44):#x} is connected\n")
    if step % 200 == 99:
        lines.append(f"[rank0]: {_time(clock)} - train - INFO - Saving a checkpoint to runs/a/step-{step}.pt\n")
    return "".join(lines)


def _timeline(step: int, seconds: float, clock: float) -> str:
    spans = [("user_annotation", f"ProfilerStep#{step}", 0, 1), ("cpu_op", "aten::mm", 0.1, 0.6)]
    return ('{"traceEvents": [' if step == 0 else ",") + ",".join(
        f'\n{{"ph": "X", "cat": "{category}", "name": "{name}", "pid": 1, "tid": 1, '
        f'"ts": {(clock + start * seconds) * 1e6:.3f}, "dur": {share * seconds * 1e6 - 1:.3f}}}'
        for category, name, start, share in [*spans, ("cpu_op", "aten::add", 0.75, 0.2)]
    )


LAYOUTS: dict[str, Layout] = {
    "nanoGPT": _nanogpt,
    "Megatron-LM": _megatron,
    "tqdm": _tqdm,
    "Keras": _keras,
    "Hugging-Face": _hugging_face,
    "four-ranks": _ranks,
}


def _printed(layout: Layout, usual_seconds: float) -> Iterator[str]:
    random.seed(usual_seconds)
    clock = 1000.0
    for step in count():
        seconds = random.gauss(usual_seconds, usual_seconds / 50)
        yield layout(step, seconds, clock)
        clock += seconds


def _write_log(layout: Layout, megabytes: int, path: Path) -> None:
    size, steps = 0, _printed(layout, 0.2)
    with path.open("wb") as sink:
        while size < megabytes * 10**6:
            size += sink.write(next(steps).encode())


def _write_run(layout: Layout, usual_seconds: float, path: Path) -> None:
    with path.open("w") as sink:
        sink.writelines(islice(_printed(layout, usual_seconds), _STEPS))
        sink.write("\n]}" * (layout is _timeline))


def log(options: argparse.Namespace) -> None:
    trace = inputs.simulated_trace(100)
    print(f"Logs of 100 MB, and {trace.name}")
    commands = {"json.load": python("import json, sys; json.load(open(sys.argv[1]))", trace)}
    for name, layout in LAYOUTS.items():
        commands[name] = (*TRACEQ, inputs.cached(f"simulated-{name}.log", partial(_write_log, layout, 100)))
    costs = in_turns(commands, min(options.repeats, 3))
    for name in LAYOUTS:
        compare(f"{name}: time, of json.load's", costs[name].seconds / costs["json.load"].seconds, 4)
        compare(f"{name}: memory", costs[name].megabytes, 800, " MB")


def diff(options: argparse.Namespace) -> None:
    for suffix, layout in {"log": _nanogpt, "json": _timeline}.items():
        runs = [
            inputs.cached(f"simulated-steps-of-{ms}ms.{suffix}", partial(_write_run, layout, ms / 1000))
            for ms in (200, 220)
        ]
        print(f"{runs[0].name} and {runs[1].name}, {_STEPS:,} steps each")
        commands = {"diagnosing both": (*TRACEQ, *runs), "diff": (*TRACEQ, "diff", *runs)}
        both, ours = in_turns(commands, min(options.repeats, 3)).values()
        compare("time, of diagnosing both", ours.seconds / both.seconds, 1.5)
