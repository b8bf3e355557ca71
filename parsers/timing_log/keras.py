"""Keras' progress line, which gives an epoch's time twice, both rounded: `500/500 [====] - 12s 24ms/step`."""

from collections.abc import Sequence
from statistics import median, mode
from typing import NamedTuple

import numpy as np

from traceq.model.columns import Mask
from traceq.read.lines import Lines

from .._units import NS_PER
from .runs import Run, column_of
from .vocabulary import PATTERNS

_ENOUGH_SECONDS = 20


class _Epoch(NamedTuple):
    line: int
    number: int | None
    steps: int | None
    seconds: int
    per_step: tuple[int, int] | None  # the figure, and its unit in nanoseconds


def progress_bars(lines: Lines) -> Mask:
    return lines.shapes.matches(
        lambda line: (
            ("s - " in line or "s/s" in line or "=] - " in line)
            and (bar := PATTERNS["keras_progress"].match(line))
            and (bar["total"] or "loss" in line)
        )
    )


def fits(lines: Lines, bars: Mask) -> list[Run]:
    """A run for each call of `fit`."""
    calls: list[list[_Epoch]] = []
    for epoch in _epochs(lines, bars):
        if not calls or _is_another_fit(calls[-1][-1], epoch):
            calls.append([])
        calls[-1].append(epoch)
    return [_run(epochs) for epochs in calls if len(epochs) > 1]


def _is_another_fit(last: _Epoch, epoch: _Epoch) -> bool:
    if epoch.number is None or last.number is None:
        return False
    return epoch.number <= last.number or (epoch.number > last.number + 1 and epoch.steps != last.steps)


def _epochs(lines: Lines, bars: Mask) -> list[_Epoch]:
    """One line under each heading: the others redraw it, or belong to `evaluate` and `predict`."""
    by_heading: dict[int, _Epoch] = {}
    headless = []
    heading, number = -1, None
    done, total = (lines.found(PATTERNS["keras_progress"].match, name).integers() for name in ("done", "total"))
    is_full, is_heading = bars & (done == total), lines.shapes.matches(PATTERNS["keras_heading"].search)
    for index in np.flatnonzero(is_full | is_heading).tolist():
        if title := PATTERNS["keras_heading"].search(line := lines[index]):
            heading, number = index, int(title[1])
        elif (found := PATTERNS["keras_progress"].match(line)) and found["done"] == found["total"]:
            each = PATTERNS["keras_per_step"].search(line)
            per_step = (int(each[1]), NS_PER[each[2]]) if each else None
            epoch = _Epoch(index, number, int(found["total"] or 0) or None, int(found["seconds"]), per_step)
            if number is None:
                headless += [epoch] * (not _is_download(lines, index))
            elif heading not in by_heading or _ends_the_epoch(epoch, by_heading[heading], lines):
                by_heading[heading] = epoch
    if not by_heading:
        usual = headless and mode(epoch.steps for epoch in headless)
        return [epoch for epoch in headless if epoch.steps == usual]
    epochs = list(by_heading.values())
    first = epochs[0]
    # A paste can begin just below a heading.
    if headless and headless[-1].steps == first.steps and first.number and first.number > 1:
        epochs.insert(0, headless[-1]._replace(number=first.number - 1))
    return epochs


def _is_download(lines: Sequence[str], index: int) -> bool:
    """Keras draws the same bar for bytes."""
    return " 0us/step" in lines[index] or any("Downloading" in line for line in lines[max(index - 2, 0) : index])


def _ends_the_epoch(later: _Epoch, first: _Epoch, lines: Sequence[str]) -> bool:
    """Validation can draw its bar before the epoch's is finished. After `val_` or a gap, another call has begun."""
    line, is_near = lines[later.line], all(lines[first.line : min(later.line, first.line + 50)])
    if "val_" in line and later.steps == first.steps:
        return "val_" not in lines[first.line] or is_near
    return ":" in line and is_near and ((later.steps or 0) > (first.steps or 0) or "val_" in line)


def _run(epochs: list[_Epoch]) -> Run:
    durations = [epoch.seconds * NS_PER["s"] for epoch in epochs]
    resolution = NS_PER["s"]
    finer = [(epoch.per_step[0], epoch.per_step[1] * epoch.steps) for epoch in epochs if epoch.per_step and epoch.steps]
    is_short = median(epoch.seconds for epoch in epochs) < _ENOUGH_SECONDS
    if is_short and len(finer) == len(epochs) and (tick := median(tick for _, tick in finer)) < resolution / 2:
        # The time per step leaves out the first step, and with it the tracing that the first epoch's seconds show.
        was_traced = durations[0] > max((finer[0][0] + 1) * finer[0][1], *durations[1:]) + NS_PER["s"]
        durations = [durations[0] if was_traced and not at else n * step for at, (n, step) in enumerate(finer)]
        resolution = round(tick)
    is_one_call = epochs[0].number is None and epochs[0].steps == 1
    run = Run.at(column_of(epoch.line for epoch in epochs), "iteration" if is_one_call else "epoch")
    run.epoch, run.duration_ns = column_of(epoch.number for epoch in epochs), column_of(durations)
    run.meta["resolution_ns"] = resolution
    return run
