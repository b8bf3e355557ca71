"""Logs that name their columns once, in a header: CSV files, Markdown tables and aligned reports."""

import re
from functools import lru_cache

import numpy as np

from traceq.model.columns import NONE, Text, group
from traceq.read.lines import DIGIT, Lines, changes, latest

from .metrics import Kind, Priority, metric_of, words_of
from .vocabulary import says

_SEPARATORS = tuple(map(re.compile, (r"(?:(?<!\s)\s*)?[\t,;|]\s*", r"(?:(?<!\s)\s*)?[\t;|]\s*", r"\s\s+", r"\s+")))
_FIGURE = re.compile(r"-?[\d.][\d.,:/eE+-]{0,30} ?[a-z%]{0,3}|(?i:nan|none|n/a)|-?")
_STARTS_WITH_FIGURE = re.compile(r'[\s|"]{0,40}\d')
_LONGEST_HEADER = 500


def with_labels(lines: Lines) -> Lines:
    """The lines, with each row under a header rewritten as `heading: cell | heading: cell`."""
    if not (is_row := lines.shapes.matches(_STARTS_WITH_FIGURE.match)).any():
        return lines
    above = latest(~is_row & lines.shapes.matches(lambda line: line.strip(" -=+|")))
    is_row &= above != NONE
    begins = changes(above[is_row])
    heads, firsts, table = lines[above[is_row][begins]], lines[is_row][begins], begins.cumsum() - 1
    kinds, examples = group(heads.shapes.codes, firsts.shapes.codes)
    is_header = np.array([*map(bool, map(_header, heads[examples], firsts[examples]))], bool)[kinds]
    if not is_header.any():
        return lines
    is_row[is_row] = is_header[table]
    table = table[is_header[table]]
    kinds, examples = group(heads.distinct().codes[table], firsts.shapes.codes[table], lines.shapes.codes[is_row])
    shapes = (lines.shapes.values[code] for code in lines.shapes.codes[is_row][examples])
    forms = map(_labelled, heads[table[examples]], firsts[table[examples]], shapes)
    return lines.recast(is_row, Text.lookup(forms, kinds))


def _labelled(head: str, first_row: str, shape: str) -> str:
    header, form = _header(head, first_row), shape.replace("0", DIGIT)
    cells = _cells(header[0], form) if header and len(form) < 4 * _LONGEST_HEADER else []
    if not header or len(cells) != len(header[1]):
        return form
    return " | ".join(f"{heading}: {cell}" for heading, cell in zip(header[1], cells, strict=True))


def _cells(separator: re.Pattern[str], line: str) -> list[str]:
    return [cell.strip('"') for cell in separator.split(line.strip(" |"))]


@lru_cache(maxsize=256)
def _header(line: str, first_row: str) -> tuple[re.Pattern[str], list[str]] | None:
    if max(len(line), len(first_row)) > _LONGEST_HEADER or re.search(r"(?<![\w@-])\d", line):
        return None
    for separator in _SEPARATORS:
        headings, cells = _cells(separator, line), _cells(separator, first_row)
        if len(headings) != len(cells) or not all(_FIGURE.fullmatch(cell) for cell in cells):
            continue
        counted = any(says(words_of(heading), "iteration", "epoch") for heading in headings)
        metrics = {(metric.kind, metric.priority) for metric in map(metric_of, headings) if metric}
        # Many a table has a column of times. A log has a counter as well, or says that they are a step's.
        if metrics and (counted or len(headings) == 1 or (Kind.DURATION, Priority.PER_STEP) in metrics):
            return separator, [heading.rstrip(":") for heading in headings]
    return None
