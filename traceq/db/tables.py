"""The rows of many traces as one table."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from traceq.model.columns import Text, whole
from traceq.model.grouping import ranges
from traceq.model.schema import SCHEMA
from traceq.model.trace import Trace

_PIECE_ROWS = 122_880  # DuckDB gives each core whole pieces


def keyed(trace: Trace) -> pa.Table:
    events = trace.events
    events = events.append_column("trace_id", Text.repeat(trace.facts["trace_id"], len(events)).to_arrow())
    return events.append_column("id", pa.array(np.arange(len(events), dtype=np.int32)))


def widened(rows: pa.Table) -> pa.Table:
    """Keyed rows with every column of the schema, in its types."""
    present = rows.column_names
    columns = [rows[f.name].cast(f.type) if f.name in present else pa.nulls(len(rows), f.type) for f in SCHEMA]
    return pa.table(columns, SCHEMA)


def joined(traces: Sequence[Trace]) -> list[pa.Table]:
    """Tables that together hold every row once. Large traces are not copied."""
    large = [keyed(trace) for trace in traces if trace.is_large]
    small = [trace for trace in traces if not trace.is_large]
    # A scan pays for each piece of a table, however short it is.
    pieces = ranges([trace.row_count for trace in small], _PIECE_ROWS)
    groups = ([merged(small[piece.start : piece.stop]) for piece in pieces], large)
    return [_chained(tables) for tables in groups if tables]


def merged(traces: Sequence[Trace]) -> pa.Table:
    """One keyed copy of small traces."""
    if len(traces) == 1:
        return keyed(traces[0])
    counts = [trace.row_count for trace in traces]
    tables = (trace.events for trace in traces)
    own = [dict(zip(table.column_names, table.columns, strict=True)) for table in tables]
    columns = {}
    for field in (field for field in SCHEMA if any(field.name in each for each in own)):
        is_coded = field.type == pa.string() and field.name != "args"
        kind = pa.dictionary(pa.int32(), pa.string()) if is_coded else field.type
        parts = [
            whole(each[field.name]).cast(kind) if field.name in each else pa.nulls(count, kind)
            for each, count in zip(own, counts, strict=True)
        ]
        columns[field.name] = Text.of(pa.concat_arrays(parts)).to_arrow() if is_coded else pa.concat_arrays(parts)
    ids = Text.lookup((trace.facts["trace_id"] for trace in traces), np.repeat(np.arange(len(traces)), counts))
    numbers = np.concatenate([np.arange(count, dtype=np.int32) for count in counts])
    return pa.table(columns | {"trace_id": ids.to_arrow(), "id": numbers})


def _chained(tables: Sequence[pa.Table]) -> pa.Table:
    if len(tables) == 1:
        return tables[0]
    # One parser may encode `args` as a dictionary and another not.
    plain = [
        table.set_column(table.column_names.index("args"), "args", table["args"].cast(pa.string()))
        if "args" in table.column_names
        else table
        for table in tables
    ]
    return pa.concat_tables(plain, promote_options="permissive")
