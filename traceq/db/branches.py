"""Runs work side by side, each piece on a branch of the database, as far as the order between the pieces allows."""

from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from graphlib import TopologicalSorter
from typing import TypeVar

from traceq.db import catalog
from traceq.db.database import Database
from traceq.runtime import cores

_MOST_THREADS = 4

Result = TypeVar("Result")


def side_by_side(
    database: Database, after: Mapping[str, Iterable[str]], work: Callable[[Database, str], Result]
) -> Generator[tuple[str, Result], None, None]:
    """Each result is given before anything that comes after it begins."""

    def on_branch(name: str) -> Result:
        with database.branch() as branch:
            return work(branch, name)

    order = TopologicalSorter(after)
    order.prepare()
    running: dict[Future[Result], str] = {}
    pool = ThreadPoolExecutor(1 if database.is_limited else min(cores.count(), _MOST_THREADS))
    try:
        while order.is_active():
            running |= {pool.submit(on_branch, name): name for name in order.get_ready()}
            for finished in wait(running, return_when=FIRST_COMPLETED).done:
                yield running[finished], finished.result()
                order.done(running.pop(finished))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        while wait([future for future in running if not future.cancelled()], timeout=0.02).not_done:
            database.interrupt_branches()


def prepare(database: Database, sql: str) -> None:
    """Makes the tables that a query needs, which by itself it would make one after another."""
    tables = database.objects.missing_tables(catalog.names_used_by(sql), database.connection)
    list(side_by_side(database, tables, lambda branch, name: branch.objects.create([name], branch.connection)))
