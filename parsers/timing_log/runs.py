"""From chosen readings to the iterations of one run: units, running totals, loading time and throughput."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from statistics import median, median_low
from typing import Any

import numpy as np
import numpy.typing as npt

from traceq.model import schema
from traceq.model.columns import NONE, Ints, Mask

from .._margins import clock_ns, margin
from .._units import NS_PER
from . import means, parts
from .metrics import Kind, Priority
from .numbers import is_clock, rises, strides
from .series import LONGEST_NS, Floats, Reading, Series, durations_of, throughputs_of
from .vocabulary import says


@dataclass
class Run:
    """A row for each logged iteration, or epoch. What it lacks is NONE, NaN or None."""

    line: Ints
    iteration: Ints
    epoch: Ints
    duration_ns: Ints  # with loading
    data_ns: Ints
    throughput: Floats
    step_unit: str
    parts: dict[str, Ints] = field(default_factory=dict)  # what else the step's time went to, by label
    args: dict[str, npt.NDArray[Any]] = field(default_factory=dict)
    captions: list[str] | None = None  # of the throughputs of different programs, which are no sequence
    data_label: str = "data"
    throughput_unit: str | None = None
    meta: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def at(cls, lines: Ints, step_unit: str = "iteration") -> "Run":
        unknown = np.broadcast_to(NONE, len(lines))
        return cls(lines, unknown, unknown, unknown, unknown, np.broadcast_to(np.nan, len(lines)), step_unit)

    @classmethod
    def of(cls, series: Series) -> "Run":
        run = replace(cls.at(series.line), iteration=series.iteration, epoch=series.epoch)
        return replace(run, meta={"label": series.first.metric.label})

    def only(self, kept: Mask) -> "Run":
        def thinned(columns: dict[str, Any]) -> dict[str, Any]:
            return {name: column[kept] for name, column in columns.items() if isinstance(column, np.ndarray)}

        if kept.all():
            return self
        return replace(self, parts=thinned(self.parts), args=thinned(self.args), **thinned(vars(self)))


def column_of(numbers: Iterable[int | None]) -> Ints:
    """One that is too large to be real stays so."""
    return np.array([NONE if number is None else min(number, schema.LONGEST_NS) for number in numbers], np.int64)


def throughput_run(series: Series) -> Run:
    run = replace(Run.of(series), throughput=throughputs_of(series), throughput_unit=series.first.metric.unit)
    run = run.only(~np.isnan(run.throughput))
    run.step_unit, run.meta["smoothed"] = "epoch" if _counts_epochs(run) else "iteration", _is_smoothed(series)
    return run


def timed_run(steps: Series, others: list[Series], series: list[Series], throughput: Series | None) -> Run:
    """`others` are the times beside the steps', and `series` is all that the log has."""
    metric = steps.first.metric
    unstated = "ms" if metric.unit is None and _outruns_the_clock(steps) else "s"
    unit = metric.unit if metric.kind is Kind.DURATION and metric.unit else unstated
    run = _steps_alone(steps, unstated)
    is_sum = metric.kind is Kind.DURATION and parts.is_part(steps, others)
    _add_parts(run, steps, parts.addends(steps, others) if is_sum else others, is_sum, unit)
    window = _undo_means(run, steps)
    loading = [one for one in series if one.first.metric.kind is Kind.DATA and not one.first.metric.mean_of]
    for candidate in sorted(
        loading, key=lambda one: (not says(one.first.metric.key, "wait"), one.first.metric.priority)
    ):
        if not run.meta.get("from_running_total") and (data := parts.beside(steps, candidate)[1]):
            is_apart = _add_loading(run, steps, data, unit, is_sum, window)
            _add_meters(run, steps, candidate, series, unit, is_apart)
            break
    if throughput:
        at, beside = parts.beside(steps, throughput)
        if beside:
            run.throughput, run.throughput_unit = run.throughput.copy(), throughput.first.metric.unit
            run.throughput[at] = throughputs_of(beside)
    return run.only(run.duration_ns != NONE)


def stamped_runs(lines: Ints, counts: Ints, clock: list[int], step_unit: str) -> list[Run]:
    """From the lines that count iterations or epochs, and the times at which they were logged."""
    run, gains = Run.at(lines, step_unit), strides(clock)
    run.duration_ns = _per_iteration(np.diff(counts), np.array(gains))
    run = replace(run, epoch=counts) if step_unit == "epoch" else replace(run, iteration=counts)
    run = run.only(run.duration_ns > 0)
    tick = NS_PER["ms"] if any(time % NS_PER["s"] for time in clock) else NS_PER["s"]
    if median(gains) < 3 * tick or 2 * len(run.line) < len(lines):
        return []
    resolution = tick // max(median_low(np.diff(counts).data), 1)
    return [replace(run, meta={"from_timestamps": True, "resolution_ns": resolution})]


def is_running_total(series: Series, clock: Ints) -> bool:
    """A clock that was never reset. A time per iteration can rise too, but not in step with the count."""
    metric = series.first.metric
    if metric.priority is Priority.PER_STEP or metric.windows or says(metric.key, "own_time"):
        return False
    if len(series) < 3 or NONE in clock:
        return False
    counts = _progress(series)
    rising = counts[1:] > counts[:-1]
    steps, gains = np.diff(counts)[rising], np.diff(clock)[rising]
    if (gains < 0).any() or not gains.any():
        return False
    says_so = says(metric.key, "running_total")
    if clock[0] > LONGEST_NS or ((says_so or is_clock(series.first.text)) and len(steps) > 5):
        return True
    slope = sum(gains.data) / sum(steps.data)
    share = float(clock[-1] / (counts[-1] + (counts[0] == 0)) / slope) if counts[-1] else 0
    if says_so:
        return 0.5 < share < 3
    # A few times that grow fit some straight line too, but not one that starts at zero and never bends.
    slopes = np.r_[clock[0] / max(counts[0], 1), gains / steps]
    return 0.8 < share < 1.25 and (len(steps) > 3 or slopes.max() < 1.5 * slopes.min())


def _steps_alone(series: Series, unstated: str) -> Run:
    first, metric, run = series.first, series.first.metric, Run.of(series)
    times = durations_of(series, unstated)
    if metric.priority is not Priority.PER_STEP and (_counts_epochs(run) or "epoch" in metric.key):
        run.step_unit = "epoch"
    if is_running_total(series, times):
        counts, clock = _progress(series), times
        times = _per_iteration(np.diff(counts), np.diff(clock))
        is_numbered = series.iteration[0] != NONE or series.epoch[0] != NONE
        if is_numbered and counts[0] <= counts[1] - counts[0] and not is_clock(first.text):
            times[0] = clock[0] // max(counts[0], 1)  # the clock started with the run
        run.meta["from_running_total"] = True
        run.warnings.append(f"`{metric.label or 'The time'}` only ever rises, so it was read as a running total.")
    else:
        run.meta["resolution_ns"] = _resolution(series.at(len(series) // 2), unstated)
        if lost := next((r for r in map(series.at, np.flatnonzero(times == NONE).data) if r.text.strip("0.")), None):
            run.warnings.append(f"The time in line {lost.line + 1} is no number that can be read, and was left out.")
    run.meta["smoothed"] = _is_smoothed(series)
    run.meta["assumed_unit"] = unstated if metric.unit is None and not is_clock(first.text) else None
    run.duration_ns = np.where(times < LONGEST_NS, times, NONE)
    return run


def _counts_epochs(run: Run) -> bool:
    return bool((run.iteration == NONE).all()) and rises(run.epoch)


def _is_smoothed(series: Series) -> bool:
    """Whether each reading carries over the ones before. The mean of a whole bar, epoch or interval does not."""
    if series.iteration[0] == NONE:
        return False
    window = min((window for window in series.first.metric.windows if window > 1), default=0)
    return series.first.template.is_bar or bool(np.median(np.diff(_progress(series))) < window)


def _progress(series: Series) -> Ints:
    """How many iterations, or epochs, were done at each reading."""
    counters = (numbers for numbers in (series.iteration, series.epoch) if NONE < numbers.min() < numbers.max())
    return next(counters, np.arange(len(series)))


def _per_iteration(steps: Ints, gains: Ints) -> Ints:
    """The mean time between successive readings of a clock. The first has nothing before it."""
    return np.append(NONE, np.where((steps > 0) & (gains >= 0), gains // steps.clip(1), NONE))


def _outruns_the_clock(series: Series) -> bool:
    """Taken as seconds, the times would not fit between the log's timestamps."""
    clock = clock_ns([margin(series.first.source), margin(series.at(-1).source)])
    if not clock or clock[1] < clock[0] or is_running_total(series, times := durations_of(series)):
        return False
    return sum(times[1:].clip(0).data) > 100 * (clock[1] - clock[0] + NS_PER["s"])


def _resolution(reading: Reading, unstated: str) -> int | None:
    if reading.metric.kind is Kind.RATE or not reading.text.replace(".", "").isdecimal():
        return NS_PER["s"] if is_clock(reading.text) and "." not in reading.text else None
    digits = len(reading.text.partition(".")[2])
    return int(NS_PER[reading.metric.unit or unstated] // 10**digits) or None


def _times_beside(steps: Series, other: Series, unit: str) -> Ints:
    times, (at, found) = np.full(len(steps), NONE), parts.beside(steps, other)
    if found:
        times[at] = durations_of(found, unit)
    return np.where(times < LONGEST_NS, times, NONE)


def _add_parts(run: Run, steps: Series, timed: list[Series], is_sum: bool, unit: str) -> None:
    """Where only the parts are timed, an iteration is their sum."""
    if not (is_sum or any(map(parts.is_named_part, timed))):
        return
    for part in timed:
        label, times = part.first.metric.label, _times_beside(steps, part, unit)
        run.parts[label] = np.where(times == NONE, run.parts.get(label, NONE), times)
    if is_sum and not run.meta.get("from_running_total"):
        run.meta["label"] = " + ".join(part.first.metric.label for part in timed)
        is_whole = sum(times != NONE for times in run.parts.values()) == len(timed)
        run.duration_ns = np.where(is_whole, sum(run.parts.values()), NONE)


def _counts(steps: Series) -> list[int]:
    return [] if NONE in steps.iteration else means.counts_of(steps.iteration.tolist())


def _undo_means(run: Run, steps: Series) -> float:
    """Puts the steps' own times in the place of running means, where the log shows them. Returns the window."""
    windows = steps.first.metric.windows
    if not (windows and (counts := _counts(steps)) and min(counts) > 0 and means.starts_with_the_mean(counts)):
        return 1
    if min(times := run.duration_ns.tolist()) <= 0:
        return 1
    window = means.best_window(counts, times, windows, run.meta.get("resolution_ns") or 0)
    if window > 1:
        run.meta |= {"smoothed": False, "from_running_mean": True}
        run.duration_ns, run.parts = column_of(means.undone(counts, times, window)).clip(max=LONGEST_NS), {}
    return window


def _add_loading(run: Run, steps: Series, data: Series, unit: str, is_sum: bool, window: float) -> bool:
    """Some loops time the step with its loading, and some without. Returns whether this one does without."""
    own, metric = steps.first.metric, data.first.metric
    times = _times_beside(steps, data, unit)
    if window > 1 and metric.windows and NONE not in times:
        times = column_of(max(time, 0) for time in means.undone(_counts(steps), times.tolist(), window))
    is_known = (times != NONE) & (run.duration_ns != NONE)
    exceeds = bool((is_known & (times > parts.ROUNDING * run.duration_ns)).any())
    is_apart = (
        is_sum
        or says(metric.key, "data_before_step")
        or says(own.key, "step_without_data")
        or (exceeds and (own.windows == metric.windows or not own.windows) and window == 1)
    )
    run.duration_ns = run.duration_ns + times * (is_known & is_apart)
    run.data_ns, run.data_label = np.minimum(times, run.duration_ns), metric.label
    return is_apart


def _add_meters(run: Run, steps: Series, data: Series, series: list[Series], unit: str, is_apart: bool) -> None:
    """A line that is printed every nth step can miss every stall of the loader, which its meters' means still show."""
    if np.median(np.diff(steps.iteration)) <= 1 or min(counts := _counts(steps), default=0) < 1:
        return
    totals = []
    for reading in (steps.first, data.first):
        meters = (_times_beside(steps, one, unit) for one in series if one.first.metric.mean_of == reading.metric.key)
        if (meter := next((times for times in meters if NONE not in times), None)) is None:
            return
        totals.append(np.array(means.between_lines(counts, meter.tolist(), run.meta.get("resolution_ns") or 0), object))
    step_ns, data_ns = totals
    run.args = {"interval_ns": step_ns + data_ns * is_apart, "interval_data_ns": data_ns}
