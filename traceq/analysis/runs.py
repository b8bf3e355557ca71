"""Gives the ranks of a run one diagnosis, in which what they share is said once."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from statistics import mean

from traceq.analysis.findings.causes import symptoms_after_causes
from traceq.analysis.findings.headline import run_headline
from traceq.analysis.findings.wording import built_in_phrases
from traceq.model.diagnosis import SEVERITIES, BudgetPart, RunDiagnosis, RunFinding, TraceDiagnosis
from traceq.model.grouping import group_by

_LEAST_GAIN = 0.02  # of the run; less is within the noise of measuring a fix
_HELD_UP = 1 / 3  # of the waiting for a rank; a smaller saving needs a reason
_MOST_MISSING = 100_000  # no job is larger, so such a world size is damage


def runs_in(traces: Sequence[TraceDiagnosis]) -> list[RunDiagnosis]:
    ranked = (trace for trace in traces if trace.rank is not None)
    runs = group_by(sorted(ranked, key=lambda trace: trace.rank or 0), lambda trace: trace.run_id)
    return [_run(id_ or "", own) for id_, own in runs.items() if len(own) > 1 or (own[0].world_size or 0) > 1]


def _run(run_id: str, traces: list[TraceDiagnosis]) -> RunDiagnosis:
    ranks, size = sorted({trace.rank or 0 for trace in traces}), traces[0].world_size
    missing = sorted(set(range(size if size and size <= _MOST_MISSING else ranks[-1] if not size else 0)) - set(ranks))
    verdicts = {trace.verdict for trace in traces}
    verdict = next(verdict for verdict in ("problems", "inconclusive", "healthy") if verdict in verdicts)
    sources = list(dict.fromkeys(trace.source for trace in traces))
    source = sources[0] if len(sources) == 1 else _common(sources)
    run = RunDiagnosis(run_id, source, size, ranks, missing, verdict, "", _budget(traces), _findings(traces))
    run.headline = run_headline(run, as_one(run, traces) if len(traces) > 1 else traces[0])
    return run


def _common(sources: Sequence[str]) -> str:
    common = takewhile(lambda names: len(set(names)) == 1, zip(*(s.split("/")[:-1] for s in sources), strict=False))
    folder = "/".join(names[0] for names in common)
    return folder or f"{sources[0]} and {len(sources) - 1} more"


def _budget(traces: Sequence[TraceDiagnosis]) -> list[BudgetPart]:
    """The mean rank's, with the names of the rank on which a part is largest."""
    parts = group_by((part for trace in traces for part in trace.budget), lambda part: part.part)
    count = sum(bool(trace.budget) for trace in traces)
    merged = [
        replace(
            max(alike, key=lambda part: part.share),
            time_ns=sum(part.time_ns for part in alike) // count,
            share=round(sum(part.share for part in alike) / count, 6),
        )
        for alike in parts.values()
    ]
    return sorted(merged, key=lambda part: (-part.share, part.part))


def _findings(traces: Sequence[TraceDiagnosis]) -> list[RunFinding]:
    """Each as the rank has it on which it is worst. A late rank, or what makes it late, comes first."""
    by_id = group_by(((trace, finding) for trace in traces for finding in trace.findings), lambda pair: pair[1].id)
    findings = []
    for alike in by_id.values():
        trace, worst = min(alike, key=lambda pair: (SEVERITIES.index(pair[1].severity), -(pair[1].share or 0)))
        ranks = sorted({own.rank or 0 for own, finding in alike if finding.asks_for_action == worst.asks_for_action})
        findings.append(RunFinding(**vars(worst), trace_id=trace.trace_id, ranks=ranks))
    raised = {finding.id: finding for finding in findings if finding.asks_for_action}
    wall_ns = max(trace.wall_ns or 0 for trace in traces)
    late, waiting = raised.get("straggler"), raised.get("comm-exposed")
    if late and waiting:
        # What a faster transfer would not gain is waiting.
        waited_ns = max(late.time_ns or 0, (waiting.time_ns or 0) - waiting.cost_ns)
        waiting.caused_by = late.id if waited_ns >= (waiting.time_ns or 0) / 2 else None
    if late and late.saving_ns is not None and late.saving_ns < _HELD_UP * (late.time_ns or 0):
        late.explanation += f" {built_in_phrases('budget/headline')['next_late']}"
    # A loss on some ranks costs the run nothing while another rank holds it up.
    for finding in raised.values():
        is_minor = finding.saving_ns is not None and finding.saving_ns < _LEAST_GAIN * wall_ns
        if late and finding.id not in (late.id, late.caused_by) and is_minor and not finding.caused_by:
            finding.severity = "low"
    first = late and raised.get(late.caused_by or "", late)
    findings.sort(
        key=lambda f: (not f.asks_for_action, f is not first, -(f.saving_ns or 0), SEVERITIES.index(f.severity), f.id)
    )
    return symptoms_after_causes(findings)


def as_one(run: RunDiagnosis, traces: Sequence[TraceDiagnosis]) -> TraceDiagnosis:
    """The run in the form of one trace, whose steps are those of its slowest rank."""
    slowest = max(traces, key=lambda trace: (trace.step_ns or 0, trace.wall_ns or 0))
    busy = [trace.gpu_busy for trace in traces if trace.gpu_busy is not None]
    checked = {
        id_ for trace in traces for id_ in {s.id for s in slowest.not_checked} - {s.id for s in trace.not_checked}
    }
    symptoms = {finding.id for finding in run.findings if finding.caused_by}
    return replace(
        slowest,
        **{name: getattr(run, name) for name in ("source", "verdict", "budget")},
        headline=run.headline or slowest.headline,
        findings=[finding.on_its_ranks(run.ranks) for finding in run.findings],
        plan=list(takewhile(lambda step: step.id not in symptoms, slowest.plan)),
        rank=None,
        gpu_busy=mean(busy) if busy else None,
        warnings=list(dict.fromkeys(warning for trace in traces for warning in trace.warnings)),
        not_checked=[skipped for skipped in slowest.not_checked if skipped.id not in checked],
    )


def units(
    traces: Sequence[TraceDiagnosis], runs: Sequence[RunDiagnosis]
) -> list[tuple[TraceDiagnosis, RunDiagnosis | None]]:
    """What a reader is told about: each run once, in the place of its first trace, and each other trace."""
    by_id, members = {run.run_id: run for run in runs}, group_by(traces, lambda trace: trace.run_id)
    found: list[tuple[TraceDiagnosis, RunDiagnosis | None]] = []
    for trace in traces:
        run, own = by_id.get(trace.run_id or ""), members[trace.run_id]
        if run is None or len(own) == 1:
            found.append((trace, run))
        elif trace is own[0]:
            found.append((as_one(run, own), run))
    return found
