"""Offers a source to the parsers, and collects the traces that they find in it."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import duckdb
import numpy as np

from traceq.model import validation
from traceq.model.errors import ForeignFormatError, FormatError, TraceError, UnknownFormatError
from traceq.model.parsed import ParsedTrace
from traceq.read import registry, sniffing
from traceq.read.lines import Lines
from traceq.read.parser import FileParser, ShapeParser, TextParser
from traceq.read.paste import clean_lines
from traceq.read.sources.source import Source
from traceq.runtime import limits

_NOT_A_PARSERS_FAULT = (FormatError, TraceError, MemoryError, duckdb.InterruptException, duckdb.OutOfMemoryException)


class ParserError(Exception):
    """A parser failed, or returned what cannot be. It is no FormatError, because the file may be sound."""

    def __init__(self, parser: FileParser | TextParser, fault: str) -> None:
        way_out = "Check the file for damage; if it is sound, report this to the parser's author."
        super().__init__(f"The parser {parser.format or 'of foreign formats'} {fault}. {way_out}")


def parse_source(source: Source, format: str | None = None, is_given: bool = True) -> list[ParsedTrace]:
    """Unless it `is_given` by name, a large text that looks like a data set is judged by its two ends."""
    if source.repeats:
        raise UnknownFormatError(f"It is another form of {source.repeats}, which was read", "Give it alone to read it")
    if not source.head:
        raise UnknownFormatError("It is empty", "Check that the profiler finished writing it")
    offered = [parser for parser in registry.parsers() if format in (None, parser.format)]
    file_parsers = [parser for parser in offered if isinstance(parser, FileParser)]
    text_parsers = [parser for parser in offered if isinstance(parser, TextParser)]
    chosen = next((parser for parser in file_parsers if _recognises(parser, source)), None)
    if chosen is None and format and not text_parsers:
        chosen = file_parsers[-1]
    if chosen is not None:
        traces = _parse_file(source, chosen)
    elif sniffing.is_binary(source.head):
        traces = []
    elif not is_given and _is_data_set(source, text_parsers):
        raise ForeignFormatError(
            "It looks like a data set, and has no profiler output at either end", "Give it by name to have it all read"
        )
    else:
        traces = _read_text(source, text_parsers)
    traces = [trace for trace in traces if trace.events.num_rows]
    if traces:
        source.is_read = True
        return traces
    if chosen is not None:
        raise FormatError("It holds no events", "Check that the profiler ran while the work did")
    if format:
        raise UnknownFormatError(f"It holds no {format} output", "Leave out --as to have the format recognised")
    raise UnknownFormatError(
        "It holds no profiler output that traceq knows",
        "Give a trace file, a profiler's table as text, or a log with one time per iteration "
        "(`traceq --help` lists the formats)",
    )


@contextmanager
def _blaming(parser: FileParser | TextParser) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        is_outside = isinstance(error.__cause__ or error.__context__, KeyboardInterrupt) or getattr(
            error, "errno", None
        )
        if isinstance(error, _NOT_A_PARSERS_FAULT) or is_outside or sys.flags.dev_mode:
            raise
        raise ParserError(
            parser, f"failed on it ({type(error).__name__}: {' '.join(str(error).split())[:200]})"
        ) from error


def _recognises(parser: FileParser, source: Source) -> bool:
    with _blaming(parser):
        return parser.recognises(source)


def _is_plug_in(parser: FileParser | TextParser) -> bool:
    return not getattr(getattr(parser.parse, "func", parser.parse), "__module__", "").startswith("traceq.parsers.")


def _parsed(parser: FileParser | TextParser, given: Any) -> list[ParsedTrace]:
    if isinstance(given, Lines) and not isinstance(parser, ShapeParser):
        given = given.as_list
    with _blaming(parser):
        result = parser.parse(given)
        traces = list(result) if isinstance(result, Iterable) else [] if result is None else None
    if traces is None:
        raise ParserError(parser, f"returned a {type(result).__name__}, not a list of ParsedTrace")
    for trace in traces:
        if fault := validation.fault_in_parsed(trace) or (
            _is_plug_in(parser) and validation.fault_in_args(trace.events)
        ):
            raise ParserError(parser, f"returned an invalid trace: {fault}")
    return traces


def _parse_file(source: Source, parser: FileParser) -> list[ParsedTrace]:
    try:
        return _parsed(parser, source)
    except FormatError as refusal:
        # A parser without a format only names files that traceq does not read.
        raise (ForeignFormatError(*refusal.args) if parser.format is None else refusal) from None


def _is_data_set(source: Source, parsers: list[TextParser]) -> bool:
    if not (source.is_large and all(map(sniffing.is_like_data, ends := sniffing.ends_of(source)))):
        return False
    try:
        return not any(_parse_text(clean_lines(end), parsers) for end in ends)
    except FormatError:
        return False


def _read_text(source: Source, parsers: list[TextParser]) -> list[ParsedTrace]:
    too_long: list[FormatError] = []
    lines = clean_lines(source.read(), lambda: too_long.append(limits.LINE_LENGTH.error()))
    traces = []
    if excerpt := sniffing.excerpt_of(lines):
        with suppress(FormatError):
            traces = _parse_text(lines, [parser for parser in parsers if _may_read(parser, excerpt)])
    # An excerpt only spares work: no text is refused on its word.
    traces = traces or _parse_text(lines, parsers)
    if too_long and not traces:
        cause, way_out = too_long[0].args
        raise UnknownFormatError(f"{cause}, and no profiler output in the rest", way_out)
    source.remarks += [f"{error.args[0]}, which was left out. {error.args[1]}." for error in too_long]
    return traces


def _may_read(parser: TextParser, excerpt: Lines) -> bool:
    try:
        return isinstance(parser, ShapeParser) or _is_plug_in(parser) or bool(_parsed(parser, excerpt))
    except FormatError:
        return True


def _left_by(traces: list[ParsedTrace], lines: Lines) -> Lines:
    taken = [index for trace in traces for index in trace.lines]
    return lines.blanked(np.isin(np.arange(len(lines)), taken)) if taken else lines


def _refuses(parser: TextParser, lines: Lines) -> bool:
    try:
        _parsed(parser, lines)
    except FormatError:
        return True
    return False


def _parse_text(lines: Lines, parsers: list[TextParser]) -> list[ParsedTrace]:
    traces: list[ParsedTrace] = []
    refusals: dict[TextParser, FormatError] = {}
    blanked = 0
    for parser in sorted(parsers, key=lambda parser: parser.loose):
        if parser.loose:
            lines = _left_by(traces[blanked:], lines)
            blanked = len(traces)
        try:
            traces.extend(_parsed(parser, lines))
        except FormatError as refusal:
            refusals[parser] = refusal
        limits.TRACES_IN_TEXT.check(len(traces))
    if refusals and not traces:
        raise next(iter(refusals.values()))
    # What one parser refused, a later one may have read.
    unread = [refusal for parser, refusal in refusals.items() if _refuses(parser, _left_by(traces, lines))]
    for trace in traces:
        trace.warnings.extend(f"Another part of the text was not read: {refusal}" for refusal in unread)
    return sorted(traces, key=lambda trace: trace.lines[0] if trace.lines else 0)
