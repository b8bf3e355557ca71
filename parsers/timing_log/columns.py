"""Logs that name their columns once, in a header: CSV files, Markdown tables and aligned reports."""

import re

import numpy as np

from traceq.model.columns import NONE, group
from traceq.read.lines import Lines, changes, latest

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
    rows = np.flatnonzero(is_row & (above != NONE))
    above, begins = above[rows], changes(above[rows])
    heads, firsts = above[begins], rows[begins]
    kinds, examples = group(lines.shapes.codes[heads], lines.shapes.codes[firsts])
    is_header = np.array([bool(_header(lines[heads[at]], lines[firsts[at]])) for at in examples], bool)[kinds]
    in_table = is_header[begins.cumsum() - 1]
    rows, labelled, header = rows[in_table], [], None
    for line, head, is_first in zip(lines[rows], above[in_table].data, begins[in_table].data, strict=True):
        header = _header(lines[head], line) if is_first else header
        cells = _cells(header[0], line) if header and len(line) < 4 * _LONGEST_HEADER else []
        if header and len(cells) == len(header[1]):
            line = " | ".join(f"{heading}: {cell}" for heading, cell in zip(header[1], cells, strict=True))
        labelled.append(line)
    return lines.replaced(rows, labelled)


def _cells(separator: re.Pattern[str], line: str) -> list[str]:
    return [cell.strip('"') for cell in separator.split(line.strip(" |"))]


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
