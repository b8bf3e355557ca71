"""Picks, of all the series in a log, the one that times its iterations, and what goes with it."""

from heapq import nlargest
from math import inf

import numpy as np

from traceq.parsing import FormatError
from traceq.runtime import limits

from .._margins import clock_ns, margin
from . import loops, parts
from .context import Context
from .metrics import Kind, Priority
from .repeats import without_repeats
from .runs import Run, is_running_total, stamped_runs, throughput_run, timed_run
from .scan import Log
from .series import Series, durations_of, numbered
from .vocabulary import says

_FEWEST_STAMPS = 4
_MANY_STEPS = 10
_MOST_PARTS = 30
_MOST_SERIES = 200  # the longest; each is compared with every run


def runs_in(log: Log, context: Context) -> list[Run]:
    longest = set(nlargest(_MOST_SERIES, log.series, key=len))
    series = [numbered(without_repeats(one)) for one in log.series if len(one) > 1 and one in longest]
    series = _without_microsteps(series)
    logs = [one for one in series if not one.first.metric.mean_of and loops.is_log(one, context)]
    times = [one for one in logs if one.first.metric.kind in (Kind.DURATION, Kind.RATE)]
    throughput = _best([one for one in logs if one.first.metric.kind is Kind.THROUGHPUT])
    steps = _best(times)
    # A throughput for each iteration says more than a time for each epoch.
    if throughput and (not steps or (len(throughput) > 2 * len(steps) and not throughput.first.template.is_bar)):
        runs = _runs_of(throughput, context)
        return _noting_others([throughput_run(run) for run in runs], throughput, runs, times)
    if steps:
        others = parts.parts_beside(steps, _own_times(series))
        runs, unread = _runs_of(steps, context), [one for one in times if one not in others]
        return _noting_others([timed_run(run, others, series, throughput) for run in runs], steps, runs, unread)
    if captioned := [one for one in series if loops.are_captioned_throughputs(one, context)]:
        return [_captioned_run(max(captioned, key=len), context)]
    # With no time logged, the timestamps of numbered lines still give it.
    for unit in ("iteration", "epoch"):
        indices, counts = log.stamped(unit)
        lines = context.lines[indices]
        if len(lines) >= _FEWEST_STAMPS and loops.are_steps(lines) and (clock := clock_ns([*map(margin, lines)])):
            return stamped_runs(indices, counts, clock, unit)
    if loading := [
        one for one in logs if one.first.metric.kind is Kind.DATA and says(one.first.metric.key, "model_input")
    ]:
        line = loading[0].first.line
        raise FormatError(
            f"From line {line + 1} on it times the loading of data, but not the steps that wait for it",
            "Print the time of each whole step beside it, as in `iter 12: time 84.1ms, data 3.0ms`",
        )
    return []


def _runs_of(series: Series, context: Context) -> list[Series]:
    limits.TRACES_IN_TEXT.check(len(runs := context.split_runs(series)))
    return runs


def _without_microsteps(series: list[Series]) -> list[Series]:
    """They stand for the step only where its passes are not summed as well."""
    whole = [one for one in series if not says(one.first.metric.key, "microstep")]
    return whole if any(len(one) > 2 and says(one.first.metric.key, "backward") for one in whole) else series


def _own_times(times: list[Series]) -> list[Series]:
    """The few that could be parts of a step: no rates, and no clocks that run on."""
    durations = [one for one in times if one.first.metric.kind is Kind.DURATION][:_MOST_PARTS]
    return [one for one in durations if not is_running_total(one, durations_of(one))]


def _best(candidates: list[Series]) -> Series | None:
    if len(candidates) < 2:
        return candidates[0] if candidates else None
    training = (one for one in candidates if not (one.first.template.is_bar or one.first.template.is_validation))
    longest = max(map(len, training), default=0)
    own_times = _own_times(candidates)
    # Beside the time per step, a total is that of many steps. Beside parts, `step` may be the optimizer's.
    has_parts = any(map(parts.is_named_part, own_times))
    per_step = [one for one in candidates if one.first.metric.priority is Priority.PER_STEP and not has_parts]
    shortest_step = min(map(parts.usual_time, per_step), default=inf) if own_times else inf

    def order(series: Series) -> tuple[object, ...]:
        metric, template = series.first.metric, series.first.template
        is_own = series in own_times
        is_part = is_own and has_parts and parts.is_part(series, parts.parts_beside(series, own_times))
        is_clock = metric.kind is Kind.DURATION and not is_own
        is_rare = len(series) * 2 < longest
        time = parts.usual_time(series) if is_own else 0
        is_whole = "total" in metric.key and not is_clock and time <= _MANY_STEPS * shortest_step
        is_weak = is_clock or is_part or metric.priority is Priority.AVERAGE
        kind = template.is_validation, template.is_bar, is_rare, is_weak, is_part, not is_whole
        return *kind, metric.priority, -len(series), -time

    return min(candidates, key=order)


def _noting_others(runs: list[Run], chosen: Series, kept: list[Series], times: list[Series]) -> list[Run]:
    warnings = runs[0].warnings
    if chosen.echoes:
        warnings.append(f"{chosen.echoes:,} lines repeat an iteration, as other ranks would, and were left out.")
    read = chosen.line
    if len(lone := read[~np.isin(read, np.concatenate([run.line for run in kept]))]):
        warnings.append(f"A reading that belongs to no run was left out, first in line {lone[0] + 1}.")
    for other in times:
        line, is_bar = other.first.line, other.first.template.is_bar
        if len(other) > 2 and line not in read and not is_bar and other.first.metric.priority < Priority.PART:
            read = np.append(read, line)
            warnings.append(f"The {len(other)} times of another kind, the first in line {line + 1}, were left out.")
    return runs


def _captioned_run(series: Series, context: Context) -> Run:
    run = throughput_run(series)
    aboves = (filter(str.strip, context.lines[max(line - 3, 0) : line][::-1]) for line in run.line)
    run.captions = [next(above, "").strip(" \t:#")[:100] for above in aboves]
    return run
