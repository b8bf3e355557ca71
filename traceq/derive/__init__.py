"""Adds to a parser's rows all that follows from them: nesting, launches, waits, steps, phases and totals."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

import numpy as np
import pyarrow as pa

from traceq.db.database import Database
from traceq.derive import collective_keys, context, identity, launches, meaning, nesting, waits
from traceq.derive.rows import Rows
from traceq.model.columns import NONE, Ints, Mask
from traceq.model.errors import FormatError, as_text
from traceq.model.parsed import HINTS, ParsedTrace
from traceq.model.schema import LONGEST_NS
from traceq.model.trace import Trace
from traceq.runtime import spill


def derive(parsed: ParsedTrace, database: Database) -> Trace:
    """Takes the events out of `parsed`, so that each column is freed as soon as it is replaced."""
    rows = Rows(parsed.events)
    facts = {name: getattr(parsed, name) for name in _STATED}
    facts |= {name: as_text(fact) for name, fact in facts.items() if isinstance(fact, str)}
    parsed.events = pa.table({})
    origin = _start_at_zero(rows)
    _check_times(rows, facts, (origin or 0) + parsed.clock_offset_ns)
    as_parsed = rows.copy()
    with ThreadPoolExecutor(1) as other_core:
        nested = other_core.submit(copy_context().run, time_spans, rows, ~rows.flags("detached"))
        facts["trace_id"] = identity.trace_id(parsed, origin, as_parsed)
        del as_parsed
        names = meaning.look_up(rows, database)
        tree = nested.result()
    context.set_context(rows, names)
    del names
    launches.link_launches(rows)
    waits.link_waits(rows)
    rows.drop(*HINTS)
    launches.add_device_time(rows, tree)
    collective_keys.key_collectives(rows)
    if parsed.rank is not None and not rows.has("rank"):
        rows.set("rank", np.full(rows.count, parsed.rank, np.int32))

    warnings, device_side_lost = launches.check_links(rows)
    facts["warnings"] = [*map(as_text, parsed.warnings), *warnings]
    facts["damaged"] = parsed.damaged or device_side_lost
    facts["origin_ns"] = None if origin is None else origin + parsed.clock_offset_ns
    for name, total in totals(rows).items():
        # A timeline has a first and a last event, whatever a summary beside it hides.
        is_known = not parsed.hides_rows or (name == "wall_ns" and rows.text("record").is_in("span").any())
        if facts[name] is None and is_known:
            facts[name] = total
    trace = Trace(facts, rows.to_table())
    if trace.is_large:
        del rows, tree
        spill.hand_back()
    return trace


_SUMMED = ("duration_ns", "self_ns", "device_ns", "device_self_ns")
_STATED = (
    *("format", "producer", "framework", "gpu", "rank", "world_size", "host"),
    *("wall_ns", "host_ns", "device_ns", "time_basis", "meta"),
)


def _start_at_zero(rows: Rows) -> int | None:
    timed = rows.known("start_ns")
    if not timed.any():
        return None
    start = rows.ints("start_ns")
    origin = int(start.min(where=timed, initial=np.iinfo(np.int64).max))
    rows.set("start_ns", start if origin == 0 else np.where(timed, start - origin, NONE))
    return origin


def _check_times(rows: Rows, facts: dict[str, Any], origin_ns: int) -> None:
    """No end, and no sum of times, may overflow."""
    times = [facts[name] or 0 for name in ("wall_ns", "host_ns", "device_ns")]
    times += [float(rows.ints(name).sum(dtype=np.float64)) for name in _SUMMED if rows.has(name)]
    times.append(int(rows.ints("start_ns").max(initial=0)) + int(rows.ints("duration_ns").max(initial=0)))
    if max(times) >= LONGEST_NS or abs(origin_ns) >= 2 * LONGEST_NS:
        raise FormatError("A time in it is too large to be real", "Check the file for damage")


def time_spans(rows: Rows, counted: Mask, unclipped_ns: Ints | None = None) -> nesting.Tree:
    """Set `calls`, `parent_id` and `self_ns` of the spans."""
    spans = rows.text("record").is_in("span")
    if spans.any():
        rows.set("calls", np.where(spans, np.int8(1), rows.ints("calls") if rows.has("calls") else np.int8(NONE)))
        rows.set("self_ns", np.where(rows.device_work(), rows.ints("duration_ns"), rows.ints("self_ns")))
    return nesting.nest(rows, rows.spans("host") & counted, unclipped_ns)


def totals(rows: Rows) -> dict[str, int | None]:
    own = rows.ints("self_ns")
    found: dict[str, int | None] = {}
    for side in ("host", "device"):
        counted = rows.text("side").is_in(side) & (own >= 0)
        found[f"{side}_ns"] = int(own.sum(where=counted)) if counted.any() else None
    if found["device_ns"] is None and (launched := int(rows.ints("device_self_ns").clip(0).sum())):
        found["device_ns"] = launched
    timed = rows.known("start_ns") & ~rows.text("role").is_in("profiler")
    if (spans := timed & rows.text("record").is_in("span")).any():
        timed = spans
    start = rows.ints("start_ns")[timed]
    end = start + np.maximum(rows.ints("duration_ns")[timed], 0)
    found["wall_ns"] = int(end.max() - start.min()) if len(start) else None
    return found
