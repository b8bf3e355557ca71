"""Creates views, tables and macros when they are first needed. Planning them all would take longer than a diagnosis."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from threading import Lock

import pyarrow as pa
from duckdb import DuckDBPyConnection as Connection

from traceq.db import catalog
from traceq.runtime import spill


def add_table(connection: Connection, name: str, table: pa.Table) -> None:
    connection.register("_incoming", table)
    connection.execute(f"CREATE OR REPLACE TABLE {name} AS FROM _incoming")
    connection.unregister("_incoming")


class Objects:
    """Of one database. Its threads share this, and each brings its own connection."""

    def __init__(self) -> None:
        self._created: set[str] = set()
        self._makers: dict[str, tuple[Callable[[], pa.Table], Sequence[str]]] = {}
        self._locks: dict[str, Lock] = {}
        self._holds: dict[str, bool] = {}  # by the condition of a table

    def add_maker(self, name: str, make: Callable[[], pa.Table], uses: Sequence[str] = ()) -> None:
        """For a table that Python computes."""
        self._makers[name] = make, uses

    def create(self, names: Iterable[str], connection: Connection) -> None:
        missing = list(filter(self._is_missing, names))
        # First whatever no other thread is making, and only then wait for the rest.
        for wait in (False, True):
            for name in missing:
                lock = self._locks.setdefault(name, Lock())
                if name not in self._created and lock.acquire(blocking=wait):
                    try:
                        self._create_one(name, connection)
                    finally:
                        lock.release()

    def missing_tables(self, names: Iterable[str], connection: Connection) -> dict[str, set[str]]:
        """Those that these names need, each with those among them that it needs first."""
        graph: dict[str, set[str]] = {}

        @cache
        def nearest(name: str) -> set[str]:
            below = set[str]().union(*map(nearest, filter(self._is_missing, self._uses(name, connection))))
            if name in self._makers or catalog.definitions()[name].is_table:
                graph[name] = below
                return {name}
            return below

        for name in filter(self._is_missing, names):
            nearest(name)
        return graph

    def is_empty(self, name: str, connection: Connection) -> bool:
        if (condition := catalog.definitions()[name].condition) is None:
            return False
        if condition not in self._holds:
            self.create(["_totals"], connection)
            conditions = list({each.condition for each in catalog.definitions().values() if each.condition})
            tests = ", ".join(f"bool_or({each})" for each in conditions)
            [found] = connection.execute(f"SELECT {tests} FROM _totals").fetchall()
            self._holds.update(dict(zip(conditions, found, strict=True)))
        return not self._holds[condition]

    def _is_missing(self, name: str) -> bool:
        return name not in self._created and (name in self._makers or name in catalog.definitions())

    def _uses(self, name: str, connection: Connection) -> Sequence[str]:
        if name in self._makers:
            return self._makers[name][1]
        return () if self.is_empty(name, connection) else catalog.definitions()[name].uses

    def _create_one(self, name: str, connection: Connection) -> None:
        if name in self._created:
            return
        self.create(self._uses(name, connection), connection)
        spill.release()
        if name in self._makers:
            add_table(connection, name, self._makers[name][0]())
        elif self.is_empty(name, connection):
            connection.execute(f"CREATE TABLE {name} ({catalog.columns()[name]})")
        else:
            connection.execute(catalog.definitions()[name].statement)
        self._created.add(name)
