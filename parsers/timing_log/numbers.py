"""Printed numbers and their values, in whatever way the log spells them."""

import re
from collections.abc import Iterable
from decimal import Decimal
from itertools import pairwise

import numpy as np

from traceq.model.columns import NONE, Ints
from traceq.read.paste.numbers import plain

NUMBER = re.compile(
    r"(?=[\d.])(?:(?<![\w.@])|(?<=step)|(?<=[Ee]poch)|(?<=iter))"
    r"(\d{1,4}(?::\d\d){1,2}(?:\.\d{1,9})?(?!\d)|(?:\d{1,3}h ?)?\d{1,4}m(?:in)? ?\d\d?(?:\.\d{1,9})?(?=s\b)"
    r"|\d++(?:[.,]\d++)*+(?:[eE][-+]?\d{1,3})?|\.\d++)(?:(?:st|nd|rd|th)\b)?"
)
_CLOCK_PART = re.compile(r":|h ?|m(?:in)? ?")
_LONGEST = 40


def count(text: str) -> int | None:
    digits = plain(text, ".") if "," in text else text
    return int(digits) if digits.isdecimal() and len(digits) < 16 else None


def is_clock(text: str) -> bool:
    return ":" in text or "m" in text


def value(text: str, decimal_mark: str | None) -> Decimal | None:
    if len(text) > _LONGEST:
        return None
    text = plain(text, decimal_mark) if "," in text else text
    try:
        if not is_clock(text):
            return Decimal(text)
        return sum((Decimal(part) * 60**power for power, part in enumerate(_CLOCK_PART.split(text)[::-1])), Decimal())
    except ArithmeticError:
        return None


def strides(numbers: Iterable[int]) -> list[int]:
    return [later - earlier for earlier, later in pairwise(numbers)]


def rises(numbers: Ints) -> bool:
    return NONE not in numbers and bool(np.all(numbers[1:] > numbers[:-1]))
