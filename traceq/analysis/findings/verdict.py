"""Assembles the diagnosis of each trace from the rules' outcomes and its overview."""

import os
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

from traceq.analysis.findings import causes
from traceq.analysis.findings.evaluate import Evaluator, Record
from traceq.analysis.findings.evidence import kinds_of, read_facts
from traceq.analysis.findings.headline import headline
from traceq.analysis.findings.plan import plan_of
from traceq.analysis.findings.rules import KINDS, check_overrides, load_rules
from traceq.analysis.findings.run_savings import runs_to_replay, saver, share_savings
from traceq.analysis.findings.runner import ABSURD_FIGURES, run_rules, show_raised
from traceq.analysis.findings.wording import Wording, built_in_phrases
from traceq.analysis.replay import Replays
from traceq.db import catalog
from traceq.db.database import Database
from traceq.model.diagnosis import BudgetPart, Hotspot, TraceDiagnosis
from traceq.model.vocabulary import QUERIES
from traceq.runtime import progress

_FIELDS = {field.name for field in fields(TraceDiagnosis)}


def judge(
    database: Database, replays: Replays, overrides: Mapping[str, float], rules_folder: str | os.PathLike[str] | None
) -> list[TraceDiagnosis]:
    rules = load_rules(rules_folder)
    check_overrides(rules, overrides)
    progress.report("Diagnosing")
    facts = read_facts(database)
    traces = {id_: TraceDiagnosis(**{key: row[key] for key in _FIELDS & row.keys()}) for id_, row in facts.items()}
    with ThreadPoolExecutor(1) as beside:
        hotspots = beside.submit(_hotspots, database)
        outcomes = run_rules(rules, Evaluator(database, replays, overrides, facts))
    for row in hotspots.result():
        traces[row.pop("trace_id")].top.append(Hotspot(**row))
    try:
        with database.branch() as branch:
            show_raised(branch, outcomes.values())
            overviews = _overviews(branch, facts)
            for row in branch.records("FROM budget"):
                traces[row.pop("trace_id")].budget.append(BudgetPart(**row | {"share": round(row["share"], 6)}))
    except ABSURD_FIGURES:
        overviews = {trace_id: [{"is_doubtful": True}] for trace_id in traces}
    by_id = {rule.id: rule for rule in rules}
    ordered = [outcomes[rule_id] for rule_id in by_id]
    judged = {id_: [each.judgements[id_] for each in ordered if id_ in each.judgements] for id_ in traces}
    runs = [{id_: judged[id_] for id_ in ids} for ids in runs_to_replay(facts, replays)]
    for run in runs:
        causes.explain_lateness(run, by_id)
    for id_, trace in traces.items():
        trace.findings = causes.resolved(judged[id_], by_id)
    for run in runs:
        share_savings(run, replays)
    for id_, trace in traces.items():
        trace.not_checked = [each.not_checked[id_] for each in ordered if id_ in each.not_checked]
        is_doubtful = facts[id_]["damaged"] or trace.has_failed or len(trace.not_checked) == len(rules)
        _conclude(trace, facts[id_], overviews[id_], is_doubtful)
    in_runs = {id_ for run in runs for id_ in run}
    for unit in [*runs, *({id_: judged[id_]} for id_ in traces if facts[id_]["is_timeline"] and id_ not in in_runs)]:
        findings, saving = [finding for id_ in unit for finding in traces[id_].findings], saver(unit, replays)
        for id_ in unit:
            in_steps = next((overview["in_steps"] for overview in overviews[id_] if overview.get("in_steps")), 0)
            traces[id_].plan = plan_of(traces[id_], findings, saving, in_steps / (traces[id_].steps or 1))
    return list(traces.values())


def _hotspots(database: Database) -> list[Record]:
    with database.branch() as branch:
        return branch.records("SELECT * FROM _hot")


def _overviews(database: Database, facts: Mapping[str, Record]) -> dict[str, list[Record]]:
    """Each may give fields of the diagnosis, notes, a headline, and `is_doubtful` if it is no sign of health."""
    kinds = {id_: [*kinds_of(row), "budget"] for id_, row in facts.items()}
    overviews = defaultdict(list)
    for kind in (*KINDS, "budget"):
        if any(kind in own for own in kinds.values()):
            for row in database.records(catalog.read_sql(QUERIES / kind / "overview.sql")):
                if kind in kinds[row["trace_id"]]:
                    wording = Wording(built_in_phrases(f"{kind}/overview"), row, facts[row["trace_id"]])
                    said = {"said": [wording.say("note"), wording.say("coverage")], "stated": wording.say("headline")}
                    overviews[row["trace_id"]].append(row | said)
    return overviews


def _conclude(trace: TraceDiagnosis, facts: Record, overviews: list[Record], is_doubtful: bool) -> None:
    known = {key: value for overview in overviews[::-1] for key, value in overview.items() if value is not None}
    vars(trace).update({key: known[key] for key in _FIELDS & known.keys()})
    trace.notes = [note for overview in overviews for note in overview.get("said", ()) if note]
    if any(finding.asks_for_action for finding in trace.findings):
        trace.verdict = "problems"
    elif not (is_doubtful or any(overview.get("is_doubtful") for overview in overviews)):
        trace.verdict = "healthy"
    for finding in trace.findings:
        if finding.recurs and finding.saving_ns is not None and known.get("in_steps") and (trace.steps or 0) > 1:
            finding.saving_per_step_ns = int(finding.saving_ns * known["in_steps"] / (trace.steps or 1))
    figures = {
        **dict.fromkeys(("gpu_busy", "whole", "doubt", "has_model", "fast_class", "peak_share")),
        **facts,
        **known,
    }
    figures["reasons"] = [overview["said"][0] for overview in overviews if overview.get("said", [""])[0]]
    trace.headline = headline(trace, figures, [overview["stated"] for overview in overviews if overview.get("stated")])
