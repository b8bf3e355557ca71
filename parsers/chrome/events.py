"""The events of any producer as spans, instants and counters, for a producer's reader to label."""

import json
from collections.abc import Sequence
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from traceq.model.columns import NONE, Ints, Mask, Text, group, last_at_or_before, take, to_ints, to_mask, whole
from traceq.runtime.spill import parked, release

from .decode import COMMON_ARGS, TEXT_FIELDS
from .stream import File

_RECORDS = {"X": "span", "B": "span", "b": "span", "S": "span", "C": "counter"}
_NOT_ROWS = ("M", "E", "e", "F", "s", "t", "f", "T", "p")


class Events:
    """Every event of the file, in order. `keep` says which of them become rows."""

    def __init__(self, file: File, connection: duckdb.DuckDBPyConnection) -> None:
        table = file.envelopes.finish()
        self.count: int = table.num_rows
        self.warnings: list[str] = []
        self.ph, self.cat, self.name, self.pid, self.tid, self.id = (Text.of(table[name]) for name in TEXT_FIELDS)
        self.name = self.name.put(self.name.codes < 0, "")
        table = table.drop_columns(list(TEXT_FIELDS))
        self.common = {key: parked(to_ints(table[key])) for key in COMMON_ARGS}
        self.start, self.duration = parked(to_ints(table["ts"], 0)), parked(to_ints(table["dur"]))
        self._connection = connection
        # Arguments that the decoder has as columns already.
        self._decoded = {name.removeprefix("args."): table[name] for name in table.column_names if "." in name}
        self.args = file.args.finish()["args"]
        self.record = self.ph.map(lambda ph: _RECORDS.get(ph, "instant"))
        self.keep = ~self.ph.is_in(*_NOT_ROWS)
        self.leave_out(~to_mask(table["ts"].is_valid()) | (self.ph.codes < 0), "have no usable time or kind")
        self._pair("B", "E", self.pid, self.tid)
        self._pair("b", "e", self.pid, self.cat, self.id, self.name)
        self._pair("S", "F", self.pid, self.cat, self.id, self.name)
        self._demote(self.is_span() & (self.duration < 0), "never end")

    def is_span(self) -> Mask:
        return self.keep & self.record.is_in("span")

    def leave_out(self, rows: Mask, reason: str) -> None:
        if count := int((rows & self.keep).sum()):
            self.warnings.append(f"Left out {count:,} of its events, which {reason}.")
            self.keep &= ~rows

    def _demote(self, rows: Mask, reason: str) -> None:
        if rows.any():
            self.warnings.append(f"{rows.sum():,} of its spans {reason}, so only their starts are kept, as instants.")
            self.record = self.record.put(rows, "instant")

    def _pair(self, begin: str, end: str, *keys: Text) -> None:
        """Sorted by series and depth, each beginning is followed by its own end."""
        ids = np.flatnonzero(self.ph.is_in(begin, end))
        if not len(ids):
            return
        series, _ = group(*(key.codes[ids] for key in keys))
        order = np.lexsort((self.start[ids], series))
        ids, series = ids[order], series[order]
        opens = self.ph[ids].is_in(begin)
        depth = np.cumsum(np.where(opens, 1, -1)) + ~opens
        order = np.lexsort((depth, series))
        ids, series, opens, depth = ids[order], series[order], opens[order], depth[order]
        paired = np.flatnonzero(opens[:-1] & ~opens[1:] & (series[:-1] == series[1:]) & (depth[:-1] == depth[1:]))
        self.duration = self.duration.copy()
        self.duration[ids[opens]] = NONE
        self.duration[ids[paired]] = self.start[ids[paired + 1]] - self.start[ids[paired]]
        if unopened := int((~opens).sum()) - len(paired):
            self.warnings.append(f"Left out {unopened:,} of its events, which end a span that never began.")

    def _evaluate(self, rows: Mask, expression: str) -> pa.ChunkedArray:
        """Over the `args` of some rows, a few chunks at a time: they may be far larger than memory."""
        results: list[pa.Table] = []
        for first in range(0, self.count or 1, 1 << 19):
            part = slice(first, first + (1 << 19))
            if rows[part].any() or not results:
                self._connection.register("some", pa.table({"args": self.args[part].filter(rows[part])}))
                results.append(self._connection.sql(f'SELECT {expression} AS found FROM "some"').to_arrow_table())
                self._connection.unregister("some")
                release()
        return pa.concat_tables(results)["found"]

    def _arg(self, rows: Mask, key: str, kind: str) -> pa.ChunkedArray:
        if key in self._decoded:
            return self._decoded[key].filter(rows)
        return self._args(rows, [key], kind)[0]

    def _args(self, rows: Mask, keys: Sequence[str], kind: str) -> list[pa.ChunkedArray]:
        """Several at once, with a value for each of `rows` alone."""
        if not rows.any():
            return [pa.chunked_array([], pa.int64())] * len(keys)
        return list(self._evaluate(rows, f"from_json(args, '{json.dumps(dict.fromkeys(keys, kind))}')").flatten())

    def int_args(self, rows: Mask, *keys: str) -> list[Ints]:
        return [to_ints(column) for column in self._args(rows, keys, "BIGINT")]

    def spread(self, rows: Mask, values: Ints, dtype: type[np.signedinteger[Any]] = np.int64) -> Ints:
        column = np.full(self.count, NONE, dtype)
        column[rows] = values
        return parked(column)

    def text_args(self, rows: Mask, *keys: str) -> list[Text]:
        return [Text.of(column) for column in self._args(rows, keys, "VARCHAR")]

    def text_arg(self, rows: Mask, key: str) -> Text:
        if not rows.any():
            return Text.repeat(None, self.count)
        found = Text.of(self._arg(rows, key, "VARCHAR"))
        codes = np.full(self.count, NONE, found.codes.dtype)
        codes[rows] = found.codes
        return Text(codes, found.values)

    def int_arg(self, rows: Mask, key: str, missing: int = NONE) -> Ints:
        values = np.full(self.count, missing, np.int64)
        if rows.any():
            values[rows] = to_ints(self._arg(rows, key, "BIGINT"), missing)
        return parked(values)

    def mentions(self, rows: Mask, key: str) -> bool:
        """Whether one of the first of these rows has this argument. A producer writes it on most or on none."""
        sample = np.flatnonzero(rows)[:2000]
        stretch = slice(sample[0], sample[-1] + 1) if len(sample) else slice(0, 0)
        return bool(pc.any(pc.match_substring(self.args[stretch].filter(rows[stretch]), f'"{key}"')).as_py())

    def counter_series(self, rows: Mask) -> pa.Array:
        return whole(self._evaluate(rows, "map_entries(from_json(args, '\"MAP(VARCHAR, DOUBLE)\"'))"))

    def process_names(self) -> Text:
        return self._names("process_name", self.pid.codes)

    def thread_names(self) -> Text:
        return self._names("thread_name", group(self.pid.codes, self.tid.codes)[0])

    def _names(self, kind: str, owners: Ints) -> Text:
        naming = self.ph.is_in("M") & self.name.is_in(kind) & (owners >= 0)
        names = self.text_arg(naming, "name")
        by_owner = np.full(int(owners.max(initial=0)) + 2, NONE, np.int32)
        by_owner[owners[naming]] = names.codes[naming]
        return Text(by_owner[owners], names.values)

    def arrows(self) -> tuple[Ints, Ints]:
        """The spans that each flow starts in and ends in."""
        lanes, _ = group(self.pid.codes, self.tid.codes)
        spans = np.flatnonzero(self.is_span())
        starts, ends = np.flatnonzero(self.ph.is_in("s")), np.flatnonzero(self.ph.is_in("f"))
        flows, _ = group(self.cat.codes, self.id.codes)
        start_of = np.full(self.count, NONE)
        start_of[flows[starts]] = starts
        ends = ends[start_of[flows[ends]] >= 0]
        sources, targets = (
            take(spans, last_at_or_before(lanes[spans], self.start[spans], lanes[flow], self.start[flow]))
            for flow in (start_of[flows[ends]], ends)
        )
        bound = (sources >= 0) & (targets >= 0)
        return sources[bound], targets[bound]
