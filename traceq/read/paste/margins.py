"""What stands before the text of a line: quotation and comment marks, line numbers, ranks, times and loggers."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from traceq.model.columns import NONE, Ints, Mask, Text, group
from traceq.read.lines import Lines, changes, count_in_stretch, latest

_QUOTE = re.compile(r" {0,4}>(?: {0,2}>){0,20}")
_COMMENT = re.compile(r" {0,16}(?:#|//|[*+-](?= |$))")
_NUMBER = re.compile(r" {0,9}(\d{1,9})(?=[ \t|│]|[:.](?!\d)|:\d{3}|$)")
_NUMBER_END = re.compile(r"\t|[:.]| {0,3}[|│]")
_FIGURE = re.compile(r"[\s:|]*(?:-|N/A|[-+]?[\d.,]+(?:e[-+]?\d+)?[%a-zA-Z/]{0,4})(?:\s|$)")
_SHORTEST_RUN = 3

_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,:]\d{1,9})?(?: ?(?:Z|UTC|[AP]M|[+-]\d\d:?\d\d)\b)?"
_DATE = r"(?:\d{1,4}[-/.]\d\d?(?:[-/.]\d{1,4})?|[A-Z][a-z]{2} [ \d]\d)"
_TIME = rf"(?:{_DATE}[ T_-])?{_CLOCK}"
_LEVEL = r"(?:INFO|DEBUG|WARNING|WARN|ERROR|CRITICAL)\b"
_NAME = r"[A-Za-z_][\w./-]{0,80}+"
_PLACE = rf"{_NAME}(?::[\w<>]{{1,60}})?:\d{{1,6}}(?::[\w<>]{{1,60}})?"
_WRITER = (
    r"\[(?i:rank|default|worker|node)[ _:=]{0,2}\d{1,6}(?:/\d{1,6})?\]|\[\d{1,6},\d{1,6}\]<std(?:out|err)>"
    r"|\([\w .=-]{0,80}?pid=\d{1,9}[\w ,.=]{0,40}\)"
)
_FIELD = "|".join(
    (
        rf"{_TIME}(?=[ \t:|\[]|$)(?: [\w.-]{{1,60}} [\w.-]{{1,60}}\[\d{{1,9}}\](?=:))?",
        rf"[A-Z][a-z]{{2}} {_TIME} \d{{4}}(?=\[)",
        _WRITER,
        rf"\[(?:{_TIME}|{_LEVEL}|info\b|[IWE]\d{{3,4}} )[^\[\]]{{0,120}}\]",
        rf"\[{_PLACE}\]|\[{_NAME}\](?= ?\[?(?:{_LEVEL}|{_TIME}))",
        rf"{_LEVEL}(?::{_NAME}(?=:(?!:))| - {_NAME}(?= - )| {{1,5}}[|│] {_NAME}(?= [|│] ))?",
        rf"(?:[IWEF]\d{{4}} {_CLOCK} {{1,9}}\d{{1,20}} |[IWEF] ){_PLACE}\]",
    )
)
# A logger's name looks like any word, so it counts only after another field.
_LATER_FIELD = rf"{_FIELD}|{_NAME}(?=(?: - | [|│] |[ :]){_LEVEL})|{_PLACE}(?:\]|(?= - | [|│] |: ))"
_LOG_PREFIX = re.compile(
    rf" {{0,8}}(?:{_FIELD})(?:(?: {{0,5}}([|│]) | - |: ?| {{0,5}})(?:{_LATER_FIELD})){{0,8}}"
    r"(?(1)(?: {1,5}[|│](?= |$))?)(?: -(?= |$)| >>(?= )|:(?!:))?"
)
# `0:` from srun, `[0]` from mpiexec, `node-1:` from pdsh and `trainer-1 |` from Compose.
_LABEL = re.compile(r" {0,3}\d{1,4}:(?= |$)|\[\d{1,4}\](?= |$)|(?=[\w.-]{0,40}\d)[\w.-]{3,40}(?::| {1,20}\|)(?= |$)")
_WRITER_IN_MARGIN = re.compile(_WRITER)
_LONGEST_INTERRUPTION = 2


def split(whole: Lines) -> Lines:
    """The lines with their margins set apart. Each writer's lines are brought together."""
    lines = _without(whole, _widths(_QUOTE, whole))
    lines = _without(lines, _line_numbers(lines))
    lines = _without(lines, _comment_marks(lines))
    labels = _labels(lines)
    writers = lines.cut(0, labels) if labels.any() else None
    lines = _without(lines, labels)
    if (prefixes := _widths(_LOG_PREFIX, lines)).any():
        writers = writers or lines.cut(0, prefixes).found(_WRITER_IN_MARGIN.search)
        lines = _without(lines, prefixes)
    if lines is whole:
        return lines
    lines = _without(lines, _widths(_QUOTE, lines))
    lines = replace(lines, margins=whole.cut(0, whole.shapes.numbers(len) - lines.shapes.numbers(len)))
    if not writers or len(set((names := writers.distinct()).values) - {""}) < 2:
        return lines
    order = _by_writer(names)
    return lines[order].blanked(order == NONE)


def _widths(pattern: re.Pattern[str], lines: Lines) -> Ints:
    return lines.shapes.numbers(lambda shape: found.end() if (found := pattern.match(shape)) else 0)


def _without(lines: Lines, widths: Ints) -> Lines:
    """What follows a prefix belongs to it only if every line of the run has it; otherwise columns would shift."""
    if not widths.any():
        return lines
    rests, begins = lines.cut(widths).shapes, changes(widths > 0)

    def all_have(gap: Callable[[str], bool]) -> Mask:
        return np.equal(count_in_stretch(begins, ~rests.matches(lambda rest: not rest or gap(rest))), 0)

    is_spaced = all_have(lambda rest: rest[0] == " ") | all_have(lambda rest: rest[0] == "\t")
    is_barred = all_have(lambda rest: not rest.strip(" |") or (rest[:3] == " | " and rest.rstrip()[-1] != "|"))
    ends_in_digit = lines.cut(widths - 1, widths).shapes.matches(str.isdigit)[latest(begins)]
    return lines.cut(widths + (widths > 0) * np.where(is_barred & ends_in_digit, len(" | "), is_spaced))


def _comment_marks(lines: Lines) -> Ints:
    """A heading or two that start with `#` are the producer's own."""
    if not (widths := _widths(_COMMENT, lines)).any():
        return widths
    is_marked = widths > 0
    is_spaced = is_marked & lines.cut(widths, widths + 1).shapes.is_in("", " ", "\t")
    begins = changes(is_marked | lines.shapes.is_in(""))
    marked, spaced, sizes = (count_in_stretch(begins, marks) for marks in (is_marked, is_spaced, True))
    return np.where(((marked < _SHORTEST_RUN) & (sizes < len(lines))) | (2 * spaced < marked), 0, widths)


def _line_numbers(lines: Lines) -> Ints:
    """Numbers that count up by one. Where only figures follow them they are a table's first column."""
    if not (widths := _widths(_NUMBER, lines)).any():
        return widths
    begins = changes(widths > 0, lines.found(_NUMBER.match, 1).integers() - np.arange(len(lines)))
    rests = lines.cut(widths).shapes
    has_words = count_in_stretch(begins, rests.matches(lambda rest: rest.strip() and not _FIGURE.match(rest))) > 0
    is_numbered = (widths > 0) & (count_in_stretch(begins) >= _SHORTEST_RUN) & has_words
    # What ends the number belongs to it if that is the same in each line.
    ends = rests.map(lambda rest: found[0] if (found := _NUMBER_END.match(rest)) else "")
    is_filled = rests.matches(bool)
    stretches, is_other = begins.cumsum()[is_filled], np.zeros_like(begins)
    is_other[is_filled] = changes(ends.codes[is_filled]) & ~changes(stretches)
    return np.where(is_numbered, widths + ends.numbers(len) * (count_in_stretch(begins, is_other) == 0), 0)


def _labels(lines: Lines) -> Ints:
    """Labels that are known only by standing, again and again, before nearly every line."""
    if not (widths := _widths(_LABEL, lines)).any():
        return widths
    labels, begins = lines.cut(0, widths).distinct().codes, changes(widths > 0)
    rare = count_in_stretch(begins, np.bincount(labels)[labels] < _SHORTEST_RUN)
    kept = np.where((count_in_stretch(begins) >= _SHORTEST_RUN) & (rare == 0), widths, 0)
    return kept if 2 * np.count_nonzero(kept) > lines.shapes.matches(bool).sum() else np.zeros_like(kept)


def _by_writer(writers: Text) -> Ints:
    """The order of lines that undoes interleaving. NONE stands for a blank line between two writers."""
    is_signed = writers.matches(bool)
    signed = np.flatnonzero(is_signed)
    begins = np.zeros_like(is_signed)
    begins[signed] = np.diff(signed, prepend=-np.inf) > _LONGEST_INTERRUPTION + 1
    blocks = begins.cumsum()
    # In a block, the writers come as they first appear, and then what nobody signed.
    turns = np.where(is_signed, group(blocks, writers.codes)[0], len(blocks))
    order = np.lexsort((turns, blocks))
    between = changes(turns[order]) & is_signed[order] & ~begins[order]
    return np.insert(order, np.flatnonzero(between), NONE)
