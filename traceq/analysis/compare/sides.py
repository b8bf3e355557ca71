"""Chooses what to compare out of all that was read for each side."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, TypeVar

import numpy as np

from traceq.analysis.compare.statistics import Flags, Floats, cycle, excess, outliers
from traceq.analysis.session import Session
from traceq.model.columns import Ints
from traceq.model.errors import UsageError
from traceq.model.figures import counted
from traceq.model.grouping import group_by
from traceq.model.run import Run, runs_of
from traceq.read.sources import listing
from traceq.runtime import cores, spill
from traceq.runtime.engine import literal

Result = TypeVar("Result")
Row = dict[str, Any]
Named = tuple[str, Session]  # with the path that was given

_KINDS = ("timeline", "summary", "stacks", "log")
_YEAR_2001_NS = 10**18  # a clock beyond this counts from 1970, not from a boot or the start of recording
_STEPS = """
    SELECT trace_id, list(step ORDER BY position) AS numbers, list(cost::DOUBLE ORDER BY position) AS costs,
           list(coalesce(device_ns, 0)::DOUBLE ORDER BY position) AS device_ns,
           list(is_warming ORDER BY position) AS is_warming, arg_min_null(process, position) AS process,
           arg_min_null(wall_ns, position) IS NOT NULL AS is_timed, arg_min_null(unit, position) AS unit,
           sum(once_ns)::DOUBLE AS once_ns
    FROM _compared_steps
    GROUP BY trace_id
"""


class IncomparableError(Exception):
    """Its text is the reason."""


@dataclass
class Steps:
    numbers: Ints
    costs: Floats
    device_ns: Floats
    is_warming: Flags
    process: str | None  # set if the file holds the steps of several
    is_timed: bool  # else the costs are inverse throughputs
    unit: str | None
    once_ns: float = 0  # one-time costs that were taken off
    does_more: Flags = field(init=False)  # slow for work that most steps do not do

    def __post_init__(self) -> None:
        self.does_more = np.zeros(len(self.costs), bool)

    def excess(self) -> Floats:
        found = np.zeros(len(self.costs))
        found[~self.is_warming] = excess(self.costs[~self.is_warming])
        return found

    def spikes(self) -> Flags:
        """The slow steps that are no accident: they come at a fixed interval, or do more."""
        found = self.does_more.copy()
        found[~self.is_warming] |= cycle(self.costs[~self.is_warming])
        return found

    def kept(self, keep: str) -> Flags:
        """`all` steps, those that are `warm`, the `usual` ones among these, or those and the `recurring` spikes."""
        chosen = ~self.is_warming | (keep == "all")
        if keep in ("usual", "recurring"):
            costs = self.costs[chosen]
            far = outliers(costs)
            # What comes again and takes most of the time is no accident.
            if far.sum() < 2 or costs[far].sum() < costs.sum() / 2:
                chosen[chosen] = ~far
        return chosen | self.spikes() if keep == "recurring" else chosen

    def keep_last(self, count: int) -> None:
        """As a run of their own, which warms up as the first did."""
        self.numbers, self.costs, self.device_ns = self.numbers[-count:], self.costs[-count:], self.device_ns[-count:]
        self.is_warming = self.is_warming[:count] & (np.arange(count) < count // 2)
        self.does_more = self.does_more[-count:]


@dataclass
class Member:
    """One trace, or one of the separate readings in a log."""

    facts: Row  # of `_comparable`
    steps: Steps | None = None

    @property
    def gpus(self) -> int:
        """Those whose work is counted, which they do side by side."""
        return 1 if self.steps and self.steps.process is not None else int(self.facts["gpus"])

    @property
    def id(self) -> str:
        return str(self.facts["trace_id"])

    @property
    def date_ns(self) -> int | None:
        origin: int = self.facts["origin_ns"] or 0
        return origin if origin > _YEAR_2001_NS else None


@dataclass
class Side:
    word: str  # `before` or `after`
    source: str
    traces: Session
    runs: list[Run[Member]] = field(default_factory=list)
    stated_steps: float | None = None  # for traces that do not time each step
    has_repeats: bool = False  # its steps were found by its call counts
    passed_over: set[str] = field(default_factory=set)  # the traces of older runs
    costs: list[float] = field(default_factory=list)  # the figure compared, for each run

    def __post_init__(self) -> None:
        self.source = "standard input" if self.source == "-" else listing.shown(self.source)

    @property
    def members(self) -> list[Member]:
        return [member for run in self.runs for member in run.traces]

    @property
    def facts(self) -> Row:
        return self.runs[0].facts

    @property
    def is_one_file(self) -> bool:
        return len({member.facts["source"] for member in self.members}) == 1

    @property
    def times_steps(self) -> bool:
        return all(member.steps for member in self.members)

    def records(self, sql: str) -> list[Row]:
        return self.traces.database.records(sql)

    def by_trace(self, sql: str) -> dict[str, list[Row]]:
        return group_by(self.records(sql), lambda row: row["trace_id"])


def on_both(work: Callable[[Side], Result], before: Side, after: Side) -> tuple[Result, Result]:
    """At once, if each has its own database and there is room, since few of a diff's queries keep two cores busy."""
    rows = sum(trace.row_count for side in (before, after) for trace in side.traces.trace_set.traces.values())
    database = after.traces.database
    if database is before.traces.database or database.is_limited or cores.count() < 2 or not spill.fits(2 * rows):
        return work(before), work(after)
    with ThreadPoolExecutor(1) as other_core:
        second = other_core.submit(copy_context().run, work, after)
        try:
            return work(before), second.result()
        finally:
            while wait([second], timeout=0.02).not_done:
                database.connection.interrupt()


def name_of(traces: Session) -> str:
    """For traces without a path of their own: their one source, or the folder that all share."""
    sources = sorted({source for _, source, _ in traces.trace_set.sightings} or {e.source for e in traces.errors})
    if len(sources) <= 1:
        return "".join(sources) or "the input"
    levels = zip(*(source.split("/") for source in sources), strict=False)
    folder = "/".join(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))
    return folder or f"{sources[0]} and others"


def choose(before: Side, after: Side, parts: tuple[int | None, int | None]) -> list[str]:
    """Fill in the runs of both sides, and say what was passed over."""
    found = on_both(lambda side: _members(side, parts[side is after]), before, after)
    kinds = [[kind for kind in _KINDS if any(m.facts["kind"] == kind for m in members)] for members in found]
    shared = [kind for kind in kinds[0] if kind in kinds[1]]
    notes = []
    for side, members, own in zip((before, after), found, kinds, strict=True):
        if not members:
            raise IncomparableError(f"{side.source} holds no trace that could be read.")
        if not own:
            raise IncomparableError(f"{side.source} holds only counters, such as the GPU's load, and no times.")
        kind = (shared or own)[0]
        side.runs = runs_of([member for member in members if member.facts["kind"] == kind])
        if others := sum(member.facts["kind"] not in (kind, "load") for member in members):
            notes.append(f"Left out of {side.source}: {counted(others, 'trace')} of another kind.")
    return notes


def _members(side: Side, part: int | None) -> list[Member]:
    steps = _steps(side)
    members: list[Member] = []
    for facts in side.records("SELECT * FROM _comparable ORDER BY source, part"):
        facts["meta"] = json.loads(facts["meta"])
        if facts["kind"] == "log" and facts["trace_id"] not in steps:
            members += _readings(side, facts)
        else:
            members.append(Member(facts, steps.get(facts["trace_id"])))
    if part is None:
        return members
    # The same table twice in a post is one trace with two sightings.
    sighted = {row["trace_id"] for row in side.records(f"SELECT trace_id FROM sources WHERE part = {int(part)}")}
    if any("reading" in member.facts for member in members) and len(side.traces) == 1:
        chosen = members[part:][:1] if -len(members) <= part < len(members) else []
    else:
        timed = [member for member in members if member.facts["kind"] == members[0].facts["kind"]]
        chosen = [member for member in members if member.id in sighted] if part >= 0 else timed[part:][:1]
    if members and not chosen:
        raise UsageError(f"{side.source} has no part {part}. It has {counted(len(members), 'part')}, from 0.")
    return chosen


def _steps(side: Side) -> dict[str, Steps]:
    def column(name: str, at: int) -> Any:
        return lists[name][at].values.to_numpy(zero_copy_only=False)

    lists = side.traces.database.table(_STEPS)
    return {
        row["trace_id"]: Steps(
            column("numbers", at),
            column("costs", at),
            column("device_ns", at),
            column("is_warming", at),
            row["process"],
            row["is_timed"],
            row["unit"],
            row["once_ns"],
        )
        for at, row in enumerate(lists.select(["trace_id", "process", "is_timed", "unit", "once_ns"]).to_pylist())
    }


def _readings(side: Side, facts: Row) -> list[Member]:
    """Throughputs that are not of successive iterations, such as one for each version of a program."""
    rows = side.records(
        "SELECT name, value, unit FROM events WHERE category = 'throughput' AND value > 0 "
        f"AND trace_id = {literal(facts['trace_id'])} ORDER BY id"
    )
    return [
        Member(
            facts | {"reading": row["name"], "part": part, "run_id": f"{facts['run_id']}/{part}"},
            Steps(
                np.zeros(1, int), np.array([1 / row["value"]]), np.zeros(1), np.zeros(1, bool), None, False, row["unit"]
            ),
        )
        for part, row in enumerate(rows)
    ]


def two_parts(side: Side, first: int | None, last: int | None) -> tuple[int, int]:
    [counts] = side.records(
        "SELECT (SELECT count(DISTINCT source) FROM sources) AS sources, "
        "(SELECT count(*) FROM _comparable WHERE kind <> 'load') AS traces, "
        "(SELECT count(*) FROM events WHERE category = 'throughput' AND step IS NULL) AS readings"
    )
    if counts["sources"] != 1 or max(counts["traces"], counts["readings"]) < 2:
        raise UsageError(f"{side.source} is not one file with two runs in it. Give the run to compare it with.")
    return first or 0, -1 if last is None else last


def keep_first_parts(before: Side, after: Side) -> list[str]:
    """The tables of one post are seldom repeats. As many on each side are compared together, else the first."""
    notes = []
    if len(before.runs) != len(after.runs):
        for side in (before, after):
            if len(side.runs) > 1 and side.is_one_file:
                notes.append(
                    f"{side.source} holds {len(side.runs)} parts, and part {side.facts['part']} is compared. "
                    f"--{side.word}-part chooses another."
                )
                side.runs = side.runs[:1]
    return notes
