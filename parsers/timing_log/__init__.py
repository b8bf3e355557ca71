"""Times and throughputs that a training or inference loop prints, read by their labels and units.

A line is cut into `fields`, and lines that are alike share a template. Their readings form `series`, of which `loops`
keeps those of a loop and `selection` the best, to be made into `runs`. What words mean is in the two TOML files.
"""

from array import array
from collections.abc import Sequence

import numpy as np

from traceq.model.columns import NONE
from traceq.parsing import ParsedTrace
from traceq.read.lines import Lines, changes
from traceq.read.parser import ShapeParser

from . import keras, serving
from .context import Context
from .events import events_of
from .numbers import NUMBER, strides
from .runs import Run
from .scan import logs_in, overlong_lines
from .selection import runs_in
from .vocabulary import framework_of

FORMAT = "timing-log"


def parse(given: Sequence[str]) -> list[ParsedTrace]:
    lines = Lines.of(given)
    if served := serving.runs(lines):
        return [_trace(run, lines, None, None) for run in served]
    if (bars := keras.progress_bars(lines)).any():
        if fits := keras.fits(lines, bars):
            return [_trace(run, lines, "keras", None) for run in fits]
        # What a bar shows before it is full is the time left.
        lines = lines.blanked(bars)
    context = Context(lines)
    found = [(rank, run) for rank, log in logs_in(lines).items() for run in runs_in(log, context) if len(run.line)]
    several_ranks = len({rank for rank, _ in found}) > 1
    if found and len(skipped := overlong_lines(lines)):
        for _, run in found:
            run.warnings.append(f"{len(skipped):,} very long lines were not read, the first being line {skipped[0]}.")
    return [
        _trace(run, lines, framework_of(lines[int(run.line[-1])][:1000]), rank if several_ranks else None)
        for rank, run in found
    ]


def _trace(run: Run, lines: Lines, framework: str | None, rank: int | None) -> ParsedTrace:
    run = _without_cut_line(run, lines)
    meta = {"from_start": _starts_at_beginning(run), "step_unit": run.step_unit}
    return ParsedTrace(
        FORMAT,
        events_of(run),
        producer="Keras" if framework == "keras" else None,
        framework=framework,
        rank=rank,
        warnings=run.warnings,
        meta=meta | {key: value for key, value in run.meta.items() if value or key in meta},
        lines=array("q", run.line[changes(run.line)].astype(np.int64).tobytes()),
    )


def _starts_at_beginning(run: Run) -> bool:
    """A log that prints every nth iteration begins with 0, 1 or n."""
    counters = ([number for number in column[:3].tolist() if number != NONE] for column in (run.epoch, run.iteration))
    return all(numbers[0] <= max([1, *strides(numbers)]) for numbers in counters if numbers)


def _without_cut_line(run: Run, lines: Lines) -> Run:
    """A text that ends with only the beginning of a line like the others may end inside its number."""
    last = len(lines) - 1
    if len(run.line) < 3 or last - run.line[-1] > 1:
        return run
    whole = lines[int(run.line[-2])].rstrip()
    form, cut = (NUMBER.sub(lambda number: "0." if "." in number[0] else "0", line) for line in (whole, lines[last]))
    if len(cut.rstrip()) >= len(form) or not form.startswith(cut) or "0" not in cut:
        return run
    if run.line[-1] == last:
        if len(form) - len(cut) > 1 or not cut[-1].isdigit():
            return run  # the reading is safe, since another field follows it
        run = run.only(np.arange(len(run.line)) < len(run.line) - 1)
    run.warnings.append(f"Line {last + 1} is cut off and was left out.")
    return run


PARSER = ShapeParser(FORMAT, parse, loose=True)
