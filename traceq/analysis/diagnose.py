"""The one way to a diagnosis, for any number of traces in bounded memory."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from traceq.analysis.cache import Group, from_cache, groups_of, stale_groups
from traceq.analysis.findings.verdict import judge
from traceq.analysis.mount import mount
from traceq.analysis.replay import Replays
from traceq.analysis.runs import runs_in
from traceq.db.database import Database
from traceq.model.diagnosis import Diagnosis, InputError, TraceDiagnosis
from traceq.model.trace import TraceSet
from traceq.runtime import progress, spill

MOST_TRACES = 1000
MOST_ROWS = 500_000


@dataclass(frozen=True)
class Options:
    thresholds: Mapping[str, float] = field(default_factory=dict)
    rules: str | os.PathLike[str] | None = None
    memory_limit: int | None = None

    @property
    def is_default(self) -> bool:
        """A store caches only what the built-in rules and thresholds find."""
        return not self.thresholds and self.rules is None


def diagnose(trace_set: TraceSet, options: Options, mounted: tuple[Database, Replays] | None = None) -> Diagnosis:
    """Cached diagnoses are used where they still hold. `mounted` spares mounting a few traces a second time."""
    traces, errors = trace_set.traces, [InputError(error.source, error.message) for error in trace_set.errors]
    if mounted and len(traces) <= MOST_TRACES and not any(trace.stored_in for trace in traces.values()):
        with mounted[0].frugal():
            judged = judge(*mounted, options.thresholds, options.rules)
        if len(traces) == 1 or not any(trace.has_failed for trace in judged):
            return Diagnosis(judged, errors, runs_in(judged))
    cached = trace_set.diagnoses if options.is_default else {}
    stale = stale_groups(groups_of(traces, trace_set.sightings), cached)
    fresh: dict[str, TraceDiagnosis] = {}
    for batch in batches(stale, trace_set):
        with progress.muted("Diagnosing", len(fresh), sum(len(group.trace_ids) for group in stale)):
            fresh |= {trace.trace_id: trace for trace in _judge_batch(batch, options)}
    judged = [fresh.get(id_) or from_cache(cached[id_], trace) for id_, trace in traces.items()]
    return Diagnosis(judged, errors, runs_in(judged))


def _judge_batch(batch: TraceSet, options: Options) -> list[TraceDiagnosis]:
    """Absurd figures in one trace make a rule fail on all that it runs on, so those are tried apart."""
    with Database(options.memory_limit) as database, spill.limited_to(options.memory_limit):
        # Rules scan the events many times, which is quicker in memory. A large run stays on disk.
        fits = len(batch.traces) == 1 or spill.fits(sum(trace.row_count for trace in batch.traces.values()))
        loaded = TraceSet({id_: t.loaded() if fits else t for id_, t in batch.traces.items()}, batch.sightings)
        replays = mount(loaded, database)
        with database.frugal():
            judged = judge(database, replays, options.thresholds, options.rules)
    if not any(trace.has_failed for trace in judged) or len(groups := groups_of(batch.traces, batch.sightings)) == 1:
        return judged
    halves = (groups[: len(groups) // 2], groups[len(groups) // 2 :])
    return [trace for half in halves for part in batches(half, batch) for trace in _judge_batch(part, options)]


def batches(waiting: Iterable[Group], trace_set: TraceSet) -> Iterator[TraceSet]:
    sightings = defaultdict(list)
    for sighting in trace_set.sightings:
        sightings[sighting[0]].append(sighting)
    batch, rows = TraceSet(), 0
    for group in waiting:
        own_rows = sum(trace_set.traces[trace_id].row_count for trace_id in group.trace_ids)
        if batch.traces and (rows + own_rows > MOST_ROWS or len(batch.traces) >= MOST_TRACES):
            yield batch
            batch, rows = TraceSet(), 0
        rows += own_rows
        for trace_id in group.trace_ids:
            batch.traces[trace_id] = trace_set.traces[trace_id]
            batch.sightings += sightings[trace_id]
    if batch.traces:
        yield batch
