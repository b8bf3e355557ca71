"""Matches the collectives of a run's ranks, and aligns their clocks.

A collective ends on all its ranks at once. Two parts therefore belong together if they agree in group, step, kind, size
and sequence number, as far as the file states those, and end together. Position proves nothing, since ranks begin and
stop recording at different moments, and lose events.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from traceq.derive.rows import Rows, split_by
from traceq.model.columns import NONE, Ints, Mask, last_at_or_before
from traceq.model.run import runs_of
from traceq.model.trace import Trace

MATCHES_SCHEMA = pa.schema({"trace_id": pa.string(), "id": pa.int64(), "match": pa.int64()})

# How far the ends may lie apart: a ring finishes on one rank after another. Within a quarter of the longer part, what
# that part has over the shorter one is still mostly waiting.
_SLACK_NS, _SLACK_SHARE = 100_000, 0.25
# Where the group is in doubt the ends are the only evidence, so they must agree as closely as on one machine.
_DOUBTFUL_SLACK = 0.2
_REGULAR_SHARE = 0.25
_PROBES, _NEIGHBOURS, _SAMPLE = 8, 32, 128

_OPPOSITES = {"send": "recv", "recv": "send"}

# A part joins one of its `series`, and is joined as `counterpart`. Those differ for a send and a receive.
_PART = np.dtype(
    [*((name, "i8") for name in ("id", "series", "counterpart", "end", "duration", "rank")), ("is_doubtful", "?")]
)
Parts = np.ndarray[tuple[int, ...], np.dtype[np.void]]


@dataclass(frozen=True)
class _Member:
    """One rank's parts, in the order of their ends."""

    trace_id: str
    parts: Parts
    matches: Ints
    clock_offset_ns: int


def match_collectives(traces: Iterable[Trace]) -> pa.Table:
    """A number for each collective, which is equal on the ranks of its run that took part."""
    tables = [
        pa.table(
            [pa.repeat(member.trace_id, len(member.parts)), member.parts["id"], member.matches], MATCHES_SCHEMA.names
        )
        for run in runs_of(traces)
        for member in _match(run.traces)
    ]
    return pa.concat_tables(tables or [MATCHES_SCHEMA.empty_table()])


def starts_in_run(traces: Iterable[Trace]) -> dict[str, int]:
    """How long after the first rank of its run each trace begins, once their clocks are aligned."""
    starts: dict[str, int] = {}
    for run in runs_of(traces):
        offsets = (
            {member.trace_id: member.clock_offset_ns for member in _match(run.traces)} if len(run.traces) > 1 else {}
        )
        origins = {
            trace.facts["trace_id"]: (trace.facts["origin_ns"] or 0) + offsets.get(trace.facts["trace_id"], 0)
            for trace in run.traces
        }
        first = min(origins.values())
        starts |= {trace_id: origin - first for trace_id, origin in origins.items()}
    return starts


def _match(run: Sequence[Trace]) -> Iterator[_Member]:
    """Each rank in turn joins the collectives of those before it, and adds the ones that they lack."""
    known = np.empty(0, _PART)
    series: dict[str, int] = {}
    for trace in run:
        for parts in _parts_by_rank(trace, series):
            offset = _clock_offset(known, parts[~parts["is_doubtful"] & np.isin(parts["series"], known["series"])])
            parts["end"] += offset
            matches = _without_coincidences(known, parts, _partners(known, parts))
            joins = matches >= 0
            known["duration"][matches[joins]] = np.maximum(known["duration"][matches[joins]], parts["duration"][joins])
            is_pair = parts["series"] != parts["counterpart"]
            known["series"][matches[joins & is_pair]] = NONE  # no third rank can join
            matches[~joins] = len(known) + np.arange((~joins).sum())
            parts["series"] = parts["counterpart"]
            known = np.append(known, parts[~joins])
            yield _Member(trace.facts["trace_id"], parts, matches, offset)


def _parts_by_rank(trace: Trace, series: dict[str, int]) -> Iterator[Parts]:
    rows = Rows(trace.outline)
    keys = rows.text("collective").map(lambda key: key.rpartition("#")[0])
    own = keys.numbers(lambda key: series.setdefault(key, len(series)))
    opposite = keys.numbers(lambda key: series.setdefault(_opposite(key), len(series)))
    is_doubtful = keys.matches(lambda key: not key.startswith("group ")) & ("subgroups" in trace.facts["meta"])
    end = rows.ints("start_ns") + rows.ints("duration_ns") + (trace.facts["origin_ns"] or 0)
    for ids in split_by(rows.ints("rank"), np.flatnonzero((keys.codes >= 0) & rows.known("rank"))).values():
        parts = np.empty(len(ids), _PART)
        parts["id"] = ids
        columns = (own, opposite, end, rows.ints("duration_ns"), rows.ints("rank"), is_doubtful)
        for name, column in zip((_PART.names or ())[1:], columns, strict=True):
            parts[name] = column[ids]
        yield parts[np.argsort(parts["end"], kind="stable")]


def _opposite(series: str) -> str:
    place, slash, kind = series.rpartition("/")
    return place + slash + _OPPOSITES.get(kind, kind)


def _nearest(known: Parts, parts: Parts) -> tuple[Ints, Ints, Mask]:
    """For each part, the known one of its series that ends nearest to it, how far away, and whether that is near."""
    sides = np.stack(
        [
            last_at_or_before(known["series"], sign * known["end"], parts["series"], sign * parts["end"])
            for sign in (1, -1)
        ]
    )
    distances = np.where(sides >= 0, np.abs(known["end"][sides] - parts["end"]), np.iinfo(np.int64).max)
    nearest, distance = np.choose(distances.argmin(axis=0), sides), distances.min(axis=0)
    slack = _SLACK_NS + _SLACK_SHARE * np.maximum(known["duration"][nearest], parts["duration"])
    return nearest, distance, distance <= np.where(parts["is_doubtful"], _DOUBTFUL_SLACK * slack, slack)


def _partners(known: Parts, parts: Parts) -> Ints:
    """Where several parts are near one collective, the nearest has it, and the others try again with what is left."""
    partners = np.full(len(parts), NONE)
    free, waiting = np.arange(len(known)), np.arange(len(parts))
    for _ in range(_PROBES):
        if not (len(free) and len(waiting)):
            break
        nearest, distance, is_near = _nearest(known[free], parts[waiting])
        near = np.flatnonzero(is_near)[np.argsort(distance[is_near], kind="stable")]
        taken, winners = np.unique(nearest[near], return_index=True)
        partners[waiting[near[winners]]] = free[taken]
        free, waiting = np.delete(free, taken), waiting[np.delete(near, winners)]
    return partners


def _without_coincidences(known: Parts, parts: Parts, partners: Ints) -> Ints:
    """Ranks of different groups end together now and then, but not regularly."""
    doubtful = np.flatnonzero(parts["is_doubtful"] & (partners >= 0))
    _, partner, counts = np.unique(known["rank"][partners[doubtful]], return_inverse=True, return_counts=True)
    partners[doubtful[counts[partner] < _REGULAR_SHARE * parts["is_doubtful"].sum()]] = NONE
    return partners


def _clock_offset(known: Parts, parts: Parts) -> int:
    """The shift that makes most parts end with their partners. Clocks that fit nearly as well are left as they are."""
    if not len(parts):
        return 0
    shifts = np.concatenate(
        [[0], *(_likely_ends(known, parts, probe) - probe["end"] for probe in _some(parts, _PROBES))]
    )
    sample = _some(parts, _SAMPLE)
    shifted = np.tile(sample, (len(shifts), 1))
    shifted["end"] += shifts[:, None]
    nearest, distance, is_near = (found.reshape(shifted.shape) for found in _nearest(known, shifted.ravel()))
    # A long wait is near to many parts, but can be the partner of only one.
    fitting = (np.diff(np.sort(np.where(is_near, nearest, NONE)), prepend=NONE) != 0).sum(axis=1)
    best = np.lexsort((np.median(distance, axis=1), -fitting))[0]
    return 0 if fitting[0] >= 0.9 * fitting[best] or fitting[best] < len(sample) / 2 else int(shifts[best])


def _likely_ends(known: Parts, parts: Parts, probe: np.void) -> Ints:
    """Those of the probe's series that are near it in time, in case the clocks nearly agree, or in position."""
    theirs, ours = (np.sort(some["end"][some["series"] == probe["series"]]) for some in (known, parts))
    centres = np.array([np.searchsorted(ends, probe["end"]) for ends in (theirs, ours)])
    around = centres[:, None] + np.arange(-_NEIGHBOURS, _NEIGHBOURS)
    return np.asarray(theirs[np.unique(around.clip(0, len(theirs) - 1))])


def _some(parts: Parts, most: int) -> Parts:
    return parts[:: -(-len(parts) // most)]
