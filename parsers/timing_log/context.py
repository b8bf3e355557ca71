"""The lines around the readings: what a person wrote between them, and where one run ends and the next begins."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from traceq.model.columns import NONE, Ints
from traceq.read.lines import Lines

from .._margins import margin
from .series import SAMPLED, Series
from .vocabulary import says

_MOST_LINES_BETWEEN = 1000  # that are searched for the end of an epoch
_MOST_REMARKS = 50
_FEWEST_WORDS = 5  # in a sentence
_NOT_LETTERS = re.compile(r"[\W\d_]+")


@dataclass
class Context:
    lines: Lines

    def stand_apart(self, series: Series) -> bool:
        """Readings that each have a caption of their own come from different programs."""
        lines = series[:SAMPLED].line
        return 2 * int(np.count_nonzero(self._count_remarks(lines))) > len(lines) - 1

    def split_runs(self, series: Series) -> list[Series]:
        edges = np.r_[0, 1 + self._last_of_runs(series), len(series)]
        sizes = np.diff(edges)
        # Breaks all over are the log's own layout.
        if len(sizes) == 1 or 3 * sizes[sizes > 1].sum() < 2 * len(series):
            return [series]
        # A lone reading is a quotation, but for the first, which start-up messages often part from the rest.
        if sizes[0] == 1 and series.iteration[1] == NONE and not self._has_prose(*series[:2].line):
            edges = np.delete(edges, 1)
        return [series[start:stop] for start, stop in pairwise(edges) if stop - start > 1]

    def _last_of_runs(self, series: Series) -> Ints:
        """The positions of the readings after which the log starts anew."""
        lines, epoch, iteration = series.line, series.epoch, series.iteration
        is_new_epoch = (epoch[:-1] != NONE) & (epoch[1:] != NONE) & (epoch[1:] != epoch[:-1])
        is_last = is_new_epoch & (epoch[1:] < epoch[:-1])
        is_open = ~is_new_epoch & (np.diff(lines) > 1)
        is_numbered = (iteration[:-1] != NONE) & (iteration[1:] != NONE)
        if (is_open & ~is_numbered).any():
            for at in np.flatnonzero(is_open & ~is_numbered & (self._count_remarks(lines) > 0)):
                is_last[at] = self._has_break(lines[at], lines[at + 1])
        for at in np.flatnonzero(is_open & is_numbered & (iteration[1:] < iteration[:-1])):
            is_last[at] = epoch[at + 1] != NONE or not self._is_next_epoch(lines[at], lines[at + 1])
        return np.flatnonzero(is_last)

    def _is_next_epoch(self, earlier: int, later: int) -> bool:
        between = self.lines[max(earlier + 1, later - _MOST_LINES_BETWEEN) : later]
        if not any(says(line, "between_epochs") for line in between):
            return False
        is_caption = between[-1].rstrip().endswith(":")
        return not (self._has_break(earlier, later) and (is_caption or self._has_prose(earlier, later)))

    @cached_property
    def _remarks(self) -> Ints:
        """The lines whose wording is nowhere repeated, as a program's would be."""
        wordings = self.lines.shapes.map(lambda line: _NOT_LETTERS.sub("", line))
        once = np.flatnonzero(wordings.matches(bool) & (np.bincount(wordings.codes)[wordings.codes] == 1))
        return once[[not says(line, "file_name") for line in self.lines[once]]]

    @cached_property
    def _blanks(self) -> Ints:
        return np.flatnonzero(~self.lines.shapes.matches(str.strip))

    def _count_remarks(self, lines: Ints) -> Ints:
        """Between each of these lines and the next."""
        return (self._remarks.searchsorted(lines[1:]) - self._remarks.searchsorted(lines[:-1], "right")).clip(0)

    def _has_break(self, earlier: int, later: int) -> bool:
        """Whether a person wrote something between two readings."""
        if not len(remarks := _between(self._remarks, earlier, later)):
            return False
        return self.lines[int(remarks[-1])].rstrip().endswith(":") or len(_between(self._blanks, earlier, later)) > 0

    def _has_prose(self, earlier: int, later: int) -> bool:
        remarks = self.lines[_between(self._remarks, earlier, later)[:_MOST_REMARKS]]
        sentences = (line for line in remarks if len(line.split()) > _FEWEST_WORDS and says(line, "prose"))
        return any("warn" not in line.lower() and not margin(line).strip("> ") for line in sentences)


def _between(lines: Ints, earlier: int, later: int) -> Ints:
    """Looked up, since the readings of many series or ranks can lie far apart."""
    return lines[lines.searchsorted(earlier, "right") : lines.searchsorted(later)]
