"""Names each rank's part in a collective, so that `collectives.py` can match the parts."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from traceq.derive.rows import Rows
from traceq.model.columns import NONE, Ints, Mask, Text, group, last_at_or_before, take

_COLLECTIVE_KIND = re.compile(r"(?:Kernel_|:)_?([A-Za-z]+(?:_(?:reduce|gather|scatter|to_all))?)")


def key_collectives(rows: Rows) -> None:
    """Name each collective by its group, step and kind, and its position among its like."""
    collective = rows.text("role").is_in("collective")
    on_device = collective & rows.device_work()
    ids = np.flatnonzero(on_device) if rows.device_work().any() else _on_host(rows, collective & rows.spans("host"))
    groups = rows.text("collective")[ids]
    rows.drop("collective")
    if not len(ids):
        return
    kinds = rows.text("name")[ids].map(lambda name: found[1] if (found := _COLLECTIVE_KIND.search(name)) else name)
    step = rows.ints("step")[ids]
    series, _ = group(rows.text("process").codes[ids], rows.ints("device")[ids], step, kinds.codes, groups.codes)
    order = np.lexsort((rows.ints("start_ns")[ids], series))
    ordinal = np.empty(len(ids), np.int64)
    ordinal[order] = np.arange(len(ids)) - np.searchsorted(series[order], series[order])
    labels, examples = group(step, kinds.codes, groups.codes)
    prefixes = [
        "/".join(filter(None, (groups.at(row), f"step {step[row]}" if step[row] >= 0 else None, kinds.at(row))))
        for row in examples
    ]
    keys = pc.binary_join_element_wise(pa.array(prefixes).take(labels), pa.array(ordinal).cast(pa.string()), "#")
    keyed = Text.of(keys)
    codes = np.full(rows.count, NONE, keyed.codes.dtype)
    codes[ids] = keyed.codes
    rows.set("collective", Text(codes, keyed.values))
    if not on_device.any():
        _mark_waits(rows, ids)


def _on_host(rows: Rows, collective: Mask) -> Ints:
    """The span of an `isend` or `irecv` lasts until it is waited for, over other ops, so its length is no waiting.

    Such a send takes part as the op that posted it, and such a receive not at all.
    """
    name, start, thread = rows.text("name"), rows.ints("start_ns"), rows.text("thread").codes
    pairs = np.flatnonzero(collective & name.matches(re.compile(":(send|recv)$").search))
    if not len(pairs):
        return np.flatnonzero(collective)
    ops = np.flatnonzero(rows.spans("host") & rows.text("category").is_in("op") & ~collective)
    before, latest = (
        take(ops, last_at_or_before(thread[ops], start[ops], thread[pairs], times))
        for times in (start[pairs], start[pairs] + rows.ints("duration_ns")[pairs] - 1)
    )
    overlaps = latest != before
    posted = before[overlaps & (before >= 0)]
    return np.union1d(
        np.setdiff1d(np.flatnonzero(collective), pairs[overlaps]), posted[name[posted].is_in("c10d::send")]
    )


def _mark_waits(rows: Rows, parts: Ints) -> None:
    """Python's `wait` for a send or a receive takes that span's time, and is communication as well."""
    start, thread = rows.ints("start_ns"), rows.text("thread").codes
    waits = np.flatnonzero(rows.text("name").matches(lambda name: name.startswith("<built-in method wait of ")))
    around = take(parts, last_at_or_before(thread[parts], start[parts], thread[waits], start[waits]))
    within = np.zeros(rows.count, bool)
    within[waits] = (around >= 0) & (start[waits] < start[around] + rows.ints("duration_ns")[around])
    if within.any():
        rows.set("role", rows.text("role").put(within, "collective"))
