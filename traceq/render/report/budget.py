"""A trace's budget for the page: each part with its modules, ops and kernels, and its place on the timeline."""

from collections.abc import Sequence
from dataclasses import replace

from traceq.analysis.findings.instances import among
from traceq.db.database import Database
from traceq.model.diagnosis import BudgetPart, TraceDiagnosis
from traceq.model.grouping import group_by
from traceq.model.naming import part_label
from traceq.render import sentences
from traceq.render.report.instances import Instance
from traceq.render.report.packing import Json

_LEAST_SHARE = 0.01
_MOST_PARTS = 8
_IDLE_CAUSES = {"data": "data", "sync": "sync", "launch": "launch", "alloc": "alloc", "queued": "device"}


def contents(database: Database, trace_ids: Sequence[str]) -> dict[str, list[Json]]:
    """By trace, the largest modules, ops and kernels of each part."""
    if not trace_ids:
        return {}
    rows = database.records(
        f"""SELECT *, side = 'device' AS is_on_gpu FROM _report_parts
            JOIN (SELECT trace_id, part, side FROM _budget_parts) USING (trace_id, part)
            WHERE {among(trace_ids)} AND (is_on_gpu OR level <> 'kernel')
            ORDER BY list_position(['module', 'op', 'kernel'], level), time_ns DESC, name"""
    )
    return group_by(rows, lambda row: row["trace_id"])


def parts(trace: TraceDiagnosis, rows: Sequence[Json]) -> list[Json]:
    """Each has the form of a finding, with its contents as culprits, so that the page's views can show it."""
    return [
        {
            "id": _part_id(part),
            "query": "budget",
            "label": part_label(part.part),
            "share": part.share,
            "time_ns": part.time_ns,
            "name": part.name,
            "isOnGpu": any(row["is_on_gpu"] for row in own),
            "culprits": [{key: row[key] for key in ("level", "name", "location", "time_ns", "total")} for row in own],
        }
        for part in _shown(trace)
        for own in [_rows_of(part, rows)]
    ]


def examples(database: Database, trace: TraceDiagnosis, rows: Sequence[Json]) -> list[Instance]:
    """For each part the longest call of its largest kernel, its longest idle gap, or a call of the part's name.

    After those, the longest work of each of its modules.
    """
    longest_gaps = database.records(
        f"""SELECT DISTINCT ON (cause) * FROM _report_gaps WHERE {among([trace.trace_id])}
            ORDER BY duration_ns DESC, start_ns"""
    )
    gaps = {gap["cause"]: gap for gap in longest_gaps}
    found, of_modules = [], []
    for part in _shown(trace):
        own = _rows_of(part, rows)
        kernel_id = next((row["id"] for row in own if row["level"] == "kernel"), None)
        is_on_host = not any(row["is_on_gpu"] for row in own)
        example = Instance(_part_id(part), None, part.name, part.location, kernel_id, is_on_host=is_on_host)
        if gap := gaps.get(_IDLE_CAUSES.get(part.part, None if part.name else "host")):
            example = replace(example, name=gap["culprit"], at_ns=gap["start_ns"], cut_ns=gap["duration_ns"])
        elif not part.name and part.part in ("python", "host"):
            example = replace(example, is_between_ops=True)
        found.append(example)
        of_modules += [
            Instance(example.finding, place, id=row["id"]) for place, row in enumerate(own) if row["level"] == "module"
        ]
    return found + of_modules


def _part_id(part: BudgetPart) -> str:
    return f"budget.{part.part}"


def _shown(trace: TraceDiagnosis) -> list[BudgetPart]:
    return [part for part in trace.budget[:_MOST_PARTS] if part.share >= _LEAST_SHARE and sentences.budget(trace)]


def _rows_of(part: BudgetPart, rows: Sequence[Json]) -> list[Json]:
    """A kernel without an op is its own op, and is listed once."""
    own = [row for row in rows if row["part"] == part.part]
    kernels = {row["name"] for row in own if row["level"] == "kernel"}
    only_kernels = all(row["name"] in kernels for row in own if row["level"] == "op")
    return [row for row in own if not (only_kernels and row["level"] == "op")]
