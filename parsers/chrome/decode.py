"""Parses one chunk of events into columns. Chunks are independent, so they are decoded on every core."""

import json
import re
from dataclasses import dataclass, field

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from traceq.model import vocabulary
from traceq.model.columns import NONE, Ints, Mask, nullable, to_mask, whole
from traceq.runtime import limits

from .repair import Damage, Mender
from .split import Chunk, as_pieces, find_cuts

TEXT_FIELDS = ("ph", "cat", "name", "pid", "tid", "id")
# Read here because most Kineto events have one. Rarer keys are read later, from the rows that have them.
COMMON_ARGS = ("correlation", "Sequence number")

# Microseconds with three decimals are nanoseconds exactly, which a double cannot hold.
_ENVELOPE = dict.fromkeys(TEXT_FIELDS, "VARCHAR") | {"ts": "DECIMAL(20,3)", "dur": "DECIMAL(18,3)", "args": "JSON"}
_NUMBERS = dict.fromkeys(COMMON_ARGS, "BIGINT")
# DuckDB 1 reads each fraction in JSON as a double first, so there a time of more than 15 digits is given as text.
_QUOTED_TIMES = r"""regexp_replace(piece, '("ts"\s*:\s*)(\d{13,}\.\d+(?:[eE][-+]?\d+)?)', '\1"\2"', 'g')"""
_PIECE = _QUOTED_TIMES if duckdb.__version__.startswith("1.") else "piece"
_PARSE = f"""
    SELECT event IS NULL AS bad, unnest(event), unnest(from_json(event.args, '{json.dumps(_NUMBERS)}'))
    FROM (SELECT try(from_json({_PIECE}, '{json.dumps(_ENVELOPE)}')) AS event FROM pieces)
"""
_REDUNDANT_FLOWS = vocabulary.table("formats/chrome")["kineto"]["redundant_flows"]  # half of all events
_NO_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^][{}"]++')


@dataclass
class Decoded:
    events: pa.Table
    damage: Damage = field(default_factory=Damage)
    trailer: bytes | None = None  # what follows the array, if it ends in this chunk


def decode(chunk: Chunk, connection: duckdb.DuckDBPyConnection, is_kineto: bool) -> Decoded:
    damage = Damage()
    text = _as_utf8(chunk, damage)
    cuts, commas, is_arrow = find_cuts(text)
    data = np.frombuffer(text, np.uint8)
    # The chunk's last event is followed by a comma too.
    tail = text[-256:].rstrip()
    if tail.endswith(b","):
        commas = np.append(commas, max(len(text) - 256, 0) + len(tail) - 1)
    data[commas] = ord(" ")
    pieces = as_pieces(text, cuts)
    # All of Kineto's arrows are redundant, so the plain ones need not even be parsed.
    needed = np.append(True, ~(is_arrow & is_kineto))
    parsed = _parse(pieces if needed.all() else pieces.filter(needed), connection)
    bad = np.zeros(len(pieces), bool)
    bad[needed] = to_mask(parsed["bad"])
    if not bad.any():
        return Decoded(_compact(parsed), damage)

    starts = np.append(0, cuts)
    cured, escaped = _escape_backslashes(pieces, bad, starts + chunk.offset, connection, damage)
    bad[cured] = False
    data[commas] = ord(",")
    mender = Mender(text, starts.tolist(), chunk.offset, damage)
    patches = mender.mend(np.flatnonzero(bad).tolist())
    mended = _parse(pa.array([event for patch in patches for event in patch.events], pa.string()), connection)
    if lost := int(to_mask(mended["bad"]).sum()):
        damage.add("lost", chunk.offset, lost)
    # The row of each piece among all that were parsed. A patch's rows take the place of its pieces'.
    row_of = np.where(needed, np.cumsum(needed) - 1, NONE)
    row_of[cured] = len(parsed) + np.arange(len(cured))
    parts, position, row = [], 0, len(parsed) + len(cured)
    for patch in patches:
        parts += [row_of[position : patch.first], np.arange(row, row + len(patch.events))]
        position, row = patch.last, row + len(patch.events)
    rows = np.concatenate([*parts, row_of[position:]])
    events = _compact(pa.concat_tables([parsed, *escaped, mended]).take(rows[rows >= 0]))
    return Decoded(events, damage, None if mender.array_end is None else bytes(text[mender.array_end :]))


def _as_utf8(chunk: Chunk, damage: Damage) -> bytearray:
    if not chunk.text.isascii():
        try:
            chunk.text.decode()
        except UnicodeDecodeError as error:
            damage.add("bytes", chunk.offset + error.start)
            return bytearray(chunk.text.decode(errors="replace").encode())
    return chunk.text


def _parse(pieces: pa.Array, connection: duckdb.DuckDBPyConnection) -> pa.Table:
    connection.register("pieces", pa.table({"piece": pieces}))
    try:
        return connection.sql(_PARSE).to_arrow_table()
    finally:
        connection.unregister("pieces")


def _escape_backslashes(
    pieces: pa.Array, bad: Mask, offsets: Ints, connection: duckdb.DuckDBPyConnection, damage: Damage
) -> tuple[Ints, list[pa.Table]]:
    """The pieces that this cures, and their rows. On Windows most Python frames need it, too many for the slow path."""
    suspects = np.flatnonzero(bad)
    suspects = suspects[to_mask(pc.match_substring(pieces.take(suspects), "\\"))]
    if not len(suspects):
        return suspects, []
    escaped = _parse(pc.replace_substring(pieces.take(suspects), "\\", "\\\\"), connection)
    valid = ~to_mask(escaped["bad"])
    if valid.any():
        damage.add("escapes", int(offsets[suspects[valid][0]]), int(valid.sum()))
    return suspects[valid], [escaped.filter(valid)]


def _compact(parsed: pa.Table) -> pa.Table:
    is_flow = pc.is_in(parsed["ph"], pa.array(["s", "t", "f"]))
    redundant = pc.and_(is_flow, pc.is_in(parsed["cat"], pa.array(_REDUNDANT_FLOWS)))
    # rocprof's arrows have the `cat` of TensorFlow's, and are all that links its launches.
    redundant = pc.and_(redundant, pc.invert(pc.is_in(parsed["name"], pa.array(["dep"]))))
    # TensorFlow ends its array with an empty object.
    empty = pc.and_(parsed["ph"].is_null(), parsed["name"].is_null())
    unwanted = to_mask(pc.or_(redundant, empty))
    kept = parsed.filter(~unwanted) if unwanted.any() else parsed
    _check_depth(kept["args"])
    columns = {name: pc.dictionary_encode(whole(kept[name])) for name in TEXT_FIELDS}
    columns |= {name: _nanoseconds(whole(kept[name])) for name in ("ts", "dur")}
    # Copied, because any column of DuckDB's result keeps all the others in memory.
    return pa.table(columns | {name: _copied(kept[name]) for name in ("args", *COMMON_ARGS)})


def _copied(column: pa.ChunkedArray) -> pa.Array:
    return pa.concat_arrays([pa.array([], column.type), *column.chunks])


def _check_depth(args: pa.ChunkedArray) -> None:
    """DuckDB reads any depth, but much of what is done with `args` later recurses."""
    deepest = limits.JSON_DEPTH.value
    long = args.filter(pc.greater(pc.binary_length(args), 2 * deepest))
    openings = pc.add(pc.count_substring(long, "["), pc.count_substring(long, "{"))
    for text in long.filter(pc.greater(openings, deepest)).unique().to_pylist():
        brackets = np.frombuffer(_NO_BRACKET.sub("", text).encode(), np.uint8)
        steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
        limits.JSON_DEPTH.check(int(steps.cumsum(dtype=np.int32).max(initial=0)))


def _nanoseconds(microseconds: pa.Array) -> pa.Array:
    """A decimal with three places is stored as that many thousandths, in two words."""
    if not len(microseconds):
        return pa.array([], pa.int64())
    words = np.frombuffer(microseconds.buffers()[1], np.int64)[2 * microseconds.offset :][: 2 * len(microseconds)]
    low, high = words[0::2], words[1::2]
    return nullable(low, to_mask(microseconds.is_valid()) & (high == low >> 63) & (np.abs(low) < 2**62))
