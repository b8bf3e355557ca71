"""The kinds of parser."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from traceq.model.parsed import ParsedTrace
from traceq.read.sources.source import Source


@dataclass(frozen=True)
class FileParser:
    """Reads a format that fills a whole file."""

    format: str | None  # what `--as` calls it
    recognises: Callable[[Source], bool]
    parse: Callable[[Source], Sequence[ParsedTrace]]


@dataclass(frozen=True)
class TextParser:
    """Reads a format that people paste, among prose and other output.

    `parse` gets the lines with the damage of pasting undone, and returns nothing when its format is not there.
    """

    format: str
    parse: Callable[[Sequence[str]], Sequence[ParsedTrace]]
    loose: bool = False  # its patterns are broad, so it runs last, with the lines that others read blanked


class ShapeParser(TextParser):
    """Works once for each shape of line, so it gets `Lines`, and all of them."""
