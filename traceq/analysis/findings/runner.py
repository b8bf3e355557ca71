"""Runs the rules over all traces at once, side by side as far as `@after` allows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace

import duckdb
import pyarrow as pa

from traceq.analysis.findings.evaluate import Evaluator, Judgement
from traceq.analysis.findings.evidence import kinds_of, lack_of, not_checked
from traceq.analysis.findings.instances import RAISED, run_preamble
from traceq.analysis.findings.rules import ANY, Rule
from traceq.db.branches import side_by_side
from traceq.db.database import Database
from traceq.model.diagnosis import NotChecked
from traceq.model.errors import UsageError
from traceq.runtime import progress

# A damaged file can hold times that overflow when they are multiplied. That must not cost the other findings.
ABSURD_FIGURES = (duckdb.OutOfRangeException, duckdb.ConversionException, duckdb.InvalidInputException)

Gates = dict[str, tuple[str | None, bool]]  # by trace: why it cannot be judged, and whether there is anything to find


@dataclass
class Outcome:
    """Of one rule, by trace. A trace in neither was judged, and has nothing."""

    judgements: dict[str, Judgement] = field(default_factory=dict)
    not_checked: dict[str, NotChecked] = field(default_factory=dict)


def run_rules(rules: list[Rule], evaluator: Evaluator) -> dict[str, Outcome]:
    # The built-in rules share one query, which is much quicker. A user's has its own, to be blamed for its mistakes.
    gates = _gates([rule for rule in rules if rule.is_built_in], evaluator)
    outcomes: dict[str, Outcome] = {}

    by_id = {rule.id: rule for rule in rules}

    def work(branch: Database, rule_id: str) -> Outcome:
        rule, own = by_id[rule_id], replace(evaluator, database=branch)
        try:
            with _blaming(rule):
                if rule.after or not rule.is_built_in:
                    show_raised(branch, [outcomes[earlier] for earlier in rule.after if earlier in outcomes])
                return _apply(rule, (gates if rule.id in gates else _gates([rule], own))[rule.id], own)
        except ABSURD_FIGURES as error:
            failed = NotChecked(rule.id, f"it failed on figures in this input: {str(error).splitlines()[0]}", "failed")
            return Outcome(not_checked=dict.fromkeys(evaluator.facts, failed))

    after = {rule.id: [earlier for earlier in rule.after if earlier in by_id] for rule in rules}
    with closing(side_by_side(evaluator.database, after, work)) as finished:
        for rule_id, outcome in finished:
            outcomes[rule_id] = outcome
            progress.report("Diagnosing", len(outcomes), len(rules))
    return outcomes


def show_raised(branch: Database, outcomes: Iterable[Outcome]) -> None:
    """As the table `raised`, which no other branch sees."""
    found = ((trace_id, finding) for outcome in outcomes for trace_id, (finding, *_) in outcome.judgements.items())
    rows = [vars(finding) | {"trace_id": trace_id} for trace_id, finding in found if finding.asks_for_action]
    branch.register("raised", pa.Table.from_pylist(rows, RAISED))


@contextmanager
def _blaming(rule: Rule) -> Iterator[None]:
    """A mistake in a user's rule is wrong usage. One in ours is a bug, and stays one."""
    try:
        yield
    except duckdb.Error as error:
        if rule.is_built_in:
            raise
        raise UsageError(f"{rule.path}: {' '.join(str(error).split('LINE ')[0].split())}") from error


def _gates(rules: list[Rule], evaluator: Evaluator) -> dict[str, Gates]:
    expressions = [
        f", (\n{rule.fill(rule.section(section, ANY) or default, evaluator.overrides)}\n)"
        for rule in rules
        for section, default in (("unchecked", "NULL"), ("only_if", "true"))
    ]
    rows = evaluator.database.run(
        f"SELECT trace_id{''.join(expressions)} FROM _facts JOIN _lacks USING (trace_id)"
    ).fetchall()
    return {rule.id: {row[0]: row[2 * at + 1 : 2 * at + 3] for row in rows} for at, rule in enumerate(rules)}


def _apply(rule: Rule, gates: Gates, evaluator: Evaluator) -> Outcome:
    outcome = Outcome()
    by_kind = defaultdict(list)
    for trace_id, facts in evaluator.facts.items():
        unchecked, worth_running = gates[trace_id]
        kind = next(filter(rule.judges, kinds_of(facts)), None)
        if reason := lack_of(rule, facts) or unchecked or (not kind and "other_kind"):
            outcome.not_checked[trace_id] = not_checked(rule, reason, facts)
        elif kind and worth_running:
            by_kind[kind].append(trace_id)
    if by_kind:
        run_preamble(evaluator.database, rule, evaluator.overrides)
    for kind, trace_ids in by_kind.items():
        outcome.judgements |= evaluator.run(rule, kind, trace_ids)
    return outcome
