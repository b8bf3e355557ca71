"""Ties each symptom to its cause, once all rules have run, and puts the findings in order."""

from collections.abc import Mapping, Sequence
from statistics import median
from typing import TypeVar

from traceq.analysis.findings.evaluate import Judgement
from traceq.analysis.findings.rules import Rule
from traceq.model.diagnosis import SEVERITIES, Finding

AnyFinding = TypeVar("AnyFinding", bound=Finding)

_EXPLAINS_LATENESS = 0.75  # of the waiting for a rank; with less, the rank stays late once that is fixed


def explain_lateness(run: Mapping[str, Sequence[Judgement]], rules: Mapping[str, Rule]) -> None:
    """A straggler is a symptom where its rank loses about as much to one problem, beyond what the other ranks lose."""
    lost = {id_: {each.finding.id: each.replayed_ns for each in own} for id_, own in run.items()}
    for id_, own in run.items():
        raised = {each.finding.id: each.finding for each in own if each.finding.asks_for_action}
        if late := raised.get("straggler"):
            excess = {
                cause: lost[id_][cause] - median(theirs.get(cause, 0) for other, theirs in lost.items() if other != id_)
                for cause, finding in raised.items()
                if not finding.caused_by and cause not in rules[late.id].explains
            }
            if excess[largest := max(excess, key=excess.__getitem__)] >= _EXPLAINS_LATENESS * (late.time_ns or 1):
                late.caused_by = largest


def resolved(judgements: Sequence[Judgement], rules: Mapping[str, Rule]) -> list[Finding]:
    """A symptom may name its cause. Else it is the largest that declares `@explains` and accounts for enough."""
    raised = [each for each in judgements if each.finding.asks_for_action]
    raised.sort(key=lambda each: -min(each.explains_ns, each.finding.cost_ns))
    for finding, _, least_ns, *_ in judgements:
        others = {each.finding.id: each.explains_ns for each in raised if each.finding is not finding}
        if finding.caused_by not in others:
            declared = (id_ for id_ in others if finding.id in rules[id_].explains)
            finding.caused_by = next((id_ for id_ in declared if least_ns and others[id_] >= least_ns), None)
    return _ranked([judgement.finding for judgement in judgements])


def _ranked(findings: list[Finding]) -> list[Finding]:
    """By severity, saving and time, with each symptom after its cause."""
    ordered = sorted(
        findings,
        key=lambda f: (SEVERITIES.index(f.severity), f.saving_ns is None, -(f.saving_ns or 0), -(f.time_ns or 0), f.id),
    )
    return symptoms_after_causes(ordered)


def symptoms_after_causes(ordered: Sequence[AnyFinding]) -> list[AnyFinding]:
    ranked: list[AnyFinding] = []

    def place(finding: AnyFinding) -> None:
        if finding not in ranked:
            ranked.append(finding)
            for symptom in ordered:
                if symptom.caused_by == finding.id:
                    place(symptom)

    for finding in sorted(ordered, key=lambda finding: finding.caused_by is not None):
        place(finding)
    return ranked
