"""Collects a text's times and throughputs into series: the same label on the same kind of line."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from traceq.model.columns import NONE, Ints, Mask, Text, group, take
from traceq.read.lines import Lines, changes, latest, rows_by

from .._margins import RANK
from .columns import with_labels
from .numbers import NUMBER, count
from .series import Records, Series, Slot, Spans
from .templates import Template, templates_of
from .vocabulary import PATTERNS, evaluating, rewritten

_LONGEST_LINE = 50_000  # longer ones are data, not a paste that lost its line ends


@dataclass
class Log:
    """What one process printed."""

    records: Records
    stamps: Ints  # its records that stand under a timestamp, but for those of a validation
    series: list[Series]

    def stamped(self, unit: str) -> tuple[Ints, Ints]:
        """Each such line that has a new `iteration` or `epoch`, and its number."""
        lines, iteration = self.records.line[self.stamps], self.records.iteration[self.stamps]
        numbers = np.where(iteration == NONE, self.records.epoch[self.stamps], NONE) if unit == "epoch" else iteration
        lines, numbers = lines[numbers != NONE], numbers[numbers != NONE]
        return lines[changes(numbers)], numbers[changes(numbers)]


def overlong_lines(lines: Lines) -> Ints:
    """The numbers of the lines that might hold readings, but are too long to be read."""
    return 1 + np.flatnonzero(lines.shapes.matches(lambda line: len(line) > _LONGEST_LINE and _has_hint(line)))


def _has_hint(line: str) -> object:
    return PATTERNS["hint"].search(line.lower())


def logs_in(lines: Lines) -> dict[int | None, Log]:
    texts = with_labels(lines)
    is_read = texts.shapes.matches(lambda line: len(line) <= _LONGEST_LINE and _has_hint(line) and NUMBER.search(line))
    if not len(read := np.flatnonzero(is_read)):
        return {}
    texts, ranks = texts[read].cut(0).rewritten(rewritten), _ranks(lines[read])
    layouts, counts, kinds = _layouts(texts, evaluating(lines)[read])
    at, layout = _expanded(counts, kinds)
    texts, read, owners = texts[at], read[at], ranks.codes[at]

    def counter(position_in: Callable[[Template], int | None]) -> Ints:
        start, stop = np.array([*(spans[position_in(template)] for template, spans in layouts), (0, 0)], np.int32).T
        return texts.cut(start[layout], stop[layout]).integers(count) if stop.any() else np.full(len(at), NONE, np.int8)

    iteration, epoch = counter(lambda template: template.iteration), counter(lambda template: template.epoch)
    epoch_above = _above(epoch, epoch != NONE, owners)
    iteration_above = _above(iteration, (epoch != NONE) | (iteration != NONE), owners)
    slots = [Slot(at, metric, name, *each) for each in layouts for at, metric, name in each[0].series]
    records = Records(lines, slots, texts, read, iteration, epoch, epoch_above, iteration_above)

    is_stamped = ~np.array([template.is_validation for template, _ in layouts], bool)[layout]
    is_stamped &= lines.margins.shapes.matches(lambda margin: ":" in margin)[read] if lines.margins else False
    logs = {owners[rows[0]]: Log(records, rows[is_stamped[rows]], []) for rows in rows_by(owners)}
    record, slot = _expanded([len(template.series) for template, _ in layouts], layout)
    for own in rows_by(group(owners[record], Text.lookup((each.series for each in slots), slot).codes)[0]):
        rows = record[own]
        logs[owners[rows[0]]].series.append(Series(records, rows, slot[own], iteration[rows], epoch[rows]))
    return {int(rank) if (rank := ranks.values[owner]) else None: log for owner, log in logs.items()}


def _ranks(lines: Lines) -> Text:
    """In the order in which they appear, and empty where none signs."""
    if lines.margins:
        signs = lines.margins.found(RANK.search, None).distinct()
        ranks = signs.map(lambda rank: rank and str(int(rank)))
        # Where a single rank signs some lines, the others are its too.
        if len(ranks.values) != 2 or "" not in ranks.values:
            return ranks
    return Text.repeat("", len(lines))


def _layouts(texts: Lines, in_evaluation: Mask) -> tuple[list[tuple[Template, Spans]], list[int], Ints]:
    """The templates of each kind of line with the places of their numbers, how many each has, and each line's kind."""
    kinds, examples = group(texts.kinds(_digits_in_words)[0], in_evaluation.view(np.int8))
    layouts, counts, known = [], [], cache(templates_of)
    for text, is_evaluation in zip(texts[examples], in_evaluation[examples].tolist(), strict=True):
        templates = known(tuple(NUMBER.split(text)[::2]), is_evaluation)
        spans: Spans = {None: (0, 0)}
        spans |= enumerate(number.span(1) for number in NUMBER.finditer(text))
        layouts += [(template, spans) for template in templates]
        counts.append(len(templates))
    return layouts, counts, kinds


def _digits_in_words(shape: bytes) -> list[int]:
    """Lines of one shape can have other words, such as `conv1` and `conv2`."""
    words = NUMBER.sub(lambda number: " " * len(number[0].encode()), shape.decode()).encode()
    return [digit.start() for digit in re.finditer(b"0", words)]


def _expanded(counts: list[int], kinds: Ints) -> tuple[Ints, Ints]:
    """Each kind has so many items of one list. For each item of each row: the row, and the place in that list."""
    sizes = np.array(counts, np.int32)
    rows = np.repeat(np.arange(len(kinds), dtype=np.int32), sizes[kinds])
    shifts = sizes.cumsum(dtype=np.int32)[kinds] - sizes[kinds].cumsum(dtype=np.int32)
    return rows, np.arange(len(rows), dtype=np.int32) + shifts[rows]


def _above(numbers: Ints, announces: Mask, owners: Ints) -> Ints:
    """For each record, the number of the last one before it that announces something for the same rank."""
    above = np.empty_like(numbers)
    for rows in rows_by(owners):
        above[rows] = take(numbers[rows], np.r_[NONE, latest(announces[rows])[:-1]])
    return above
