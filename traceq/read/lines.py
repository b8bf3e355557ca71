"""The lines of a text as columns, so that Python touches each shape of line once.

A line's shape is the line with every digit 0. A pattern that takes all digits alike finds the same in both, at the same
places, and a log of millions of lines has a few hundred shapes.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import overload

import numpy as np
import pyarrow as pa

from traceq.model.columns import NONE, Ints, Mask, Text, group, to_ints
from traceq.runtime import limits

END = 2**31 - 1  # of any line

_TO_SHAPE = bytes.maketrans(b"123456789\r", b"000000000\n")
_BATCH_LINES = 1 << 15


class Line(str):
    """A line that lost a prefix. A parser that wants the time or the rank in that prefix finds it in `margin`."""

    __slots__ = ("margin",)
    margin: str


@dataclass(frozen=True, eq=False)
class Lines(Sequence[str]):
    content: bytearray  # UTF-8; shared by all that is made from these lines, and only ever added to
    starts: Ints
    shapes: Text
    margins: "Lines | None" = None

    @classmethod
    def of(cls, lines: Iterable[str]) -> "Lines":
        return lines if isinstance(lines, Lines) else cls.split(bytearray("\n".join(lines), "utf-8"))

    @classmethod
    def split(cls, content: bytearray) -> "Lines":
        """At each line feed and each carriage return."""
        zeroed = content.translate(_TO_SHAPE)
        limits.LINES.check(zeroed.count(b"\n") // 2)
        edges = np.r_[0, np.flatnonzero(np.frombuffer(zeroed, np.uint8) == ord("\n")) + 1, len(zeroed)]
        ended = pa.LargeStringArray.from_buffers(len(edges) - 1, pa.py_buffer(edges), pa.py_buffer(zeroed))
        encoded = ended.dictionary_encode()
        shapes = (shape.removesuffix("\n") for shape in encoded.dictionary.to_pylist())
        return cls(content, edges[:-1], Text.lookup(shapes, to_ints(encoded.indices)))

    def __len__(self) -> int:
        return len(self.starts)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice | Ints | Mask) -> "Lines": ...
    def __getitem__(self, index: int | slice | Ints | Mask) -> "str | Lines":
        if isinstance(index, slice | np.ndarray):
            shapes = Text(self.shapes.codes[index], self.shapes.values)
            return Lines(self.content, self.starts[index], shapes, self.margins and self.margins[index])
        text = self._text(self.starts[index], self.shapes.codes[index])
        return _with_margin(text, self.margins[index]) if self.margins else text

    def __iter__(self) -> Iterator[str]:
        texts = map(self._text, self.starts.data, self.shapes.codes.data)
        return map(_with_margin, texts, self.margins) if self.margins else texts

    def _text(self, start: int, code: int) -> str:
        return self.content[start : start + _size(self.shapes.values[code])].decode()

    @cached_property
    def as_list(self) -> list[str]:
        return list(self)

    def cut(self, start: Ints | int, stop: Ints | int = END) -> "Lines":
        """`line[start:stop]` of each."""
        starts, stops = (np.broadcast_to(edge, len(self)) for edge in (start, stop))
        kinds, examples = group(self.shapes.codes, starts, stops)
        spans = zip(starts[examples].tolist(), stops[examples].tolist(), strict=True)
        return self._parts(kinds, self.shapes[examples].to_list(), list(spans))

    def found(self, find: Callable[[str], re.Match[str] | None], name: int | str | None = 0) -> "Lines":
        """Of each line, that group of the match, and for None the last that took part. Without one it is empty."""
        matches = map(find, self.shapes.values)
        spans = [match.span(match.lastindex or 0 if name is None else name) if match else (0, 0) for match in matches]
        return self._parts(self.shapes.codes, self.shapes.values, spans)

    def _parts(self, kinds: Ints, shapes: Sequence[str | None], spans: list[tuple[int, int]]) -> "Lines":
        pairs = [(shape or "", start, stop) for shape, (start, stop) in zip(shapes, spans, strict=True)]
        skipped = np.array([_size(shape[:start]) for shape, start, _ in pairs], np.int64)
        parts = Text.lookup((shape[start:stop] for shape, start, stop in pairs), kinds)
        return Lines(self.content, self.starts + skipped[kinds], parts)

    def blanked(self, where: Mask) -> "Lines":
        return Lines(
            self.content, self.starts, self.shapes.put(where, ""), self.margins and self.margins.blanked(where)
        )

    def replaced(self, rows: Ints, texts: Sequence[str]) -> "Lines":
        """With these texts in these rows, which are in order. A text may be several lines."""
        if not len(rows):
            return self
        new, counts = Lines.of(texts), np.ones(len(self), np.int64)
        counts[rows] = [text.count("\n") + 1 for text in texts]
        origins = np.repeat(np.arange(len(self)), counts)
        lines, is_new = self[origins], np.isin(origins, rows)
        lines.starts[is_new] = new.starts + len(self.content)
        self.content.extend(new.content)
        shapes = Text(np.zeros(len(lines), new.shapes.codes.dtype), new.shapes.values)
        shapes.codes[is_new] = new.shapes.codes
        return replace(lines, shapes=lines.shapes.put(is_new, shapes))

    def rewritten(self, rewrite: Callable[[str], str]) -> "Lines":
        rows = np.flatnonzero(self.shapes.matches(lambda shape: rewrite(shape) != shape))
        return self.replaced(rows, [rewrite(line) for line in self[rows]])

    def to_arrow(self) -> pa.ChunkedArray:
        content, sizes, chunks = np.frombuffer(self.content, np.uint8), self.shapes.numbers(_size), []
        for first in range(0, len(self), _BATCH_LINES):
            batch = slice(first, first + _BATCH_LINES)
            edges = np.r_[0, sizes[batch].cumsum()].astype(np.int32)
            data = content[np.repeat(self.starts[batch] - edges[:-1], sizes[batch]) + np.arange(edges[-1])]
            chunks.append(pa.StringArray.from_buffers(len(edges) - 1, pa.py_buffer(edges), pa.py_buffer(data)))
        return pa.chunked_array(chunks, pa.string())

    def distinct(self) -> Text:
        """The lines themselves, digits and all."""
        return Text.of(self.to_arrow())

    def integers(self, convert: Callable[[str], int | None] = int) -> Ints:
        """NONE for an empty line. `convert` gets those that are more than a few digits."""
        values = np.full(len(self), NONE)
        is_plain = self.shapes.matches(lambda shape: 0 < len(shape) < 16 and not shape.strip("0"))
        if is_plain.any():
            values[is_plain] = to_ints(self[is_plain].to_arrow().cast(pa.int64()))
        if (others := ~is_plain & self.shapes.matches(bool)).any():
            values[others] = self[others].distinct().numbers(convert)
        return values


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


def _with_margin(text: str, margin: str) -> str:
    if not margin:
        return text
    line = Line(text)
    line.margin = margin
    return line


def latest(marks: Mask) -> Ints:
    """For each position, the last marked one up to it, or NONE."""
    return np.maximum.accumulate(np.where(marks, np.arange(len(marks)), NONE))


def changes(*columns: Ints | Mask) -> Mask:
    """Where a stretch of like rows begins."""
    marks = np.zeros(len(columns[0]), bool)
    marks[:1] = True
    for column in columns:
        marks[1:] |= column[1:] != column[:-1]
    return marks


def count_in_stretch(begins: Mask, marks: Mask | bool = True) -> Ints:
    """For each position, how many of its stretch are marked."""
    starts = np.flatnonzero(begins)
    counts = np.add.reduceat(np.broadcast_to(marks, len(begins)), starts, dtype=np.int32)
    return np.repeat(counts, np.diff(starts, append=len(begins)))


def rows_by(codes: Ints) -> list[Ints]:
    """The rows of each code that occurs, in the order of the codes."""
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.flatnonzero(changes(codes[order])))[1:]
