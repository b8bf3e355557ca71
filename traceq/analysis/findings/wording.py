"""Puts a query's figures into the sentences of a text file. docs/extending.md describes its form."""

import tomllib
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any

from traceq.model import figures
from traceq.model.errors import UsageError
from traceq.model.naming import short_name, short_place
from traceq.model.vocabulary import QUERIES

Phrases = Mapping[str, Any]

_NAME_WIDTH = 60
_UNITS: dict[str, Callable[..., str]] = {
    "time": figures.duration,
    "bytes": figures.size,
    "share": figures.percent,
    "count": figures.counted,
    "times": figures.times,
    "rate": figures.rate,
}


def read_phrases(path: Path) -> Phrases:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: It cannot be read ({error}). Save it as TOML in UTF-8.") from error


@cache
def built_in_phrases(name: str) -> Phrases:
    return read_phrases(QUERIES / f"{name}.toml")


class Wording:
    """The columns of `row` choose among the phrases and fill them in; those of `context` only fill them in."""

    def __init__(self, phrases: Phrases, row: Mapping[str, Any], context: Mapping[str, Any]) -> None:
        self._phrases = {**built_in_phrases("shared/text"), **phrases}
        self._row, self._figures = row, {**context, **row}

    def say(self, name: str) -> str:
        """A query without a text file returns the sentence itself."""
        name, _, choice = name.partition(".")
        if name not in self._phrases:
            return str(self._row.get(name) or "")
        phrase = self._phrases[name]
        if isinstance(phrase, dict):
            return self._fill(_chosen(phrase, choice or self._figures[phrase.get("by", name)]))
        return self._fill(phrase) if self._row.get(name, True) else ""

    def _fill(self, template: str | list[str]) -> str:
        if isinstance(template, list):
            return " ".join(filter(None, map(self._fill, template)))
        words = []
        for text, name, unit, _ in Formatter().parse(template):
            words.append(text)
            if name and not unit and name.partition(".")[0] in self._phrases:
                words.append(self.say(name))
            elif name and self._figures[name] is None:
                return ""
            elif name:
                words.append(_worded(self._figures[name], unit or ""))
        return "".join(words)


def _chosen(choices: Phrases, keys: object) -> Any:
    by_key = {key: phrase for several, phrase in choices.items() for key in several.split()}
    wanted = [
        str(key).lower() if isinstance(key, bool) else key for key in (keys if isinstance(keys, list) else [keys])
    ]
    return next((by_key[key] for key in [*wanted, "other"] if key in by_key and key != "by"), "")


def _worded(figure: Any, unit: str) -> str:
    if unit in ("name", "place"):
        return (short_name if unit == "name" else short_place)(str(figure), _NAME_WIDTH)
    name, *noun = unit.split(maxsplit=1) or [""]
    return _UNITS[name](float(figure), *noun) if name in _UNITS else format(figure, unit)
