"""Where tasks run: in processes on this machine, or in processes beside a Dask cluster's workers."""

import logging
import os
import pickle
import queue
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

from traceq.batch.worker import Failure, Worker
from traceq.model.errors import TraceError, UsageError, missing_extra
from traceq.runtime import cores, progress

_BYTES_PER_JOB = 2.5e9
_MOST_JOBS = 16
_PATIENCE_S = 60


@dataclass(frozen=True)
class Pool:
    submit: Callable[[Callable[[], Any]], Future[Any]]
    width: int  # how many tasks to have under way
    cores: int | None = None  # for each process
    check: Callable[[], None] = lambda: None  # raises if no task could ever end


def default_jobs() -> int:
    memory = float("inf")
    with suppress(AttributeError, ValueError, OSError):
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return int(max(min(cores.count(), memory // _BYTES_PER_JOB, _MOST_JOBS), 1))


@contextmanager
def local(jobs: int, at_once: int) -> Iterator[Pool]:
    """Some workers start at once, beside this process's own imports, and the rest when there is work for them."""
    started = [Worker() for _ in range(min(jobs, at_once))]
    idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
    for worker in started:
        idle.put(worker)
    starting, is_over = threading.Lock(), False

    def run(work: Callable[[], Any]) -> Any:
        with starting:
            if is_over:
                return None
            if idle.empty():
                started.append(Worker())
                idle.put(started[-1])
            worker = idle.get()
        try:
            return worker.run(pickle.dumps(work))
        finally:
            idle.put(worker)

    threads = ThreadPoolExecutor(jobs)
    try:
        yield Pool(lambda work: threads.submit(run, work), 2 * jobs, max(cores.count() // jobs, 1))
    finally:
        with starting:
            is_over = True
        for worker in started:
            worker.stop()
        threads.shutdown(cancel_futures=True)


@contextmanager
def cluster(address: str) -> Iterator[Pool]:
    try:
        import distributed
    except ImportError as error:
        raise UsageError(missing_extra("--scheduler", "dask")) from error

    # A lost scheduler is told once, as an error, and not as Dask's own tracebacks.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL + 1)
    # The ranks of a run are sent to the worker that diagnoses it.
    warnings.filterwarnings("ignore", "Sending large graph")

    def submit(work: Callable[[], Any]) -> Future[Any]:
        def finish(remote: Any) -> None:
            try:
                future.set_result(remote.result())
            except (TraceError, UsageError) as error:
                future.set_exception(error)
            except distributed.KilledWorker:
                future.set_result(Failure("the Dask workers that ran it died"))
            except BaseException as error:
                future.set_exception(lost(error))

        future: Future[Any] = Future()
        try:
            remote = client.submit(_beside_the_worker, pickle.dumps(work), _version(), address, pure=False)
            remote.add_done_callback(finish)
        except Exception as error:
            raise lost(error) from error
        return future

    def lost(error: BaseException) -> TraceError:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        way_out = "Check that the scheduler runs and has workers with this traceq, and run the command again."
        return TraceError(address, f"The Dask cluster failed ({cause}). {way_out}")

    checked = time.monotonic()

    def check() -> None:
        """Dask would wait for new workers for ever."""
        nonlocal checked
        if time.monotonic() - checked > _PATIENCE_S / 10:
            try:
                client.wait_for_workers(1, timeout=_PATIENCE_S)
            except Exception as error:
                raise lost(error) from error
            checked = time.monotonic()

    with ExitStack() as stack:
        try:
            progress.report("Waiting for the cluster")
            client = stack.enter_context(distributed.Client(address, set_as_default=False))
            client.wait_for_workers(1, timeout=_PATIENCE_S)
            threads = sum(client.nthreads().values())
        except Exception as error:
            raise lost(error) from error
        yield Pool(submit, max(4 * threads, 64), cores=1, check=check)


_own = threading.local()


@cache
def _version() -> str:
    """With a digest of the code, since installs from git share a version number."""
    from traceq.analysis.cache import edition

    return f"{version('traceq')} ({edition()[:8]})"


def _beside_the_worker(work: bytes, wanted: str, address: str) -> Any:
    """A bad file would otherwise kill one Dask worker after another."""
    if _version() != wanted:
        raise TraceError(address, f"A worker has traceq {_version()}, and this is {wanted}. Install the same on all.")
    if not hasattr(_own, "worker"):
        _own.worker = Worker()
    return _own.worker.run(work)
