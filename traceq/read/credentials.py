"""Finds passwords, access tokens and the queries of URLs in a trace, so that no copy of it holds them."""

import json
import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from traceq.model.columns import Text

HIDDEN = "(secret)"

# These patterns are read by both Python and RE2.
_PASSWORD = r"pass(?:word|wd|phrase)|pwd|secret|credentials?|authorization|cookie"
_KEY = r"(?:api|access|secret|private|account|auth|app|client|licen[cs]e|master|signing|encryption|ssh|wandb)[ _-]?key"
_NAME = rf"(?i:{_PASSWORD}|{_KEY}(?:_?id)?|token|auth|jwt|bearer|[_-]pass|session[_-]?id)|[A-Z]_(?:KEY|PAT)"
_TOKEN = (
    r"\b(?:hf_[A-Za-z0-9]{20,}|(?:gh[pousr]|github_pat|[sr]k_live|wandb_v1)_\w{20,}"
    r"|(?:sk|glpat|xox[a-z]|pypi)-[\w-]{16,}"
    r"|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|(?:eyJ|ya29\.)[\w.-]{20,}|Bearer [\w.~+/=-]{8,})"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY[\s\S]*"
)

# A password may hold any character, but a port is no password.
_USER = re.compile(
    r"(?<=://)(?=(?>[^@]{0,2201})@)"  # the quickest way to pass over a URL without one
    r"(?:[^/\s:?#]{0,200}:(?!\d+[/?#])[^\s@]{0,2000}@)?(?:[^/\s?#]{0,2000}@)?"
)
_QUERY = re.compile(r"(://[^\s?#;]*)(?:[?#;](?:\S*[^\s)])?)?")
_VALUE = r"""(?:"[^"]*"|'[^']*'|(?:Basic |Bearer |Token )?\S+)"""
_ASSIGNED = re.compile(
    rf"""((?i:{_PASSWORD}|{_KEY})(?: ?= ?|:(?!:) ?)|--[\w-]{{0,40}}(?:{_NAME}) +"""
    # A language model's token is a small number.
    rf"""|(?:{_NAME})(?: ?= ?|["'] ?: ?)(?!-?\d{{1,7}}\b|True|False|None)){_VALUE}"""
)
_IS_NAME, _IS_PASSWORD = re.compile(rf"(?:{_NAME})\d*$"), re.compile(rf"(?i:{_PASSWORD}|{_KEY})\d*$")
_IS_TOKEN = re.compile(_TOKEN)
# Whatever the others could change, and little else: Python looks only at the rows that match.
_SUSPECT = rf""":\\?/\\?/|{_TOKEN}|(?i:{_PASSWORD}|{_KEY})|(?:{_NAME})\d*(?:[ =:]|\\?["'] ?[:,] ?[^\d -])"""


def without_url_secrets(text: str) -> str:
    """Each URL in the text without its user, password, query and fragment."""
    return _QUERY.sub(r"\1", without_url_users(text))


def without_url_users(text: str) -> str:
    return _USER.sub("", text)


def cleaned(value: Any, key: str = "") -> Any:
    """A JSON value, which stood under `key`."""
    is_scalar = value is None or isinstance(value, int | float)
    if value and not isinstance(value, bool) and (_IS_PASSWORD if is_scalar else _IS_NAME).search(key):
        return value if not _IS_PASSWORD.search(key) and _is_numbers(value) else HIDDEN
    if isinstance(value, dict):
        return {cleaned(name): cleaned(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        # In a command line, an option names the item after it.
        options = [item if isinstance(item, str) and item.startswith("--") else "" for item in value]
        return list(map(cleaned, value, ["", *options]))
    if isinstance(value, str):
        return _IS_TOKEN.sub(HIDDEN, _ASSIGNED.sub(rf"\1{HIDDEN}", without_url_secrets(value)))
    return value


def _is_numbers(value: Any) -> bool:
    return isinstance(value, list) and '"' not in json.dumps(value)


def cleaned_args(args: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    suspect = pc.match_substring_regex(args, _SUSPECT)
    if not pc.any(suspect).as_py():
        return args
    changed = Text.of(pc.if_else(suspect, args, None)).map(_cleaned_json)
    return pc.coalesce(changed.to_arrow().cast(args.type), args)


def _cleaned_json(text: str) -> str:
    try:
        value = json.loads(text, strict=False)
        clean = cleaned(value)
    except (ValueError, RecursionError):
        return json.dumps({"args": HIDDEN})
    return text if clean == value else json.dumps(clean, separators=(",", ":"))


def with_cleaned_args(rows: pa.Table) -> pa.Table:
    """For rows on their way into a file. Reading leaves `args` alone, because they are most of a large trace."""
    return rows.set_column(rows.column_names.index("args"), "args", cleaned_args(rows["args"]))


def with_cleaned_names(events: pa.Table) -> pa.Table:
    names = sorted({"name", "file", "process", "thread"}.intersection(events.column_names))
    chunks = (chunk for name in names for chunk in events[name].chunks)
    texts = [(chunk.dictionary if pa.types.is_dictionary(chunk.type) else chunk).cast(pa.string()) for chunk in chunks]
    if texts and pc.any(pc.match_substring_regex(pa.chunked_array(texts), _SUSPECT)).as_py():
        for name in names:
            column = Text.of(events[name]).map(cleaned).to_arrow()
            events = events.set_column(events.column_names.index(name), name, column)
    return events
