"""Markdown: fences, emphasis, escapes and tables."""

import re

import numpy as np

from traceq.read.lines import Lines, changes, count_in_stretch
from traceq.read.paste._lines import rewrite_lines

_FENCE_SIGNS = ("```", "~~~", "[code]", "[/code]", "{code", "{noformat}")
_FENCE = re.compile(r"```+(?:[\w+-]{1,20}\s*$)?|^~~~\w{0,20}\s*$|\[/?code\]|\{code(?::\w{1,20})?\}|\{noformat\}")
_STARS, _BACKTICK, _BACKSLASH = re.compile(r"\*\*"), re.compile("`"), re.compile(r"\\[#_*<>\[\]()~`.+=-]")
# `float**, int**` and `__del__` are not emphasis.
_BOLD = re.compile(r"(?<![^\s|>])\*\*(?=[\w\[(<#`])((?:[^*]|\*(?!\*(?!\*))){1,2000}+)(?<=\S)\*\*")
_PADDED_BOLD = re.compile(r"(?<!\S)\*\* ([\w#][\w#.% ]{0,30}?) ?\*\*(?!\S)")
_HALF_BOLD = re.compile(r"(?<=\d)\*\*(?=\s*$)|^( *+)\*\*(?=[A-Za-z])")
_CODE = re.compile(r"(?<![^\s|>])`(?!- )([^`]{1,2000}+)`(?![\w-])")
_ESCAPE = re.compile(r"\\([#_*<>\[\]()~`.+=-])")
_WINDOWS_PATH = re.compile(r"\\[A-Za-z]|\\_\w{0,80}\.py")
_PIPE = re.compile(r"(?<!\\)\|")
_RULE_CELL = re.compile(r":?-+:?")
_CELLS_WITHOUT_RULE = 5  # fewer could be a drawn box
_WIDEST_COLUMN = 200  # so that one huge cell does not pad every row
_MOST_GROWTH = 16  # and many wide columns do not either


def to_text(text: str) -> str:
    if any(sign in text for sign in _FENCE_SIGNS):
        text = rewrite_lines(text, re.compile("|".join(map(re.escape, _FENCE_SIGNS))), _without_fences)
    text = rewrite_lines(text, _STARS, _without_bold)
    text = rewrite_lines(text, _BACKTICK, lambda line: _CODE.sub(r"\1", line))
    return rewrite_lines(
        text, _BACKSLASH, lambda line: line if _WINDOWS_PATH.search(line) else _ESCAPE.sub(r"\1", line)
    )


def _without_bold(line: str) -> str:
    for pattern in (_BOLD, _PADDED_BOLD, _HALF_BOLD):
        line = pattern.sub(r"\1", line)
    return line


def _without_fences(line: str) -> str:
    return "\n".join(piece for piece in _FENCE.split(line) if piece.strip())


def with_aligned_tables(lines: Lines) -> Lines:
    """Each table as columns, two spaces apart, with a rule of dashes where it had one."""
    is_rule = lines.shapes.matches(lambda line: not line.strip("|:- \t") and _is_rule(_cells(line)))
    is_wide = lines.shapes.matches(_is_wide_row)
    if not (is_rule.any() or is_wide.any()):
        return lines
    begins = changes(lines.shapes.matches(lambda line: "|" in line))
    sizes, is_ruled = count_in_stretch(begins), count_in_stretch(begins, is_rule) > 0
    in_table, aligned = np.zeros(len(lines), bool), []
    for start in np.flatnonzero(begins & (is_ruled | is_wide)).tolist():
        stop = start + int(sizes[start])
        if is_ruled[start]:
            start += max(int(is_rule[start:stop].argmax()) - 1, 0)
        elif any(line.lstrip().startswith("+-") for line in lines[max(start - 1, 0) : stop + 1]):
            continue  # a drawn box
        in_table[start:stop] = True
        aligned += _aligned([_cells(line) for line in lines[start:stop]])
    return lines.replaced(in_table, (f"{row}\n".encode() for row in aligned))


def _is_wide_row(line: str) -> bool:
    row = line.strip()
    return row.startswith("|") and row.endswith("|") and len(_cells(row)) >= _CELLS_WITHOUT_RULE and any(_cells(row))


def _cells(line: str) -> list[str]:
    return [cell.strip().replace("\\|", "|") for cell in _PIPE.split(line.strip().removeprefix("|").removesuffix("|"))]


def _is_rule(cells: list[str]) -> bool:
    return len(cells) > 1 and all(_RULE_CELL.fullmatch(cell) for cell in cells)


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [3] * max(map(len, rows))
    for cells in rows:
        if not _is_rule(cells):
            for column, cell in enumerate(cells):
                widths[column] = min(max(widths[column], len(cell)), _WIDEST_COLUMN)
    if sum(sum(widths[: len(cells)]) for cells in rows) > _MOST_GROWTH * sum(len("|".join(cells)) for cells in rows):
        widths = [3] * len(widths)
    return [
        "  ".join(
            "-" * width if rule else cell.ljust(width) for cell, width in zip(cells, widths, strict=False)
        ).rstrip()
        for cells, rule in zip(rows, map(_is_rule, rows), strict=True)
    ]
