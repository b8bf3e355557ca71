"""`traceq check`: what passes, and why the rest does not."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

from traceq.analysis.compare.comparison import DiffOptions, compare, diagnoser
from traceq.analysis.compare.newest import are_paired, maybe_newest
from traceq.analysis.compare.settings import NEVER, Acceptance, Settings
from traceq.analysis.compare.sides import Named, Side
from traceq.analysis.compare.verdict import signed
from traceq.analysis.diagnose import Options
from traceq.analysis.runs import units
from traceq.analysis.session import Session
from traceq.model.diagnosis import SEVERITIES, Culprit, Diagnosis, Finding, RunFinding, TraceDiagnosis
from traceq.model.diff import Diff
from traceq.read.sources import listing

JSON_VERSION = 1

_MINOR_CULPRIT = 0.1
_MINOR_PART = 0.1  # of the mean part; the noise of a smaller one would fail every check
_DEVIATIONS = 5  # by which one repeat stands out from the others, as an outlying step does
_MOST_DOUBT = 0.2  # how far over the limit the scatter of repeats can excuse one of them
_ROUNDING = 1e-9


@dataclass
class Failure:
    kind: str  # `finding`, `slowdown`, `unreadable`, `damaged`, `inconclusive` or `incomparable`
    source: str
    message: str
    id: str | None = None
    trace_id: str | None = None


@dataclass
class Accepted:
    id: str
    source: str
    title: str
    reason: str | None


@dataclass
class Check:
    fail_on: str
    max_slowdown: float | None
    diagnosis: Diagnosis
    diff: Diff | None = None
    failures: list[Failure] = field(default_factory=list)
    accepted: list[Accepted] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def findings(self) -> Iterator[tuple[Finding, TraceDiagnosis]]:
        """Causes before their symptoms. A run has each once, with the rank on which it is worst."""
        by_id = {trace.trace_id: trace for trace in self.diagnosis.traces}
        for unit, _ in units(self.diagnosis.traces, self.diagnosis.runs):
            for finding in unit.findings:
                yield finding, by_id[finding.trace_id] if isinstance(finding, RunFinding) else unit

    def to_dict(self) -> dict[str, Any]:
        nested = {"diagnosis": self.diagnosis.to_dict(), "diff": self.diff and self.diff.to_dict()}
        return {"version": JSON_VERSION, "passed": not self.failures, **asdict(self), **nested}


def run_check(run: Named, baseline: Named | None, settings: Settings, iterations: tuple[float, float] | None) -> Check:
    diagnose = diagnoser(Options(settings.thresholds, settings.rules))
    check = Check(settings.fail_on, settings.max_slowdown if baseline else None, diagnose(run[1]))
    for source, traces in filter(None, (run, baseline)):
        check.failures += _unread(source, traces)
    if baseline and len(baseline[1]) and len(run[1]):
        sides = Side("before", *baseline), Side("after", *run)
        limit = settings.max_slowdown / 100
        check.diff = compare(*sides, DiffOptions(diagnose, iterations=iterations, limit=limit))
        _forget_older_runs(check, *sides)
        check.failures += islice(_too_slow(check.diff, *sides, limit), 1)
        if check.diff.after.trace_ids and check.diff.before.trace_ids == check.diff.after.trace_ids:
            check.notes.append("The run and the baseline are the same recording.")
    _judge_findings(check, settings)
    check.failures += _unjudged(check)
    return check


def _unread(source: str, traces: Session) -> Iterator[Failure]:
    for error in traces.errors:
        yield Failure("unreadable", error.source, error.message)
    if not len(traces) and not traces.errors:
        yield Failure("unreadable", listing.shown(source), "It holds no trace. Check that the profiler ran.")
    # In a folder, a file that is no trace is passed over, but one named like the traces is a recording that failed.
    read = {seen for _, seen, _ in traces.trace_set.sightings}
    alike = set(map(_pattern, read))
    for skipped in traces.skipped:
        if _pattern(skipped.source) in alike and skipped.source not in read:
            yield Failure("unreadable", skipped.source, skipped.message)
    for trace in traces.trace_set.traces.values():
        if trace.facts["damaged"]:
            why = " ".join(["It is damaged, so finding nothing proves nothing.", *trace.facts["warnings"][:1]])
            yield Failure("damaged", trace.facts["source"], why, trace_id=trace.facts["trace_id"])


def _pattern(source: str) -> str:
    return "".join(letter for letter in Path(source).name if not letter.isdigit())


def _forget_older_runs(check: Check, before: Side, after: Side) -> None:
    older = (before.passed_over | after.passed_over) - {member.id for member in before.members + after.members}
    check.failures = [failure for failure in check.failures if failure.trace_id not in older]
    newest = [trace for trace in check.diagnosis.traces if trace.trace_id not in after.passed_over]
    check.diagnosis = replace(check.diagnosis, traces=newest)


def _too_slow(diff: Diff, before: Side, after: Side, limit: float) -> Iterator[Failure]:
    """The most telling failure comes first."""
    source, stated = diff.after.source, f"the limit is {limit * 100:g}%"
    if diff.change is None:
        yield Failure("incomparable", source, diff.reason)
        return
    if diff.change > limit + _ROUNDING and diff.verdict == "slower":
        yield Failure("slowdown", source, f"It is {diff.change:.1%} slower than the baseline, and {stated}.")
    if diff.change > limit + _ROUNDING:
        more = "runs" if len(after.runs) > 1 else "steps"
        doubt = f"Noise may explain that: record more {more} on both sides, or raise --max-slowdown."
        if len(after.runs) > 1 and not after.is_one_file:
            cost, name = max((cost, run.facts["source"]) for cost, run in zip(after.costs, after.runs, strict=True))
            doubt = f"The slowest run is {name}, at {signed(cost / fmean(before.costs) - 1)}. {doubt}"
        yield Failure("inconclusive", source, f"The best estimate is {signed(diff.change)}, and {stated}. {doubt}")
    hidden = _slow_parts if are_paired(before, after) else _slow_runs
    yield from (Failure("slowdown", source, message) for message in hidden(before, after, limit))


def _slow_parts(before: Side, after: Side, limit: float) -> Iterator[str]:
    least = _MINOR_PART * fmean(before.costs)
    for run, old, new in reversed(list(zip(after.runs, before.costs, after.costs, strict=True))):
        if old and new - old > (limit + _ROUNDING) * max(old, least):
            yield f"Its part {run.facts['part']} is {new / old - 1:.1%} slower than that of the baseline."


def _slow_runs(before: Side, after: Side, limit: float) -> Iterator[str]:
    """Runs that are averaged may not be repeats, and then the mean would hide the newest."""
    way_out = "If these are not repeats, give only the newest run's file or folder."
    base, mean = fmean(before.costs), fmean(after.costs)
    slowest = max(maybe_newest(after), key=lambda at: after.costs[at])
    others = after.costs[:slowest] + after.costs[slowest + 1 :]
    excused = min(_DEVIATIONS * _deviation(before.costs, others) / base, limit + _MOST_DOUBT)
    if others and (change := after.costs[slowest] / base - 1) > max(limit, excused) + _ROUNDING:
        name = after.runs[slowest].facts["source"]
        yield f"{name} is {change:.1%} slower than the baseline, more than the mean of its runs shows. {way_out}"
    fastest = min(maybe_newest(before), key=lambda at: before.costs[at])
    if mean > before.costs[fastest] * (1 + limit + _MOST_DOUBT) > 0:
        name, change = before.runs[fastest].facts["source"], mean / before.costs[fastest] - 1
        yield f"It is {change:.1%} slower than {name}, which the mean of the baseline's runs hides. {way_out}"


def _deviation(*groups: list[float]) -> float:
    """The standard deviation within the groups; 0 if they are too small to show it."""
    means = [(group, fmean(group)) for group in groups if group]
    squares = sum((cost - mean) ** 2 for group, mean in means for cost in group)
    return math.sqrt(squares / max(sum(len(group) - 1 for group, _ in means), 1))


def _judge_findings(check: Check, settings: Settings) -> None:
    failing = () if settings.fail_on == NEVER else SEVERITIES[: SEVERITIES.index(settings.fail_on) + 1]
    used = set()
    excuses: dict[tuple[str | None, str | None], list[Acceptance]] = {}
    for finding, trace in check.findings():
        unit = trace.run_id if isinstance(finding, RunFinding) else trace.trace_id
        excuse = _acceptances(finding, trace, settings.accept) or excuses.get((unit, finding.caused_by), [])
        excuses[unit, finding.id] = excuse
        used.update(excuse)
        if finding.severity in failing and excuse:
            reason = excuse[0].reason if excuse[0].id == finding.id else f"it follows from {excuse[0].id}"
            check.accepted.append(Accepted(finding.id, trace.source, finding.title, reason))
        elif finding.severity in failing:
            check.failures.append(Failure("finding", trace.source, f"{finding.title}.", finding.id, trace.trace_id))
    raised = {failure.id for failure in check.failures}
    if unused := sorted({each.id for each in settings.accept if each not in used} - raised):
        check.notes += [f"Accepted, but not found: {', '.join(unused)}."] * bool(check.diagnosis.traces)


def _acceptances(finding: Finding, trace: TraceDiagnosis, accept: list[Acceptance]) -> list[Acceptance]:
    """Accepting one culprit does not accept a second that joins it."""
    fitting = [each for each in accept if each.id == finding.id and _is_in(trace.source, each.source)]
    if whole := [each for each in fitting if each.culprit is None]:
        return whole
    largest = max((culprit.time_ns or 0 for culprit in finding.culprits), default=0)
    major = [each for each in finding.culprits if each.time_ns is None or each.time_ns >= _MINOR_CULPRIT * largest]
    found = [next((each for each in fitting if _names(culprit, each.culprit or "")), None) for culprit in major]
    return [each for each in found if each] if all(found) else []


def _is_in(source: str, pattern: str | None) -> bool:
    return pattern is None or fnmatchcase(source, pattern) or fnmatchcase(source, f"*/{pattern}")


def _names(culprit: Culprit, pattern: str) -> bool:
    place, _, function = (innermost := (culprit.location or "").partition(" (from ")[0]).partition(" ")
    words = (culprit.name, culprit.location, innermost, place, place.rpartition(":")[0], function)
    return any(word and (word == pattern or _is_in(word, pattern)) for word in words)


def _unjudged(check: Check) -> Iterator[Failure]:
    """A trace in which nothing could be looked for passes only by its speed, or beside one from the same file."""
    traces = check.diagnosis.traces
    judged = {trace.source for trace in traces if trace.verdict != "inconclusive"}
    compared = check.diff.after.trace_ids if check.diff and check.diff.change is not None else []
    judged |= {trace.source for trace in traces if trace.trace_id in compared}
    # A rank that only waits is explained by the finding on another.
    explained = {run.run_id for run in check.diagnosis.runs if run.verdict == "problems"}
    judged |= {trace.source for trace in traces if trace.run_id in explained}
    damaged = {failure.trace_id for failure in check.failures if failure.kind == "damaged"}
    for trace in traces:
        broken = [f"{each.id}: {each.reason}." for each in trace.not_checked if each.kind == "failed"]
        if trace.trace_id not in damaged and (broken or trace.source not in judged):
            why = " ".join(broken or ["It holds too little to judge.", *trace.notes[:1]])
            yield Failure("inconclusive", trace.source, why, trace_id=trace.trace_id)
            judged |= {other.source for other in traces if trace.rank is not None and other.run_id == trace.run_id}
