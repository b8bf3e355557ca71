"""Undoes the damage of saving and pasting, once, for every text parser. Nothing here knows a profiler's format."""

from collections.abc import Callable

from traceq.read.lines import Lines
from traceq.read.paste import characters, embedded, margins, markdown, markup, numbers, page, terminal
from traceq.runtime import limits


def clean_lines(content: bytes, on_long_line: Callable[[], None] = lambda: None) -> Lines:
    """The lines of a text as its producer printed them, as far as that can be restored.

    Columns stay aligned, and tabs and trailing spaces are kept. A line beyond the limit is left empty.
    """
    limits.LINES.check(max(content.count(b"\n"), content.count(b"\r")))
    text = characters.decode(content)
    del content
    # From the outermost wrapping inwards: a notebook can hold HTML, which can hold a terminal's colours.
    for undo in (page.unwrap, embedded.unwrap, markup.to_text):
        text = undo(text)
    content = text.encode()
    del text
    printed = bytearray(terminal.without_controls(content))
    del content
    lines = terminal.to_lines(printed)
    if _as_printed(shapes := "\n".join(lines.shapes.values)) != shapes:
        lines = lines.rewritten(_as_printed)
    limits.LINES.check(len(lines) - 1)
    lines = lines if lines[-1] or len(lines) == 1 else lines[:-1]
    if (too_long := lines.shapes.numbers(len) > limits.LINE_LENGTH.value).any():
        on_long_line()
        lines = lines.blanked(too_long)
    return numbers.respelled(markdown.with_aligned_tables(margins.split(lines)))


def _as_printed(text: str) -> str:
    return markdown.to_text(characters.plain(text))
