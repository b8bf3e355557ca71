"""Reads a whole file of any size into columns, a chunk at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import duckdb
import pyarrow as pa

from traceq.parsing import FormatError, Source
from traceq.runtime import cores, limits
from traceq.runtime.spill import Spill

from .decode import Decoded, decode
from .repair import Damage
from .split import MAX_HEADER_BYTES, Chunk, chunks, find_array

_MEMORY_SHARE = 0.05


@dataclass
class File:
    header: bytes = b""
    envelopes: Spill = field(default_factory=lambda: Spill(_MEMORY_SHARE))  # everything but `args`
    args: Spill = field(default_factory=lambda: Spill(_MEMORY_SHARE))
    trailer: bytes | None = None  # None if the file is cut off
    size: int = 0
    damage: Damage = field(default_factory=Damage)

    def append(self, events: pa.Table) -> None:
        self.envelopes.append(events.drop_columns("args"))
        self.args.append(events.select(["args"]))


def read(source: Source, connection: duckdb.DuckDBPyConnection) -> File:
    with source.open() as stream:
        found = find_array(stream)
        if found is None:
            raise FormatError("It has no traceEvents array", "Give the file that the profiler's Chrome export wrote")
        header, carried = found
        file = File(header)
        for chunk, decoded in _decode_all(
            chunks(stream, len(header), carried), connection, b'"schemaVersion"' in header
        ):
            file.size = chunk.offset + len(chunk.text)
            if file.trailer is None:
                source.allowance.take_events(len(decoded.events))
                file.append(decoded.events)
                file.damage.extend(decoded.damage)
                file.trailer = decoded.trailer
            elif len(file.trailer) < MAX_HEADER_BYTES:
                file.trailer += chunk.text
            if chunk.excess is not None:
                if file.trailer is None:
                    raise limits.EVENT_BYTES.error()
                file.trailer += chunk.excess + stream.read(MAX_HEADER_BYTES)
    return file


def _decode_all(
    pending: Iterable[Chunk], connection: duckdb.DuckDBPyConnection, is_kineto: bool
) -> Iterator[tuple[Chunk, Decoded]]:
    def work(chunk: Chunk) -> tuple[Chunk, Decoded]:
        with connection.cursor() as cursor:
            return chunk, decode(chunk, cursor, is_kineto)

    return cores.in_order(work, pending)
