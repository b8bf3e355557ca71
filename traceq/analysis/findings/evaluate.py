"""Runs one rule: gathers its instances, replays their removal, and lets the rule judge the result."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from traceq.analysis.findings.gains import gain_range
from traceq.analysis.findings.instances import among, gather
from traceq.analysis.findings.rules import ANY, Rule
from traceq.analysis.findings.wording import Wording
from traceq.analysis.replay import Fixes, Replays
from traceq.db.database import Database
from traceq.derive.rows import split_by
from traceq.model.columns import Text, to_ints, to_mask
from traceq.model.diagnosis import SEVERITIES, Culprit, Finding
from traceq.model.errors import UsageError
from traceq.runtime.engine import literal

MAX_CULPRITS = 5
_REPLAYED_CULPRITS = 3
_LEAST_EXPLAINED = 0.2
_FIGURES = ("time_ns", "share", "saving_ns", "saving_low_ns", "saving_high_ns", "likely_ns")

Record = dict[str, Any]

# Folders come last, since they differ between machines and in a redacted copy.
_TIES = r"name, regexp_extract(location, '[^/\\]*$'), location"
_CULPRITS = f"""
    SELECT trace_id, name, location,
           CASE WHEN min(phase) = max(phase) AND count(phase) = count(*) THEN min(phase) END AS phase,
           sum(calls)::BIGINT AS calls, sum(time_ns)::BIGINT AS time_ns, sum(bytes)::BIGINT AS bytes,
           (sum(sum(calls)) OVER trace)::BIGINT AS all_calls, (sum(sum(time_ns)) OVER trace)::BIGINT AS all_ns,
           (sum(sum(bytes)) OVER trace)::BIGINT AS all_bytes, sum(count(id)) OVER trace > 0 AS has_fixes
    FROM instances
    GROUP BY trace_id, name, location
    WINDOW trace AS (PARTITION BY trace_id)
    QUALIFY row_number() OVER (trace ORDER BY sum(time_ns) DESC, sum(bytes) DESC, {_TIES}) <= {MAX_CULPRITS}
    ORDER BY trace_id, time_ns DESC, bytes DESC, {_TIES}"""
_CHOSEN = pa.schema(dict.fromkeys(("trace_id", "name", "location"), pa.string()))
_OF_CHOSEN = "SEMI JOIN _chosen ON " + " AND ".join(f"_chosen.{c} IS NOT DISTINCT FROM i.{c}" for c in _CHOSEN.names)
_SUSPECTS = pa.schema(
    dict.fromkeys(("trace_id", "culprit", "location", "phase"), pa.string())
    | dict.fromkeys(("culprit_calls", "calls", "time_ns", "bytes", "saving_ns"), pa.int64())
)


class Judgement(NamedTuple):
    finding: Finding
    explains_ns: int  # how much of a symptom it can account for
    least_cause_ns: float | None  # how much a cause must account for
    fixes: Fixes | None  # what replay takes out
    unreplayed_ns: int  # the part of the saving that is not among those

    @property
    def replayed_ns(self) -> int:
        return (self.finding.saving_ns or 0) - self.unreplayed_ns


@dataclass(frozen=True)
class Evaluator:
    database: Database
    replays: Replays
    overrides: Mapping[str, float]
    facts: Mapping[str, Record]  # by trace

    def run(self, rule: Rule, kind: str, trace_ids: Sequence[str]) -> dict[str, Judgement]:
        culprits: dict[str, list[Record]] = defaultdict(list)
        fixes: dict[str, Fixes] = {}
        savings: dict[str, int | None] = {}
        judge = rule.fill(rule.section("finding", kind) or "", self.overrides)
        if instances := rule.section("instances", kind):
            if not gather(self.database, rule.fill(instances, self.overrides), trace_ids):
                return {}
            for culprit in self.database.records(_CULPRITS):
                culprits[culprit["trace_id"]].append(culprit)
            fixes = self._fixes(rule) if any(first["has_fixes"] for first, *_ in culprits.values()) else {}
            savings = {id_: self.replays.saving(id_, own) for id_, own in fixes.items()}
            suspects = [_suspect(first, savings.get(id_)) for id_, (first, *_) in culprits.items()]
            self.database.register("_suspects", pa.Table.from_pylist(suspects, _SUSPECTS))
            judge = f"WITH suspects AS (FROM traces JOIN _suspects USING (trace_id)) FROM (\n{judge}\n)"
        judgements = {}
        for row in self.database.records(f"SELECT * FROM (\n{judge}\n) WHERE {among(trace_ids)}"):
            id_ = row["trace_id"]
            finding = self._finding(rule, kind, row, culprits[id_], savings.get(id_))
            judgements[id_] = _weighed(finding, row, fixes.get(id_), savings.get(id_))
        replayed = [(id_, each.finding) for id_, each in judgements.items() if savings.get(id_) is not None]
        self._save_on_culprits(rule, {id_: finding for id_, finding in replayed if finding.saving_ns is not None})
        return judgements

    def _save_on_culprits(self, rule: Rule, findings: Mapping[str, Finding]) -> None:
        """Gives the first culprits a saving each, and puts them in the order of that."""
        for finding in findings.values():
            if len(finding.culprits) == 1:
                finding.culprits[0].saving_ns = finding.saving_ns
        several = {id_: own for id_, own in findings.items() if len(own.culprits) > 1 and own.severity != "low"}
        for place in range(_REPLAYED_CULPRITS):
            chosen = {id_: own.culprits[place] for id_, own in several.items() if place < len(own.culprits)}
            for id_, fixes in (self._fixes(rule, chosen) if chosen else {}).items():
                saving = self.replays.saving(id_, fixes)
                chosen[id_].saving_ns = saving and min(saving, findings[id_].saving_ns or 0)
        for finding in several.values():
            finding.culprits.sort(key=lambda culprit: (culprit.saving_ns is None, -(culprit.saving_ns or 0)))

    def _fixes(self, rule: Rule, culprits: Mapping[str, Culprit] | None = None) -> dict[str, Fixes]:
        """By trace: those of all its instances, or of one culprit's."""
        only = ""
        if culprits is not None:
            chosen = [vars(culprit) | {"trace_id": id_} for id_, culprit in culprits.items()]
            self.database.register("_chosen", pa.Table.from_pylist(chosen, _CHOSEN))
            only = _OF_CHOSEN
        table = self.database.table(
            f"SELECT trace_id, id, at_ns::BIGINT AS at_ns, cut_ns::BIGINT AS cut_ns, unblock FROM instances i {only} "
            "WHERE id IS NOT NULL"
        )
        ids, at_ns, cut_ns = (to_ints(table[name]).astype(np.int64) for name in ("id", "at_ns", "cut_ns"))
        owners, unblocks, fixes = Text.of(table["trace_id"]), to_mask(table["unblock"]), {}
        for code, own in split_by(owners.codes, np.arange(len(table))).items():
            trace_id, cut = owners.values[code], own[cut_ns[own] > 0]
            if ids[own].min() < 0 or ids[own].max() >= self.replays.row_count(trace_id):
                raise UsageError(f"{rule.path}: An instance's `id` must be one in `events`, but there is no such row.")
            fixes[trace_id] = Fixes(ids[cut], at_ns[cut], cut_ns[cut], ids[own[unblocks[own]]])
        return fixes

    def _finding(self, rule: Rule, kind: str, row: Record, blamed: list[Record], replayed: int | None) -> Finding:
        trace_id = row["trace_id"]
        context = self.facts[trace_id] | (_suspect(blamed[0], replayed) if blamed else {})
        wording = Wording({**rule.phrases, **rule.phrases.get(kind, {})}, row, context)
        try:
            title, explanation, advice = map(wording.say, ("title", "explanation", "advice"))
        except (LookupError, TypeError, ValueError, RecursionError) as error:
            raise UsageError(f"{rule.path}: Its text does not fit its columns ({error!r}).") from error
        if row.get("severity") not in SEVERITIES or not title:
            raise UsageError(f"{rule.path}: A finding needs a `title`, and a `severity` of high, medium or low.")
        if any(not isinstance(row.get(key), int | float | Decimal | None) for key in _FIGURES):
            raise UsageError(f"{rule.path}: `time_ns`, `share` and the savings must be numbers.")
        saving = _whole(row.get("saving_ns", replayed))
        # Where something outside sets the pace, a shorter step only waits longer.
        if context["period_ns"] and row.get("recurs", True):
            row, saving = row | {"severity": "low", "saving_low_ns": 0, "saving_high_ns": 0}, saving and 0
        low, high = gain_range(rule, row, context, saving)
        view = (rule.is_built_in and row.get("query")) or rule.evidence.get(kind) or rule.evidence.get(ANY)
        return Finding(
            id=rule.id,
            severity=row["severity"],
            evidence=row.get("evidence") or "measured",
            title=title,
            explanation=explanation,
            advice=advice,
            time_ns=_whole(row.get("time_ns")),
            share=round(float(row["share"]), 6) if _is_finite(row.get("share")) else None,
            saving_ns=saving,
            saving_low_ns=low,
            saving_high_ns=high,
            saving_per_step_ns=None,
            recurs=bool(row.get("recurs", True)),
            caused_by=row.get("caused_by"),
            culprits=_shown(blamed),
            query=view,
            sql=evidence_sql(view, trace_id),
        )


def _shown(blamed: list[Record]) -> list[Culprit]:
    named = [row for row in blamed if row["name"] is not None]
    shown = named[:1] + [row for row in named[1:] if (row["time_ns"] or 0) >= (row["all_ns"] or 0) / 100]
    return [_culprit(row) for row in shown]


def _weighed(finding: Finding, row: Record, fixes: Fixes | None, replayed: int | None) -> Judgement:
    usual_least = finding.time_ns and _LEAST_EXPLAINED * finding.time_ns
    explains_ns = _whole(row.get("explains_ns", finding.cost_ns)) or 0
    unreplayed_ns = max((finding.saving_ns or 0) - (replayed or 0), 0)
    fixes = fixes if finding.saving_ns or not replayed else None
    return Judgement(finding, explains_ns, row.get("least_cause_ns", usual_least), fixes, unreplayed_ns)


def _culprit(row: Record) -> Culprit:
    fields: Record = {key: row.get(key) for key in Culprit.__dataclass_fields__}
    return Culprit(**fields)


def _suspect(worst: Record, saving: int | None) -> Record:
    return worst | {
        "culprit": worst["name"],
        "culprit_calls": worst["calls"],
        "calls": worst["all_calls"],
        "time_ns": worst["all_ns"],
        "bytes": worst["all_bytes"],
        "saving_ns": saving,
    }


def evidence_sql(view: str | None, trace_id: str) -> str:
    own = f"trace_id = {literal(trace_id)}"
    # One rank's row means nothing without the others'.
    scope = f"run_id IN (SELECT run_id FROM traces WHERE {own})" if view == "ranks" else own
    return f"SELECT * FROM {view or 'top'} WHERE {scope}"


def _whole(number: Any) -> int | None:
    return round(number) if _is_finite(number) else None


def _is_finite(number: Any) -> bool:
    return number is not None and math.isfinite(number)
