"""Links device rows to the host rows that launched them."""

import numpy as np

from traceq.derive.nesting import Tree, nearest
from traceq.derive.rows import Rows
from traceq.model.columns import NONE, Mask, take

_TOLERABLE_LOSS = 0.1


def link_launches(rows: Rows) -> None:
    """Set `launch_id`, and hand the launch's process, step and phase to the device row."""
    device = np.flatnonzero(rows.spans("device"))
    if not len(device):
        return
    if rows.has("correlation"):
        correlation = rows.ints("correlation")
        calls = np.flatnonzero(rows.spans("host") & (correlation >= 0))
        # Of calls that share an id, the outermost one that can enqueue work is the launch.
        calls = calls[np.argsort(rows.known("role")[calls], kind="stable")]
        calls = calls[np.argsort(correlation[calls], kind="stable")]
        launches = take(calls, np.searchsorted(correlation[calls], correlation[device], "right") - 1)
        rows.set_at(
            "launch_id", device, np.where(correlation[launches] == correlation[device], launches, NONE).astype(np.int32)
        )
    launch = rows.ints("launch_id")
    launched = launch >= 0
    for name in ("phase", "process"):
        column = rows.text(name)
        rows.set(name, column.put(launched & rows.known(name)[launch], column[launch]))
    for name in ("step", "op_id", "frame_id"):
        if rows.has(name):
            rows.set(name, np.where(launched, rows.ints(name)[launch], rows.ints(name)))
    _adopt_orphans(rows)
    _recognise_launches(rows)


def _recognise_launches(rows: Rows) -> None:
    """A call that started a kernel is a launch whatever its name: TensorFlow names it after the kernel."""
    started = np.zeros(rows.count, bool)
    started[rows.ints("launch_id")[rows.known("launch_id") & rows.text("category").is_in("kernel")]] = True
    unnamed = started & ~rows.known("role") & rows.text("category").is_in("runtime")
    rows.set("role", rows.text("role").put(unnamed, "launch"))


def _adopt_orphans(rows: Rows) -> None:
    """Work that was queued before recording began belongs to the process that launches the rest."""
    process = rows.text("process")
    owners = process.codes[rows.device_work() & rows.known("launch_id") & (process.codes >= 0)]
    if not len(owners):
        owners = process.codes[rows.spans("host") & (process.codes >= 0)]
    if len(owners):
        owner = process.values[np.bincount(owners).argmax()]
        rows.set("process", process.put(rows.spans("device") & (process.codes < 0), owner))


def add_device_time(rows: Rows, tree: Tree) -> None:
    """As in PyTorch's tables, the op around a launch call owns the device time, and not the call."""
    work = np.flatnonzero(rows.device_work() & rows.known("launch_id"))
    if not len(work) or not len(tree.ids):
        _split_event_timed(rows, tree)
        return
    launches = rows.ints("launch_id")[work]
    parents = rows.ints("parent_id")
    owners = nearest(parents, ~rows.text("category").is_in("runtime", "native"))[launches]
    is_op = rows.text("category").is_in("op")
    owners = np.where((owners >= 0) & is_op[owners], owners, launches)
    duration = rows.ints("duration_ns")[work]
    launched = np.zeros(rows.count, np.int64)
    np.add.at(launched, launches, duration)
    running = np.append(0, np.cumsum(launched[tree.ids]))
    rows.set_at("device_ns", tree.ids, running[tree.after] - running[:-1])
    launched[:] = 0
    np.add.at(launched, owners, duration)
    rows.set_at("device_self_ns", tree.ids, launched[tree.ids])


def _split_event_timed(rows: Rows, tree: Tree) -> None:
    """Without kernels, a file may still give each op's inclusive device time."""
    timed = tree.ids[rows.known("device_ns")[tree.ids]]
    if len(timed):
        own = rows.ints("device_ns").copy()
        above = take(nearest(rows.ints("parent_id"), own >= 0), rows.ints("parent_id")[timed])
        np.subtract.at(own, above[above >= 0], own[timed][above >= 0])
        rows.set_at("device_self_ns", timed, np.maximum(own[timed], 0))


def check_links(rows: Rows) -> tuple[list[str], bool]:
    """Warnings about launches and device rows that lack each other, and whether the device side is unusable."""
    work, launch = rows.device_work(), rows.ints("launch_id")
    calls = rows.spans("host") & rows.text("role").is_in("launch", "graph-launch")
    if calls.any() and not (work & rows.text("category").is_in("kernel")).any():
        return [
            f"It has {calls.sum():,} launch{'es' * int(calls.sum() > 1)} but no kernels (GPU tracing was off or "
            "failed, or a CUDA graph hides them), so nothing can be said about the GPU."
        ], True
    warnings = []
    unanswered = calls.copy()
    unanswered[launch[work & (launch >= 0)]] = False
    if unanswered.any() and rows.has("launch_id"):
        warnings.append(
            f"{unanswered.sum():,} of {calls.sum():,} launches have no kernel in the file "
            "(it ran after recording ended, was captured into a graph, or was lost)."
        )
    orphans = work & (launch < 0) & ~rows.text("memory_kind").is_in("managed")
    if orphans.any() and calls.any():
        warnings.append(
            f"{orphans.sum():,} of {work.sum():,} device events have no launch in the file "
            "(queued before recording began, or the launch was lost), so no code can be blamed for them."
        )
    return warnings, bool(unanswered.any()) and _would_pass_for_idle_time(rows, calls, unanswered)


def _would_pass_for_idle_time(rows: Rows, calls: Mask, unanswered: Mask) -> bool:
    """The last launches may just be still queued, but then the GPU's work goes on until about the end."""
    start = rows.ints("start_ns")
    end = start + rows.ints("duration_ns")
    last_launch = start[calls].max()
    stops_early = last_launch - end[rows.device_work()].max() > _TOLERABLE_LOSS * last_launch
    holes = unanswered if stops_early else unanswered & (start < start[calls & ~unanswered].max(initial=0))
    return bool(holes.sum() > _TOLERABLE_LOSS * calls.sum())
