"""A check for a job's log, and as Markdown for its summary."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from traceq.analysis.compare.gate import Check, Failure
from traceq.analysis.compare.verdict import signed
from traceq.model.diagnosis import Finding, TraceDiagnosis
from traceq.model.diff import Diff
from traceq.model.figures import counted
from traceq.model.grouping import group_by
from traceq.render import diff, sentences
from traceq.render.styled import Line, labelled
from traceq.render.words import markdown, prose

_MOST_FAILURES = 20  # a job summary may hold 1 MB
_SHOWN_CULPRITS = 3
_NAME_WIDTH = 80
_SEVERITIES = {"high": "of high severity", "medium": "of medium or high severity", "low": "of any severity"}


def lines(check: Check, width: int) -> Iterator[Line]:
    label, style = ("FAILED", "bold red") if check.failures else ("PASSED", "bold green")
    yield from labelled(label, _outcome(check), width, style)
    for kind, headline, details in _failures(check):
        yield []
        yield from labelled(kind.upper(), headline, width, "bold red")
        for detail in details:
            yield from labelled("", detail, width)
    if check.diff:
        yield []
        yield from diff.lines(_as_judged(check.diff, check), width)
    for position, (kind, remark) in enumerate(_remarks(check)):
        yield from [[]] * (not position)
        yield from labelled(f"{kind}:", remark, width, "dim")


def as_markdown(check: Check) -> str:
    paragraphs = ["### ❌ traceq check failed" if check.failures else "### ✅ traceq check passed"]
    paragraphs.append(markdown(_outcome(check)))
    for kind, headline, details in _failures(check):
        paragraphs.append(f"**{kind.capitalize()}:** {markdown(headline)}")
        paragraphs.append("\n".join(f"- {prose(detail)}" for detail in details))
    paragraphs += [f"{kind}: {prose(remark)}" for kind, remark in _remarks(check)]
    if check.diff:
        paragraphs += ["#### Against the baseline", *diff.paragraphs(_as_judged(check.diff, check))]
    return "\n\n".join(filter(None, paragraphs))


def _cause(failure: Failure) -> str:
    """Of the inconclusive failures, only a slowdown is of no one trace."""
    return "doubt" if failure.kind == "inconclusive" and failure.trace_id is None else failure.kind


def _as_judged(compared: Diff, check: Check) -> Diff:
    """A diff's `same` says only that no change is proven, which beside a failure for speed would read as a denial."""
    is_too_slow = any(_cause(failure) in ("slowdown", "doubt") for failure in check.failures)
    return replace(compared, verdict="unclear") if is_too_slow and compared.verdict == "same" else compared


def _outcome(check: Check) -> str:
    if check.failures:
        kinds = Counter(map(_cause, check.failures))
        kinds["finding"] = len({failure.id for failure in check.failures if failure.id})
        words = {
            "finding": f"{counted(kinds['finding'], 'finding')} {_SEVERITIES.get(check.fail_on)}",
            "slowdown": f"a slowdown beyond {check.max_slowdown or 0:g}%",
            "doubt": f"a likely slowdown beyond {check.max_slowdown or 0:g}%",
            "incomparable": "no comparison with the baseline",
        }
        text = "; ".join(words.get(kind) or counted(count, f"{kind} file") for kind, count in kinds.items() if count)
        return f"{text[0].upper()}{text[1:]}."
    traces = counted(len(check.diagnosis.traces), "trace")
    others = "other " * bool(check.accepted)
    said = [f"No {others}finding {_SEVERITIES[check.fail_on]} in {traces}."] if check.fail_on in _SEVERITIES else []
    if check.diff and check.diff.change is not None:
        said.append(
            f"The time is {signed(check.diff.change)} against the baseline; the limit is {check.max_slowdown:g}%."
        )
    return " ".join(said or [f"{traces} could be read."])


def _failures(check: Check) -> Iterator[tuple[str, str, list[str]]]:
    """Each with a label, a headline and details. A finding in many traces is told once, and the diff tells its own."""
    found = {(finding.id, trace.trace_id): (finding, trace) for finding, trace in check.findings()}
    told = [failure for failure in check.failures if failure.kind != "incomparable"]
    told.sort(key=lambda each: each.id is not None)
    groups = group_by(told, lambda each: (each.kind, each.id or each.source))
    for first, *others in list(groups.values())[:_MOST_FAILURES]:
        where = first.source + (f" and {counted(len(others), 'more trace')}" if others else "")
        if first.kind != "finding":
            yield first.kind, f"{where}: {first.message}", []
            continue
        finding, trace = found[first.id or "", first.trace_id or ""]
        yield finding.severity, f"{finding.id} in {where}: {first.message}", _details(finding, trace)
    if len(groups) > _MOST_FAILURES:
        yield "more", f"{len(groups) - _MOST_FAILURES:,} more are in --format json.", []


def _details(finding: Finding, trace: TraceDiagnosis) -> list[str]:
    if finding.caused_by:
        return [f"It follows from {finding.caused_by}."]
    culprits = [
        ", ".join(filter(None, [sentences.culprit_name(c, _NAME_WIDTH), *sentences.culprit_figures(c, finding, trace)]))
        for c in finding.culprits[:_SHOWN_CULPRITS]
    ]
    return list(filter(None, [sentences.gain(finding, trace), *culprits, finding.advice]))


def _remarks(check: Check) -> Iterator[tuple[str, str]]:
    for each in {each.id: each for each in reversed(check.accepted)}.values():
        yield "Accepted", f"{each.id}: {each.title}{f' ({each.reason})' if each.reason else ''}."
    raised = {finding.id: finding for finding, _ in check.findings() if finding.asks_for_action}
    told = {each.id for each in check.failures} | {each.id for each in check.accepted}
    for finding in raised.values():
        if finding.id not in told:
            yield "Below --fail-on", f"{finding.id} ({finding.severity}): {finding.title}."
    yield from (("Note", note) for note in check.notes)
    if check.fail_on in _SEVERITIES and not check.failures:
        phrases = (sentences.not_checked(trace, is_brief=True) for trace in check.diagnosis.traces)
        unchecked = dict.fromkeys(phrase for own in phrases for phrase in own)
        yield from [("Not checked", f"{'; '.join(list(unchecked)[:_MOST_FAILURES])}.")] * bool(unchecked)
