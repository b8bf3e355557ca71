"""Finds the parsers, built-in and third-party alike, in the entry-point group `traceq.parsers`."""

import warnings
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from traceq.model.errors import UsageError
from traceq.read.parser import FileParser, TextParser

# The built-in parsers by the names of their entry points, in the order in which they are asked.
ORDER = (
    # Of the parsers of whole files, the first that recognises a file reads it.
    "chrome",  # first, because a trace's header can hold the keys of any other JSON
    "torch-memory",  # before "foreign", which refuses every other pickle
    "xplane",  # before "foreign" too, to which it looks like a Perfetto trace
    "foreign",  # before those that go by a few bytes, which a file of tensors can have by chance
    "nsys-report",
    "nvprof-sqlite",
    "rocpd",
    "nsys-sqlite",  # after nvprof's, since it takes any SQLite file; after nsys-report, since `--as` takes the last
    "pstats",
    "pyinstrument",
    "rocprof-csv",
    "speedscope",
    "vmprof",
    # Each parser of text is offered all of it. Where several refuse a text, the first one's reason is the error.
    "collapsed",
    "lightning-table",
    "line-profiler",
    "mxnet-table",
    "ncu",
    "nsys-stats",
    "nvidia-smi",
    "nvprof-text",
    "pstats-text",
    "py-spy-top",
    "pyinstrument-text",
    "rocprof-csv-text",
    "tegrastats",
    "theano",
    "torch-memory-text",
    "torch-table",
    "trtexec",
    "retyped-lightning",
    "retyped-nsys",
    "retyped-pstats",
    "retyped-torch",
    "timing-log",  # last, because it is loose: it gets the lines that the others left
)


def _place(entry: EntryPoint) -> tuple[int, str]:
    """Plug-ins come first, because ours claim whole families, such as every SQLite file, to refuse them clearly."""
    is_built_in = entry.module.startswith("traceq.parsers.") and entry.name in ORDER
    return ORDER.index(entry.name) if is_built_in else -1, entry.name


@cache
def parsers() -> tuple[FileParser | TextParser, ...]:
    found = []
    for entry in sorted(entry_points(group="traceq.parsers"), key=_place):
        try:
            parser = entry.load()
            if not isinstance(parser, FileParser | TextParser):
                raise TypeError("it is neither a FileParser nor a TextParser")
        except Exception as error:  # One broken plug-in must not take the other formats with it.
            warnings.warn(f"The parser {entry.name} ({entry.value}) was left out: {error}", stacklevel=2)
        else:
            found.append(parser)
    return tuple(found)


def formats() -> list[str]:
    return sorted({parser.format for parser in parsers() if parser.format})


def check_format(format: str | None) -> None:
    if format is not None and format not in formats():
        raise UsageError(f"There is no format {format!r}. The formats are {', '.join(formats())}.")
