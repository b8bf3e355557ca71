"""The lines of a text as columns, so that Python touches each shape of line once.

A line's shape is the line with every digit 0. A pattern that takes all digits alike finds the same in both, at the same
places, and a log of millions of lines has a few hundred shapes.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import overload

import numpy as np
import numpy.typing as npt
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view

from traceq.model.columns import NONE, Ints, Mask, Text, group, to_ints
from traceq.runtime import limits

END = 2**31 - 1  # of any line
DIGIT = "\0"  # in a form; no cleaned text holds it

_TO_SHAPE = bytes.maketrans(b"123456789\r", b"000000000\n")
_BATCH_BYTES = 1 << 18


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
    def split(cls, content: bytearray, start: int = 0) -> "Lines":
        """At each line feed and each carriage return."""
        zeroed = content[start:].translate(_TO_SHAPE)
        limits.LINES.check(zeroed.count(b"\n") // 2)
        edges = np.r_[0, np.flatnonzero(np.frombuffer(zeroed, np.uint8) == ord("\n")) + 1, len(zeroed)]
        ended = pa.LargeStringArray.from_buffers(len(edges) - 1, pa.py_buffer(edges), pa.py_buffer(zeroed))
        encoded = ended.dictionary_encode()
        shapes = (shape.removesuffix("\n") for shape in encoded.dictionary.to_pylist())
        return cls(content, start + edges[:-1], Text.lookup(shapes, to_ints(encoded.indices)))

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

    def rewritten(self, rewrite: Callable[[str], str]) -> "Lines":
        """It must take all digits alike, and may make several lines of one."""
        counts = self.shapes.numbers(lambda shape: None if (new := rewrite(shape)) == shape else new.count("\n") + 1)
        if (counts == NONE).all():
            return self
        origins, old = np.repeat(np.arange(len(self)), counts.clip(1)), self[counts != NONE]
        return self[origins].replaced(counts[origins] != NONE, (f"{rewrite(line)}\n".encode() for line in old))

    def recast(self, where: Mask, forms: Text) -> "Lines":
        """Each of those lines becomes its form, with the line's digits in the places of the form's `DIGIT`."""

        def batches() -> Iterator[bytes]:
            ended = pa.array([f"{form}\n" for form in forms.values], pa.large_string())
            for rows, _, old in self[where]._batches():
                new = np.array(ended.take(forms.codes[rows]).buffers()[2], np.uint8)
                new[new == ord(DIGIT)] = old[(old >= ord("0")) & (old <= ord("9"))]
                yield new.tobytes()

        return self.replaced(where, batches())

    def replaced(self, where: Mask, pieces: Iterable[bytes]) -> "Lines":
        """The pieces hold the new lines, each with its line feed."""
        if not where.any():
            return self
        end = len(self.content)
        for piece in pieces:
            self.content.extend(piece)
        new = Lines.split(self.content, end)[:-1]
        spread = new[(where.cumsum() - 1).clip(0)]
        starts = np.where(where, spread.starts, self.starts)
        return replace(self, starts=starts, shapes=self.shapes.put(where, spread.shapes))

    def kinds(self, places_in: Callable[[bytes], list[int]], most: str = "9") -> tuple[Ints, Ints]:
        """As `group` gives them, by the shape and its digits at those places. Those from `most` up count as one."""
        content, variants = np.frombuffer(self.content, np.uint8), np.zeros(len(self), np.int32)
        for rows in (rows for rows in rows_by(self.shapes.codes) if len(rows) > 1):
            shape = self.shapes.values[self.shapes.codes[rows[0]]].encode()
            if places := places_in(shape):
                digits = sliding_window_view(content, len(shape))[self.starts[rows]].take(places, axis=1)
                words = np.minimum(digits, ord(most)).view(f"S{len(places)}").ravel()
                variants[rows] = to_ints(pa.array(words).dictionary_encode().indices)
        return group(self.shapes.codes, variants)

    def _batches(self) -> Iterator[tuple[Ints, Ints, npt.NDArray[np.uint8]]]:
        """Some rows at a time, with their edges and their bytes end to end."""
        sizes = self.shapes.numbers(_size)
        for rows in rows_by(sizes.cumsum() // _BATCH_BYTES):
            edges = np.append(0, sizes[rows].cumsum()).astype(np.int32)
            places = np.repeat(self.starts[rows] - edges[:-1], sizes[rows]) + np.arange(edges[-1])
            yield rows, edges, np.frombuffer(self.content, np.uint8)[places]

    def to_arrow(self) -> pa.ChunkedArray:
        chunks = (pa.StringArray.from_buffers(len(rows), *map(pa.py_buffer, parts)) for rows, *parts in self._batches())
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


def sum_around(values: Ints | Mask, reach: int) -> Ints:
    return np.convolve(values, np.ones(2 * reach + 1, np.int32))[reach : reach + len(values)]


def rows_by(codes: Ints) -> list[Ints]:
    """The rows of each code that occurs, in the order of the codes."""
    order = np.argsort(codes, kind="stable")
    edges = np.flatnonzero(changes(codes[order])).tolist()
    return [order[start:stop] for start, stop in pairwise([*edges, len(order)])]
