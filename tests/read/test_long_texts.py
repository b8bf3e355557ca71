"""A long text is worked out once for each shape of line, with the result of reading every line. All are simulated."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.batch.piles import TABLE
from traceq.parsers.timing_log import scan
from traceq.parsing import Source, TextParser
from traceq.read import recognise, registry
from traceq.read.lines import Lines
from traceq.read.paste import clean_lines

STEPS = 20_000
LOG = [f"iter {n}: loss 2.{n % 97:04}, time 20.{n % 89:02}ms\n" for n in range(STEPS)]


def parsed(*lines):
    return recognise.parse_source(Source.from_bytes("log", "".join(lines).encode()))


def durations(*lines):
    [trace] = parsed(*lines)
    return trace.events["duration_ns"].to_pylist()


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text("019aé█ ,", max_size=6), min_size=1, max_size=8), st.integers(0, 4), st.integers(0, 7))
def test_lines_do_what_their_strings_would(texts, start, stop):
    def rewrite(text):
        return text.replace(",", "\n").replace("é", "e")

    lines, number = Lines.of(texts), re.compile(r"\d+").search
    assert list(lines) == lines.to_arrow().to_pylist() == texts
    assert list(lines.cut(start, stop)) == [text[start:stop] for text in texts]
    assert lines.found(number).integers().tolist() == [int((number(text) or [-1])[0]) for text in texts]
    assert list(lines.rewritten(rewrite)) == rewrite("\n".join(texts)).split("\n")
    assert list(lines) == texts


def test_a_pattern_is_tried_once_for_each_shape(monkeypatch):
    tried, has_hint = [], scan._has_hint
    monkeypatch.setattr(scan, "_has_hint", lambda line: tried.append(line) or has_hint(line))
    assert durations(*LOG) == [20_000_000 + n % 89 * 10_000 for n in range(STEPS)]
    assert len(tried) < 10


def test_only_a_plug_in_and_a_parser_that_finds_something_go_through_every_line(monkeypatch):
    seen, parse = {}, recognise._parsed
    parsers = (TextParser("mine", lambda lines: []), *registry.parsers())
    monkeypatch.setattr(registry, "parsers", lambda: parsers)
    monkeypatch.setattr(
        recognise, "_parsed", lambda parser, lines: seen.update({parser.format: len(lines)}) or parse(parser, lines)
    )
    log, table = parsed(*LOG, TABLE, *LOG[:1])
    assert (len(log.events), log.format, table.format) == (STEPS, "timing-log", "torch-table")
    assert min(table.lines) >= STEPS
    assert {format for format, count in seen.items() if count > STEPS / 10} == {"mine", "timing-log", "torch-table"}


def test_a_parser_that_judges_by_the_share_of_its_lines_still_gets_the_whole():
    chatter = [f"note {word}\n" for word in map("".join, np.random.default_rng(0).choice(list("klmnop"), (200, 8)))]
    [trace] = parsed(*chatter, *["main;solve;step 1\n", "main;read 1\n"] * 2000)
    assert trace.format == "collapsed"


def test_lines_of_one_shape_can_have_other_labels():
    times = [f"step {n} time: 0.5s, fwd1 time: 0.1s\nstep {n} time: 0.5s, fwd2 time: 0.1s\n" for n in range(5)]
    [log] = scan.logs_in(clean_lines("".join(times).encode())).values()
    assert [reading.metric.label for reading in log.series[1].sample[:4]] == ["fwd1 time", "fwd2 time"] * 2


@pytest.mark.parametrize(
    ("seconds", "ns"),
    [("1.0000000005", 1_000_000_000), ("0.0000010015", 1002), ("12345678.123456789", 12_345_678_123_456_789)],
)
def test_a_time_is_rounded_as_its_decimal_digits_say(seconds, ns):
    assert durations(*(f"step {n}: step time {seconds}s\n" for n in range(4))) == [ns] * 4


def test_lines_of_one_shape_can_spell_their_numbers_in_other_ways():
    lines = clean_lines(b"12.5 and 1,250 ms\n12.5 and 0,250 ms\n")
    assert list(lines) == ["12.5 and 1250 ms", "12.5 and 0.250 ms"]
