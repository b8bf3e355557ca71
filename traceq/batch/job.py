"""A whole batch, as the process that hands out the work sees it."""

import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

from traceq.analysis.cache import from_cache, groups_of, stale_groups
from traceq.analysis.diagnose import batches
from traceq.analysis.runs import runs_in
from traceq.analysis.triage import Triage, triage
from traceq.batch.buffer import Settings, TraceRef
from traceq.batch.pools import Pool
from traceq.batch.tasks import Diagnose, Task, TaskResult, reading_tasks
from traceq.batch.worker import Failure
from traceq.loader import nothing_in
from traceq.model.diagnosis import Diagnosis, InputError
from traceq.model.errors import TraceError
from traceq.model.trace import TraceSet
from traceq.read.sources import listing, remote
from traceq.read.sources.file import File
from traceq.runtime import progress, spill
from traceq.runtime.scratch import Scratch
from traceq.store import manifest as manifests
from traceq.store.editing import Store
from traceq.store.folders import StoreError
from traceq.store.writer import Writer

_LEAST_PAUSE_S = 2


class _Inputs:
    """The files at the paths, and the paths that turn out to hold nothing."""

    def __init__(self, paths: Iterable[str], scratch: Scratch) -> None:
        self._errors: dict[str, list[TraceError]] = {}
        self._files: dict[str, list[File]] = {}
        self.fruitful: set[str] = set()  # the files that hold something, or are stored already
        self._skipped: dict[str, list[TraceError]] = {}
        for path in dict.fromkeys(listing.together(list(paths))):
            progress.report(f"Looking in {listing.shown(path)}")
            found = list(listing.files(path, scratch))
            self._errors[path] = [error for error in found if isinstance(error, TraceError)]
            self._files[path] = [file for file in found if isinstance(file, File)]
        self.files = list(dict.fromkeys(file for files in self._files.values() for file in files))

    def whole_folders(self) -> list[str]:
        """Those that could be listed to the end. An empty one may be a disk that is not mounted."""
        return [remote.as_path(path) for path, files in self._files.items() if files and not self._errors[path]]

    def note(self, file: File, trace_set: TraceSet) -> None:
        if trace_set.sightings or trace_set.errors or file.is_store:
            self.fruitful.add(file.location)
        else:
            self._skipped.setdefault(file.location, []).extend(trace_set.skipped)

    def errors(self) -> Iterator[TraceError]:
        for path, files in self._files.items():
            yield from self._errors[path]
            if not self._errors[path] and self.fruitful.isdisjoint(file.location for file in files):
                yield nothing_in(path, (error for file in files for error in self._skipped.get(file.location, ())))


@dataclass(eq=False)
class _Slot:
    task: Task
    is_started: bool = False
    result: TaskResult | None = None


@dataclass(frozen=True)
class Job:
    pool: Pool
    settings: Settings
    scratch: Scratch

    def triage(self, paths: Sequence[str]) -> tuple[Triage, TraceSet]:
        inputs, whole = _Inputs(paths, self.scratch), TraceSet()
        held_rows = 0
        for result in filter(None, self._run("Reading", reading_tasks(inputs.files))):
            for file, trace_set in result.read:
                inputs.note(file, trace_set)
                held_rows = self._hold(file, trace_set, held_rows)
                whole.absorb(trace_set)
            whole.absorb(result.diagnosed)
        whole.settle()
        for result in filter(None, self._rediagnose(whole)):
            whole.absorb(result.diagnosed)
            whole.diagnoses |= result.diagnosed.diagnoses
        whole.errors, whole.skipped = _distinct([*whole.errors, *inputs.errors()]), _distinct(whole.skipped)
        judged = [from_cache(whole.diagnoses[id_], t) for id_, t in whole.traces.items() if id_ in whole.diagnoses]
        errors = [InputError(error.source, error.message) for error in whole.errors]
        diagnosis = Diagnosis(judged, errors, runs_in(judged))
        return triage(diagnosis, whole.sightings, whole.skipped), whole

    def _hold(self, file: File, trace_set: TraceSet, held_rows: int) -> int:
        """Keeps the events of ranks for as long as they fit in memory. The others are read again."""
        with spill.limited_to(self.settings.options.memory_limit):
            for trace_id, trace in trace_set.traces.items():
                if isinstance(trace, TraceRef) or trace.stored_in:
                    continue
                if spill.fits(held_rows + trace.row_count):
                    held_rows += trace.row_count
                else:
                    trace_set.traces[trace_id] = TraceRef(trace, file)
        return held_rows

    def ingest(self, paths: Sequence[str], writer: Writer, keep_missing: bool) -> TraceSet:
        """Returns what was read, and what could not be. The writer counts what changed."""
        inputs, whole, folder = _Inputs(paths, self.scratch), TraceSet(), writer.store.folder
        wanted = writer.plan(inputs.files, [] if keep_missing else inputs.whole_folders(), self.settings.format)
        inputs.fruitful |= {file.location for file in inputs.files} - {file.location for file in wanted}
        with folder.staging() as staging:
            staged = replace(self, settings=replace(self.settings, staging=(folder, staging)))
            for finished, is_last in _in_turns(staged._run("Reading", reading_tasks(wanted))):
                read = [pair for result in finished for pair in result.read]
                for file, trace_set in read:
                    inputs.note(file, trace_set)
                    whole.absorb(replace(trace_set, diagnoses={}, sightings=[]))
                writer.add(read, staging, is_last)
        whole.errors += [*self.update_diagnoses(writer.store), *inputs.errors()]
        return whole

    def update_diagnoses(self, store: Store) -> list[TraceError]:
        """Judges the stored traces whose group has changed, and says which could not be judged."""
        stored, errors = store.contents(), []
        try:
            for finished, _ in _in_turns(self._rediagnose(stored)):
                errors += [error for result in finished for error in result.diagnosed.errors]
                if kept := {id_: one for result in finished for id_, one in result.diagnosed.diagnoses.items()}:
                    store.add_diagnoses(kept)
        except StoreError:
            # Another ingest may have moved the events that were being read.
            store.manifest = manifests.read(store.folder)
            if store.manifest.traces == {trace_id: trace.facts for trace_id, trace in stored.traces.items()}:
                raise
            return self.update_diagnoses(store)
        return errors

    def _rediagnose(self, trace_set: TraceSet) -> Iterator[TaskResult | None]:
        """The traces whose group was spread over several tasks."""
        waiting = stale_groups(groups_of(trace_set.traces, trace_set.sightings), trace_set.diagnoses)
        for group in waiting:
            for trace_id in group.trace_ids:
                trace_set.diagnoses.pop(trace_id, None)
        return self._run("Diagnosing", map(Diagnose, batches(waiting, trace_set)))

    def _run(self, stage: str, tasks: Iterable[Task]) -> Iterator[TaskResult | None]:
        """Results come in order, so that the number of workers changes nothing. None is a tick of the clock."""
        slots = [_Slot(task) for task in tasks]
        total, done = sum(slot.task.weight for slot in slots), 0.0
        running: dict[Future[Any], _Slot] = {}
        while slots:
            progress.report(stage, done, total)
            for slot in islice((slot for slot in slots if not slot.is_started), self.pool.width - len(running)):
                slot.is_started = True
                running[self.pool.submit(partial(slot.task.run, self.settings))] = slot
            for finished in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                slot, answer = running.pop(finished), finished.result()
                # A task that fails is taken apart, until only the input that is to blame fails.
                slot.result = slot.task.after_failure(answer.cause) if isinstance(answer, Failure) else answer
                after = slots.index(slot) + 1
                slots[after:after] = map(_Slot, slot.result.rest)
                done += slot.task.weight - sum(task.weight for task in slot.result.rest)
            while slots and slots[0].result is not None:
                yield slots.pop(0).result
            yield None
            self.pool.check()


def _distinct(errors: Iterable[TraceError]) -> list[TraceError]:
    return list({str(error): error for error in errors}.values())


def _in_turns(arriving: Iterable[TaskResult | None]) -> Iterator[tuple[list[TaskResult], bool]]:
    """Often enough that little is lost by a kill, and seldom enough that rewriting the tables costs a tenth at most."""
    waiting: list[TaskResult] = []
    due = time.monotonic()
    for result in arriving:
        waiting += filter(None, [result])
        if waiting and (began := time.monotonic()) >= due:
            yield waiting, False
            waiting, due = [], time.monotonic() + max(_LEAST_PAUSE_S, 10 * (time.monotonic() - began))
    yield waiting, True
