"""Tells the lines that one loop printed from tables, sweeps, prose and the logs of other programs."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import islice, pairwise
from statistics import median

import numpy as np

from .context import Context
from .fields import PATH
from .metrics import Kind, Priority, words_of
from .numbers import NUMBER, strides
from .series import SAMPLED, Series, advances, counts_up
from .vocabulary import PATTERNS, says

_LONGEST_LINE = 1000  # that is looked at
_FEWEST_UNNUMBERED = 3
_MOST_WORDS_UNNUMBERED = 10
_MOST_WORDS_UNNAMED = 4
_MOST_WORDS_PRINTED = 30
_MOST_NUMBERS_PLAIN = 5
_FEWEST_ITEMS = 10  # between the lines of a loop that counts what it has done
_USUAL_GAP = 4  # lines between the readings of a log that does not number them
_DATE = re.compile(r"1\d{9}(?:\d{3})?(?:\.\d+)?")  # in seconds or milliseconds since 1970
_SHARE_AFTER = re.compile(r"\d ?[num]?s {0,9}\(? {0,3}\d{1,3}\.\d{1,3}%")
_ADDRESS = re.compile(r"(?<![\d.])(?:\d{1,3}\.){3}\d{1,3}\b")


def is_log(series: Series, context: Context) -> bool:
    template, line = series.first.template, series.first.source[:_LONGEST_LINE]
    if not _has_figures(series) or _varies_a_setting(series) or _times_something_else(line) or _counts_records(series):
        return False
    counts = counts_up(series)
    if template.is_bar:
        title = line.partition("%")[0][:100].partition("[")[0]
        return not says(title, "bar_of_other_work") and (counts or not context.stand_apart(series))
    if template.is_counted and counts:
        is_alike = series.first.metric.priority is not Priority.UNNAMED and template is series.at(1).template
        return (len(series) > 2 or is_alike) and not _quotes_several_runs(series, context)
    if template.is_row:
        return False
    is_training = says(words_of(line), "training")
    if counts and is_training and (len(series) > 2 or template.iteration is not None):
        return not _quotes_several_runs(series, context)
    if counts and template.iteration is not None:
        return _counts_evenly(series) and _is_one_print(series)
    return (is_training or (_is_one_print(series) and not _sweeps(series))) and _is_unnumbered_log(series, context)


def are_steps(lines: Sequence[str]) -> bool:
    """Whether numbered lines that give no time are a loop's. The steps of a build each say something else."""
    some = [line[:_LONGEST_LINE] for line in lines[:SAMPLED]]
    return says(words_of(some[0]), "training", "model") and _most_usual(map(_wording, some)) >= 1 / 2


def are_captioned_throughputs(series: Series, context: Context) -> bool:
    return (
        series.first.metric.kind is Kind.THROUGHPUT
        and _has_figures(series)
        and any(text != series.first.text for text in series.texts)
        and all(template.words <= _MOST_WORDS_UNNAMED and not template.is_row for template in series.templates)
        and context.stand_apart(series)
    )


def _is_unnumbered_log(series: Series, context: Context) -> bool:
    metric, templates = series.first.metric, series.templates
    unnamed = metric.priority is Priority.UNNAMED
    are_summaries = metric.priority is Priority.AVERAGE and metric.unit is None  # of several runs
    # Between the lines of an event log anything may have happened.
    are_events = len(templates) > 1 and metric.unit in (None, "s", "ms") and all(map(_DATE.fullmatch, series.texts))
    if are_summaries or are_events or _names_its_rows(series) or (unnamed and _SHARE_AFTER.search(series.first.source)):
        return False
    if unnamed and not says(metric.key, "model"):
        most_words = _MOST_WORDS_UNNAMED if metric.key else 1
    else:
        most_words = _MOST_WORDS_UNNUMBERED if unnamed or 3 * len(templates) > len(series) else _MOST_WORDS_PRINTED
    is_wordy = np.median(series.each(lambda slot: slot.template.words)) > most_words
    if is_wordy or max(map(len, context.split_runs(series))) < _FEWEST_UNNUMBERED:
        return False
    gaps = np.diff(series.line).tolist()
    # IPython ends each timed cell so. Only a loop in one cell leaves nothing between them.
    if metric.key == "wall time" and series.first.template.lead == "wall" and max(gaps) > 2:
        return False
    is_pass = says(metric.key, "forward", "backward")
    is_even = _most_usual(gaps) > 1 / 2 and (len(series) > 4 or counts_up(series) or is_pass)
    return (is_even or median(gaps) <= _USUAL_GAP) and not context.stand_apart(series)


def _most_usual(things: Iterable[Hashable]) -> float:
    """The share of the most frequent."""
    counts = Counter(things)
    return max(counts.values()) / counts.total()


def _wording(line: str) -> str:
    """What the lines of one print statement have in common."""
    return re.sub(r"[\W\d_]+|(?<=\d) ?[num]?s\b", "", PATH.sub("", line))


def _is_one_print(series: Series) -> bool:
    """Any program times things. With no word of a model, only a short line that soon recurs is a loop's."""
    some = series.sample
    lines = [reading.source[:_LONGEST_LINE] for reading in some]
    if some[0].line == some[-1].line or says(words_of(lines[0]), "model"):
        return True
    gaps = strides(reading.line for reading in some)
    widest = _USUAL_GAP if some[0].metric.priority is Priority.UNNAMED else 2 * _USUAL_GAP
    is_regular = _most_usual(gaps) >= 2 / 3 and (median(gaps) <= widest or counts_up(series))
    return (
        (is_regular or max(gaps) <= _USUAL_GAP)
        and _most_usual(map(_wording, lines)) >= 2 / 3
        and len(NUMBER.findall(lines[0])) <= _MOST_NUMBERS_PLAIN
        and len({reading.text for reading in some}) > 1
        and not any(map(_ADDRESS.search, lines))
    )


def _sweeps(series: Series) -> bool:
    """A number before the time that keeps rising, and counts neither rounds nor items, is what a benchmark varies."""
    heads = [NUMBER.findall(r.source[:_LONGEST_LINE].partition(r.text)[0])[:5] for r in series.sample]
    for column in zip(*filter(None, heads), strict=False):
        gains = strides(int(number) for number in column if number.isdecimal() and len(number) < 16)
        if 3 * sum(gain > 1 for gain in gains) >= 2 * (len(heads) - 1):
            return _most_usual(gains) < 2 / 3 or median(gains) < _FEWEST_ITEMS
    return False


def _counts_evenly(series: Series) -> bool:
    """A number without a name may as well be a size, a process or a number of GPUs."""
    rising = [gain for gain in strides(_iterations(series)) if gain > 0]
    return len(rising) > 1 and (_most_usual(rising) > 1 / 2 or rising[0] + 1 == rising[1])


def _quotes_several_runs(series: Series, context: Context) -> bool:
    """Each line has a caption of its own, and their numbers go back and forth."""
    some = series[:SAMPLED]
    return 4 * int(np.sum(~advances(some))) >= len(some) and context.stand_apart(series)


def _times_something_else(line: str) -> bool:
    """A paragraph, however like the next, or the log of another kind of program."""
    is_paragraph = len(line.split()) > _MOST_WORDS_PRINTED and len(PATTERNS["prose"].findall(line)) > 5
    return is_paragraph or (says(line, "other_program") and "loss" not in line.lower())


def _has_figures(series: Series) -> bool:
    """A status display is all zeros. A log has at least two figures that are not."""
    figures = (at for at in range(len(series)) if series.at(at).text.strip("0.:"))
    return len(list(islice(figures, 2))) == 2


def _names_its_rows(series: Series) -> bool:
    """A loop begins each line alike. A list of layers, kernels or variants begins each with another name."""
    names = [reading.template.opening for reading in series.sample]
    if 2 * sum(a != b for a, b in pairwise(names)) < len(names):
        return False
    # In `frame_007` the name is a counter.
    stems = {re.sub(r"\d+", "", name) for name in names}
    counts = [[int(digits) for digits in re.findall(r"\d+", name)] for name in names]
    are_layers = any(says(stem.lower().partition(" ")[0].rstrip("_"), "one_of_many") for stem in stems)
    return are_layers or len(stems) > 1 or 4 * sum(a >= b for a, b in pairwise(counts)) > len(names)


def _counts_records(bars: Series) -> bool:
    """The bar of a download, or of a file's records, has no unit of its own, and goes faster than any training loop."""
    digits = (len(bar.text.partition(".")[0]) for bar in bars.sample)
    return bars.at(-1).metric.kind is Kind.RATE and median(digits) > 4


def _varies_a_setting(series: Series) -> bool:
    sizes = _iterations(series)
    factors = [b / a for a, b in pairwise(sizes) if 0 < a < b]
    # A table may go through its sizes several times.
    if len(set(sizes)) > 2 and len(factors) > 1 and sum(f in (2, 4) for f in factors) > 0.7 * len(factors):
        counts_steps = series.first.metric.priority is Priority.PER_STEP and not says(
            series.first.source, "batch_or_size"
        )
        return not (series.first.template.is_bar or counts_steps)
    is_unnamed = series.first.metric.priority is Priority.UNNAMED
    if len(series) > 2 and is_unnamed and all(a and b >= 4 * a for a, b in pairwise(sizes)):
        return True
    if counts_up(series):
        return False
    settings = set(series.printed(lambda slot: slot.template.setting).distinct().values) - {""}
    return 2 * len(settings) >= len(series) and len(settings) > 1


def _iterations(series: Series) -> list[int]:
    return [max(number, 0) for number in series.iteration[:SAMPLED].tolist()]
