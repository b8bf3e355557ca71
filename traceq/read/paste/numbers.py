"""Quantities in a locale's spelling: `1,234.5ms`, `1.234,5ms`, `52,96%`.

Only numbers with a unit are respelled, because a bare `45,120` may be two cells. One that the text leaves ambiguous
(`1,234ms` alone) stays as it is: it may be mere prose, and a parser that needs it refuses it by name.
"""

import re

import numpy as np

from traceq.model.columns import Text, group
from traceq.read.lines import DIGIT, Lines, changes, latest, sum_around

_UNIT = r"(?:[eE][-+]?\d{1,3})? ?(?:%|(?:[num]?s|secs?|seconds?|[KMGT]i?[Bb]|W|[a-z]{2,9}/s(?:ec)?)\b)"
_SIGN = re.compile(rf",\d[\d.,]{{0,24}}+{_UNIT}")
_QUANTITY = re.compile(rf"(?<![\w.,@])(?<!\d:)\d[\d.]{{0,24}}+,\d[\d.,]{{0,24}}+(?={_UNIT}(?![,@]\S))")
_GROUPED_BY_COMMAS = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_DECIMAL_COMMA = re.compile(r"(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+),\d+(?:[eE][-+]?\d+)?")
# Fractions that cannot be groups of thousands.
_FRACTION = re.compile(r"(?<![\w.,:])(?:0([.,])\d++|\d{4,}+([.,])\d++|\d++([.,])(?:\d\d?|\d{4,}+))(?!\d|[.,]\d)")
_CSV_HEADING = re.compile(r"[^\d,]+(?:,[^\d\s,][^\d,]*)+")
_FIRST_DIGIT = re.compile(rb"(?<!0)0")  # of a number in a shape; all that matters of it is whether it is 0
_TO_FORM = str.maketrans(dict.fromkeys("0123456789", DIGIT))
_NEIGHBOURS = 5


def plain_forms(number: str) -> dict[str, str]:
    """A number with commas as Python writes it, by the decimal mark under which it can be read: `1,250` has both."""
    forms = {".": number.replace(",", "")} if _GROUPED_BY_COMMAS.fullmatch(number) else {}
    return forms | ({",": number.replace(".", "").replace(",", ".")} if _DECIMAL_COMMA.fullmatch(number) else {})


def plain(number: str, decimal_mark: str | None) -> str:
    """As it is, if it has two readings and no mark is known."""
    forms = plain_forms(number)
    return next(iter(forms.values())) if len(forms) == 1 else forms.get(decimal_mark or "", number)


def decimal_mark_of(text: str) -> str | None:
    """What most of its fractions are written with."""
    return _mark(_lead_of_points(text))


def _lead_of_points(text: str) -> int:
    marks = "".join(mark for marks in _FRACTION.findall(text) for mark in marks)
    return marks.count(".") - marks.count(",")


def _mark(lead_of_points: int) -> str | None:
    return "." if lead_of_points > 0 else "," if lead_of_points else None


def respelled(lines: Lines) -> Lines:
    if not (has_sign := lines.shapes.matches(_SIGN.search)).any():
        return lines
    # In a stretch of lines with commas, the first heading tells how many of them part the cells.
    commas = lines.shapes.numbers(lambda line: line.count(","))
    is_under_heading = latest(lines.shapes.matches(_CSV_HEADING.fullmatch)) > latest(commas == 0)
    is_csv = is_under_heading & (commas == commas[latest(changes(is_under_heading))])
    if not (is_spelled := has_sign & ~is_csv).any():
        return lines
    is_near = sum_around(is_spelled, _NEIGHBOURS) > 0
    kinds, leads = np.zeros((2, len(lines)), np.int64)
    kinds[is_near], examples = lines[is_near].kinds(
        lambda shape: [at.start() for at in _FIRST_DIGIT.finditer(shape)], "1"
    )
    leads[is_near] = np.array([*map(_lead_of_points, lines[is_near][examples])])[kinds[is_near]]
    # The decimal mark is that of the line, or else of the nearest ones.
    nearby = [sum_around(leads, reach)[is_spelled] for reach in (0, 1, _NEIGHBOURS)]
    leads = np.sign(np.select([lead != 0 for lead in nearby], nearby))
    kinds, examples = group(kinds[is_spelled], leads)
    texts = map(_respelled, lines[is_spelled][examples], map(_mark, leads[examples].tolist()))
    return lines.recast(is_spelled, Text.lookup((text.translate(_TO_FORM) for text in texts), kinds))


def _respelled(line: str, decimal_mark: str | None) -> str:
    def respelled(quantity: re.Match[str]) -> str:
        number = plain(quantity[0], decimal_mark)
        in_column = line[max(quantity.start() - 2, 0) : quantity.start()] == "  "
        return number.rjust(len(quantity[0])) if in_column else number

    return _QUANTITY.sub(respelled, line)
