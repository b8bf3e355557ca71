"""Shows traces to DuckDB as the tables `traces`, `sources` and `events`."""

import json
from collections import defaultdict

import pyarrow as pa

from traceq.analysis.host_time import HostTime
from traceq.analysis.replay import Replays
from traceq.db.database import Database, ParquetFile
from traceq.db.tables import joined
from traceq.model.schema import SOURCES_SCHEMA, TRACES_SCHEMA, source_rows
from traceq.model.trace import EventsFile, TraceSet


def mount(trace_set: TraceSet, database: Database) -> Replays:
    facts = [trace.facts | {"meta": json.dumps(trace.facts["meta"])} for trace in trace_set.traces.values()]
    database.add_table("traces", pa.Table.from_pylist(facts, TRACES_SCHEMA))
    database.add_table("sources", pa.Table.from_pylist(source_rows(trace_set.sightings), SOURCES_SCHEMA))
    on_disk: dict[EventsFile, list[str]] = defaultdict(list)
    for trace_id, trace in trace_set.traces.items():
        if trace.stored_in:
            on_disk[trace.stored_in].append(trace_id)
    database.add_events(
        joined([trace for trace in trace_set.traces.values() if not trace.stored_in]),
        [
            ParquetFile(*file.for_duckdb(), None if len(trace_ids) == file.trace_count else trace_ids)
            for file, trace_ids in on_disk.items()
        ],
    )
    replays = Replays(trace_set.traces, keeps_all=not on_disk)
    database.add_table_when_needed("_path", replays.critical_paths)
    database.add_table_when_needed("_matches", lambda: _matches(replays, database))
    host_time = HostTime(trace_set.traces, database)
    database.add_table_when_needed("_leaves", host_time.leaves)
    database.add_table_when_needed("_branches", host_time.branches)
    return replays


def _matches(replays: Replays, database: Database) -> pa.Table:
    """A store's other traces stay on disk."""
    with database.branch() as branch:
        ranks = branch.records("SELECT DISTINCT trace_id FROM _totals WHERE role = 'collective' AND rank IS NOT NULL")
    return replays.matches(row["trace_id"] for row in ranks)
