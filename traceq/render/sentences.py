"""The parts of a diagnosis in words, shared by the terminal and Markdown."""

from collections import Counter
from collections.abc import Sequence

from traceq.analysis.runs import units
from traceq.model import vocabulary
from traceq.model.diagnosis import BudgetPart, Culprit, Diagnosis, Finding, RunDiagnosis, TraceDiagnosis
from traceq.model.figures import counted, duration, duration_range, percent, ranks_in_words, size, times_as_fast
from traceq.model.naming import part_label, short_name
from traceq.render.glyphs import sparkline
from traceq.render.words import shorten, shorten_path, without_folders

_UNEVEN = 1.15
_NAMED_IDS = 4
_SHORTEST_TREND = 5
_LEAST_SHARE = 0.01
_SHOWN_PARTS = 4
_LEAST_PART = 0.04


def reading_order(traces: Sequence[TraceDiagnosis]) -> list[TraceDiagnosis]:
    """A late rank explains the others, so it comes first."""
    return sorted(traces, key=lambda trace: not any(f.id == "straggler" and f.asks_for_action for f in trace.findings))


def told(diagnosis: Diagnosis, each_rank: bool = False) -> list[tuple[TraceDiagnosis, RunDiagnosis | None]]:
    """Each run as one trace, and if asked its ranks after it."""
    found = []
    for trace, run in units(diagnosis.traces, diagnosis.runs):
        found.append((trace, run))
        if each_rank and run and trace.rank is None:
            found += [(own, None) for own in diagnosis.traces if own.run_id == run.run_id]
    return found


def shared_sources(traces: Sequence[TraceDiagnosis]) -> set[str]:
    return {source for source, count in Counter(trace.source for trace in traces).items() if count > 1}


def setting(format_name: str, framework: str | None, gpu: str | None, producer: str | None = None) -> str:
    """What was recorded, and on what. Many programs write `chrome`, so that alone says little."""
    named = vocabulary.table("frameworks").get(framework or "")
    maker = (named or producer or format_name) if format_name == "chrome" else format_name
    return f"{maker} on {gpu.removeprefix('NVIDIA ').removeprefix('Tesla ')}" if gpu else maker


def heading(trace: TraceDiagnosis, shared: set[str], run: RunDiagnosis | None = None) -> list[str]:
    is_run = run is not None and trace.rank is None
    parts = [
        f"{trace.source} (part {trace.part})" if trace.source in shared and not is_run else trace.source,
        setting(trace.format, trace.framework, trace.gpu, trace.producer),
    ]
    of_all = f" of {run.world_size:,}" if run and run.missing_ranks and run.world_size else ""
    if run and is_run:
        parts.append(ranks_in_words(run.ranks) + of_all if of_all else counted(len(run.ranks), "rank"))
    elif trace.rank or (trace.rank == 0 and (trace.world_size or 0) > 1):
        parts.append(f"rank {trace.rank}{of_all}")
    if trace.steps:
        parts.append(counted(trace.steps, "step") + (f" of {duration(trace.step_ns)}" if trace.step_ns else ""))
        # Savings are shares of the mean step, which spikes lift above the usual one.
        if trace.step_ns and (trace.mean_step_ns or 0) > _UNEVEN * trace.step_ns:
            parts[-1] += f" (mean {duration(trace.mean_step_ns or 0)})"
    elif trace.wall_ns and trace.time_basis != "nominal":
        parts.append(duration(trace.wall_ns))
    if trace.gpu_busy is not None:
        parts.append(f"GPU busy {'about ' * (trace.wall_ns is None)}{percent(trace.gpu_busy)}")
    return parts


def trends(trace: TraceDiagnosis) -> list[tuple[str, str, str]]:
    """A label, a sparkline and its range, for each series that varies too much for one figure."""
    found = []
    times, loads = trace.step_series_ns or [], trace.gpu_busy_series or []
    if len(times) >= _SHORTEST_TREND and max(times) > 1.3 * min(times):
        # One very slow step would flatten the others.
        ceiling = min(max(times), 4 * sorted(times)[len(times) // 2])
        extent = f"{duration(min(times))} to " * (len(times) == trace.steps) or "up to "
        found.append(("Steps", sparkline(times, ceiling), extent + duration(max(times))))
    if len(loads) >= _SHORTEST_TREND and max(loads) - min(loads) >= 0.2:
        found.append(("GPU load", sparkline(loads, 1), f"{percent(min(loads))} to {percent(max(loads))}"))
    return found


def gain(finding: Finding, trace: TraceDiagnosis) -> str | None:
    saving = trace.saving_of(finding)
    return saving and f"Fixing it would save {saving}."


def explanation(finding: Finding, trace: TraceDiagnosis) -> str:
    # Where totals only bound the gain, the explanation gives that bound.
    is_in_headline = finding.title in trace.headline and f"save {trace.saving_of(finding)}." in trace.headline
    is_told = finding.saving_ns is None or is_in_headline
    return " ".join(filter(None, [None if is_told else gain(finding, trace), finding.explanation]))


def plan(trace: TraceDiagnosis) -> str | None:
    if not trace.plan or not trace.wall_ns:
        return None
    last, ids = trace.plan[-1], [step.id for step in trace.plan]
    before, after, unit = trace.wall_ns, last.wall_ns, f" instead of {duration_range(trace.wall_ns, trace.wall_ns)}"
    if last.step_ns and trace.mean_step_ns and trace.mean_step_ns > last.step_ns and (trace.steps or 0) > 1:
        before, after, unit = trace.mean_step_ns, last.step_ns, " a step"
    causes = sum(finding.asks_for_action and not finding.caused_by for finding in trace.findings)
    fixes = "With that fixed" if causes == 1 else f"Fix {', then '.join(ids)}"
    if not after:
        return None
    return f"{fixes}: {duration_range(after, after)}{unit}, {times_as_fast(before / after)}."


def notes(trace: TraceDiagnosis) -> list[str]:
    return [note for note in trace.notes if note not in trace.headline]


def culprit_name(culprit: Culprit | BudgetPart, width: int) -> str:
    name = short_name(culprit.name or "", width)
    if not culprit.location:
        return shorten(name, width)
    location = culprit.location.removesuffix(f" {culprit.name}")
    if len(location) + len(name) + 3 > width:
        location = without_folders(location)
    name = shorten(name, max(width // 3, width - len(location) - 3))
    return f"{shorten_path(location, width - len(name) - 3)} → {name}"


def culprit_figures(culprit: Culprit, finding: Finding, trace: TraceDiagnosis) -> list[str]:
    time = "" if culprit.time_ns is None else duration(culprit.time_ns)
    if trace.time_basis == "nominal" and culprit.time_ns and finding.time_ns and finding.share:
        time = percent(finding.share * culprit.time_ns / finding.time_ns)
    if time and finding.query in ("steps", "ranks"):
        time = f"+{time}"  # over the usual step or rank
    repeated = any((other.calls or 0) > 1 for other in finding.culprits)
    noun = "gap" if finding.query == "gpu_idle_gaps" else "call"
    calls = counted(culprit.calls, noun) if culprit.calls and repeated else ""
    return [calls, size(culprit.bytes) if culprit.bytes else "", time]


def budget(trace: TraceDiagnosis) -> list[tuple[str, float, BudgetPart | None]]:
    """The largest parts, each with its label and share, and the rest as one."""
    if all(part.part == "unlisted" for part in trace.budget):
        return []
    shown = [part for part in trace.budget[:_SHOWN_PARTS] if part.share >= _LEAST_PART]
    rows: list[tuple[str, float, BudgetPart | None]] = [(part_label(part.part), part.share, part) for part in shown]
    rest = sum(part.share for part in trace.budget[len(shown) :])
    return rows + [("the rest", rest, None)] * (rest >= _LEAST_SHARE)


def budget_rows(trace: TraceDiagnosis, width: int) -> list[tuple[str, str, str]]:
    return [(label, percent(share), culprit_name(part, width) if part else "") for label, share, part in budget(trace)]


def unchecked_in_short(trace: TraceDiagnosis, width: int) -> str | None:
    """How many checks could not be made and, if there is room, the commonest reason."""
    reasons = Counter(skipped.reason for skipped in trace.not_checked if skipped.kind != "inapplicable")
    if not reasons:
        return None
    count, [(reason, times)] = f"{counted(reasons.total(), 'check')} not made", reasons.most_common(1)
    explained = f"{count}{' (mostly: ' if times < reasons.total() else ' ('}{reason})"
    return explained if len(explained) <= width and 2 * times >= reasons.total() else count


def not_checked(trace: TraceDiagnosis, is_brief: bool = False) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for skipped in trace.not_checked:
        if skipped.kind != "inapplicable":
            by_reason.setdefault(skipped.reason, []).append(skipped.id)
    groups = sorted(by_reason.items(), key=lambda group: len(group[1]))
    phrases = [f"{', '.join(ids)} ({reason})" for reason, ids in groups]
    if is_brief and groups and len(groups[-1][1]) > _NAMED_IDS:
        phrases[-1] = f"{len(groups[-1][1])} {'more' if len(groups) > 1 else 'findings'} ({groups[-1][0]})"
    return phrases
