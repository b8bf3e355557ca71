"""The events of a run: each step, the parts of its time and its throughput."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from traceq.model.columns import NONE, Ints, Text, nullable
from traceq.read.lines import latest

from .metrics import key_of
from .numbers import rises
from .parts import phase_of
from .runs import Run


def events_of(run: Run) -> pa.Table:
    """Steps have the log's own numbers if those rise all the way. Its other numbers go to `args`."""
    logged = run.epoch if run.step_unit == "epoch" else run.iteration
    steps, in_step = (logged, run.step_unit) if rises(logged) else (np.arange(len(logged)), None)
    loading, part_times = run.data_ns.clip(0), sum(times.clip(0) for times in run.parts.values())
    # Parts that add up to more than the step overlap, so then only the loading is kept.
    fit = part_times + loading <= run.duration_ns
    times = [run.duration_ns, run.data_ns, *(np.where(fit, times, NONE) for times in run.parts.values())]
    kinds = [
        ("aggregate", "step", run.step_unit, None, None),
        ("aggregate", "annotation", run.data_label, "data", None),
        *(("aggregate", "other", label, phase_of(key_of(label)), None) for label in run.parts),
        ("counter", "throughput", "throughput", None, run.throughput_unit),
    ]
    point, kind = np.column_stack([*(column != NONE for column in times), ~np.isnan(run.throughput)]).nonzero()
    is_step, is_counter = kind == 0, kind == len(times)
    is_part = ~is_step & ~is_counter
    duration, own = np.full(len(point), NONE), (run.duration_ns - loading - part_times * fit)[point]
    for at, column in enumerate(times):
        duration[kind == at] = column[column != NONE]

    words = zip(("record", "category", "name", "phase", "unit"), zip(*kinds, strict=True), strict=True)
    columns = {name: Text.lookup(texts, kind).to_arrow() for name, texts in words} | {
        "side": Text.repeat("host", len(point)).to_arrow(),
        "duration_ns": nullable(duration),
        "self_ns": nullable(np.where(is_step, own, duration)),
        "calls": nullable(np.ones(len(point), np.int8), ~is_counter),
        "parent_id": nullable(latest(is_step), is_part),
        "value": nullable(run.throughput[point], is_counter),
        "args": _args(run, in_step).take(nullable(point, ~is_part)),
    }
    if run.captions is None:
        return pa.table(columns | {"step": nullable(steps[point])})
    return pa.table(columns | {"name": Text.lookup((text or "throughput" for text in run.captions), point).to_arrow()})


def _args(run: Run, in_step: str | None) -> pa.Array:
    """JSON."""
    counters: dict[str, Ints] = {"epoch": run.epoch, "iteration": run.iteration}
    values = {key: nullable(numbers) for key, numbers in counters.items() if key != in_step and numbers.max() != NONE}
    for key, numbers in run.args.items():
        values[key] = pa.array([None if number is None else str(number) for number in numbers], pa.string())
    if not values:
        return pa.nulls(len(run.line), pa.string())
    join = pc.binary_join_element_wise
    members = join(
        *(join(f', "{key}": ', each.cast(pa.string()), "").fill_null("") for key, each in values.items()), ""
    )
    return pc.if_else(pc.equal(members, ""), None, join("{", pc.utf8_slice_codeunits(members, len(", ")), "}", ""))
