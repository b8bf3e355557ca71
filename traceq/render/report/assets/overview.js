// The first page for several traces: the causes that they share, then each one.

import { badge, el, panel, searchBox } from "./dom.js";
import { headlineCard, prose, remarks } from "./findings.js";
import { briefName, briefPath, counted, duration, percent, whole } from "./format.js";
import { sortableTable } from "./table.js";
import { hasPage, traceLink } from "./trace.js";

const URGENCY = ["high", "medium", "inconclusive", "healthy"];
const OPEN_GROUPS = 6;
const OPEN_RUNS = 3;
const NAMED_SOURCES = 4;

/** Drops the folders that all sources share. */
function sourceShortener(sources) {
  let shared = sources[0].replace(/[^/\\]*$/, "");
  while (shared && !sources.every((source) => source.startsWith(shared))) shared = shared.replace(/[^/\\]*.$/, "");
  return (source) => (source.startsWith(shared) ? source.slice(shared.length) : source);
}

function tallies(counts) {
  const labels = {
    problems: counts.problems === 1 ? "source with problems" : "sources with problems",
    healthy: "healthy",
    inconclusive: "inconclusive",
    duplicates: counts.duplicates === 1 ? "copy of another" : "copies of others",
    unreadable: "could not be read",
    skipped: "without a profile",
  };
  const shown = Object.keys(labels).filter((key) => counts[key] > 0 || key === "problems");
  return el(
    "ul.tallies",
    { "aria-label": "Sources" },
    shown.map((key) => el(`li.${key}`, el("b", whole(counts[key])), labels[key])),
  );
}

function groupCard(report, group, brief) {
  const linkTo = (source) => {
    const page = [...report.runPages, ...report.overview.traces].find((own) => own.source === source);
    const id = source === group.example && !report.runPages.includes(page) ? group.trace_id : page?.id;
    return el("li", traceLink(report, id, brief(source)));
  };
  const sources = [group.example, ...group.sources.filter((source) => source !== group.example)];
  const rest = sources.slice(NAMED_SOURCES);
  const toFinding = (traceId, label) => {
    const whole = report.runPages.find(({ runId }) => runId === report.traces.find(({ id }) => id === traceId)?.runId);
    const id = whole?.findings.find((finding) => finding.id === group.id)?.traceId ?? traceId;
    return hasPage(report, id) ? el("a", { href: `#${id}/${group.id}` }, label) : el("span", label);
  };
  const blamed = ({ name, location, count, traceId }) =>
    el(
      "li.culprit",
      { title: name },
      el("span.code", toFinding(traceId, briefName(name))),
      el("span.figures", group.count > 1 && counted(count, "source")),
      location && el("span.code.where", briefPath(location)),
    );
  const others = group.culpritCount - group.culprits.length;
  const worst = group.count > 1 ? ", such as:" : "";
  const unlisted = group.count > sources.length && el("li", `and ${whole(group.count - sources.length)} more`);
  return el(
    `article.finding.${group.severity}`,
    el("p.kicker", badge(group.severity), el("b", counted(group.count, "source")), group.id + worst),
    el("h3.title", toFinding(group.trace_id, prose(group.title))),
    el(
      "ul.culprits",
      group.culprits.map(blamed),
      others > 0 && el("li.note", `and ${counted(others, "more culprit")}`),
    ),
    group.advice && el("p.advice", el("b", "What to do"), prose(group.advice)),
    el("ul.sources", sources.slice(0, NAMED_SOURCES).map(linkTo)),
    rest.length > 0 &&
      el(
        "details",
        el("summary", `${whole(group.count - NAMED_SOURCES)} more`),
        el("ul.sources", rest.map(linkTo), unlisted),
      ),
  );
}

function tracesPanel(report, brief) {
  const { traces, traceCount } = report.overview;
  const number = (title, name, show, hasBar) => ({ title, value: (row) => row[name], show, isNumber: true, hasBar });
  const urgency = (row) => URGENCY.indexOf(row.verdict);
  const label = (source, row) => brief(source) + (row.part == null ? "" : ` (part ${row.part})`);
  const columns = [
    {
      title: "Source",
      value: (row) => row.source,
      show: (source, row) => traceLink(report, row.id, label(source, row)),
      className: "source",
    },
    { title: "Verdict", value: (row) => row.verdict, show: badge, sortKey: urgency },
    { title: "First finding", value: (row) => row.finding, show: prose, className: "wide" },
    number("Step", "step_ns", duration),
    number("GPU busy", "gpu_busy", percent),
    number("To gain", "saving", percent, true),
  ].filter((column) => traces.some((row) => column.value(row) != null));
  const byUrgency = traces.toSorted((left, right) => urgency(left) - urgency(right));
  const table = sortableTable(columns, byUrgency, { firstRows: 50 });
  const unpaged = traceCount - report.traces.length;
  return panel(
    "Every trace",
    searchBox("Filter traces", table.filter),
    table.element,
    traceCount > traces.length && el("p.note", `These are ${whole(traces.length)} of ${whole(traceCount)} traces.`),
    unpaged > 0 &&
      el("p.note", `To keep this file small, ${whole(unpaged)} have no page. Make a report of any one alone.`),
  );
}

export function unreadList(overview) {
  const { errors, counts } = overview;
  const lines = errors.map((error) => `${error.source}: ${error.message}`);
  const more = counts.unreadable + counts.skipped - errors.length;
  return remarks("Not read", more > 0 ? [...lines, `And ${whole(more)} more.`] : lines, ".warnings");
}

export function overviewPage(report) {
  const { overview } = report;
  const brief = sourceShortener(overview.traces.map((row) => row.source));
  const cards = overview.groups.map((group) => groupCard(report, group, brief));
  const folded = cards.slice(OPEN_GROUPS);
  const rarer = overview.groupCount - cards.length;
  const runCard = (whole) =>
    headlineCard(
      whole,
      el("p.note", traceLink(report, whole.id, [brief(whole.source) || "This run", ...whole.facts].join(" · "))),
    );
  const foldedRuns = report.runPages.slice(OPEN_RUNS);
  const copies = overview.duplicates.map((sources) => sources.map(brief).join(" = "));
  return el(
    "div.views.overview",
    tallies(overview.counts),
    report.runPages.slice(0, OPEN_RUNS).map(runCard),
    foldedRuns.length > 0 &&
      el("details", el("summary", counted(foldedRuns.length, "more run")), el("div.views", foldedRuns.map(runCard))),
    cards.length > 0 && el("section.groups", { "aria-label": "Causes" }, cards.slice(0, OPEN_GROUPS)),
    folded.length > 0 && el("details", el("summary", counted(folded.length, "more cause")), el("div.groups", folded)),
    rarer > 0 && el("p.note", `Left out: ${counted(rarer, "rarer cause")}.`),
    tracesPanel(report, brief),
    remarks("The same content", copies),
    unreadList(overview),
  );
}
