"""Recomputes a timeline's wall time with one problem removed. docs/replay.md has the method and its assumptions."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from threading import Lock

import numpy as np
import pyarrow as pa

from traceq.analysis.replay import changes, ranks
from traceq.analysis.replay.critical_path import PATH_SCHEMA, critical_path
from traceq.analysis.replay.dependencies import Dependencies, rebuild
from traceq.analysis.replay.run import Fixes, wall_time
from traceq.derive.collectives import match_collectives
from traceq.derive.rows import split_by
from traceq.model.columns import Ints, Text, to_ints, whole
from traceq.model.trace import Trace

__all__ = ["Fixes", "Replays"]


class Replays:
    """Rebuilds each trace's dependencies when they are first needed."""

    def __init__(self, traces: Mapping[str, Trace], keeps_all: bool = True) -> None:
        self._traces, self._keeps_all = traces, keeps_all
        self._dependencies: dict[str, Dependencies] = {}
        self._rebuilding = Lock()
        self._parts: dict[str, tuple[Ints, Ints]] = {}
        self._matches: dict[tuple[str, ...], pa.Table] = {}

    def _of(self, trace_id: str) -> Dependencies:
        with self._rebuilding:
            if trace_id not in self._dependencies:
                if not self._keeps_all:
                    self._dependencies.clear()
                self._dependencies[trace_id] = rebuild(self._traces[trace_id])
            return self._dependencies[trace_id]

    def _is_timeline(self, trace_id: str) -> bool:
        return "span" in whole(self._traces[trace_id].outline["record"]).dictionary.to_pylist()

    def row_count(self, trace_id: str) -> int:
        return self._traces[trace_id].row_count

    def wall_time(self, trace_id: str, fixes: Fixes) -> int:
        return wall_time(self._of(trace_id), fixes)

    def can_replay(self, trace_id: str) -> bool:
        return self._is_timeline(trace_id) and self._of(trace_id).links_host_and_device

    def speeding_up(self, trace_id: str, ids: Ints, speedup: float) -> Fixes:
        return changes.speeding_up(self._of(trace_id), ids, speedup)

    def slack(self, trace_id: str, fixes: Fixes) -> int:
        return changes.slack(self._of(trace_id), fixes) if self.can_replay(trace_id) else 0

    def bound(self, trace_id: str, fixes: Fixes, unreplayed_ns: int) -> str:
        return changes.bound(self._of(trace_id), fixes, unreplayed_ns)

    def saving(self, trace_id: str, fixes: Fixes) -> int | None:
        if not self.can_replay(trace_id):
            return None
        return max(self._of(trace_id).wall_ns - self.wall_time(trace_id, fixes), 0)

    def matches(self, trace_ids: Iterable[str]) -> pa.Table:
        """The rules and the replay ask about the same ranks."""
        if (key := tuple(sorted(trace_ids))) not in self._matches:
            self._matches[key] = match_collectives(self._traces[id_] for id_ in key)
        return self._matches[key]

    def can_replay_together(self, trace_ids: Sequence[str]) -> bool:
        matches = self.matches(trace_ids)
        ids, numbers = to_ints(matches["id"]), to_ints(matches["match"])
        is_shared = np.bincount(numbers)[numbers] > 1
        owners = Text.of(matches["trace_id"])
        for code, own in split_by(owners.codes, np.flatnonzero(is_shared)).items():
            self._parts[owners.values[code]] = ids[own], numbers[own]
        return all(id_ in self._parts and self.can_replay(id_) for id_ in trace_ids)

    def savings_together(self, fixes: Mapping[str, Fixes], not_awaited: Collection[str] = ()) -> dict[str, int] | None:
        """By trace, for the ranks of a run that `can_replay_together`."""
        own = (ranks.Rank(self._of(id_), fixes[id_], *self._parts[id_], id_ not in not_awaited) for id_ in fixes)
        if (walls := ranks.wall_times(own)) is None:
            return None
        return {id_: max(self._traces[id_].facts["wall_ns"] - wall, 0) for id_, wall in zip(fixes, walls, strict=True)}

    def saving_of_run(self, savings: Mapping[str, int]) -> int:
        """A run ends with its last rank."""
        ends = {
            id_: (self._traces[id_].facts["origin_ns"] or 0) + self._traces[id_].facts["wall_ns"] for id_ in savings
        }
        return int(max(ends.values()) - max(ends[id_] - saving for id_, saving in savings.items()))

    def critical_paths(self) -> pa.Table:
        paths = {trace_id: critical_path(self._of(trace_id)) for trace_id in filter(self._is_timeline, self._traces)}
        return pa.concat_tables(
            path.append_column("trace_id", pa.repeat(trace_id, len(path)))
            for trace_id, path in (paths or {"": PATH_SCHEMA.empty_table()}).items()
        )
