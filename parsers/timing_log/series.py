"""A series of readings, as columns, and their values. NONE stands for a number that a line does not give."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from traceq.model.columns import NONE, Ints, Mask, group
from traceq.parsing import FormatError
from traceq.read.lines import Lines
from traceq.read.paste.numbers import decimal_mark_of, plain_forms

from .._units import NS_PER
from . import numbers
from .metrics import Kind, Metric
from .numbers import count, rises
from .templates import Template

LONGEST_NS = 10**17  # beyond three years it is a date
SAMPLED = 100  # readings
_FLOAT = re.compile(r"(?:0{1,18}|0{0,18}\.0{1,21})(?:[eE][-+]?00?)?")  # as a shape
_FLOAT_ERROR = 1e-15

Floats = npt.NDArray[np.float64]
Spans = dict[int | None, tuple[int, int]]  # of a line's numbers by their positions; that of None is empty


class Slot(NamedTuple):
    """Where lines of one shape have a reading."""

    position: int
    metric: Metric
    series: str
    template: Template
    spans: Spans


class Records(NamedTuple):
    """What a template reads: a line, or each part of one where a log has lost its line ends."""

    lines: Lines  # of the whole text
    slots: list[Slot]
    texts: Lines  # the record's line, with labels before its numbers
    line: Ints
    iteration: Ints
    epoch: Ints
    epoch_above: Ints  # as earlier lines announced it
    iteration_above: Ints


class Reading(NamedTuple):
    line: int
    source: str  # that line
    text: str  # the number
    metric: Metric
    template: Template


@dataclass(frozen=True, eq=False)
class Series:
    records: Records
    rows: Ints  # of `records`, in order
    slots: Ints
    iteration: Ints
    epoch: Ints
    echoes: int = 0  # further readings of the same iterations, which were left out

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, kept: slice | Ints | Mask) -> "Series":
        return Series(self.records, self.rows[kept], self.slots[kept], self.iteration[kept], self.epoch[kept])

    def at(self, position: int) -> Reading:
        records, row = self.records, self.rows[position]
        slot, line = records.slots[self.slots[position]], int(records.line[row])
        text = records.texts[row][slice(*slot.spans[slot.position])]
        return Reading(line, records.lines[line], text, slot.metric, slot.template)

    @cached_property
    def first(self) -> Reading:
        return self.at(0)

    @cached_property
    def sample(self) -> list[Reading]:
        return [self.at(position) for position in range(min(len(self), SAMPLED))]

    @cached_property
    def line(self) -> Ints:
        return self.records.line[self.rows]

    @cached_property
    def _kinds(self) -> tuple[Ints, list[Slot]]:
        kinds, examples = group(self.slots)
        return kinds, [self.records.slots[slot] for slot in self.slots[examples]]

    @property
    def templates(self) -> set[Template]:
        return {slot.template for slot in self._kinds[1]}

    def each(self, fact_of: Callable[[Slot], object]) -> npt.NDArray[Any]:
        kinds, slots = self._kinds
        return np.array([*map(fact_of, slots)])[kinds]

    def printed(self, position_in: Callable[[Slot], int | None]) -> Lines:
        """One number of each reading's line."""
        kinds, slots = self._kinds
        start, stop = np.array([slot.spans[position_in(slot)] for slot in slots], np.int32).T
        return self.records.texts[self.rows].cut(start[kinds], stop[kinds])

    @cached_property
    def texts(self) -> Lines:
        return self.printed(lambda slot: slot.position)

    @cached_property
    def total(self) -> Ints:
        return self.printed(lambda slot: slot.template.total).integers(count)


def without_iterations(series: Series) -> Series:
    return replace(series, iteration=np.full(len(series), NONE, np.int8))


def numbered(series: Series) -> Series:
    """Readings without numbers of their own take those of the lines above them, if that numbers them all."""
    records = series.records
    if len(series) > 1 and (series.iteration == series.iteration[0]).all():
        series = without_iterations(series)  # a batch size, or a bar's end
    if series.epoch[0] == NONE and records.epoch_above[series.rows[-1]] != NONE:
        series = replace(series, epoch=records.epoch_above[series.rows])
    unnumbered = (series.iteration == NONE).all() and not rises(series.epoch)
    if unnumbered and rises(above := records.iteration_above[series.rows]):
        return replace(series, iteration=above)
    return series


def advances(series: Series) -> Mask:
    """Whether each reading but the first is of a later epoch, or of a later iteration in the same."""
    epochs, iterations = np.diff(series.epoch.clip(0)), np.diff(series.iteration.clip(0))
    return np.where(epochs == 0, iterations, epochs) > 0


def counts_up(series: Series) -> bool:
    return 3 * int(advances(series).sum()) >= max(len(series) - 1, 1)


def floats_of(series: Series) -> Floats:
    """NaN where a number is spelled in a way of its own."""
    values, is_float = np.full(len(series), np.nan), series.texts.shapes.matches(_FLOAT.fullmatch)
    values[is_float] = series.texts[is_float].to_arrow().cast("float64").to_numpy()
    return values


def throughputs_of(series: Series) -> Floats:
    values = floats_of(series)
    values[np.isnan(values)] = _exactly(series, np.isnan(values), lambda _, number: float(number), np.nan)
    return np.where(values < 1e30, values, np.nan)


def durations_of(series: Series, unstated: str = "s") -> Ints:
    """`unstated` is the unit of the numbers that state none."""

    def duration(reading: Reading, number: Decimal) -> int:
        is_rate = reading.metric.kind is Kind.RATE
        if is_rate and not number:
            return NONE
        unit_ns = NS_PER["s" if numbers.is_clock(reading.text) else reading.metric.unit or unstated]
        time = unit_ns / number if is_rate else unit_ns * number
        return round(time) if time < 20 * LONGEST_NS else NONE

    values, units = floats_of(series), series.each(lambda slot: NS_PER[slot.metric.unit or unstated])
    with np.errstate(all="ignore"):
        times = np.where(series.each(lambda slot: slot.metric.kind is Kind.RATE), units / values, units * values)
        # A float will do unless its error could tip the rounding.
        is_unsure = ~(abs(times % 1 - 0.5) > times * _FLOAT_ERROR)
        durations: Ints = times.round().astype(np.int64)
    durations[is_unsure] = _exactly(series, is_unsure, duration, NONE)
    return durations


def _exactly(series: Series, where: Mask, convert: Callable[[Reading, Decimal], float], unread: float) -> Any:
    """From the decimal value of those readings, once for each that differs."""
    if not where.any():
        return unread
    some, mark = series[where], _decimal_mark(series)
    kinds, examples = group(some.texts.distinct().codes, some.slots)
    values = ((reading, numbers.value(reading.text, mark)) for reading in map(some.at, examples))
    return np.array([unread if number is None else convert(reading, number) for reading, number in values])[kinds]


def _decimal_mark(series: Series) -> str | None:
    """Whether `1,250` is over a thousand shows in the other numbers of its series, or else in its line."""
    if not series.texts.shapes.matches(lambda shape: "," in shape).any():
        return None
    texts = series.texts.distinct()
    if settled := [forms for forms in map(plain_forms, texts.values) if len(forms) < 2]:
        return "," if any("," in forms for forms in settled) else "."
    if mark := decimal_mark_of((unsure := series.first).source):
        return mark
    raise FormatError(
        f"In line {unsure.line + 1}, the comma in {unsure.text} could be a decimal comma or a thousands separator",
        f"Write such numbers as {unsure.text.replace(',', '.')} or as {unsure.text.replace(',', '')}",
    )
