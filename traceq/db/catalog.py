"""The views and macros under queries/, and which of them a piece of SQL needs."""

import difflib
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from traceq.db.macros import vocabulary_macros
from traceq.model.errors import UsageError
from traceq.model.vocabulary import QUERIES

COLUMNS = QUERIES / "columns.toml"

_MATERIALIZE = re.compile(r"^-- @materialize(?: if (.*))?$", re.MULTILINE)
_CONSTANT = re.compile(r"^-- @const (\w+) = ([\d.e]+):", re.MULTILINE)
# Strings and comments are matched too, so that a `$` inside one is left alone.
_PLACEHOLDER = re.compile(r"--.*|'[^']*'|\$([a-z_]\w*)")
_COMMENT = re.compile(r"--.*")
_MACRO = re.compile(r"^CREATE MACRO (\w+).*?;$", re.MULTILINE | re.DOTALL)
# A common table expression may have the name of a view, such as `work`.
_CTE = re.compile(r"(?:WITH|RECURSIVE|\),) (\w+) AS (?:MATERIALIZED )?\(")
_USE = re.compile(r"(?:\b(?:FROM|JOIN)\s+|\('(?=_))(\w+)|\b(\w+)\(")


@dataclass(frozen=True)
class Definition:
    name: str
    text: str  # as written, with its comments
    statement: str
    condition: str | None = None  # of a table: it is empty unless this holds for some row of `_totals`

    @property
    def is_table(self) -> bool:
        return self.statement.startswith("CREATE TABLE")

    @property
    def summary(self) -> str:
        """The first sentence of the opening comment."""
        return re.split(r"(?<=\.)\s", opening_comment(self.text), maxsplit=1)[0]

    @cached_property
    def uses(self) -> list[str]:
        names = (table or macro for table, macro in _USE.findall(_COMMENT.sub("", self.text)))
        own = {self.name, *_CTE.findall(self.text)}
        return [name for name in dict.fromkeys(names) if name not in own]


def opening_comment(text: str) -> str:
    found = re.match(r"(?:--(?! @).*\n)*", text)
    return "\n".join(line[3:] for line in (found[0] if found else "").splitlines())


def filled(sql: str, value_of: Callable[[str], str]) -> str:
    return _PLACEHOLDER.sub(lambda found: value_of(found[1]) if found[1] else found[0], sql)


def constants_in(path: Path, text: str) -> dict[str, str]:
    """The named numbers that a file can use as `$name`: its own and, unless it is a user's, the shared ones."""
    return dict(_CONSTANT.findall(_shared_constants() + text if path.is_relative_to(QUERIES) else text))


@cache
def _shared_constants() -> str:
    return (QUERIES / "shared" / "constants.sql").read_text(encoding="utf-8")


@cache
def read_sql(path: Path) -> str:
    text = path.read_text(encoding="utf-8")
    return filled(text, constants_in(path, text).__getitem__)


def _view(name: str, text: str) -> Definition:
    mark = _MATERIALIZE.search(text)
    return Definition(name, text, f"CREATE {'TABLE' if mark else 'VIEW'} {name} AS\n{text}", mark[1] if mark else None)


@cache
def columns() -> dict[str, str]:
    """Those of each table that has a condition, so that it need not be planned to be left empty."""
    return tomllib.loads(COLUMNS.read_text(encoding="utf-8"))


@cache
def public_views() -> dict[str, Definition]:
    return {path.stem: _view(path.stem, read_sql(path)) for path in sorted(QUERIES.glob("views/*.sql"))}


def public_view(name: str) -> Definition:
    if view := public_views().get(name.replace("-", "_")):
        return view
    guess = "".join(f" Did you mean {close}?" for close in difflib.get_close_matches(name, public_views(), 1))
    raise UsageError(f"There is no query {name!r}.{guess} `traceq query --list` shows them all.")


@cache
def definitions() -> dict[str, Definition]:
    """A file holds either macros or one query, which becomes the view `_file`."""
    paths = (path for path in QUERIES.glob("*/*.sql") if path.parent.name != "views")
    texts = {path.stem: read_sql(path) for path in paths if path.stem not in ("overview", "constants")}
    views = [_view(f"_{name}", text) for name, text in texts.items() if not _MACRO.search(text)]
    found = _MACRO.finditer("\n".join([*texts.values(), *vocabulary_macros()]))
    macros = [Definition(macro[1], macro[0], macro[0]) for macro in found]
    return {definition.name: definition for definition in (*macros, *views)} | public_views()


def names_used_by(sql: str) -> list[str]:
    """What our own SQL reads or calls."""
    return Definition("", sql, sql).uses


def names_mentioned_in(sql: str) -> list[str]:
    """What a user's SQL might need: any word could be a view, and a listing of tables needs them all."""
    words = re.findall(r"\w+", sql.lower())
    lists_tables = {"tables", "information_schema", "duckdb_views", "duckdb_columns"}.intersection(words)
    return list(public_views() if lists_tables else dict.fromkeys(words))
