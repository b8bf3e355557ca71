"""Loads timing_log.toml and timing_log_dialects.toml, in queries/vocabulary/formats. They explain their entries."""

import re
from collections.abc import Iterable, Sequence
from string import Template
from typing import Any, NamedTuple

from traceq.model.columns import Mask
from traceq.model.vocabulary import table
from traceq.read.lines import Lines, latest

_VOCABULARY, _ROWS = table("formats/timing_log"), table("formats/timing_log_dialects")["dialect"]
UNITS: dict[str, dict[str, list[str]]] = _VOCABULARY["units"]
SPELLINGS: dict[str, str] = {}
PATTERNS: dict[str, re.Pattern[str]] = {}
for _section, _edge in (("words", r"\b"), ("patterns", "")):
    for _name, _entries in _VOCABULARY[_section].items():
        SPELLINGS[_name] = Template(f"(?:{'|'.join(_entries)})").safe_substitute(SPELLINGS)
        PATTERNS[_name] = re.compile(_edge + SPELLINGS[_name] + _edge)


def says(text: str, *entries: str) -> bool:
    """Whether the text fits any of these entries of the vocabulary."""
    return any(PATTERNS[entry].search(text) for entry in entries)


class Dialect(NamedTuple):
    line: re.Pattern[str]
    labels: list[re.Pattern[str]]
    names: dict[str, re.Pattern[str]]
    milliseconds: re.Pattern[str]
    ignored: re.Pattern[str]
    means: re.Pattern[str]
    windows: tuple[float, ...]

    def translate(self, label: str) -> str | None:
        """The label as other writers would word it, or None if it is to be ignored."""
        if self.ignored.search(label):
            return None
        name = next((name for name, own in self.names.items() if own.search(label)), label)
        return f"{name} (ms)" if self.milliseconds.search(label) else name


def _last_words(labels: Iterable[str]) -> re.Pattern[str]:
    return re.compile(rf"(?<![^ ])(?:{'|'.join(labels) or '(?!)'})$")


def dialect_of(row: dict[str, Any]) -> Dialect:
    return Dialect(
        re.compile(row.get("line", "")),
        [_last_words([label]) for label in row.get("labels", ())],
        {name: _last_words(own) for name, own in row.get("names", {}).items()},
        _last_words(row.get("milliseconds", ())),
        _last_words(row.get("ignored", ())),
        _last_words(row.get("means", ())),
        tuple(row.get("windows", ())),
    )


DIALECTS = [dialect_of(row) for row in _ROWS if row.keys() & {"names", "milliseconds", "ignored", "means"}]
_PLAIN = dialect_of({})
_FRAMEWORKS = [(re.compile(row["line"]), row["framework"]) for row in _ROWS if "framework" in row]
_REWRITES = [(re.compile(row["rewrite"]), row["into"]) for row in _ROWS if "rewrite" in row]
_EVALUATION_OPENS, _EVALUATION_CLOSES = (
    tuple(start for row in _ROWS for start in row.get("evaluation", {}).get(end, ())) for end in ("opens", "closes")
)


def dialect_for(line: str, labels: Sequence[str]) -> Dialect:
    for dialect in DIALECTS:
        if dialect.line.search(line) and all(any(map(sign.search, labels)) for sign in dialect.labels):
            return dialect
    return _PLAIN


def rewritten(line: str) -> str:
    """With a label before each number, where its writer puts them elsewhere."""
    for pattern, replacement in _REWRITES:
        line = pattern.sub(replacement, line)
    return line


def framework_of(line: str) -> str | None:
    return next((framework for sign, framework in _FRAMEWORKS if sign.search(line)), None)


def evaluating(lines: Lines) -> Mask:
    """For each line, whether it is inside an evaluation."""
    opens = lines.shapes.matches(lambda line: line.startswith(_EVALUATION_OPENS))
    return latest(opens) > latest(~opens & lines.shapes.matches(lambda line: line.startswith(_EVALUATION_CLOSES)))
