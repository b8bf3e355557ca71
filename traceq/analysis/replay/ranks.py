"""Replays the ranks of a run together: a collective ends when its last rank has arrived and the data has moved.

Between ranks only changes of time are passed on, so their clocks need not agree.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from traceq.analysis.replay.dependencies import NEVER, Dependencies
from traceq.analysis.replay.run import Fixes, Playback, durations, playback
from traceq.model.columns import Ints, take

_WIDE = 32  # so many nodes that are ready together are quicker in numpy


class Rank(NamedTuple):
    dependencies: Dependencies
    fixes: Fixes
    collectives: Ints  # the ids of its parts
    matches: Ints  # for each, a number that is equal on the ranks that take part
    holds_up: bool = True  # the others wait for it


class _Parts(NamedTuple):
    arrivals: Ints  # nodes of the joint graph
    departures: Ints
    matches: Ints
    start: Ints  # as recorded
    end: Ints
    kept: np.ndarray[tuple[int, ...], np.dtype[np.float64]]  # of the transfer, after the fixes
    holds_up: np.ndarray[tuple[int, ...], np.dtype[np.bool_]]


def wall_times(ranks: Iterable[Rank]) -> list[int] | None:
    """None if the matches contradict the order of the work, as those of a sampled file can."""
    edges, parts, playbacks, roots = [], [], [], [0]
    for rank in ranks:
        played, own_edges, own_parts = _alone(rank, roots[-1])
        playbacks.append(played)
        edges.append(own_edges)
        parts.append(own_parts)
        roots.append(roots[-1] + played.graph.size + len(own_parts.matches))
    all_parts = _Parts(*map(np.concatenate, zip(*parts, strict=True)))
    times = _longest_paths(np.concatenate([*edges, _meetings(all_parts, roots[-1])], axis=1), roots[:-1])
    if times is None:
        return None
    return [
        played.wall_time(times[root : root + played.graph.size]) for played, root in zip(playbacks, roots, strict=False)
    ]


def _alone(rank: Rank, root: int) -> tuple[Playback, Ints, _Parts]:
    """A rank's graph, in which what led to a collective's end now leads to its arrival, a node of its own."""
    work = rank.dependencies.work
    by_id = np.argsort(work.ids)
    positions = take(by_id, np.searchsorted(work.ids[by_id], rank.collectives, "right") - 1)
    is_work = take(work.ids, positions) == rank.collectives
    positions, matches = positions[is_work], rank.matches[is_work]
    start, end = work.start[positions], work.end[positions]
    kept = durations(rank.dependencies, rank.fixes)[positions] / (end - start).clip(1)
    instant = Fixes(work.ids[positions], np.full(len(positions), -1), end - start)
    played = playback(rank.dependencies, Fixes.joined([rank.fixes, instant]), positions)
    departures = played.first_work_node + positions
    arrivals = played.graph.size + np.arange(len(positions))
    targets = np.arange(played.graph.size)
    targets[departures] = arrivals
    sources, old_targets, weights = played.graph.edges()
    edges = np.stack([sources + root, targets[old_targets] + root, weights])
    return (
        played,
        edges,
        _Parts(arrivals + root, departures + root, matches, start, end, kept, np.full(len(kept), rank.holds_up)),
    )


def _meetings(parts: _Parts, first_node: int) -> Ints:
    """A node for each collective, which holds by how much later than recorded its last rank arrives."""
    _, numbers = np.unique(parts.matches, return_inverse=True)
    count, length = numbers.max(initial=-1) + 1, parts.end - parts.start
    transfer, kept = np.full(count, length.max(initial=0)), np.ones(count)
    np.minimum.at(transfer, numbers, length)
    np.minimum.at(kept, numbers, parts.kept)
    cut = (transfer * (1 - kept)).astype(np.int64)[numbers]
    meetings = first_node + numbers
    into = np.stack([parts.arrivals, meetings, transfer[numbers] - parts.end])[:, parts.holds_up]
    own = np.stack([parts.arrivals, parts.departures, transfer[numbers] - cut])
    return np.concatenate([into, np.stack([meetings, parts.departures, parts.end - cut]), own], axis=1)


def _longest_paths(edges: Ints, roots: Sequence[int]) -> Ints | None:
    """Each rank has an order of its own, so here a node is taken once all its edges have been."""
    count = max(int(edges[:2].max(initial=0)), *roots) + 1
    sources, targets, weights = edges.take(np.argsort(edges[0], kind="stable"), axis=1)
    firsts = np.append(0, np.cumsum(np.bincount(sources, minlength=count)))
    waiting = np.bincount(targets, minlength=count)
    ready = deque(np.flatnonzero((waiting == 0) & (np.diff(firsts) > 0)).tolist())
    times = np.full(count, NEVER)
    times[roots] = 0
    time, left, first, target, weight = (column.data for column in (times, waiting, firsts, targets, weights))
    while ready:
        if len(ready) >= _WIDE:
            nodes = np.array(ready)
            degrees = firsts[nodes + 1] - firsts[nodes]
            out = np.repeat(firsts[nodes + 1] - np.cumsum(degrees), degrees) + np.arange(degrees.sum())
            reached = targets[out]
            np.maximum.at(times, reached, times[sources[out]] + weights[out])
            np.subtract.at(waiting, reached, 1)
            ready = deque(set(reached[waiting[reached] == 0].tolist()))
            continue
        node = ready.popleft()
        for edge in range(first[node], first[node + 1]):
            following = target[edge]
            time[following] = max(time[following], time[node] + weight[edge])
            left[following] -= 1
            if not left[following]:
                ready.append(following)
    return None if waiting.any() else times
