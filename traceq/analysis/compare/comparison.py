"""Assembles a diff from two sets of loaded traces."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from traceq.analysis.compare import budget, caveats, changes, likeness
from traceq.analysis.compare.costs import Costs, Detail, read_costs, shared_detail
from traceq.analysis.compare.exposure import mark_extra_work, register_exposure
from traceq.analysis.compare.findings import changed_findings
from traceq.analysis.compare.newest import keep_newest
from traceq.analysis.compare.ranks import as_one_rank, mean_of_ranks
from traceq.analysis.compare.repeats import find_repeats
from traceq.analysis.compare.sides import IncomparableError, Named, Side, choose, keep_first_parts, on_both, two_parts
from traceq.analysis.compare.statistics import Margins
from traceq.analysis.compare.totals import Totals, choose_measure, compare_totals, has_steps, run_costs, step_count
from traceq.analysis.compare.verdict import reason
from traceq.analysis.diagnose import Options
from traceq.analysis.session import Session
from traceq.model.diagnosis import Diagnosis, InputError
from traceq.model.diff import Change, Diff, DiffSide
from traceq.model.grouping import group_by

_GPU_BOUND = 0.8
_MOST_RUNS = 200
_TOO_FAR_APART = 2  # to be called the same, however noisy


@dataclass(frozen=True)
class DiffOptions:
    diagnose: Callable[[Session], Diagnosis]
    noise: float | None = None  # as a share
    parts: tuple[int | None, int | None] = (None, None)
    iterations: tuple[float, float] | None = None
    same_program: bool = False
    limit: float | None = None  # a gate's, which no allowance for noise may exceed

    @property
    def is_gate(self) -> bool:
        """A gate judges the newest run, and refuses where a diff adds a note."""
        return self.limit is not None


def diff_of(
    before: Named,
    after: Named | None,
    rules: Options,
    before_part: int | None,
    after_part: int | None,
    iterations: tuple[float, float] | None,
    noise: float | None,
    same_program: bool,
) -> Diff:
    """Without `after`, two parts of `before`. `noise` is a percentage."""
    first, second = Side("before", *before), Side("after", *(after or before))
    parts = (before_part, after_part) if after else two_parts(first, before_part, after_part)
    margin = None if noise is None else noise / 100
    return compare(first, second, DiffOptions(diagnoser(rules), margin, parts, iterations, same_program or not after))


def diagnoser(rules: Options) -> Callable[[Session], Diagnosis]:
    """It diagnoses each session once."""
    return cache(lambda traces: traces.diagnose(thresholds=rules.thresholds, rules=rules.rules))


def compare(before: Side, after: Side, options: DiffOptions) -> Diff:
    diff = Diff("incomparable", "", DiffSide(before.source), DiffSide(after.source))
    errors = dict.fromkeys((error.source, error.message) for side in (before, after) for error in side.traces.errors)
    diff.errors = [InputError(*error) for error in errors]
    try:
        diff.notes += choose(before, after, options.parts)
        diff.notes += (keep_newest if options.is_gate else keep_first_parts)(before, after)
        for side in (before, after):
            if len(side.runs) > _MOST_RUNS:
                raise IncomparableError(f"{side.source} holds {len(side.runs):,} runs. Give one, or its ranks.")
        diff.before, diff.after = _describe(before), _describe(after)
        _compare_runs(diff, before, after, options)
    except IncomparableError as error:
        diff.reason = str(error)
    diff.notes = list(dict.fromkeys(diff.notes))
    return diff


def _compare_runs(diff: Diff, before: Side, after: Side, options: DiffOptions) -> None:
    detail = shared_detail(before, after)
    on_both(register_exposure, before, after)
    on_both(mark_extra_work, before, after)
    if (before.facts["time_basis"] == "nominal") != (after.facts["time_basis"] == "nominal"):
        diff.changes = _changes_in_shares(before, after, detail, options)
    measure = choose_measure(before, after)
    diff.notes += _count_steps(before, after, detail, options.iterations)
    totals = compare_totals(before, after, measure, Margins.of(options.noise, options.limit))
    costs = _matched_costs(before, after, detail, totals.per_step, totals.keep)
    diff.notes += _require_likeness(before, after, detail, costs, options)
    for side in (before, after):
        if not (totals.per_step and side.times_steps) and any(member.facts["damaged"] for member in side.members):
            raise IncomparableError(f"{side.source} is damaged, so its total says nothing. Record it again.")
        if not totals.per_step and any("cut_at_ns" in member.facts["meta"] for member in side.members):
            raise IncomparableError(f"{side.source} is cut, so its total says nothing. Mark its steps, or record less.")
    mismatches = list(caveats.mismatches(before, after))
    if options.is_gate and mismatches:
        raise IncomparableError(f"{mismatches[0]} Record both sides in the same way.")
    if options.limit is not None and totals.estimate.change <= options.limit:
        _require_equal_work(before, after, totals, costs, options.limit)
    ratio = totals.after.mean / totals.before.mean
    if totals.estimate.verdict == "same" and options.noise is None and not 1 / _TOO_FAR_APART < ratio < _TOO_FAR_APART:
        raise IncomparableError(
            f"The mean time is {ratio:.3g} times what it was, but varies too much to call that a change. "
            "Record more steps, or choose steady ones with --steps."
        )
    _state_totals(diff, before, after, totals)
    _state_changes(diff, before, after, costs, totals)
    diff.notes += [
        *caveats.about_the_rest(diff, costs),
        *mismatches,
        *caveats.about_setting(before, after),
        *caveats.about_length(totals, costs),
        *caveats.about_totals(before, after, totals),
    ]
    _state_findings(diff, before, after, options)
    if measure == "samples" and diff.verdict == "same" and any(map(_is_a_large_shift, diff.changes)):
        diff.verdict, diff.change, diff.interval = "incomparable", None, None
        raise IncomparableError(
            "They have as many samples but spend them differently, so each was probably recorded for a fixed time. "
            "Only shares can be compared."
        )
    diff.reason = reason(diff, totals.estimate.margin)


def _require_equal_work(before: Side, after: Side, totals: Totals, costs: tuple[Costs, Costs], limit: float) -> None:
    """A total must not pass because less was recorded, nor a repeat because the job now takes more of them."""
    if before.has_repeats:
        old, new = (
            total.mean * _steps_recorded(side) / len(side.runs)
            for side, total in ((before, totals.before), (after, totals.after))
        )
        if new > (1 + limit) * old:
            raise IncomparableError(
                "A repeat is no slower, but the run has more of them, and marks no steps. If it was only recorded "
                f"for longer, give --iterations {_steps_recorded(before)}:{_steps_recorded(after)}."
            )
    if totals.per_step:
        return
    ratio = likeness.call_ratio(costs[0].rows, costs[1].rows)
    if ratio and (1 + totals.estimate.change) / ratio > 1 + limit + 1e-9:
        raise IncomparableError(caveats.shorter_or_longer(totals, ratio))
    if not ratio and has_steps(before) != has_steps(after):
        raise IncomparableError("Only one side marks its steps. --iterations says how many each holds.")


def _state_changes(diff: Diff, before: Side, after: Side, costs: tuple[Costs, Costs], totals: Totals) -> None:
    means = (totals.before.mean, totals.after.mean)
    changes.fold_graphs(*costs)
    costs, rank = as_one_rank(costs, means)
    found = changes.find_changes(*costs, changes.Scale(means, hidden_side=_hidden_side(diff, costs)))
    diff.changes = [change for change in found if change.side == "device" or totals.measure != "gpu"]
    for change in diff.changes:
        change.rank = rank
    diff.budget, diff.modules = budget.by_part(before, after, costs, totals), budget.by_module(costs, totals)
    if diff.before_ns is not None and diff.after_ns is not None and any(each.rows for each in costs):
        delta = diff.after_ns - diff.before_ns
        diff.remainder_ns = delta - sum(change.delta_ns or 0 for change in diff.changes if not change.is_overlapped)
        diff.explained = 1 - diff.remainder_ns / delta if delta and diff.verdict != "same" else None


def _is_a_large_shift(change: Change) -> bool:
    return not change.is_noise and abs(change.after_share - change.before_share) >= 0.1


def _describe(side: Side) -> DiffSide:
    facts = side.facts
    source = side.source
    if len(side.runs) == 1 and "reading" in facts:
        source += f" ({facts['reading']})"
    elif (
        len(side.members) == 1
        and sum(t.facts["source"] == facts["source"] for t in side.traces.trace_set.traces.values()) > 1
    ):
        source += f" (part {facts['part']})"
    run = DiffSide(
        source, list(dict.fromkeys(m.id for m in side.members)), facts["format"], facts["gpu"], facts["time_basis"]
    )
    run.framework = side.traces.trace_set.traces[side.members[0].id].facts["framework"]
    run.ranks, run.runs = max(len(each.traces) for each in side.runs), len(side.runs)
    run.warnings = list(dict.fromkeys(warning for member in side.members for warning in member.facts["warnings"]))
    return run


def _matched_costs(before: Side, after: Side, detail: Detail, per_step: bool, keep: str) -> tuple[Costs, Costs]:
    costs = on_both(lambda side: read_costs(side, detail, per_step, keep), before, after)
    changes.unify(*costs)
    return costs


def _changes_in_shares(before: Side, after: Side, detail: Detail, options: DiffOptions) -> list[Change]:
    costs = _matched_costs(before, after, detail, False, "all")
    _require_likeness(before, after, detail, costs, options)
    costs = mean_of_ranks(costs)
    first, second = (sum(cost.ns for cost in each.rows) + sum(each.unlisted_ns.values()) for each in costs)
    return changes.find_changes(*costs, changes.Scale((first, second), by_shares=True)) if first and second else []


def _count_steps(before: Side, after: Side, detail: Detail, iterations: tuple[float, float] | None) -> list[str]:
    """Find out how many steps a recording without marks holds."""
    if iterations:
        before.stated_steps, after.stated_steps = iterations
        return [
            f"{side.source} marks its own steps, so --iterations does not apply to it."
            for side in (before, after)
            if side.times_steps
        ]
    lacking = [side for side in (before, after) if not has_steps(side)]
    if len(lacking) == 1 and detail.sides:
        [unmarked], marked = lacking, after if lacking[0] is before else before
        costs = read_costs(marked, detail, True, "usual"), read_costs(unmarked, detail, False, "all")
        changes.unify(*costs)
        ratio = likeness.call_ratio(costs[0].rows, costs[1].rows)
        if ratio and ratio > 0.97 and abs(ratio - round(ratio)) <= 0.03 * ratio:
            unmarked.stated_steps = round(ratio)
            return [f"{unmarked.source} marks no steps. By its call counts it holds {round(ratio)}."]
    if all(member.facts["implied_steps"] for side in lacking for member in side.members):
        for side in lacking:
            side.stated_steps = float(np.mean([member.facts["implied_steps"] for member in side.members]))
    if not has_steps(before) and not has_steps(after) and detail.sides:
        return find_repeats(before, after)
    if logs := [side for side in (before, after) if side.facts["kind"] == "log"]:
        for side in lacking:
            if not has_steps(side):
                raise IncomparableError(
                    f"{logs[0].source} times steps, and {side.source} marks none. --iterations says how many it holds."
                )
    return []


def _require_likeness(
    before: Side, after: Side, detail: Detail, costs: tuple[Costs, Costs], options: DiffOptions
) -> list[str]:
    if "log" in (before.facts["kind"], after.facts["kind"]):
        return ["A log shows no causes, nor that both runs are of one program. To see what changed, compare profiles."]
    if not detail.sides:
        raise IncomparableError("They record different things, such as only the host in one and the GPU in the other.")
    is_partial = any(any(each.unlisted_ns.values()) for each in costs) or any(
        side.facts["time_basis"] in ("sampled", "nominal") for side in (before, after)
    )
    for side, own in zip((before, after), costs, strict=True):
        _require_one_program(side, own, is_partial)
    score = likeness.likeness(costs[0].rows, costs[1].rows, is_partial)
    is_one_setting = all(before.facts[key] == after.facts[key] for key in ("format", "gpu"))
    if score < likeness.ALIKE and is_one_setting and likeness.may_be_renamed(costs[0].rows, costs[1].rows):
        return [
            "A CUDA graph or a compiler has renamed the kernels, so their names cannot show that this is one program."
        ]
    if score < likeness.RELATED and not options.same_program:
        way_out = "Record a new baseline" if options.is_gate else "`traceq diff --same-program` compares them anyway"
        raise IncomparableError(
            f"They have {'too few' if score else 'no'} kernels, ops or functions in common, "
            f"so they seem to be different programs. {way_out}."
        )
    return ["Few of their names are shared, so they may be different programs."] * (score < likeness.ALIKE)


def _require_one_program(side: Side, costs: Costs, is_partial: bool) -> None:
    if len({run.facts["source"] for run in side.runs}) == 1:
        return
    by_trace = group_by(costs.rows, lambda cost: cost.trace_id)
    first, *others = (run.traces[0] for run in side.runs)
    for other in others:
        if likeness.likeness(by_trace[first.id], by_trace[other.id], is_partial) < likeness.ALIKE:
            raise IncomparableError(
                f"{side.source} holds runs of different programs, such as {first.facts['source']} and "
                f"{other.facts['source']}. Give one run, its ranks, or repeats of it."
            )


def _state_totals(diff: Diff, before: Side, after: Side, totals: Totals) -> None:
    estimate = totals.estimate
    diff.verdict, diff.change, diff.measure = estimate.verdict, estimate.change, totals.measure
    diff.interval = list(estimate.interval) if estimate.interval else None
    diff.per_step = totals.per_step and "reading" not in before.facts and "reading" not in after.facts
    diff.per_repeat = before.has_repeats
    if totals.measure != "throughput":
        diff.before_ns, diff.after_ns = round(totals.before.mean), round(totals.after.mean)
    for run, side, sample in ((diff.before, before, totals.before), (diff.after, after, totals.after)):
        side.costs = [float(costs.mean()) for costs in run_costs(side, totals.measure, totals.per_step, totals.keep)]
        steps = side.members[0].steps
        if totals.measure == "throughput" and steps:
            run.throughput, run.throughput_unit = 1 / sample.mean, steps.unit
        if diff.per_step:
            _state_steps(run, side, totals)
        if all(member.facts["gpu_ns"] for member in side.members):
            busy = np.concatenate(run_costs(side, "gpu", totals.per_step, totals.keep))
            run.gpu_busy_ns = round(busy.mean()) or None


def _steps_recorded(side: Side) -> int:
    return round(sum(step_count(side, run.traces[0]) or 0 for run in side.runs))


def _state_steps(run: DiffSide, side: Side, totals: Totals) -> None:
    run.steps = recorded = _steps_recorded(side)
    if side.times_steps:
        costs = np.concatenate(run_costs(side, totals.measure, True, totals.keep))
        run.steps, run.steps_left_out = len(costs), max(recorded - len(costs), 0)
        run.step_times_ns = [] if totals.measure == "throughput" else costs.round().astype(int).tolist()


def _hidden_side(diff: Diff, costs: tuple[Costs, Costs]) -> str | None:
    """The GPU, if the host never waits for it. In tables, the host, if the GPU holds up both and idles no more."""
    old, new, old_busy, new_busy = diff.before_ns, diff.after_ns, diff.before.gpu_busy_ns, diff.after.gpu_busy_ns
    if not (old and new and old_busy and new_busy):
        return None
    loads = (old_busy / old, new_busy / new)
    if min(loads) >= _GPU_BOUND and any(cost.exposed_ns is None for cost in costs[0].rows):
        idle_change = max(new - new_busy, 0) - max(old - old_busy, 0)
        return "host" if abs(idle_change) < max(abs(new - old) / 3, 0.01 * old) else None
    sees_waits = all(any(cost.category == "runtime" for cost in each.rows) for each in costs)
    waits_little = costs[0].waited_ns < 0.05 * old and costs[1].waited_ns < 0.05 * new
    is_passed_on = abs(costs[1].waited_ns - costs[0].waited_ns) >= abs(new - old) / 3
    is_hidden = max(loads) < _GPU_BOUND and sees_waits and waits_little
    return "device" if is_hidden and (diff.verdict == "same" or not is_passed_on) else None


def _state_findings(diff: Diff, before: Side, after: Side, options: DiffOptions) -> None:
    if before.facts["kind"] != after.facts["kind"] and diff.verdict == "same":
        return  # they would differ only in what each kind of trace can show
    first, second = (
        [trace for trace in options.diagnose(side.traces).traces if trace.trace_id in run.trace_ids]
        for side, run in ((before, diff.before), (after, diff.after))
    )
    diff.findings = changed_findings(first, second, diff.verdict == "same")
    diff.new_findings = [finding.id for finding in diff.findings if finding.status == "new"]
    diff.gone_findings = [finding.id for finding in diff.findings if finding.status == "gone"]
