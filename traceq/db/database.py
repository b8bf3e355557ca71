"""The embedded DuckDB, with the events of the traces."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa
from duckdb.sqltypes import DOUBLE, VARCHAR

from traceq.db import catalog
from traceq.db.objects import Objects, add_table
from traceq.model import figures
from traceq.model.errors import UsageError
from traceq.model.schema import SCHEMA
from traceq.runtime import engine, spill
from traceq.runtime.scratch import Scratch

_LEAST_MEMORY_BYTES = 2 * 10**8
_TABLES = ("events", "traces", "sources", "diagnoses", "findings", "errors")
# By default DuckDB keeps hundreds of megabytes that it has freed, while numpy asks the system for more.
_FLUSHING = dict.fromkeys(("allocator_flush_threshold", "allocator_bulk_deallocation_flush_threshold"), "16MB")
_FEW_ROWS, _MANY_ROWS = 20_000, 3_000_000
_ROOM_PER_ROW = 100  # bytes; about what the tables of a diagnosis take
_MOST_ANSWERS = 200_000
_SQL_TYPES = {pa.string(): "VARCHAR", pa.int64(): "BIGINT", pa.int32(): "INTEGER", pa.float64(): "DOUBLE"}

_WORDINGS: dict[str, tuple[Callable[..., str], list[Any]]] = {
    "nice_time": (figures.duration, [DOUBLE]),
    "nice_bytes": (figures.size, [DOUBLE]),
    "nice_share": (figures.percent, [DOUBLE]),
    "nice_count": (figures.counted, [DOUBLE, VARCHAR]),
    "nice_times": (figures.times, [DOUBLE]),
}


class ParquetFile(NamedTuple):
    address: str
    file_system: Any  # fsspec's, if it is remote
    trace_ids: list[str] | None  # if only some of its traces are wanted


class Database:
    def __init__(self, memory_limit: int | None = None) -> None:
        self.scratch = Scratch()
        self.connection = engine.connect(temp_directory=str(self.scratch.folder / "duckdb"), **_FLUSHING)
        if memory_limit is not None:
            # The other half is for the columns that it scans, and for replay.
            self.connection.execute(f"SET memory_limit = '{max(memory_limit // 2, _LEAST_MEMORY_BYTES)}B'")
        self.objects = Objects()
        self._row_count = 0  # of the events in Arrow
        self._threads: int | None = None  # to go back to for a user's SQL
        self._answers: dict[str, dict[tuple[str | None, ...], tuple[Any, ...]]] = {}
        self._events: dict[str, pa.Table] = {}
        self._user_tables: dict[str, Callable[[], pa.Table]] = {}
        self._answer_numbers = count()
        self._branches: list[duckdb.DuckDBPyConnection] = []
        self.memory_limit, self.is_limited = memory_limit, memory_limit is not None
        for name, (function, parameters) in _WORDINGS.items():
            self.connection.create_function(name, function, parameters, VARCHAR)

    def close(self) -> None:
        self.connection.close()
        self.scratch.close()

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def branch(self) -> Iterator["Database"]:
        """The same database for another thread, with temporary tables of its own."""
        twin = copy.copy(self)
        with self.connection.cursor() as twin.connection:
            for name, table in self._events.items():
                twin.connection.register(name, table)
            self._branches.append(twin.connection)
            try:
                yield twin
            finally:
                self._branches.remove(twin.connection)

    @contextmanager
    def frugal(self) -> Iterator[None]:
        """For our own queries on millions of rows: one at a time, spilling early. A user's SQL may take more."""
        if self.is_limited or self._row_count < _MANY_ROWS:
            yield
            return
        [(threads, before)] = self.connection.execute(
            "SELECT current_setting('threads'), current_setting('memory_limit')"
        ).fetchall()
        room = max(spill.DEFAULT_LIMIT_BYTES // 2, threads * _LEAST_MEMORY_BYTES, self._row_count * _ROOM_PER_ROW)
        self.connection.execute(f"SET memory_limit = '{room}B'")
        self.is_limited = True
        try:
            yield
        finally:
            self.is_limited = False
            self.connection.execute(f"SET memory_limit = '{before}'")

    def interrupt_branches(self) -> None:
        for connection in list(self._branches):
            with suppress(duckdb.ConnectionException):
                connection.interrupt()

    def register(self, name: str, table: pa.Table) -> None:
        self.connection.register(name, table)

    def add_table(self, name: str, table: pa.Table) -> None:
        add_table(self.connection, name, table)

    def add_table_when_asked_for(self, name: str, make: Callable[[], pa.Table]) -> None:
        """For a user's SQL alone: a rule cannot read what the rules make."""
        self._user_tables[name] = make

    def add_events(self, compact: Sequence[pa.Table], files: Sequence[ParquetFile] = ()) -> None:
        """DuckDB reads Arrow columns and Parquet files where they lie, and the view gives them the schema's types."""
        tables = compact if compact or files else [SCHEMA.empty_table()]
        self._events = {f"_compact_events{number or ''}": table for number, table in enumerate(tables)}
        scans = []
        for name, table in self._events.items():
            self.connection.register(name, table)
            scans.append(f"SELECT {_typed(table.column_names)} FROM {name}")
        if files:
            scans += self._parquet_scans(files)
        events = " UNION ALL ".join(scans)
        self._row_count = sum(map(len, tables))
        if not files and self._row_count <= _FEW_ROWS:
            events = self._copy_in(events)
        self.connection.execute(f"CREATE VIEW events AS {events}")

    def _copy_in(self, events: str) -> str:
        """On few rows, setting up a scan of Arrow and handing work to other threads cost more than the query."""
        [(self._threads,)] = self.connection.execute("SELECT current_setting('threads')").fetchall()
        self.connection.execute(f"SET threads = 1; CREATE TABLE _events AS {events}")
        while self._events:
            self.connection.unregister(self._events.popitem()[0])
        return "FROM _events"

    def _parquet_scans(self, files: Sequence[ParquetFile]) -> Iterator[str]:
        def scan(chosen: Sequence[ParquetFile]) -> str:
            addresses = ", ".join(engine.literal(file.address) for file in chosen)
            return f"SELECT {_typed(SCHEMA.names)} FROM read_parquet([{addresses}], hive_partitioning = false)"

        if not self.is_limited:
            self.connection.execute(f"SET memory_limit = '{spill.DEFAULT_LIMIT_BYTES}B'")
        self.connection.execute("SET GLOBAL parquet_metadata_cache = true")
        for file_system in {file.file_system for file in files} - {None}:
            self.connection.register_filesystem(file_system)
        if whole := [file for file in files if file.trace_ids is None]:
            yield scan(whole)
        for file in files:
            if file.trace_ids is not None:
                yield f"{scan([file])} WHERE trace_id IN ({', '.join(map(engine.literal, file.trace_ids))})"

    def run(self, sql: str) -> duckdb.DuckDBPyConnection:
        """Execute our own SQL, or a rule's."""
        self.objects.create(catalog.names_used_by(sql), self.connection)
        spill.release()
        return self.connection.execute(sql)

    def records(self, sql: str) -> list[dict[str, Any]]:
        result = self.run(sql)
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def table(self, sql: str) -> pa.Table:
        self.objects.create(catalog.names_used_by(sql), self.connection)
        return self.connection.sql(sql).to_arrow_table()

    def evaluate(self, expressions: str, texts: Mapping[str, Sequence[str | None]]) -> list[tuple[Any, ...]]:
        """The expressions for each row of these columns, in order. Answers are remembered."""
        known = self._answers.setdefault(expressions, {})
        if len(known) > _MOST_ANSWERS:
            known.clear()
        rows = list(zip(*texts.values(), strict=True))
        if new := [row for row in dict.fromkeys(rows) if row not in known]:
            columns = [pa.array(column, pa.string()) for column in zip(*new, strict=True)]
            self.connection.register("_incoming", pa.table(columns, list(texts)))
            known |= zip(new, self.run(f"SELECT {expressions} FROM _incoming").fetchall(), strict=True)
            self.connection.unregister("_incoming")
        return [known[row] for row in rows]

    def user_sql(
        self, sql: str, params: object = None, frames: Mapping[str, object] | None = None
    ) -> duckdb.DuckDBPyRelation:
        if not sql.strip():
            raise UsageError("The query is empty.")
        names = catalog.names_mentioned_in(sql)
        for name in self._user_tables.keys() & names:
            self.add_table(name, self._user_tables[name]())
            del self._user_tables[name]
        self.objects.create(names, self.connection)
        if self._threads:
            self.connection.execute(f"SET threads = {self._threads}")
            self._threads = None
        return self._with_frames(sql, params, frames) if frames else self.connection.sql(sql, params=params)

    def _with_frames(self, sql: str, params: object, frames: Mapping[str, object]) -> duckdb.DuckDBPyRelation:
        """A relation is lazy, and the next query may give another frame the same name. So this one runs at once."""
        for name, frame in frames.items():
            if name.lower() in (*catalog.public_views(), *_TABLES) or name.startswith("_"):
                raise UsageError(f"{name!r} is the name of one of traceq's own tables. Give the frame another.")
            if not hasattr(frame, "__arrow_c_stream__"):
                raise UsageError(f"{name} must be a DataFrame or an Arrow table. Give single values as `params`.")
        answer = f"_answer_{next(self._answer_numbers)}"
        with ExitStack() as registered:
            for name, frame in frames.items():
                self.connection.register(name, frame)
                registered.callback(self.connection.unregister, name)
            self.connection.execute(f"CREATE TEMP TABLE {answer} AS FROM (\n{sql.rstrip().rstrip(';')}\n)", params)
        return self.connection.table(answer)


def _typed(present: Sequence[str]) -> str:
    quoted = {name: f'"{name}"' for name in present}
    return ", ".join(f'{quoted.get(f.name, "NULL")}::{_SQL_TYPES[f.type]} AS "{f.name}"' for f in SCHEMA)
