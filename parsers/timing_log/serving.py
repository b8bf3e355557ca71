"""The status line of a language model's server: how many tokens a second it generates, and for how many requests."""

import numpy as np

from traceq.read.lines import Lines

from .._units import NS_PER
from .runs import Run, column_of
from .vocabulary import PATTERNS

_FIGURES = ("generated", "prompt_tokens_per_s", "running", "waiting", "cache_percent", "cache_share")


def runs(lines: Lines) -> list[Run]:
    """A step gives each running request one token. An interval in which the server was idle at either end has none."""
    is_status = lines.shapes.matches(
        lambda line: "throughput" in line and {"generated", "running"} <= _figures(line[:1000]).keys()
    )
    status, was_busy = {}, True
    for index in np.flatnonzero(is_status).tolist():
        figures = _figures(lines[index][:1000])
        if figures["running"] and was_busy:
            status[index] = figures
        was_busy = figures["running"] > 0
    if len(status) < 2:
        return []
    run, loads = Run.at(column_of(status), "token"), status.values()
    rates = [figures.pop("generated") for figures in loads]
    steps = (load["running"] / rate if rate else None for load, rate in zip(loads, rates, strict=True))
    run.duration_ns = column_of(None if seconds is None else round(seconds * NS_PER["s"]) for seconds in steps)
    run.throughput, run.throughput_unit, run.meta = np.array(rates), "tokens/s", {"from_start": False}
    run.args = {name: np.array([load.get(name) for load in loads], object) for name in _FIGURES}
    return [run]


def _figures(line: str) -> dict[str, float]:
    figures = {name: float(found[1]) for name in _FIGURES if (found := PATTERNS[f"server_{name}"].search(line))}
    if "cache_share" in figures:
        figures["cache_percent"] = round(100 * figures.pop("cache_share"), 1)
    return figures
