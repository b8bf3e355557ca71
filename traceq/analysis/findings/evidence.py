"""What evidence a trace holds, and why a rule that needs more cannot judge it."""

from collections.abc import Mapping
from typing import Any

from traceq.analysis.findings.rules import ANY, Rule
from traceq.analysis.findings.wording import Wording, built_in_phrases
from traceq.db.branches import prepare
from traceq.db.database import Database
from traceq.model.diagnosis import NotChecked
from traceq.model.errors import UsageError

_FACTS = """
    SELECT _facts.*, lacks, overhead, period_ns FROM _facts JOIN _lacks USING (trace_id)
    LEFT JOIN _recording USING (trace_id) LEFT JOIN _paced USING (trace_id)
    JOIN (SELECT trace_id, rowid AS seen FROM traces) USING (trace_id) ORDER BY seen"""


def read_facts(database: Database) -> dict[str, dict[str, Any]]:
    prepare(database, _FACTS)
    return {row["trace_id"]: row for row in database.records(_FACTS)}


def kinds_of(facts: Mapping[str, Any]) -> list[str]:
    """The most telling first. A timeline or a call tree says all that a summary beside it does."""
    has_detail = facts["is_timeline"] or facts["is_stacks"]
    held = [kind for kind in ("timeline", "stacks", "log", "summary", "load", "memory") if facts[f"is_{kind}"]]
    return [kind for kind in held if not (kind == "summary" and has_detail)] or [ANY]


def lack_of(rule: Rule, facts: Mapping[str, Any]) -> str | None:
    lacks = facts["lacks"]
    if unknown := [need for need in rule.needs if need not in lacks]:
        raise UsageError(f"{rule.path}: There is no evidence {unknown[0]!r}. A rule can need {', '.join(lacks)}.")
    return next(filter(None, map(lacks.get, rule.needs)), None)


def not_checked(rule: Rule, reason: str, facts: Mapping[str, Any]) -> NotChecked:
    """The reason is a key in lacks.toml, or from a user's rule the sentence itself."""
    phrases = built_in_phrases("shared/lacks")
    for kind in ("missing", "inapplicable"):
        if reason in phrases[kind]:
            return NotChecked(rule.id, Wording(phrases, {kind: reason}, facts).say(kind), kind)
    return NotChecked(rule.id, reason)
