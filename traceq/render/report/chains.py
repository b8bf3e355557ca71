"""Follows an instance's links: from the user's function, through the op and the call, to the GPU."""

import re
from dataclasses import dataclass

import numpy as np

from traceq.model.columns import NONE, Mask
from traceq.model.figures import duration
from traceq.render.report.instances import Instance
from traceq.render.report.spans import Spans

_STEP = re.compile(r"(?:the rest of )?step (\d+)")
_PARTS = {
    "user": "your code",
    "python": "function",
    "native": "function",
    "annotation": "range",
    "runtime": "call",
    "wait": "blocks",
    "finalizer": "finalizer",
}
_LEAST_VIEW_NS = 2000
_MOST_STRETCH = 20  # how much longer than the instance the view may be made to show what led to it


@dataclass(frozen=True)
class Chain:
    instance: Instance
    links: dict[int, str]  # positions in Spans, from cause to effect, each with its part in the story
    from_ns: int
    to_ns: int


def chain_of(instance: Instance, spans: Spans) -> Chain | None:
    if instance.is_between_ops:
        return _between_ops(instance, spans)
    subject = _subject(instance, spans)
    if instance.at_ns is not None and instance.cut_ns and not _covers(spans, subject, instance):
        return _of_lateness(instance, spans, subject, instance.at_ns, instance.at_ns + instance.cut_ns)
    if subject == NONE:
        return None
    if spans.kind.at(subject) == "step":
        return _of_step(instance, spans, subject)
    if subject >= len(spans.ids):
        return _framed(instance, spans, {subject: "GPU idle"}, [subject], [])
    if not spans.lanes[spans.lane[subject]]["isHost"]:
        call = int(spans.launch[subject])
        return _framed(instance, spans, _callers(spans, call) | {subject: "on the GPU"}, [subject], [call])
    links = _callers(spans, subject)
    gap = _gap_after(spans, subject)
    # The last thing that a call waits for may be a small part of its wait, and then explains nothing.
    awaited = int(spans.awaited[subject])
    if awaited != NONE and spans.length(awaited) >= spans.length(subject) / 2:
        links[awaited] = "waits for"
    if gap != NONE:
        links[gap] = "GPU idle"
    return _framed(instance, spans, links, [subject], [gap])


def _subject(instance: Instance, spans: Spans) -> int:
    """The instance's row. A rule that names none gets the step of that number, or the longest span of that name."""
    if instance.id is not None:
        position = int(np.searchsorted(spans.ids, instance.id))
        return position if position < len(spans.ids) and spans.ids[position] == instance.id else NONE
    if not (name := instance.name):
        return NONE
    if step := _STEP.fullmatch(name):
        return _longest(spans, spans.kind.is_in("step") & (spans.step == int(step[1])))
    named = spans.name.is_in(name)
    named = named if named.any() else spans.name.matches(lambda own: name in own)
    work = named & ~spans.in_lanes("idle")
    work = _at_location(spans, work, instance.location) if work.any() else named
    # An op that costs its time on the GPU is shown by its longest kernel.
    launched = spans.in_lanes("stream") & (spans.op != NONE) & work[spans.op]
    is_on_gpu = not instance.is_on_host and _total(spans, launched) >= _total(spans, work) / 2
    return _longest(spans, launched if is_on_gpu and launched.any() else work)


def _at_location(spans: Spans, among: Mask, location: str | None) -> Mask:
    """Many functions and ops have one name, so those at the location or called from it, if there are any."""
    if not location:
        return among
    here = spans.location.matches(lambda own: f"{location} ".startswith(f"{own} "))
    chosen: Mask = among & (here | (spans.frame != NONE) & here[spans.frame])
    return chosen if chosen.any() else among


def _total(spans: Spans, among: Mask) -> int:
    return int((spans.end[among] - spans.start[among]).sum())


def _longest(spans: Spans, among: Mask) -> int:
    return int(np.argmax(np.where(among, spans.end - spans.start, -1))) if among.any() else NONE


def _covers(spans: Spans, subject: int, instance: Instance) -> bool:
    """Whether the time to cut is the subject's own, and not the time before it."""
    return subject != NONE and spans.name.at(subject) == instance.name and spans.start[subject] <= (instance.at_ns or 0)


def _overlapping(spans: Spans, among: Mask, from_ns: int, to_ns: int) -> int:
    overlap = np.where(among, np.minimum(spans.end, to_ns) - np.maximum(spans.start, from_ns), 0)
    return int(np.argmax(overlap)) if overlap.max() > 0 else NONE


def _of_lateness(instance: Instance, spans: Spans, launch: int, from_ns: int, to_ns: int) -> Chain | None:
    """The host was late with a launch: what it did instead, the gap, and the work that ended it."""
    is_gap, named = spans.in_lanes("idle"), spans.name.is_in(instance.name or "")
    gap = _overlapping(spans, is_gap & named, from_ns, to_ns)
    if gap == NONE:
        return None if launch == NONE else _framed(instance, spans, _callers(spans, launch), [launch], [])
    on_host = spans.in_lanes("thread")
    culprit = _overlapping(spans, on_host & named, spans.start[gap] - 1, spans.end[gap])
    is_near = launch != NONE and spans.start[gap] <= spans.end[launch] and spans.start[launch] <= spans.end[gap]
    links = _callers(spans, culprit)
    if culprit != NONE and spans.kind.at(gap) == "idle-sync":
        waits = spans.kind.is_in("wait") & (spans.lane == spans.lane[culprit])
        links |= _callers(spans, _overlapping(spans, waits, spans.start[culprit], spans.end[culprit]))
    if is_near and (culprit == NONE or spans.op[launch] == culprit):
        links |= _callers(spans, launch) if culprit != NONE or spans.kind.at(gap) == "idle-launch" else {}
    links[gap] = "GPU idle"
    if is_near and (launched := np.flatnonzero(spans.launch == launch)).size:
        links[int(launched[0])] = "next work"
    return _framed(instance, spans, links, [gap], [culprit])


def _of_step(instance: Instance, spans: Spans, step: int) -> Chain:
    """A step lasts from the end of the previous step's work to the end of its own."""
    counts = spans.in_lanes("stream") | spans.kind.is_in("step")
    before, last = (
        int(np.argmax(np.where(among, spans.end, -1))) if (among := counts & (spans.step == number)).any() else step
        for number in (spans.step[step] - 1, spans.step[step])
    )
    from_ns = int(spans.start[step] if before == step else min(spans.end[before], spans.start[step]))
    to_ns = int(spans.end[last])
    gap = _overlapping(spans, spans.in_lanes("idle"), from_ns, to_ns)
    links = {gap: "GPU idle"} if gap != NONE and spans.length(gap) >= (to_ns - from_ns) / 10 else {}
    margin = max((to_ns - from_ns) // 10, _LEAST_VIEW_NS)
    return Chain(instance, links | {step: "step, on the host"}, from_ns - margin, to_ns + margin)


def _between_ops(instance: Instance, spans: Spans) -> Chain | None:
    """The longest stretch in which the host's threads ran nothing but functions and labels."""
    on_host = spans.in_lanes("thread")
    ops = np.flatnonzero(on_host & ~spans.kind.is_in("user", "python", "native", "annotation", "step"))
    if not len(ops):
        return None
    ops = ops[np.argsort(spans.start[ops], kind="stable")]
    begins = np.maximum.accumulate(np.append(spans.start[on_host].min(), spans.end[ops]))
    ends = np.append(spans.start[ops], spans.end[on_host].max())
    at = int(np.argmax(ends - begins))
    if (length := int(ends[at] - begins[at])) <= 0:
        return None
    if at < len(ops):
        links = {int(ops[at]): f"ends a {duration(length)} pause"}
    else:
        links = {int(ops[np.argmax(spans.end[ops])]): f"starts a {duration(length)} pause"}
    margin = max(length // 3, _LEAST_VIEW_NS)
    return Chain(instance, links, int(begins[at]) - margin, int(ends[at]) + margin)


def _callers(spans: Spans, position: int) -> dict[int, str]:
    if position == NONE:
        return {}
    own = _PARTS.get(spans.kind.at(position) or "", "op")
    if own == "finalizer":
        return _callers(spans, int(spans.parent[position])) | {position: own}
    # Without Python frames, the op that states a location stands in for the user's code.
    frame = int(spans.frame[position])
    caller = "op" if frame != NONE and spans.kind.at(frame) == "op" else "your code"
    links = {frame: caller, int(spans.op[position]): "op", position: own}
    return {link: part for link, part in links.items() if link != NONE}


def _gap_after(spans: Spans, position: int) -> int:
    """The gap in which a blocking call returns, or the one that overlaps other host work most."""
    is_gap = spans.in_lanes("idle")
    if (awaited := spans.awaited[position]) != NONE:
        owner = spans.lanes[spans.lane[awaited]]["owner"]
        is_gap &= np.array([lane["owner"] == owner for lane in spans.lanes])[spans.lane]
        returned = max(spans.end[position], spans.end[awaited])
        return _overlapping(spans, is_gap, returned, returned + 1)
    start, end = spans.start[position], spans.end[position]
    gap = _overlapping(spans, is_gap, start, end)
    return gap if gap != NONE and spans.length(gap) >= spans.length(position) / 10 else NONE


def _framed(instance: Instance, spans: Spans, links: dict[int, str], shown: list[int], wished: list[int]) -> Chain:
    from_ns, to_ns = int(spans.start[shown].min()), int(spans.end[shown].max())
    reach = _MOST_STRETCH * (to_ns - from_ns)
    for position in wished:
        if position != NONE and from_ns - reach <= spans.start[position] and spans.end[position] <= to_ns + reach:
            from_ns, to_ns = min(from_ns, int(spans.start[position])), max(to_ns, int(spans.end[position]))
    margin = max((to_ns - from_ns) // 3, _LEAST_VIEW_NS)
    return Chain(instance, links, from_ns - margin, to_ns + margin)
