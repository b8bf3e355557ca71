"""Turns a plane into the events that XPlane's own export to JSON would give, without the JSON."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf.message import DecodeError

from traceq.model.columns import Text, nullable, to_ints
from traceq.runtime import limits
from traceq.runtime.cores import in_order

from ..chrome.decode import COMMON_ARGS
from ..chrome.labels import pattern
from ..chrome.tensorflow import NUMBER_STATS, TEXT_STATS
from .messages import Columns, message_class
from .stats import Stats, as_text, by_id, check_size, joined, quoted

_INTERNAL = pattern("xplane_internal_event")
_LINES = limits.Limit(100_000, "It has more than {count} threads or streams")
_EVENTS_AT_ONCE = 1 << 15
_REPETITION = 10  # `args` spell out what the file has once, so they may be this much larger than what it unpacks to
_LATEST_NS = 2**61


@dataclass
class _Batch:
    """Events of one or more lines, and for each line its thread, its clock and how many of the events are its own."""

    events: list[bytes] = field(default_factory=list)
    lines: list[tuple[str, int, int]] = field(default_factory=list)


class Plane:
    def __init__(self, content: bytes, number: int, allowance: limits.Allowance) -> None:
        self._message, self._allowance = message_class("XPlane").FromString(content), allowance
        message = self._message
        _LINES.check(len(message.lines))
        allowance.take_events(len(message.lines) + len(message.event_metadata) + len(message.stat_metadata))
        self.name, self._process = _decoded(message.name), str(number)
        self._stats = Stats(message.stat_metadata[:])
        self.facts = self._stats.as_dict(message.stats)
        self.untimed = 0  # events that are only counted

    def _lines(self) -> Iterator[Any]:
        for content in self._message.lines:
            line = message_class("XLine").FromString(content)
            if len(line.events):
                self._allowance.take_events(len(line.events))
                yield line

    def count_events(self) -> int:
        return sum(len(line.events) for line in self._lines())

    def tables(self) -> Iterator[pa.Table]:
        """With the columns that the Chrome parser decodes. The last has the names of the plane and of its lines."""
        if not len(self._message.lines):
            return
        threads: dict[str, str] = {}
        kinds = _Kinds(self._message.event_metadata[:], self._stats)
        for table, untimed in in_order(partial(self._spans, kinds), self._batches(threads)):
            self._allowance.take_bytes(table["args"].nbytes // _REPETITION)
            self.untimed += untimed
            yield table
        if threads:
            yield self._names(threads)

    def _batches(self, threads: dict[str, str]) -> Iterator[_Batch]:
        """It notes the name of each line in `threads`."""
        batch = _Batch()
        for line in self._lines():
            if abs(line.timestamp_ns) >= _LATEST_NS:
                raise DecodeError("a time beyond any clock")
            thread, name = str(line.display_id or line.id), _decoded(line.label or line.name)
            # Ids need not differ.
            thread += f"-{len(threads)}" * (threads.get(thread, name) != name)
            threads[thread] = name
            for first in range(0, len(line.events), _EVENTS_AT_ONCE):
                events = line.events[first : first + _EVENTS_AT_ONCE]
                batch.events += events
                batch.lines.append((thread, line.timestamp_ns, len(events)))
                if len(batch.events) >= _EVENTS_AT_ONCE:
                    yield batch
                    batch = _Batch()
        if batch.events:
            yield batch

    def _spans(self, kinds: "_Kinds", batch: _Batch) -> tuple[pa.Table, int]:
        """And how many of the events have no time."""
        events = Columns("XEvent", batch.events)
        threads, clocks, counts = zip(*batch.lines, strict=True)
        line = np.repeat(np.arange(len(counts)), counts)
        kind = to_ints(pc.index_in(pa.array(events.numbers("metadata_id")), kinds.ids), len(kinds.ids))
        # Both ends are rounded, so that spans nest as they did and sums do not drift.
        offset, length = events.numbers("offset_ps") + 500, events.numbers("duration_ps")
        times = {"ts": np.array(clocks)[line] + offset // 1000, "dur": (offset % 1000 + length) // 1000}

        own = self._stats.of(events)
        check_size(kinds.lengths[kind])
        has_own = to_ints(pc.binary_length(own.pairs)) > 0
        args = joined(kinds.openings.take(2 * kind + has_own), own.pairs, "}")
        asked = {key: pc.coalesce(values, kinds.asked[key].take(kind)) for key, values in own.asked.items()}
        table = self._table("X", kinds.names[kind], Text.lookup(threads, line), args, times, asked)
        is_timed = events.numbers("occurrences") == 0
        is_kept = is_timed & ~kinds.is_internal[kind]
        return table if is_kept.all() else table.filter(is_kept), int((~is_timed).sum())

    def _names(self, threads: dict[str, str]) -> pa.Table:
        rows, names = np.arange(len(threads) + 1), pa.array([self.name, *threads.values()], pa.large_string())
        kinds = Text.lookup(["process_name", *["thread_name"] * len(threads)], rows)
        times = dict.fromkeys(("ts", "dur"), np.zeros_like(rows))
        args = pa.nulls(len(rows), pa.string())
        return self._table("M", kinds, Text.lookup([None, *threads], rows), args, times, {"name": names})

    def _table(
        self, ph: str, names: Text, threads: Text, args: pa.Array, times: dict[str, Any], asked: dict[str, pa.Array]
    ) -> pa.Table:
        count = len(args)
        no_number = pa.nulls(count, pa.int64())
        alike = {"ph": ph, "cat": None, "pid": self._process, "id": None}
        columns = {key: Text.repeat(text, count).to_arrow() for key, text in alike.items()}
        columns |= {"name": _encoded(names), "tid": _encoded(threads)}
        columns |= times | dict.fromkeys(COMMON_ARGS, pa.nulls(count, pa.int8())) | {"args": args.cast(pa.string())}
        columns |= {f"args.{key}": asked.get(key, no_number) for key in NUMBER_STATS}
        for key in TEXT_STATS:
            columns[f"args.{key}"] = asked.get(key, pa.nulls(count)).cast(pa.string()).dictionary_encode()
        return pa.table(columns)


class _Kinds:
    """What the events of each name share. The last is for those whose name the plane lacks."""

    def __init__(self, entries: list[bytes], stats: Stats) -> None:
        self.ids, found = by_id(entries)
        name, display = (as_text(found.single(key)) for key in ("name", "display_name"))
        has_display = pc.greater(pc.binary_length(display), 0).fill_null(False)
        names = [*pc.if_else(has_display, display, name).fill_null("(unnamed)").to_pylist(), "(unnamed)"]
        self.names = Text.lookup(names, np.arange(len(names)))
        self.is_internal = self.names.matches(_INTERNAL.search)
        shared = stats.of(found)
        self.asked = {key: pa.concat_arrays([each, pa.nulls(1, each.type)]) for key, each in shared.asked.items()}
        long_names = pc.if_else(has_display, joined('"long_name":', quoted(name)), None)
        pairs = [
            ",".join(filter(None, both)) for both in zip(long_names.to_pylist(), shared.pairs.to_pylist(), strict=True)
        ]
        self.lengths = np.array([*map(len, pairs), 0])
        # How `args` begins: without, and with, stats of the event's own to follow.
        openings = [f"{{{each}{comma * bool(each)}" for each in (*pairs, "") for comma in ("", ",")]
        self.openings = pa.array(openings, pa.large_string())


def _decoded(name: bytes) -> str:
    return name[:1000].decode(errors="replace")


def _encoded(text: Text) -> pa.Array:
    """With only the values that are used, since a plane's names can outnumber a batch's events."""
    encoded = nullable(text.codes).dictionary_encode()
    values = pa.array([text.values[code] for code in encoded.dictionary.to_pylist()], pa.string())
    return pa.DictionaryArray.from_arrays(encoded.indices, values, safe=False)
