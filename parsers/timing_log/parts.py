"""Tells the time of a whole step from the times of its parts, which a log prints beside it or in its place."""

from functools import lru_cache
from statistics import median

import numpy as np

from traceq.model.columns import Ints

from .metrics import Kind, Priority
from .series import SAMPLED, Series, durations_of
from .vocabulary import says

PHASES = ("forward", "backward", "optimizer")
ROUNDING = 1.02  # by this factor a part may seem longer than its whole
_UNTIMED = 1.1  # and by this one a whole exceeds the sum of its parts, when little is left untimed
_NEAR = 8  # lines between the readings of one step
_FAR = 30  # where a list of timers follows it


def usual_time(series: Series) -> float:
    return float(median(durations_of(series[:: len(series) // SAMPLED + 1]).clip(0).tolist()))


def beside(steps: Series, other: Series) -> tuple[Ints, Series]:
    """Positions of steps, and the other's readings: on their lines, or else in the same order on their own."""
    ends, lines, in_order = steps.line[[0, -1]], other.line, (np.arange(0), other[:0])
    for reach in (0, 3, _NEAR, _FAR):
        near = other[lines.searchsorted(ends[0] - reach) : lines.searchsorted(ends[1] + reach, "right")]
        if len(near) == len(steps):
            in_order = np.arange(len(steps)), near
            if np.array_equal(near.line[[0, -1]], ends):
                return in_order
            break
    found = np.flatnonzero(np.isin(steps.rows, near.rows))
    return (
        (found, near[near.rows.searchsorted(steps.rows[found], "right") - 1])
        if 2 * len(found) > len(steps)
        else in_order
    )


def is_named_part(series: Series) -> bool:
    return says(series.first.metric.key, "part")


def parts_beside(steps: Series, times: list[Series]) -> list[Series]:
    """What else is timed once for each of these readings. Of `bwd` and `bwd_inner`, the longer holds the other."""
    own = steps.first
    alike = (
        other
        for other in times
        if other.first.metric.kind is Kind.DURATION
        and (other.first.metric.priority is Priority.AVERAGE) == (own.metric.priority is Priority.AVERAGE)
        and other.first.template.is_validation == own.template.is_validation
        and other.first.metric.key not in ("", own.metric.key)
        and len(found := beside(steps, other)[1]) == len(steps)
        and (is_named_part(other) or abs(found.first.line - own.line) <= _NEAR)
    )
    by_subject = {_subject(other): other for other in sorted(alike, key=usual_time)}
    return sorted(by_subject.values(), key=lambda other: other.first.line)


def is_part(series: Series, others: list[Series]) -> bool:
    """Beside a pass, a time is the whole step's if it is called that and is no shorter, or if the rest add up to it."""
    if is_named_part(series) or not (passes := list(filter(is_named_part, others))):
        return is_named_part(series)
    time = usual_time(series)
    if says(series.first.metric.key, "whole"):
        return ROUNDING * time < max(map(usual_time, passes))
    return len(others) < 2 or not 1 / ROUNDING <= time / (sum(map(usual_time, others)) or 1) <= _UNTIMED


def addends(steps: Series, others: list[Series]) -> list[Series]:
    """The parts that make up a step, where the log does not time it as a whole."""
    by_subject = {_subject(one): one for one in sorted([steps, *others], key=usual_time)}
    return [one for one in (steps, *others) if by_subject[_subject(one)] is one]


@lru_cache(maxsize=256)
def phase_of(key: str) -> str | None:
    phases = [phase for phase in PHASES if says(key, phase)]
    return phases[0] if len(phases) == 1 else None


def _subject(series: Series) -> str:
    key = series.first.metric.key
    return next((phase for phase in PHASES if says(key, phase)), key)
