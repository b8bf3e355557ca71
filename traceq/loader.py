"""Reads paths into derived traces, and keeps an account of what could not be read."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby

from traceq.db.database import Database
from traceq.derive import derive, meaning
from traceq.model.errors import (
    ForeignFormatError,
    FormatError,
    RecordedError,
    TraceError,
    UnknownFormatError,
    unreadable,
)
from traceq.model.parsed import ParsedTrace
from traceq.model.trace import TraceSet
from traceq.read import credentials
from traceq.read.recognise import ParserError, parse_source
from traceq.read.sources import listing
from traceq.read.sources.contents import contents, opened
from traceq.read.sources.file import File
from traceq.read.sources.source import Found, Source
from traceq.runtime import cores, progress
from traceq.runtime.scratch import Scratch

_BATCH_ROWS = 10_000
_SMALL_BYTES = 16 * 10**6
_PACKING = 16  # how many times smaller gzip makes a trace


class ForeignFile(TraceError):
    """Skipped, but its message says how to convert it."""


def nothing_in(path: str, skipped: Iterable[TraceError]) -> TraceError:
    way_out = next((str(error) for error in skipped if isinstance(error, ForeignFile)), "Check the path.")
    return TraceError(listing.shown(path), f"No file in it holds profiler output that traceq reads. {way_out}")


@dataclass
class ParsedSource:
    """One source of a file, parsed but not yet derived."""

    file: File
    trace_set: TraceSet = field(default_factory=TraceSet)
    parsed: list[tuple[Source, ParsedTrace]] = field(default_factory=list)
    name: str = ""
    is_damaged: bool = False  # its container is, so that finding no profile in it proves nothing

    @property
    def is_skipped(self) -> bool:
        """It holds no profile, and `trace_set.skipped` says so."""
        return not (self.parsed or self.trace_set.traces or self.trace_set.errors)


@dataclass(frozen=True)
class Loader:
    format: str | None
    database: Database

    @property
    def scratch(self) -> Scratch:
        return self.database.scratch

    def load_path(self, path: str) -> TraceSet:
        return self._collect(path, self._parse_path(path))

    def load_object(self, given: object) -> TraceSet:
        from traceq.read.sources.objects import as_source

        try:
            source = given if isinstance(given, Source) else as_source(given, self.scratch)
        except TraceError as error:
            return TraceSet(errors=[error])
        return self._collect(source.name, self.parse_contents(source, File(source.name, "", is_given=True)))

    def _collect(self, path: str, sources: Iterable[ParsedSource]) -> TraceSet:
        collected, has_store = TraceSet(), False
        for file, trace_set in self.derive_all(sources):
            collected.absorb(trace_set)
            has_store |= file.is_store
            if trace_set.traces or trace_set.errors:
                collected.files += [each.location for each in (file, *file.companions)]
        if not (collected.traces or collected.errors or has_store):
            collected.errors.append(nothing_in(path, collected.skipped))
        return collected

    def _parse_path(self, path: str) -> Iterator[ParsedSource]:
        for side_by_side, files in groupby(listing.files(path, self.scratch), _is_small_json):
            if side_by_side:
                yield from chain.from_iterable(cores.in_order(list, map(self._parse_listed, files)))
            else:
                yield from chain.from_iterable(map(self._parse_listed, files))

    def _parse_listed(self, listed: File | TraceError) -> Iterator[ParsedSource]:
        if isinstance(listed, File):
            yield from self.parse_file(listed)
        else:
            yield ParsedSource(File(listed.source, "", is_given=True), TraceSet(errors=[listed]))

    def parse_file(self, file: File) -> Iterator[ParsedSource]:
        try:
            if file.is_store:
                yield ParsedSource(file, _read_store(file))
            else:
                with opened(file, self.scratch) as source:
                    yield from self.parse_contents(source, file)
        except TraceError as error:
            yield ParsedSource(file, TraceSet(errors=[error]))

    def parse_contents(self, outer: Source, file: File) -> Iterator[ParsedSource]:
        """A source at a time, so that a caller need not hold a whole archive."""
        found = contents(outer, self.scratch, file.members)
        wanted = _select(file.only, file.name, found) if file.only else found
        sources = _join_attachments(self._parse(name, messages, file) for name, messages in groupby(wanted, _name_of))
        if file.is_given:
            return map(_require_profile, sources)
        return _skip_as_one(file, sources) if file.members is None else sources

    def _parse(self, name: str, messages: Iterable[Source | TraceError], file: File) -> ParsedSource:
        """One source, or the messages of one report."""
        result = ParsedSource(file, name=name)
        errors = result.trace_set.errors
        skipped: list[TraceError] = []
        for source in messages:
            if isinstance(source, TraceError):
                errors.append(source)
                continue
            try:
                if exported := _read_export(source):
                    result.trace_set.absorb(exported)
                else:
                    is_given = source.is_message or _is_given(source.name, file)
                    result.parsed += [(source, parsed) for parsed in parse_source(source, self.format, is_given)]
            except FormatError as error:
                kind = ForeignFile if isinstance(error, ForeignFormatError) else TraceError
                refusal = kind(source.name, " ".join([*source.warnings, str(error)]))
                (skipped if isinstance(error, UnknownFormatError) else errors).append(refusal)
                result.is_damaged = bool(source.warnings)
            except ParserError as error:
                errors.append(TraceError(source.name, str(error)))
            except OSError as error:
                errors.append(unreadable(source.name, error))
        if result.is_skipped:
            result.trace_set.skipped += skipped[:1]
        return result

    def derive_all(self, sources: Iterable[ParsedSource]) -> Iterator[tuple[File, TraceSet]]:
        """Small traces go in batches, because asking what names mean takes as long for many as for one."""
        batch: list[ParsedSource] = []
        rows = 0
        for each in sources:
            batch.append(each)
            rows += sum(len(parsed.events) for _, parsed in each.parsed)
            if rows >= _BATCH_ROWS or each.trace_set.traces:
                yield from self._derive_batch(batch)
                batch, rows = [], 0
        yield from self._derive_batch(batch)

    def _derive_batch(self, batch: list[ParsedSource]) -> Iterator[tuple[File, TraceSet]]:
        small = [parsed.events for each in batch for _, parsed in each.parsed if len(parsed.events) < _BATCH_ROWS]
        if len(small) > 1:
            meaning.learn(small, self.database)
        del small
        for each in batch:
            for source, parsed in each.parsed:
                self._derive(source, parsed, each.trace_set)
            yield each.file, each.trace_set

    def _derive(self, source: Source, parsed: ParsedTrace, trace_set: TraceSet) -> None:
        """A trace that its source repeats counts once."""
        progress.report(f"Linking {source.name}")
        parsed.events = credentials.with_cleaned_names(parsed.events)
        parsed.meta, parsed.warnings = credentials.cleaned(parsed.meta), credentials.cleaned(parsed.warnings)
        try:
            trace = derive(parsed, self.database)
        except FormatError as error:
            trace_set.errors.append(TraceError(source.name, str(error)))
        except OSError as error:
            trace_set.errors.append(unreadable(source.name, error))
        else:
            facts = trace.facts
            facts |= {"source": source.name, "part": len(trace_set.traces)}
            facts["warnings"] = [*source.warnings, *source.remarks, *facts["warnings"]]
            facts["damaged"] |= bool(source.warnings)
            if trace_set.traces.setdefault(facts["trace_id"], trace) is trace:
                trace_set.sightings.append((facts["trace_id"], source.name, facts["part"]))


def _is_small_json(listed: File | TraceError) -> bool:
    """The ranks of a run, as a rule. Each is too small to keep the cores busy by itself."""
    if not isinstance(listed, File) or listed.is_given or not listed.name.endswith((".json", ".json.gz")):
        return False
    return 0 < (listed.size or 0) * (_PACKING if listed.name.endswith(".gz") else 1) <= _SMALL_BYTES


def _name_of(listed: Source | TraceError) -> str:
    return listed.name if isinstance(listed, Source) else listed.source


def _is_given(name: str, file: File) -> bool:
    return file.is_given and name == (file.only or file.name)


def _select(name: str, holder: str, found: Found) -> Found:
    """The source of this name and those within it, and any error of the file that holds them."""
    is_there = False
    for source in found:
        is_holders_error = isinstance(source, TraceError) and source.source == holder
        if is_holders_error or f"{_name_of(source)}/".startswith(f"{name}/"):
            is_there = True
            yield source
    if not is_there:
        yield TraceError(name, f"{holder} holds nothing of that name. `traceq triage` lists what it holds.")


def _join_attachments(sources: Iterable[ParsedSource]) -> Iterator[ParsedSource]:
    """A report with no profile in its text is not listed as skipped if one of its attachments has one."""
    report: ParsedSource | None = None  # skipped, as its attachments so far are
    for each in sources:
        if report and not each.name.startswith(f"{report.name}/"):
            yield report
            report = None
        if not each.is_skipped:
            each.trace_set.skipped[:0] = report.trace_set.skipped[1:] if report else []
            report = None
            yield each
        elif report:
            report.trace_set.absorb(each.trace_set)
        else:
            report = each
    if report:
        yield report


def _require_profile(source: ParsedSource) -> ParsedSource:
    """What was asked for by name must hold something."""
    if source.is_skipped and _is_given(source.name, source.file):
        source.trace_set.errors.append(source.trace_set.skipped.pop(0))
    return source


def _skip_as_one(file: File, sources: Iterable[ParsedSource]) -> Iterator[ParsedSource]:
    """An archive that holds no profile, such as a checkpoint, is one skipped file and not one for each member."""
    members: list[ParsedSource] = []  # held back for as long as all are skipped
    all_skipped = True
    for each in sources:
        members.append(each)
        all_skipped &= each.is_skipped and not each.is_damaged and each.name.startswith(f"{file.name}/")
        if not all_skipped:
            yield from members
            members = []
    if len(members) < 2:
        yield from members
        return
    cause = f"None of its {len(members):,} files holds profiler output that traceq reads."
    skipped = (error for each in members for error in each.trace_set.skipped)
    foreign = next((error for error in skipped if isinstance(error, ForeignFile)), None)
    refusal = ForeignFile(file.name, f"{cause} {foreign}") if foreign else TraceError(file.name, cause)
    yield ParsedSource(file, TraceSet(skipped=[refusal]))


def _read_export(source: Source) -> TraceSet | None:
    """Like a store, an export keeps the names of the sources that it was made from."""
    if not (source.head.startswith((b"PAR1", b"ARROW1")) or b'"traceq"' in source.head[:256]):
        return None
    from traceq.store.export.tables import read_export

    traces = {trace.facts["trace_id"]: trace for trace in read_export(source) or ()}
    sightings = [(trace_id, *seen) for trace_id, trace in traces.items() for seen in trace.facts.pop("seen")]
    return TraceSet(traces, sightings) if traces else None


def _read_store(file: File) -> TraceSet:
    from traceq.store.opening import open_store

    manifest, traces = open_store(file)
    trace_set = TraceSet(dict(traces), list(manifest.sightings), diagnoses=manifest.diagnoses)
    for unread in manifest.errors:
        (trace_set.skipped if unread.skipped else trace_set.errors).append(RecordedError(unread.source, unread.message))
    return trace_set
