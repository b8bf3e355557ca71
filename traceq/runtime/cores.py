"""How many cores this process should use, and work on all of them. A worker among several takes only its share."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

_MOST_THREADS = 8

Piece = TypeVar("Piece")
Result = TypeVar("Result")

share: int | None = None


def count() -> int:
    return share or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


def in_order(work: Callable[[Piece], Result], pending: Iterable[Piece]) -> Iterator[Result]:
    """On every core, with only a few pieces in memory at once."""
    threads = min(count(), _MOST_THREADS)
    running: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for piece in pending:
            running.append(pool.submit(copy_context().run, work, piece))
            if len(running) > threads + 1:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
