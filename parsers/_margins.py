"""The rank and the time in the prefix that was cut from a pasted line."""

import re
from collections.abc import Sequence
from datetime import date
from functools import lru_cache

from ._units import NS_PER

RANK = re.compile(
    r"\[(?:rank|default)[ _:=]{0,2}(\d{1,6})|,(\d{1,6})\]<std|^[> #]{0,9}(\d{1,4}): ?$|^\[(\d{1,4})\] ", re.IGNORECASE
)
_TIME = re.compile(
    r"(?<![\d:])(?:(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{8})[ T]{1,4})?"
    r"(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?( ?[AP]M)?"
)
_DAY_NS = 24 * NS_PER["h"]
_FIRST_DAY = date(1970, 1, 1).toordinal()


def margin(line: str) -> str:
    return getattr(line, "margin", "")


def rank_in(prefix: str) -> int | None:
    found = RANK.search(prefix)
    return int(found[found.lastindex or 0]) if found else None


def clock_ns(stamps: Sequence[str]) -> list[int] | None:
    """The times in successive texts, or None unless each holds one. No time zone is stated, so UTC is taken."""
    times: list[int] = []
    midnights = 0
    for stamp in stamps:
        found = _TIME.search(stamp)
        if not found:
            return None
        day, hour, minute, second, fraction, half = found.groups("")
        hours = int(hour) % 12 + 12 * ("P" in half) if half else int(hour)
        time = ((hours * 60 + int(minute)) * 60 + int(second or 0)) * NS_PER["s"] + int(fraction.ljust(9, "0"))
        time += _day_number(day) * _DAY_NS
        if times and time + midnights * _DAY_NS < times[-1] - _DAY_NS // 2:
            midnights += 1
        times.append(time + midnights * _DAY_NS)
    return times


@lru_cache(maxsize=64)
def _day_number(text: str) -> int:
    """Year first, or month first as tegrastats prints it. With any other date, only the time of day counts."""
    parts = [text[:4], text[4:6], text[6:]] if text.isdigit() else re.split(r"[-/.]", text)
    if len(parts[0]) != 4 and "-" not in text:
        return 0
    try:
        year, month, day = map(int, parts if len(parts[0]) == 4 else [parts[2], *parts[:2]])
        return date(year, month, day).toordinal() - _FIRST_DAY if 1970 <= year < 2200 else 0
    except ValueError:
        return 0
