"""Cuts the event array into chunks, and chunks into events, without parsing it.

A cut is a guess: `}`, a comma, and `{` before one of an event's keys. It ignores quotes on purpose, because PyTorch
writes unescaped ones. Parsing the pieces proves the guess, and `repair` mends the few places where it fails.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import BufferedIOBase
from itertools import islice, pairwise
from typing import IO, NamedTuple, cast

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from traceq.model.columns import Ints, Mask
from traceq.runtime import limits

CHUNK_BYTES = 12 << 20
_FIRST_BYTES = 1 << 20
MAX_HEADER_BYTES = 1 << 26

_ARRAY_START = re.compile(rb'"traceEvents"\s*:\s*\[')
_BARE_START = re.compile(rb'\s*(?:```\w*\s*)?(?:\[(?=\s*[{\]])|(?=\{[^{}\[\]]*"(?:ph|ts)"\s*:))')
_EVENT_OPENING = re.compile(rb'\{\s*"ph": "\w", "(?:cat|id|name)"')
_EVENT_KEYS = (b'ph"', b'name"', b'cat"', b'pid"', b'tid"', b'ts"', b'dur"', b'args"', b'id"', b'bp"', b's"', b"bind")
_KEY_PREFIXES = np.zeros(1 << 16, bool)
_KEY_PREFIXES[[key[1] << 8 | key[0] for key in _EVENT_KEYS]] = True
_ARROW_KEYS = np.frombuffer(b'ph": "s"ph": "f"', "<u8")
_MAX_INDENT = 80
_WORD = 8
_CACHE_BYTES = 1 << 18
_WINDOW_BYTES = 1 << 14
_MOST_CUTS_TRIED = 10_000
_MOST_BRACES = _CACHE_BYTES // 12  # in a block; no event is so short

Bytes = npt.NDArray[np.uint8]


@dataclass
class Chunk:
    offset: int  # in the file
    text: bytearray
    # Of a stretch too long for an event, what follows `text`. The array must end in `text`, and no chunk follows.
    excess: bytearray | None = None


def find_array(stream: IO[bytes]) -> tuple[bytes, bytes] | None:
    """What comes before the first event, and what was read beyond that."""
    seen = stream.read(1 << 16)
    found = _BARE_START.match(seen)
    while not (found := found or _ARRAY_START.search(seen)):
        if len(seen) >= MAX_HEADER_BYTES or not (more := stream.read(len(seen))):
            return None
        seen += more
    return seen[: found.end()], seen[found.end() :]


def chunks(stream: IO[bytes], offset: int, carried: bytes) -> Iterator[Chunk]:
    """Each chunk but the last ends where an event begins."""
    while True:
        # Small at first, so that every core soon has work and a small file takes little memory.
        growth = min(len(carried), limits.EVENT_BYTES.value - len(carried))
        text = bytearray(len(carried) + max(min(CHUNK_BYTES, offset + _FIRST_BYTES), growth))
        text[: len(carried)] = carried
        with memoryview(text) as view:
            size = len(carried) + cast(BufferedIOBase, stream).readinto(view[len(carried) :])
        if size < len(text):
            del text[size:]
            yield Chunk(offset, text)
            return
        cut = _last_sure_cut(text)
        if not cut and len(text) >= limits.EVENT_BYTES.value:
            yield Chunk(offset, text[: len(text) // 8], text[len(text) // 8 :])
            return
        carried = bytes(text[cut:])
        if cut:
            del text[cut:]
            yield Chunk(offset, text)
            offset += cut


def _last_sure_cut(text: bytearray) -> int:
    """The last cut that is plainly next to an event, and so is not inside some event's `args`."""
    for end, start in islice(pairwise(_cuts_from_the_end(text)), _MOST_CUTS_TRIED):
        if _EVENT_OPENING.match(text, end) or _is_event(text[start:end].rstrip(b", \t\r\n")):
            return end
    return 0


def _cuts_from_the_end(text: bytearray) -> Iterator[int]:
    """One on the edge of a window is missed, and another will do."""
    for end in range(len(text), 0, -_WINDOW_BYTES):
        base = max(0, end - _WINDOW_BYTES)
        yield from reversed((find_cuts(text[base:end]).starts + base).tolist())


def _is_event(text: bytearray) -> bool:
    try:
        keys = json.loads(text)
    except (ValueError, RecursionError):
        return False
    return "ph" in keys and ("pid" in keys or "ts" in keys)


class Cuts(NamedTuple):
    starts: Ints  # where events seem to begin, apart from the first
    commas: Ints  # those before them
    is_arrow: Mask  # for each start: it is plainly one end of a flow, and nothing more


def find_cuts(text: bytearray) -> Cuts:
    data = np.frombuffer(text.ljust(_WORD) if len(text) < _WORD else text, np.uint8)
    blocks = range(0, len(data), _CACHE_BYTES)
    found = (np.flatnonzero(data[at : at + _CACHE_BYTES] == ord("{")) + at for at in blocks)
    # Each brace takes fifty bytes here, so a flood of them is left uncut.
    braces = np.concatenate([some if len(some) <= _MOST_BRACES else np.empty(0, np.intp) for some in found])
    # Most other braces open `args`, and are cheap to rule out.
    maybe = np.flatnonzero((data.take(braces - 2, mode="clip") != ord(":")) & (braces > 0))
    separator = _previous_mark(data, braces[maybe])
    has_comma = data[separator] == ord(",")
    closing = np.where(has_comma, _previous_mark(data, separator), separator)
    quote = _next_mark(data, braces[maybe])
    key = _words(data, quote + 1, "<")
    is_event = (data[closing] == ord("}")) & (data[quote] == ord('"')) & _KEY_PREFIXES[key & 0xFFFF]
    is_event &= quote + _WORD < len(data)
    events = maybe[is_event]
    is_arrow = np.isin(key[is_event], _ARROW_KEYS) & (np.diff(events, append=0) == 1)
    return Cuts(braces[events], separator[is_event & has_comma], is_arrow)


def _words(data: Bytes, positions: Ints, order: str) -> npt.NDArray[np.uint64]:
    """The eight bytes from each position on, as one number."""
    every = np.ndarray(len(data) - _WORD + 1, f"{order}u8", data, strides=(1,))
    return np.asarray(every[positions.clip(0, len(every) - 1)], np.uint64)


def _low_spaces(words: npt.NDArray[np.uint64]) -> Ints:
    """How many of the low bytes are white space: adding 0x5f sets the top bit of every other."""
    marks = (words + np.uint64(0x5F5F5F5F5F5F5F5F) | words) & np.uint64(0x8080808080808080)
    ones = np.uint64(0x0101010101010101)
    # Each byte below the first mark becomes 1, and the product sums them in its top byte.
    below = (~marks & (marks - np.uint64(1))) >> np.uint64(7) & ones
    return np.asarray(below * ones >> np.uint64(56), np.int64)


def _next_mark(data: Bytes, positions: Ints) -> Ints:
    """The first byte after each position that is not white space."""
    return _skip_spaces(positions + 1, lambda at: _low_spaces(_words(data, at, "<")), 1).clip(0, len(data) - 1)


def _previous_mark(data: Bytes, positions: Ints) -> Ints:
    return _skip_spaces(positions - 1, lambda at: _low_spaces(_words(data, at - _WORD + 1, ">")), -1).clip(0)


def _skip_spaces(positions: Ints, count_spaces: Callable[[Ints], Ints], direction: int) -> Ints:
    moving = np.arange(len(positions))
    for _ in range(_MAX_INDENT // _WORD):
        spaces = count_spaces(positions[moving])
        positions[moving] += direction * spaces
        if not len(moving := moving[spaces == _WORD]):
            break
    return positions


def as_pieces(text: bytearray, cuts: Ints) -> pa.Array:
    """The text between the cuts, without a copy."""
    offsets = np.concatenate(([0], cuts, [len(text)])).astype(np.int32)
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(text))
