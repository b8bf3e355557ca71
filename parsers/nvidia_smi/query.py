"""`nvidia-smi --query-gpu=… --format=csv`: the user's columns in the user's order."""

import csv
import re
from collections.abc import Sequence
from itertools import pairwise

from .._margins import clock_ns, margin
from .samples import Log, Sample, figure, mebibytes

_HEADER_SIGN = re.compile(r"utilization[._ ]gpu|memory[._ ]used", re.IGNORECASE)
_SEPARATORS = (";", "\t", ",", "  ")
_HEADING = re.compile(r"([a-z][\w. ]{0,80}?)(?: ?\[.{1,9}\])?|")
_IDENTITIES = ("index", "uuid", "gpu_uuid", "pci_bus_id", "gpu_bus_id", "serial")
_DETAILS = {
    "clock_mhz": ("clocks_current_sm", "clocks_sm", "clocks_current_graphics", "clocks_gr"),
    "memory_percent": ("utilization_memory",),
    "power_w": ("power_draw",),
    "temperature_c": ("temperature_gpu",),
}
_STAMP = re.compile(r"\d{4}/\d\d/\d\d \d\d:\d\d:\d\d\.\d{3}")
_LOAD_CELL = re.compile(r"(?:^|, )\d{1,3} %(?:,|\s*$)")
_GUESSED = "The log has no header: its first percentage was taken as the GPU's load, and its memory was left out."
_SAME_ROUND_NS = 50_000_000
_LONGEST_LINE = 5000
_MOST_GPUS = 16
_WORD = re.compile(r"[A-Za-z]{3,}")


def read(lines: Sequence[str]) -> Log:
    log = Log()
    header: tuple[str, list[str]] | None = None
    rounds: list[list[dict[str, str]]] = []  # the rows under each header
    for index, line in enumerate(lines):
        if len(line) > _LONGEST_LINE:
            continue
        if found := ("tiliz" in line or "sed" in line or "SED" in line or "TILIZ" in line) and _header(line):
            header = found
            rounds.append([])
            log.lines.append(index)
            continue
        if header is None and " %" in line and (header := _guess_header(line, lines[index + 1 : index + 2])):
            rounds.append([])
            log.warnings.append(_GUESSED)
        if header and line.strip(" ,;\t-"):
            _read_row(log, rounds[-1], index, line, *header)
    log.samples = _samples(rounds)
    return log


def _cells(line: str, separator: str) -> list[str]:
    if separator == "  ":
        return re.split(r"\s{2,}", line.strip())
    quoted = '"' in line
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True)) if quoted else line.split(separator)
    return [cell.strip(' \t"') for cell in cells]


def _header(line: str) -> tuple[str, list[str]] | None:
    # The command that writes such a log holds the same words.
    if not _HEADER_SIGN.search(line) or "-query" in line or "=" in line:
        return None
    separator = next((mark for mark in _SEPARATORS if mark in line.strip()), ",")
    headings = [_HEADING.fullmatch(cell.lower()) for cell in _cells(line, separator)]
    columns = [re.sub(r"[. ]", "_", heading[1] or "") for heading in headings if heading]
    is_header = len(columns) == len(headings) and ("utilization_gpu" in columns or "memory_used" in columns)
    return (separator, columns) if is_header and (len(columns) > 1 or "[" in line) else None


def _guess_header(line: str, following: Sequence[str]) -> tuple[str, list[str]] | None:
    """With `noheader`, only the cells' own form tells them apart."""
    if not all(_LOAD_CELL.search(text) and (" MiB" in text or _STAMP.search(text)) for text in (line, *following)):
        return None
    cells = _cells(line, ",")
    columns = ["timestamp" if _STAMP.fullmatch(cell) else "" for cell in cells]
    percentages = [position for position, cell in enumerate(cells) if _LOAD_CELL.match(cell)]
    if not following or not percentages:
        return None
    columns[percentages[0]] = "utilization_gpu"
    for position, cell in enumerate(cells[:3]):
        if re.fullmatch(r"1?\d", cell) and position < percentages[0] and "index" not in columns:
            columns[position] = "index"
    return ",", columns


def _read_row(log: Log, rows: list[dict[str, str]], index: int, line: str, separator: str, columns: list[str]) -> None:
    cells = _cells(line, separator)
    # A timestamp in the first column looks like a logger's.
    if columns[0] == "timestamp" and len(cells) == len(columns) - 1 and margin(line):
        cells.insert(0, margin(line))
    row = dict(zip(columns, cells, strict=False))
    wanted = row.get("utilization_gpu", row.get("memory_used", ""))
    is_figure = figure(wanted) is not None or mebibytes(wanted) is not None or wanted.startswith(("[", "N/A"))
    if len(cells) == len(columns) and is_figure and not _lost_its_end(cells, rows[-1] if rows else None, columns):
        rows.append(row if "timestamp" in row else row | {"timestamp": margin(line)})
        log.lines.append(index)
    elif log.lines[-1:] == [index - 1] and re.search(r"\d", line) and (is_figure or _is_scrap(line, cells, rows)):
        log.unread.append(index)
        log.lines.append(index)


def _is_scrap(line: str, cells: list[str], rows: list[dict[str, str]]) -> bool:
    """What is left of a row has no word that the rows lack. A training log below them does."""
    known = " ".join(cell for row in rows[-_MOST_GPUS:] for cell in row.values())
    has_own_words = bool(rows) and any(word not in known for word in _WORD.findall(line))
    return (len(cells) > 1 or line[:1].isdigit()) and not has_own_words


def _lost_its_end(cells: list[str], before: dict[str, str] | None, columns: list[str]) -> bool:
    """The last cell is empty or has no unit, where the row above has one."""
    above = before[columns[-1]] if before else ""
    has_unit = bool(re.fullmatch(r"[\d.]+ (?:%|MiB|MHz|W)", above))
    return bool(above and not cells[-1]) or (has_unit and bool(re.fullmatch(r"[\d.]+(?: Mi?| MH)?", cells[-1])))


def _samples(rounds: list[list[dict[str, str]]]) -> list[Sample]:
    rows = [row for rows in rounds for row in rows]
    return [
        Sample(
            device,
            row["timestamp"],
            row.get("name") or row.get("gpu_name"),
            figure(row.get("utilization_gpu")),
            mebibytes(row.get("memory_used")),
            mebibytes(row.get("memory_total")),
            {key: next((figure(row[name]) for name in names if name in row), None) for key, names in _DETAILS.items()},
        )
        for row, device in zip(rows, _devices(rounds, rows), strict=True)
    ]


def _devices(rounds: list[list[dict[str, str]]], rows: list[dict[str, str]]) -> list[int]:
    """Without a column that names the GPU, its place among the rows of one moment does."""
    identity = next((name for name in _IDENTITIES if rows and all(name in row for row in rows)), None)
    if identity == "index" and all(re.fullmatch(r"\d{1,4}", row["index"]) for row in rows):
        return [int(row["index"]) for row in rows]
    if identity:
        seen: dict[str, int] = {}
        return [seen.setdefault(row[identity], len(seen)) for row in rows]
    times = clock_ns([row["timestamp"] for row in rows[:200]]) or []
    if not times and len(rounds) > 2 and len({len(rows) for rows in rounds[:-1]}) == 1 and len(rounds[0]) <= _MOST_GPUS:
        return [place for rows in rounds for place in range(len(rows))]
    count = _gpus_by_time(times)
    return [place % count for place in range(len(rows))]


def _gpus_by_time(times: list[int]) -> int:
    """The rows of one round follow each other much sooner than the rounds do."""
    gaps = [later - earlier for earlier, later in pairwise(times)]
    pauses = [place + 1 for place, gap in enumerate(gaps) if gap > max(gaps) / 2]
    if not pauses:
        return 1
    is_regular = pauses == list(range(pauses[0], len(times), pauses[0]))
    return pauses[0] if is_regular and pauses[0] <= _MOST_GPUS and min(gaps) < _SAME_ROUND_NS else 1
