"""Bytes to text, where the first four bytes mislead or the encoding is rare."""

import json

import pytest

import traceq
from traceq.read.paste import clean_lines


@pytest.mark.parametrize("encoding", ["utf-16-be", "utf-32", "utf-32-le"])
def test_a_chrome_trace_in_any_encoding_that_json_has(encoding):
    events = [{"ph": "X", "name": "größe", "pid": 1, "tid": 1, "ts": 0, "dur": 5}]
    with traceq.loads(json.dumps({"traceEvents": events}, ensure_ascii=False).encode(encoding)) as traces:
        assert traces.events["name"].to_pylist() == ["größe"]


def test_a_log_that_was_truncated_under_its_writer_begins_with_zeros():
    assert list(clean_lines(bytes(5000) + b"step 1: 12ms\n")) == ["step 1: 12ms"]


def test_utf16_without_a_mark_that_does_not_begin_with_ascii():
    assert list(clean_lines("耗时 of step 1: 12ms\n".encode("utf-16-le"))) == ["耗时 of step 1: 12ms"]
