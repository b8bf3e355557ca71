"""Thins out series that give an iteration more than once: a bar that is redrawn, or ranks that all print."""

import re
from collections import Counter
from dataclasses import replace
from statistics import mode

import numpy as np

from traceq.model.columns import NONE, Mask
from traceq.read.lines import changes, latest

from .._units import NS_PER
from .metrics import Kind
from .series import Series, floats_of, without_iterations

_FEWEST_BARS = 3
_FEWEST_TURNS = 6
_MUCH_FASTER = 2
_PLAIN = re.compile(r"\d{1,12}(?:\.\d{1,20})?")
_MUCH_SHORTER = 1.5  # epochs differ a little where batches are formed by length


def without_repeats(series: Series) -> Series:
    return _without_redrawings(series) if series.first.template.is_bar else _without_echoes(series)


def _without_redrawings(series: Series) -> Series:
    """Of many finished bars, the last state of each, which is its mean. Of a few, each new state."""
    iteration, total = series.iteration, series.total
    begins = changes(series.epoch, total)
    is_same = ~changes(iteration)
    begins[1:] |= ~is_same[1:] & (np.diff(iteration.clip(0)) <= 0)
    # A bar that is full from the start is not redrawn.
    begins |= is_same & (iteration[latest(begins)] == total)
    starts = np.flatnonzero(begins)
    ends = np.r_[starts[1:], len(series)]
    if len(starts) >= _FEWEST_BARS:
        return without_iterations(_of_training(series[ends - 1]))
    # A bar of another length is some other loop's.
    return series[(total == total[starts[np.argmax(ends - starts)]]) & (begins | ~is_same)]


def _of_training(bars: Series) -> Series:
    """Untitled bars of training and evaluation take turns. Training has the longer one, and an epoch's first."""
    is_long = (bars.total <= 0) | (_MUCH_SHORTER * bars.total >= bars.total.max())
    if changes(is_long)[1:].sum() >= _FEWEST_BARS:
        bars = bars[is_long]
    # A loop's bars have about one length. A notebook has many loops.
    if (usual := mode(bars.total.data)) != NONE:
        bars = bars[(bars.total <= 0) | ((usual / _MUCH_SHORTER <= bars.total) & (bars.total <= usual * _MUCH_SHORTER))]
    begins = changes(bars.records.epoch_above[bars.rows])
    return bars[begins] if (bars.epoch == NONE).all() and _are_sets(begins) else _slower_of_two(bars)


def _without_echoes(series: Series) -> Series:
    """Where every rank prints each iteration and none says which it is, the first to print."""
    if series.iteration[0] == NONE:
        takes_turns = len(series.templates) == 2 and changes(series.each(lambda slot: id(slot.template))).all()
        return _slower_of_two(series) if takes_turns else series
    epoch = np.where(series.epoch == NONE, series.records.epoch_above[series.rows], series.epoch)
    begins = changes(epoch, series.iteration)
    return replace(series[begins], echoes=len(series) - int(begins.sum())) if _are_sets(begins) else series


def _slower_of_two(series: Series) -> Series:
    """Where every other reading is several times as fast, it is an evaluation's."""
    if len(series) < _FEWEST_TURNS or not series.texts.shapes.matches(_PLAIN.fullmatch).all():
        return series
    if not ((values := floats_of(series)) > 0).all():
        return series
    times = np.where(series.each(lambda slot: slot.metric.kind is Kind.DURATION), values, 1 / values)
    times *= series.each(lambda slot: NS_PER.get(slot.metric.unit or "", NS_PER["s"]))
    for slow in (0, 1):
        if times[slow::2].min() > _MUCH_FASTER * np.median(times[1 - slow :: 2]):
            return series[slow::2]
    return series


def _are_sets(begins: Mask) -> bool:
    """Whether most of the groups that begin there have the same size, above one."""
    sizes = np.diff(np.flatnonzero(begins), append=len(begins))
    [(size, count)] = Counter(sizes.data).most_common(1)
    return size > 1 and count > 1 and 2 * count >= len(sizes)
