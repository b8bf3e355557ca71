"""Gives each moment of a run to one host row at most, so that neither idle threads nor a busy GPU dilute the rest."""

import re
from typing import NamedTuple

import numpy as np

from traceq.derive.intervals import Intervals
from traceq.derive.nesting import nearest
from traceq.derive.rows import Rows, split_by
from traceq.model import vocabulary
from traceq.model.columns import Ints, Mask, group, take

# Work of these roles holds all that it calls.
_CHORES = (
    "data",
    "compile",
    "finalizer",
    "checkpoint",
    "io",
    "import",
    "stack-trace",
    "subprocess",
    "profiler",
    "profiling",
)


class Exposure(NamedTuple):
    time_ns: Ints  # of each row's self time
    untraced_ns: int  # in which neither a GPU nor any row was at work
    chore: Ints  # the outermost row of such a role around each row


def exposed_time(rows: Rows, wall_ns: int | None, stalls: Ints) -> Exposure:
    """`stalls` has the starts and the ends of the gaps in a GPU's work that the host did not cause."""
    parents, role = rows.ints("parent_id"), rows.text("role")
    is_chore = role.is_in(*_CHORES)
    outermost = is_chore & (take(nearest(parents, is_chore), parents) < 0)
    # The collector runs wherever an allocation happens to set it off, so it is no part of what is around it.
    chore = nearest(parents, outermost | role.is_in("collect"))
    counted = rows.text("side").is_in("host") & rows.known("self_ns")
    threads, _ = group(rows.text("process").codes, rows.text("thread").codes)
    sleeps = _is_of(rows, "sleep") & rows.text("category").is_in("python", "native")
    if rows.text("record").is_in("span").any():
        return _of_timeline(
            rows, _idle(rows, wall_ns or 0).less(*stalls), counted & rows.spans("host"), threads, sleeps, chore
        )
    counted &= rows.text("record").is_in("stack")
    own_ns = np.where(counted, rows.ints("self_ns"), 0)
    return Exposure(np.where(threads == _main_thread(rows, counted, threads, sleeps), own_ns, 0), 0, chore)


def _is_of(rows: Rows, family: str) -> Mask:
    return rows.text("name").matches(re.compile(vocabulary.table("names")[family]).search)


def _main_thread(rows: Rows, counted: Mask, threads: Ints, sleeps: Mask) -> int:
    """The one that runs the loop: it marks the steps, calls the ops or takes the batches, or else is awake."""
    category, role = rows.text("category"), rows.text("role")

    def total(where: Mask, column: str | None = None) -> Ints:
        chosen = counted & where
        weights = rows.ints(column)[chosen] if column else None
        return np.bincount(threads[chosen], weights, threads.max() + 1).astype(np.int64)

    calls = category.is_in("op", "runtime") & ~rows.text("phase").is_in("backward", "data")
    for signs in (total(category.is_in("step"), "duration_ns"), total(calls), total(role.is_in("data"), "duration_ns")):
        if signs.any():
            return int(signs.argmax())
    # A sampler shows a thread that sleeps in a C function as awake, but always in the same place.
    awake_ns = total(~sleeps, "self_ns")
    return int(np.where(awake_ns >= awake_ns.max() / 2, total(~sleeps), -1).argmax())


def _idle(rows: Rows, wall_ns: int) -> Intervals:
    start = rows.ints("start_ns").astype(np.int64, copy=False)
    end, on_gpu = start + rows.ints("duration_ns"), rows.device_work()
    last_ns = end.max(where=rows.text("record").is_in("span") & ~rows.text("role").is_in("profiler"), initial=0)
    return Intervals(np.array([last_ns - wall_ns]), np.array([last_ns])).less(start[on_gpu], end[on_gpu])


def _of_timeline(rows: Rows, idle: Intervals, counted: Mask, threads: Ints, sleeps: Mask, chore: Ints) -> Exposure:
    """While no GPU works, a moment is the main thread's, unless that may be waiting and another thread runs ops."""
    start, parents = rows.ints("start_ns").astype(np.int64, copy=False), rows.ints("parent_id")
    end = start + rows.ints("duration_ns")
    category, role = rows.text("category"), rows.text("role")

    def own_part(ids: Ints, intervals: Intervals) -> Ints:
        whole = intervals.within(start[ids], end[ids])
        parent = take(position, parents[ids])
        inner = np.bincount(parent[parent >= 0], whole[parent >= 0], len(ids)).astype(np.int64)
        return np.asarray((whole - inner).clip(0, rows.ints("self_ns")[ids]))

    def share_out(some: list[Ints], intervals: Intervals) -> Intervals:
        """Each thread takes what those before it leave. By halves, so that none goes through the others' moments."""
        ids = np.concatenate(some)
        tops = ids[take(position, parents[ids]) < 0]
        rest = intervals.less(start[tops], end[tops])
        if len(some) == 1:
            time_ns[ids] = own_part(ids, intervals)
        else:
            share_out(some[len(some) // 2 :], share_out(some[: len(some) // 2], intervals.less(*rest)))
        return rest

    is_main = counted & (threads == _main_thread(rows, counted, threads, sleeps))
    is_work = counted & ~is_main & (category.is_in("op", "runtime") | role.is_in("collective"))
    helping = np.flatnonzero(counted & ~is_main & (nearest(parents, is_work) >= 0))
    main, helpers = np.flatnonzero(is_main), list(split_by(threads, helping).values())
    position = np.full(rows.count, -1, np.int32)
    for ids in (main, *helpers):
        position[ids] = np.arange(len(ids))
    time_ns = np.zeros(rows.count, np.int64)
    time_ns[main] = own_part(main, idle)
    if helpers:
        computes = _is_of(rows, "computing") & category.is_in("op") | category.is_in("python", "native", "runtime")
        waits = sleeps | _is_of(rows, "hand_over") | role.is_in("sync", "device-sync", "engine-wait")
        is_firm = is_main & ((chore >= 0) | computes & ~waits)
        weights = is_firm[main].astype(np.int32) - ((parents[main] >= 0) & is_firm[parents[main]])
        left = idle.less(start[main][weights != 0], end[main][weights != 0], weights[weights != 0])
        # Loading and communicating go on beside the work, so they hold the run up only where nothing else runs.
        is_aside = rows.text("phase").is_in("data") | role.is_in("collective")
        helpers.sort(key=lambda ids: (is_aside[ids].mean() > 0.5, -rows.ints("self_ns")[ids].sum()))
        left = share_out(helpers, left)
        time_ns[main] = np.where(is_firm[main], time_ns[main], own_part(main, left))
    return Exposure(time_ns, max(int((idle.ends - idle.starts).sum() - time_ns.sum()), 0), chore)
