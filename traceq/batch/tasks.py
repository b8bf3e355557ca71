"""The two kinds of work that are sent to a worker: reading files, and diagnosing traces with their whole group."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from traceq.analysis.cache import groups_of
from traceq.analysis.diagnose import batches
from traceq.batch.buffer import Settings, TraceRef, diagnose_groups, diagnosed_and_staged
from traceq.db.database import Database
from traceq.loader import Loader, ParsedSource
from traceq.model.errors import TraceError
from traceq.model.grouping import ranges
from traceq.model.trace import TraceSet
from traceq.read.sources.contents import members_of, opened
from traceq.read.sources.file import File
from traceq.runtime import cores, limits, spill

_TASK_BYTES = 8 * 10**6
_FILE_BYTES = _TASK_BYTES // 250  # what a file costs however small it is
_MOST_PIECES = 16  # each has to fetch and unpack all that lies before it


@dataclass
class TaskResult:
    read: list[tuple[File, TraceSet]] = field(default_factory=list)
    diagnosed: TraceSet = field(default_factory=TraceSet)  # diagnoses, and why there are none
    rest: Sequence["Task"] = ()  # to be done next


def _weight(size: int | None) -> int:
    return _TASK_BYTES // 8 if size is None else size + _FILE_BYTES


def reading_tasks(files: Sequence[File]) -> list["Read"]:
    parts = ranges([_weight(file.size) for file in files], _TASK_BYTES)
    return [Read(files[part.start : part.stop]) for part in parts]


@contextmanager
def _loader(settings: Settings) -> Iterator[Loader]:
    cores.share = settings.cores
    limit = settings.options.memory_limit
    with Database(limit) as database, spill.limited_to(limit), limits.raised(settings.raise_limits):
        yield Loader(settings.format, database)


def _failed(source: str, cause: str) -> TraceError:
    return TraceError(source, f"traceq failed on it ({cause}). Try it alone, with --memory-limit if it is large.")


@dataclass(frozen=True)
class Read:
    files: Sequence[File]
    members: Sequence[str] = ()  # the names of those that a single file is limited to
    is_retry: bool = False

    @property
    def weight(self) -> float:
        return sum(_weight(file.size) for file in self.files)

    def run(self, settings: Settings) -> TaskResult:
        rest: list[Read] = []
        with _loader(settings) as loader:
            return TaskResult(*diagnosed_and_staged(loader.derive_all(self._sources(loader, rest)), settings), rest)

    def _sources(self, loader: Loader, rest: list["Read"]) -> Iterator[ParsedSource]:
        """It stops at a large collection, and leaves in `rest` the tasks that share out all that remains."""
        for position, file in enumerate(self.files):
            if file.is_store or file.only or file.members is not None:
                yield from loader.parse_file(file)
                continue
            try:
                with opened(file, loader.scratch) as source:
                    if len(pieces := self._pieces(file, members_of(source, loader.scratch))) > 1:
                        rest += [*pieces, *reading_tasks(self.files[position + 1 :])]
                        return
                    yield from loader.parse_contents(source, file)
            except TraceError as error:
                yield ParsedSource(file, TraceSet(errors=[error]))

    def _pieces(self, file: File, members: Sequence[tuple[str, int]]) -> list["Read"]:
        weights = [_weight(size) for _, size in members]
        most = sum(weights) / 2 if self.is_retry else max(_TASK_BYTES, sum(weights) / _MOST_PIECES)
        names = [name for name, _ in members]
        share = (file.size or 0) / max(sum(weights), 1)
        pieces = []
        for part in ranges(weights, most):
            size = int(share * sum(weights[part.start : part.stop]))
            pieces.append(Read([replace(file, members=part, size=size)], names[part.start : part.stop]))
        return pieces

    def after_failure(self, cause: str) -> TaskResult:
        file = self.files[0]
        if len(self.files) > 1:
            return TaskResult(rest=[Read(self.files[half]) for half in _halves(len(self.files))])
        if file.members is not None and len(file.members) > 1:
            size = (file.size or 0) // 2
            pieces = [(file.members[half], self.members[half]) for half in _halves(len(file.members))]
            return TaskResult(rest=[Read([replace(file, members=run, size=size)], names) for run, names in pieces])
        if not self.is_retry:
            # It may have been killed for a neighbour's appetite, or be an archive with one bad member.
            return TaskResult(rest=[replace(self, is_retry=True)])
        return TaskResult([(file, TraceSet(errors=[_failed(self.members[0] if self.members else file.name, cause)]))])


def _halves(count: int) -> tuple[slice, slice]:
    return slice(count // 2), slice(count // 2, None)


@dataclass(frozen=True)
class Diagnose:
    batch: TraceSet  # whole groups, of traces that are in a store or elsewhere

    @property
    def weight(self) -> float:
        return sum(trace.row_count for trace in self.batch.traces.values())

    def run(self, settings: Settings) -> TaskResult:
        traces = dict(self.batch.traces)
        with _loader(settings) as loader:
            for file in dict.fromkeys(trace.file for trace in traces.values() if isinstance(trace, TraceRef)):
                for _, trace_set in loader.derive_all(loader.parse_file(file)):
                    for trace_id in trace_set.traces.keys() & traces.keys():
                        traces[trace_id] = replace(trace_set.traces[trace_id], facts=traces[trace_id].facts)
            if any(isinstance(trace, TraceRef) for trace in traces.values()):
                raise RuntimeError("it changed while traceq was at work")
            whole = TraceSet(traces, self.batch.sightings)
            return TaskResult(diagnosed=diagnose_groups(whole, groups_of(traces, whole.sightings), settings))

    def after_failure(self, cause: str) -> TaskResult:
        together = groups_of(self.batch.traces, self.batch.sightings)
        if len(together) > 1:
            parts = (batch for half in _halves(len(together)) for batch in batches(together[half], self.batch))
            return TaskResult(rest=list(map(Diagnose, parts)))
        sources = dict.fromkeys(source for _, source, _ in self.batch.sightings)
        return TaskResult(diagnosed=TraceSet(errors=[_failed(source, cause) for source in sources]))


Task = Read | Diagnose
