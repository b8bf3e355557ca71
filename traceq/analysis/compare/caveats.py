"""What a reader should know before trusting a diff."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

from traceq.analysis.compare.costs import Costs
from traceq.analysis.compare.likeness import GENERIC_NAMES, call_ratio
from traceq.analysis.compare.sides import Side
from traceq.analysis.compare.totals import Totals, has_steps, slowest_ranks
from traceq.analysis.findings.instances import among
from traceq.model import vocabulary
from traceq.model.diff import Diff
from traceq.model.figures import counted, duration, percent

_LAYERS = re.compile(vocabulary.table("comparison")["layers"])
_MEASURES = {
    "gpu": "One side does not say how long its run took, so only the GPU's time is compared.",
    "listed": "The elapsed time is not stated, so the tables' own totals are compared.",
    "samples": "Sample counts are compared, which holds only if both sampled the same work at the same rate.",
}

Shapes = list[list[int]]


def mismatches(before: Side, after: Side) -> Iterator[str]:
    """Differences in what was recorded, behind which a slowdown can hide."""
    old, new = before.facts, after.facts
    gpus = [", ".join(sorted({m.facts["gpu"] for m in side.members if m.facts["gpu"]})) for side in (before, after)]
    # A table's column may clip the name.
    short, long = sorted((gpu.replace("NVIDIA ", "") for gpu in gpus), key=len)
    if short and short != long and not (short.endswith("…") and long.startswith(short[:-1])):
        yield f"The GPU differs: {gpus[0]} before, {gpus[1]} after."
    yield from islice(_about_ranks(before, after), 1)
    if old["kind"] == new["kind"] == "timeline" and old["has_device_work"] != new["has_device_work"]:
        yield f"Only {(before if old['has_device_work'] else after).source} holds GPU work."
    tables = [side.facts["meta"].get("reports") for side in (before, after)]
    if all(tables) and (lost := [name for name in tables[0] if name not in tables[1]]):
        yield f"{after.source} lacks a table that {before.source} has ({', '.join(lost)})."
    if old["has_ops"] and new["has_ops"] and old["has_python"] and not new["has_python"]:
        yield f"Only {before.source} recorded Python calls, which slows the host."
    yield from (text for text, is_batch_size in _about_shapes(before, after) if is_batch_size)


def about_setting(before: Side, after: Side) -> Iterator[str]:
    old, new = before.facts, after.facts
    yield from (text for text, is_batch_size in _about_shapes(before, after) if not is_batch_size)
    if old["format"] != new["format"]:
        yield "The formats differ. If different profilers wrote them, their overhead differs too."
    elif old["has_ops"] and new["has_ops"] and new["has_python"] and not old["has_python"]:
        yield f"Only {after.source} recorded Python calls, which slows the host."


def _about_ranks(before: Side, after: Side) -> Iterator[str]:
    """Every run against the other side's first, since a single repeat may lack a rank."""
    pairs = [(before.runs[0], run) for run in after.runs] + [(run, after.runs[0]) for run in before.runs[1:]]
    for pair in pairs:
        old, new = (run.facts for run in pair)
        # A format that can state a world size, and does not, is of a single process.
        unstated = 1 if old["format"] == new["format"] else None
        sizes = [run.world_size or unstated for run in pair]
        ranks, processes = [run.ranks for run in pair], [len(run.traces) for run in pair]
        if all(sizes) and sizes[0] != sizes[1]:
            yield f"The number of ranks differs: {sizes[0]} before, {sizes[1]} after."
        if all(ranks) and ranks[0] != ranks[1]:
            yield f"Different ranks were given: {_listing(ranks[0])} before, {_listing(ranks[1])} after."
        if processes[0] != processes[1]:
            yield f"The number of processes differs: {processes[0]} before, {processes[1]} after."
        if all(facts["kind"] == "timeline" for facts in (old, new)) and old["gpus"] != new["gpus"]:
            yield f"The number of GPUs differs: {old['gpus']} before, {new['gpus']} after."


def _listing(ranks: list[int]) -> str:
    return ", ".join(map(str, ranks[:8])) + ", …" * (len(ranks) > 8)


def _about_shapes(before: Side, after: Side) -> Iterator[tuple[str, bool]]:
    """A sentence, and whether it is about the batch size."""
    if "log" in (before.facts["kind"], after.facts["kind"]):
        return
    first, second = _shapes(before), _shapes(after)
    shared = [name for name in first if name in second and not GENERIC_NAMES.fullmatch(name)]
    differing = [
        (name, lost[0], gained[0])
        for name in shared
        if (lost := [shapes for shapes in first[name] if shapes not in second[name]])
        and (gained := [shapes for shapes in second[name] if shapes not in first[name]])
    ]
    if not differing:
        return
    batches = Counter(
        (old[0][0], new[0][0]) for _, old, new in differing if old[0] and new[0] and old[0][1:] == new[0][1:] != []
    )
    name, old, new = differing[0]
    example = f"{name} takes {_written(old)} before, and {_written(new)} after"
    # Where the model gets the same inputs, other code has changed, as when a loop over samples is vectorised.
    layers = set(filter(_LAYERS.fullmatch, shared))
    is_model_alike = bool(layers) and layers.isdisjoint(name for name, _, _ in differing)
    for (old_size, new_size), count in batches.most_common(1):
        if not is_model_alike and old_size != new_size and 2 * count >= len(differing) >= len(shared) / 4:
            yield f"The batch size seems to differ, {old_size} before and {new_size} after: {example}.", True
            return
    yield f"Input shapes differ for {counted(len(differing), 'op')}: {example}.", False


def _shapes(side: Side) -> dict[str, list[Shapes]]:
    found: dict[str, list[Shapes]] = defaultdict(list)
    for row in side.records(f"SELECT * FROM _input_shapes WHERE {among([side.facts['trace_id']])}"):
        shapes = [shape or [] for shape in row["shapes"]]
        if shapes not in found[row["name"]]:
            found[row["name"]].append(shapes)
    return found


def _written(shapes: Shapes) -> str:
    return ", ".join([str(shape) for shape in shapes if shape][:3])


def about_totals(before: Side, after: Side, totals: Totals) -> Iterator[str]:
    if totals.measure in _MEASURES:
        yield _MEASURES[totals.measure]
    if before.facts["is_inclusive"] and after.facts["is_inclusive"]:
        yield "The tables have no self times, so an op includes those that it calls."
    if has_steps(before) != has_steps(after):
        lacking = after if has_steps(before) else before
        yield f"{lacking.source} marks no steps, so totals are compared. --iterations says how many it holds."
    left_out = [(side.word, _left_out(side, totals)) for side in (before, after)]
    if phrases := [f"{what} {word}" for word, what in left_out if what]:
        yield f"Left out: {'; '.join(phrases)}."
    for side in (before, after):
        yield from _about_spikes(side, totals)
        if totals.per_step and (steps := side.members[0].steps) and steps.process is not None:
            yield f"{side.source} holds the steps of several processes, and those of {steps.process} are compared."
        unlisted = max(side.facts["unlisted_host_ns"] or 0, side.facts["unlisted_device_ns"] or 0)
        if side.facts["kind"] != "log" and unlisted > 0.5 * (side.facts["listed_ns"] or 0):
            yield f"The rows of {side.source} leave out much of its time. Print more of them."
        if any(member.facts["damaged"] for member in side.members):
            yield f"{side.source} is damaged, so its figures may be too low."
        if side.traces.errors:
            yield f"{counted(len(side.traces.errors), 'file')} of {side.source} could not be read."
        if side.facts["meta"].get("smoothed") and any(m.steps and m.steps.is_warming.any() for m in side.members):
            yield f"{side.source} holds running means, so its slow start also raises the later readings."


def _about_spikes(side: Side, totals: Totals) -> Iterator[str]:
    steps = slowest_ranks(side, totals.measure, totals.per_step, totals.keep)[0].steps
    if totals.per_step and steps and steps.is_timed and (spikes := steps.spikes() & steps.kept(totals.keep)).any():
        why = "for work that the others do not do" if steps.does_more[spikes].all() else "at a fixed interval"
        slow = f"{counted(spikes.sum(), 'slow step')} of {duration(steps.costs[spikes].mean())}"
        yield f"The mean {side.word} includes {slow}, {why}."


def _left_out(side: Side, totals: Totals) -> str:
    if not (totals.per_step and side.times_steps):
        once = side.facts["one_time_ns"] or 0
        return f"{duration(once)} of set-up and one-time costs" if once > 0.02 * (side.facts["listed_ns"] or 0) else ""
    steps = max((m.steps for m in side.members if m.steps), key=lambda each: each.costs[each.kept(totals.keep)].mean())
    kept = steps.kept(totals.keep)
    if steps.once_ns and kept.all():
        return f"{duration(steps.once_ns)} of one-time costs"
    groups = {"warm-up step": ~kept & steps.is_warming, "outlying step": ~kept & ~steps.is_warming}
    return " and ".join(
        counted(chosen.sum(), noun) + (f" of {duration(steps.costs[chosen].mean())}" if steps.is_timed else "")
        for noun, chosen in groups.items()
        if chosen.any()
    )


def about_length(totals: Totals, costs: tuple[Costs, Costs]) -> Iterator[str]:
    ratio = None if totals.per_step else call_ratio(costs[0].rows, costs[1].rows)
    if ratio and abs(ratio - 1) >= 0.05:
        yield shorter_or_longer(totals, ratio)


def shorter_or_longer(totals: Totals, ratio: float) -> str:
    return (
        f"Nearly everything is called {ratio:.3g} times as often after. If the recordings only differ in length, "
        f"the change for the same work is {(1 + totals.estimate.change) / ratio - 1:+.1%}; "
        f"--iterations 1:{ratio:g} compares that."
    )


def about_the_rest(diff: Diff, costs: tuple[Costs, Costs]) -> Iterator[str]:
    if diff.explained is None or 0.5 <= diff.explained <= 1.5:
        return
    if diff.explained > 1:
        yield "The changes come to more than the difference, since the host and the GPU work at the same time."
        return
    share = f"only {percent(diff.explained)}" if diff.explained >= 0.01 else "none"
    waits = [each.waited_ns for each in costs]
    if (waits[1] - waits[0]) / ((diff.after_ns or 0) - (diff.before_ns or 0)) >= 0.3:
        rest = f"The host waits for the GPU for {duration(waits[0])} before and {duration(waits[1])} after"
        rest += ", and `traceq query sync_stalls` shows where"
    else:
        rest = "The rest is waiting, a change in overlap, or time that was not recorded"
    yield f"The work of kernels, ops and functions accounts for {share} of the change. {rest}."
