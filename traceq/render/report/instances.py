"""Asks each finding's rule again for its instances, and keeps the worst one of each culprit."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from traceq.analysis.diagnose import Options
from traceq.analysis.findings.instances import among, gathered_again
from traceq.analysis.findings.rules import Rule, load_rules
from traceq.db.database import Database
from traceq.model.diagnosis import Finding, TraceDiagnosis
from traceq.render.report.packing import Json


@dataclass(frozen=True)
class Instance:
    finding: str
    culprit: int | None  # its position in the finding; None for the finding as a whole
    name: str | None = None
    location: str | None = None
    id: int | None = None  # a row of `events`
    at_ns: int | None = None
    cut_ns: int | None = None
    is_on_host: bool = False  # known not to be about the GPU work that it launches
    is_between_ops: bool = False


def worst_instances(
    database: Database, traces: Sequence[TraceDiagnosis], options: Options
) -> dict[str, list[Instance]]:
    """By trace, in the order of the findings."""
    worst = {}
    for rule in load_rules(Path(options.rules) if options.rules else None):
        if raised_in := [trace.trace_id for trace in traces if any(f.id == rule.id for f in trace.findings)]:
            worst[rule.id] = _worst(database, rule, raised_in, options.thresholds)
    found: dict[str, list[Instance]] = defaultdict(list)
    for trace in traces:
        for finding in trace.findings:
            if finding.query == "ranks":
                found[trace.trace_id] += _latest_arrival(database, trace.trace_id, finding)
            rows = [row for row in worst.get(finding.id, []) if row["trace_id"] == trace.trace_id]
            found[trace.trace_id] += _of_culprits(finding, rows)
    return found


def _worst(database: Database, rule: Rule, trace_ids: Sequence[str], overrides: Mapping[str, float]) -> list[Json]:
    if not (instances := rule.section("instances", "timeline")):
        return []
    with gathered_again(database, rule, instances, trace_ids, overrides) as branch:
        return branch.records("SELECT * FROM worst_instances('instances')")


def _of_culprits(finding: Finding, rows: list[Json]) -> list[Instance]:
    places: dict[tuple[str | None, str | None], int | None] = {
        (culprit.name, culprit.location): place for place, culprit in enumerate(finding.culprits)
    }
    by_culprit = {(row["name"], row["location"]): row for row in rows}
    return [
        Instance(finding.id, place, *key, row.get("id"), row.get("at_ns"), row.get("cut_ns"))
        for key, place in (places or {(None, None): None}).items()
        for row in [by_culprit.get(key, {})]
    ]


def _latest_arrival(database: Database, trace_id: str, finding: Finding) -> list[Instance]:
    """The collective at which this rank kept the others waiting longest."""
    rows = database.records(
        f"SELECT id FROM _arrivals WHERE is_last AND {among([trace_id])} ORDER BY mean_delay_ns DESC, id LIMIT 1"
    )
    return [Instance(finding.id, None, id=row["id"]) for row in rows]
