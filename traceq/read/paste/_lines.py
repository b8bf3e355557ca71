"""Visits only the lines that need work, so that a large clean log costs little."""

import re
from collections.abc import Callable


def rewrite_lines(text: str, sign: re.Pattern[str], rewrite: Callable[[str], str]) -> str:
    """The text with `rewrite` applied to each line in which `sign` is found."""
    pieces = []
    done = 0
    while found := sign.search(text, done):
        start = text.rfind("\n", 0, found.start()) + 1
        end = text.find("\n", found.start())
        end = len(text) if end < 0 else end
        pieces += [text[done:start], rewrite(text[start:end])]
        done = end
    return "".join([*pieces, text[done:]])
