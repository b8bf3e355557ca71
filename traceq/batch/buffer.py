"""The traces that a worker holds. When there are enough, they are diagnosed together, staged and let go."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from traceq.analysis.cache import Group, groups_of, to_cache
from traceq.analysis.diagnose import MOST_ROWS, MOST_TRACES, Options, batches, diagnose
from traceq.derive.narrow import narrow_down
from traceq.model.grouping import ranges
from traceq.model.trace import Trace, TraceSet
from traceq.read.sources.file import File
from traceq.runtime import limits
from traceq.store.folders import Folder
from traceq.store.writer import FileContents


@dataclass(frozen=True)
class Settings:
    format: str | None = None
    steps: tuple[int, int] | None = None
    range_ns: tuple[int, int] | None = None
    options: Options = field(default_factory=Options)
    cores: int | None = None
    raise_limits: float = field(default_factory=limits.factor)
    staging: tuple[Folder, str] | None = None  # where events go, if they are kept

    @property
    def trusts_stores(self) -> bool:
        return self.options.is_default and not (self.steps or self.range_ns)


class TraceRef(Trace):
    """A trace without its events, which can be read again from `file`, or lie in its staged `events_file`."""

    def __init__(self, trace: Trace, file: File, events_file: str | None = None) -> None:
        self.facts, self.file = trace.facts | {"events_file": events_file, "event_count": trace.row_count}, file

    @property
    def row_count(self) -> int:
        return int(self.facts["event_count"])


def diagnose_groups(trace_set: TraceSet, together: Sequence[Group], settings: Settings) -> TraceSet:
    """The diagnoses of these groups, and the errors of narrowing them."""
    keys = {trace_id: group.key for group in together for trace_id in group.trace_ids}
    result = TraceSet()
    for batch in batches(together, trace_set):
        if settings.steps or settings.range_ns:
            narrow_down(batch, settings.steps, settings.range_ns)
            result.absorb(TraceSet(errors=batch.errors, skipped=batch.skipped))
        if batch.traces:
            diagnosed = diagnose(batch, settings.options).traces
            result.diagnoses |= {one.trace_id: to_cache(one, keys[one.trace_id]) for one in diagnosed}
    return result


def diagnosed_and_staged(read: Iterable[FileContents], settings: Settings) -> tuple[list[FileContents], TraceSet]:
    """What was read, mostly without its events, and what `diagnose_groups` gives for the groups that are whole."""
    done: list[FileContents] = []
    held: list[FileContents] = []
    results, rows = TraceSet(), 0
    for file, trace_set in read:
        if not settings.trusts_stores:
            trace_set.diagnoses = {}
        held.append((file, trace_set))
        rows += sum(trace.row_count for trace in trace_set.traces.values())
        if rows >= MOST_ROWS or len(held) >= MOST_TRACES:
            results.absorb(_flush(held, settings))
            done, held, rows = done + held, [], 0
    results.absorb(_flush(held, settings))
    return done + held, results


def _flush(held: Sequence[FileContents], settings: Settings) -> TraceSet:
    whole = TraceSet()
    for _, trace_set in held:
        whole.absorb(trace_set)
    whole.settle()
    ready = [group for group in groups_of(whole.traces, whole.sightings) if _is_ready(group, whole)]
    result = diagnose_groups(whole, ready, settings)
    staged = _stage(list(whole.traces.values()), *settings.staging) if settings.staging else {}
    for file, trace_set in held:
        for trace_id, trace in trace_set.traces.items():
            if trace_id in result.diagnoses:
                trace_set.diagnoses[trace_id] = result.diagnoses[trace_id]
            # A rank keeps its events, so that the worker that gets its run need not parse them again.
            if staged or not (trace.stored_in or _is_rank(trace)):
                trace_set.traces[trace_id] = TraceRef(trace, file, staged.get(trace_id))
    return result


def _stage(traces: Sequence[Trace], folder: Folder, staging: str) -> dict[str, str]:
    from traceq.store import events

    staged: dict[str, str] = {}
    for together in _files_of(traces):
        name = f"{staging}/{uuid.uuid4().hex}"
        with folder.writing(), folder.staged(name) as path:
            events.write(together, path)
        staged |= {trace.facts["trace_id"]: name for trace in together}
    return staged


def _is_ready(group: Group, trace_set: TraceSet) -> bool:
    """A rank waits for the others, which other workers may be reading."""
    traces = [trace_set.traces[trace_id] for trace_id in group.trace_ids]
    return not any(trace.stored_in or _is_rank(trace) for trace in traces)


def _is_rank(trace: Trace) -> bool:
    return (trace.facts["world_size"] or 0) > 1


def _files_of(traces: Sequence[Trace]) -> Iterator[Sequence[Trace]]:
    yield from ([trace] for trace in traces if trace.is_large)
    small = [trace for trace in traces if not trace.is_large]
    yield from (small[part.start : part.stop] for part in ranges([trace.row_count for trace in small], MOST_ROWS))
