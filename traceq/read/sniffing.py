"""Tells from a sample what is not worth reading as text, and what to try the parsers of text on."""

import csv
import io
import os
import re
from collections import Counter
from contextlib import suppress

import numpy as np

from traceq.read.lines import Lines, changes, latest, sum_around
from traceq.read.paste.characters import decode
from traceq.read.sources.source import HEAD_BYTES, Source

# All but NUL and those that terminals are sent.
_CONTROL = re.compile(r"[\x01-\x06\x10-\x1a\x1c-\x1f]")
_JSON_KEY = re.compile(r'"\s*:\s*["\[{\dtfn-]')
_PRINTED_OUTPUT = re.compile(r'"(?:log|msg|message|textPayload|cell_type|output_type)"\s*:', re.IGNORECASE)
_RECORD = re.compile(r'^\s*(?:[{"]|\[\s*$|\[[{\["]|[\]}],?\s*$|[-\d.e]+,?\s*$)')
_FIGURE = re.compile(r"(?<![0a-f])[a-f]*+0[0a-f]*+|(?<= ) +")  # in a shape: decimal or hexadecimal, or its padding
_MOST_ALIKE = 100  # lines
_AROUND = 10  # lines


def excerpt_of(lines: Lines) -> Lines | None:
    """Of a text that mostly repeats itself: the first lines of each wording, and those around them.

    A parser that finds nothing in it need not go through millions more of the same.
    """
    if len(lines) < 10 * _MOST_ALIKE:
        return None
    wordings = lines.shapes.map(lambda shape: _FIGURE.sub("0", shape)).codes
    order = np.argsort(wordings, kind="stable")
    is_early = np.empty(len(lines), bool)
    is_early[order] = np.arange(len(lines)) - latest(changes(wordings[order])) < _MOST_ALIKE
    is_kept = sum_around(is_early, _AROUND) > 0
    return lines[is_kept] if 2 * is_kept.sum() < len(lines) else None


def is_binary(head: bytes) -> bool:
    # UTF-16 has a zero in every other byte and a killed logger leaves a run at the end; binary files have runs early.
    if b"\0\0\0" in head[:1024].rstrip(b"\0"):
        return True
    # Of bytes that are as good as random, such as weights, 8% are these. Text has one or two kinds of them at most.
    controls = _CONTROL.findall(decode(head)) if _CONTROL.search(head.decode("latin-1")) else []
    return len(controls) > len(head) / 100 and len(set(controls)) > 7


def ends_of(source: Source) -> list[bytes]:
    """Of a large source: its head and, where that can be had without unpacking all, its last whole lines."""
    with source.open() as stream:
        if not stream.seekable():
            return [source.head]
        stream.seek(-HEAD_BYTES, os.SEEK_END)
        tail = stream.read()
    return [source.head, tail.partition(b"\n")[2] or tail]


def is_like_data(sample: bytes) -> bool:
    """JSON, delimited records, bare numbers or prose, as against a log, in which a profile may stand anywhere."""
    if b"\0" in sample:
        return False
    text = sample.decode(errors="replace")
    lines = [line for line in text.splitlines() if line.strip()]
    if _JSON_KEY.search(text) and (len(lines) == 1 or all(map(_RECORD.match, lines[:-1]))):
        return not _PRINTED_OUTPUT.search(text)
    digits, letters = (sum(map(test, text)) / len(text) for test in (str.isdigit, str.isalpha))
    # A log has figures, or else repeats itself.
    is_prose = digits < 0.04 and len(set(lines)) > max(0.8 * len(lines), 1)
    is_numbers = digits > 10 * letters and ":" not in text
    return is_prose or is_numbers or any(_is_delimited(text, delimiter) for delimiter in ",\t;")


def _is_delimited(text: str, delimiter: str) -> bool:
    with suppress(csv.Error):
        # The first and the last may be cut. One comma is no sign, since Python's log lines have one in their time.
        widths = Counter(len(row) for row in list(csv.reader(io.StringIO(text), delimiter=delimiter))[1:-1] if row)
        return len(widths) == 1 and min(widths) > (2 if delimiter == "," else 1)
    return False
