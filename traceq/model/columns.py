"""Moves columns between Arrow and numpy. Inside numpy, and only there, -1 stands for NULL."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

NONE = -1
_FEW_CODES = 8

Ints = npt.NDArray[np.signedinteger[Any]]
Mask = npt.NDArray[np.bool_]


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def to_ints(column: pa.Array | pa.ChunkedArray, missing: int = NONE) -> Ints:
    """A read-only view where that is possible."""
    values: Ints = whole(column.fill_null(missing) if column.null_count else column).to_numpy()
    return values


def to_mask(column: pa.Array | pa.ChunkedArray) -> Mask:
    values: Mask = whole(column.fill_null(False) if column.null_count else column).to_numpy(zero_copy_only=False)
    return values


def nullable(values: npt.NDArray[Any], valid: Mask | None = None) -> pa.Array:
    """The values without a copy: NULL where not `valid`, which by default is where they are negative."""
    values = np.ascontiguousarray(values)
    bits = np.packbits(values >= 0 if valid is None else valid, bitorder="little")
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(values.dtype), len(values), [pa.py_buffer(bits), pa.py_buffer(values)]
    )


def take(values: Ints, indices: Ints) -> Ints:
    """`values[indices]`, with NULL for NULL."""
    if not len(values):
        return np.full(len(indices), NONE, values.dtype)
    return np.where(indices >= 0, values[indices], NONE)


def group(*keys: Ints) -> tuple[Ints, Ints]:
    """A number from 0 for each distinct combination of codes, and one row that has each."""
    numbers = np.zeros(len(keys[0]), np.int32)
    count = min(len(numbers), 1)
    for key in keys:
        if not len(key) or key.min() == key.max():
            continue
        combined = (key.astype(np.int64) + 1) * count
        combined += numbers
        encoded = pc.dictionary_encode(pa.array(combined))
        numbers, count = encoded.indices.to_numpy(), len(encoded.dictionary)
    examples = np.empty(count, np.int64)
    examples[numbers] = np.arange(len(numbers))
    return numbers, examples


def last_at_or_before(groups: Ints, keys: Ints, asked_groups: Ints, asked_keys: Ints) -> Ints:
    """For each question, the position of the greatest key of its group that does not exceed it."""
    if not len(keys) or not len(asked_keys):
        return np.full(len(asked_keys), NONE)
    # Ranks instead of keys, so that group and key fit one integer.
    distinct = np.sort(keys)
    stride = len(keys) + 1
    packed = groups.astype(np.int64) * stride + np.searchsorted(distinct, keys, "right")
    order = np.argsort(packed, kind="stable")
    asked = asked_groups.astype(np.int64) * stride + np.searchsorted(distinct, asked_keys, "right")
    found = take(order, np.searchsorted(packed[order], asked, "right") - 1)
    return np.where(groups[found] == asked_groups, found, NONE)


@dataclass(frozen=True)
class Text:
    """A text column as codes into its distinct values, so that Python touches each value once."""

    codes: Ints
    values: list[str]

    @classmethod
    def of(cls, column: pa.Array | pa.ChunkedArray) -> "Text":
        if not pa.types.is_dictionary(column.type):
            column = pc.dictionary_encode(column.cast(pa.string()))
        encoded = whole(column)
        texts, indices = encoded.dictionary.to_pylist(), to_ints(encoded.indices)
        if not encoded.dictionary.null_count and len(set(texts)) == len(texts):
            return cls(indices.astype(_code_type(len(texts)), copy=False), texts)
        return cls.lookup(texts, indices)

    @classmethod
    def lookup(cls, texts: Iterable[str | None], indices: Ints) -> "Text":
        """`texts[indices]`. The texts may repeat, or be None."""
        distinct: dict[str, int] = {}
        recode = [NONE if text is None else distinct.setdefault(text, len(distinct)) for text in texts]
        return cls(np.array([*recode, NONE], _code_type(len(distinct))).take(indices), list(distinct))

    @classmethod
    def repeat(cls, text: str | None, count: int) -> "Text":
        return cls(np.full(count, NONE if text is None else 0, np.int8), [] if text is None else [text])

    def __getitem__(self, rows: Ints | Mask) -> "Text":
        return Text(self.codes[rows], self.values)

    def at(self, row: int) -> str | None:
        return self.values[self.codes[row]] if self.codes[row] >= 0 else None

    def matches(self, test: Callable[[str], object]) -> Mask:
        return np.array([*(bool(test(value)) for value in self.values), False]).take(self.codes)

    def is_in(self, *values: str) -> Mask:
        wanted = [code for code, value in enumerate(self.values) if value in values]
        if len(wanted) > _FEW_CODES:
            return self.matches(values.__contains__)
        # Comparing is many times quicker than looking each row up.
        found = np.zeros(len(self.codes), bool)
        for code in wanted:
            found |= self.codes == code
        return found

    def map(self, convert: Callable[[str], str | None]) -> "Text":
        return Text.lookup(map(convert, self.values), self.codes)

    def numbers(self, convert: Callable[[str], int | None]) -> Ints:
        converted = (convert(value) for value in self.values)
        return np.array([*(NONE if number is None else number for number in converted), NONE], np.int64)[self.codes]

    def put(self, where: Mask, other: "Text | str | None") -> "Text":
        """This column, with `other` in the rows of `where`."""
        if not where.any():
            return self
        if not isinstance(other, Text):
            other = Text.repeat(other, 1)
        values = list(dict.fromkeys(self.values + other.values))
        position = {value: code for code, value in enumerate(values)}
        recode = np.array([*map(position.__getitem__, other.values), NONE], _code_type(len(values)))
        codes = self.codes.astype(recode.dtype)
        codes[where] = recode[other.codes[where] if len(other.codes) == len(codes) else other.codes]
        return Text(codes, values)

    def to_list(self) -> list[str | None]:
        return [self.values[code] if code >= 0 else None for code in self.codes.tolist()]

    def to_arrow(self) -> pa.Array:
        return pa.DictionaryArray.from_arrays(nullable(self.codes), pa.array(self.values, pa.string()), safe=False)


def _code_type(count: int) -> type[np.signedinteger[Any]]:
    return np.int8 if count < 2**7 else np.int16 if count < 2**15 else np.int32
