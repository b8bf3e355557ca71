"""Applies the vocabulary (queries/vocabulary) to each distinct name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from traceq.db.database import Database
from traceq.derive.rows import Rows
from traceq.model.columns import Ints, Mask, Text, group

_ASKED = ("name", "category", "file")
_QUESTION = (
    "role_of(name, category, file), phase_of(name, category, file), is_blamed_file(file), "
    "serving_mark(name, category, file)"
)
_FRAME = re.compile(r"^(.*)\((\d{1,9})\): ", re.MULTILINE)


@dataclass(frozen=True)
class Meaning:
    role: Text
    phase: Text  # what the row's own name marks
    is_user_code: Mask
    serving_mark: Text  # `label` or `function` on a row that spans a server's step, `model` in the model's code


def learn(tables: Sequence[pa.Table], database: Database) -> None:
    """Look up the names of many small traces in one go, so that the database has the answers ready."""
    asked = [_distinct(Rows(table))[1] for table in tables]
    database.evaluate(_QUESTION, {name: [text for own in asked for text in own[name]] for name in _ASKED})


def _distinct(rows: Rows) -> tuple[Ints, dict[str, list[str | None]]]:
    """The questions, and which of them each row asks."""
    columns = {name: rows.text(name) for name in _ASKED}
    numbers, examples = group(*(column.codes for column in columns.values()))
    return numbers, {name: column[examples].to_list() for name, column in columns.items()}


def look_up(rows: Rows, database: Database) -> Meaning:
    if rows.has("call_stack"):
        _locate_by_call_stack(rows, database)
    numbers, distinct = _distinct(rows)
    roles, phases, own, marks = zip(*database.evaluate(_QUESTION, distinct), strict=True)
    role, phase, mark = (Text.lookup(answers, numbers) for answers in (roles, phases, marks))
    return Meaning(role, phase, np.array(own, bool)[numbers], mark)


def _locate_by_call_stack(rows: Rows, database: Database) -> None:
    """Give each row the innermost frame of the user's own code, or else the innermost of all."""
    stacks = rows.text("call_stack")
    frames = {stack: _FRAME.findall(stack) for stack in stacks.values}
    own = _user_files(sorted({file for stack in frames.values() for file, _ in stack}), database)
    chosen = {
        stack: next((frame for frame in found if frame[0] in own), found[0]) for stack, found in frames.items() if found
    }
    located = stacks.matches(chosen.__contains__) & ~rows.known("file")
    files = stacks.map(lambda stack: chosen[stack][0] if stack in chosen else None)
    lines = stacks.numbers(lambda stack: int(chosen[stack][1]) if stack in chosen else None)
    rows.set("file", rows.text("file").put(located, files))
    rows.set("line", np.where(located, lines, rows.ints("line")).astype(np.int32))


def _user_files(files: Sequence[str], database: Database) -> set[str]:
    answers = database.evaluate("is_blamed_file(file)", {"file": files})
    return {file for file, (own,) in zip(files, answers, strict=True) if own}
