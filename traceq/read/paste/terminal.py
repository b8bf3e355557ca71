"""What a program wrote for a terminal: colours, line ends, and progress bars that redraw themselves."""

import re

import numpy as np

from traceq.read.lines import END, Lines, count_in_stretch

_CONTROL_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]{0,40}[ -/]?[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|[()]\w|[=>78])")
# Pagers, editors and web forms show the escape character in these ways, or drop it.
_SHOWN_ESCAPES = ("^[", "␛", "\ufffd", "←", "ESC", "\\x1b", "\\033", "\\u001b", "\\e", "#033")
_BARE_COLOUR = re.compile(r"\[\d[\d;]{0,20}m(?!s\b)|\[[012]?K(?![\w/])")
# tmux shows its place in the history at the right end of the top line, and a copy runs on from there into the next.
_SCROLL_POSITION = re.compile(rb"(?<=\S) {16,400}+\[\d{1,6}/\d{1,6}\](?:\r?\n)?")
_BLOCK = re.compile(rb"(?s).{1,1000000}+[^\n]*+")  # of whole lines
_PROGRESS = re.compile(r"\d(?:/\d{1,12}|[a-z]{1,10}) \[\d[\d:]{3,9}[<,][^\]]{0,400}\]")


def without_controls(content: bytes) -> bytes:
    """On UTF-8, since one emoji makes every character of a string take four bytes."""
    if b"[0m" in content or b"[39m" in content or b"[00m" in content:
        for shown in _SHOWN_ESCAPES:
            content = content.replace(f"{shown}[".encode(), b"\x1b[")
        if b"\x1b" not in content:
            content = _without(_BARE_COLOUR, content)
    if b"\x1b" in content:
        content = _without(_CONTROL_SEQUENCE, content)
    content = content.translate(bytes.maketrans(b"\f\v", b"\n\n"), b"\0\b\a\x1a")
    if b"        [" in content and len(_SCROLL_POSITION.findall(content)) == 1:
        content = _SCROLL_POSITION.sub(b"\n", content)
    return content.replace(b"\r\n", b"\n") if b"\r" in content else content


def _without(pattern: re.Pattern[str], content: bytes) -> bytes:
    return b"".join(pattern.sub("", block[0].decode()).encode() for block in _BLOCK.finditer(content))


def to_lines(content: bytearray) -> Lines:
    """Each redrawing becomes a line, since it may hold a reading. Progress bars go last, out of the way of tables."""
    drawn = Lines.split(content)
    if b"\r" not in content:
        return drawn
    bar_ends = drawn.shapes.numbers(lambda shape: bar.end() if (bar := _PROGRESS.search(shape)) else 0)
    if content.find(b"\n", 0, -1) < 0 and not bar_ends.any():
        return drawn
    begins = np.r_[True, np.frombuffer(content, np.uint8)[drawn.starts[1:] - 1] == ord("\n")]
    is_redrawn = count_in_stretch(begins) > 1
    bar_ends *= is_redrawn
    is_kept = ~is_redrawn | drawn.cut(bar_ends).shapes.matches(str.strip)
    # Of a line that held nothing else, an empty one is left.
    rests = np.flatnonzero(is_kept | (begins & (count_in_stretch(begins, is_kept) == 0)))
    bars = np.flatnonzero(bar_ends)
    starts, stops = np.r_[bar_ends[rests], np.zeros_like(bars)], np.r_[END * is_kept[rests], bar_ends[bars]]
    return drawn[np.concatenate([rests, bars])].cut(starts, stops)
