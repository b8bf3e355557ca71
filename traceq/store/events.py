"""The Parquet files of events. A large trace has one to itself, and small ones share one."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from traceq.db.tables import merged, widened
from traceq.derive.rows import compacted
from traceq.model.columns import Text, nullable, to_ints, to_mask
from traceq.model.schema import LINKS, SCHEMA
from traceq.model.trace import Trace
from traceq.read.credentials import with_cleaned_args
from traceq.runtime.spill import Spill, parked

_GROUP_ROWS = 122_880  # DuckDB gives each core whole groups, and this is the size of its own
_TEXT = [field.name for field in SCHEMA if field.type == pa.string()]
_CODED = [name for name in _TEXT if name != "args"]
_RISING = ["id", "start_ns", *LINKS]


def writer(path: Path) -> pq.ParquetWriter:
    return pq.ParquetWriter(
        pa.OSFile(str(path), "w"),
        SCHEMA,
        compression="zstd",
        compression_level=6,
        use_dictionary=[name for name in SCHEMA.names if name not in _RISING],
        column_encoding=dict.fromkeys(_RISING, "DELTA_BINARY_PACKED"),
        data_page_size=8 << 20,
    )


def write(traces: Sequence[Trace], path: Path) -> None:
    whole = merged(traces)
    with writer(path) as file:
        for start in range(0, len(whole), _GROUP_ROWS):
            file.write_table(with_cleaned_args(widened(whole.slice(start, _GROUP_ROWS))))


def copy_only(trace_ids: Sequence[str], path: Path, copy: Path) -> None:
    rows = pq.ParquetFile(pa.OSFile(str(path))).read()
    with writer(copy) as file:
        file.write_table(rows.filter(pc.is_in(rows["trace_id"], pa.array(trace_ids))), _GROUP_ROWS)


def read_shared(path: Path) -> dict[str, pa.Table]:
    """Each trace's rows, in the schema."""
    rows = pq.ParquetFile(pa.OSFile(str(path))).read().combine_chunks()
    starts = np.flatnonzero(to_ints(rows["id"]) == 0).tolist()
    return {
        rows["trace_id"][start].as_py(): rows.slice(start, end - start)
        for start, end in zip(starts, [*starts[1:], len(rows)], strict=True)
    }


def read_large(path: Path, with_args: bool) -> pa.Table:
    """As `Trace.events`. It is read a column at a time, so that it can spill."""
    file = pq.ParquetFile(pa.OSFile(str(path)), read_dictionary=_CODED)
    names = [name for name in SCHEMA.names[2:] if with_args or name != "args"]
    return compacted(pa.table(dict(_columns(file, names))))


def _columns(file: pq.ParquetFile, names: Sequence[str]) -> Iterator[tuple[str, pa.Array | pa.ChunkedArray]]:
    for name in names:
        if name == "args":
            spill = Spill(share=0.1)
            for group in range(file.num_row_groups):
                spill.append(file.read_row_group(group, [name]))
            yield name, spill.finish()[name]
        elif (column := file.read([name])[name]).null_count == len(column):
            continue
        elif name in _CODED:
            yield name, Text.of(column.unify_dictionaries()).to_arrow()
        else:
            values = to_ints(column.cast(pa.int32()) if name in LINKS else column, 0)
            yield name, nullable(parked(values), to_mask(column.is_valid()))
