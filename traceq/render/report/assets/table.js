// Sortable tables, and the panel that holds a trace's.

import { button, el, fill, panel, searchBox } from "./dom.js";
import { briefName, briefPath, duration, figure, holding, isNamed, percent, size, whole } from "./format.js";
import { CAUSES, swatch } from "./palette.js";

const FIRST_ROWS = 12;
const HEADINGS = {
  self_ns: "Self time",
  duration_ns: "Time",
  wait_ns: "Blocked",
  max_ns: "Longest",
  wall_ns: "Step time",
  device_ns: "GPU busy",
  host_ns: "Host",
  data_ns: "Input",
  gb_per_s: "GB/s",
  device: "GPU",
  launched_ns: "GPU time",
  path: "Module",
};
const CLASSES = { location: "code place", step: "index", device: "index" };

function compare(left, right) {
  return typeof left === "string" ? left.localeCompare(right, "en", { numeric: true }) : left - right;
}

function sorted(rows, column, direction) {
  const key = column.sortKey ?? column.value;
  return rows.toSorted((left, right) => {
    const [first, second] = [key(left), key(right)];
    return first == null || second == null ? (first == null) - (second == null) : direction * compare(first, second);
  });
}

function cell(column, row, largest) {
  const value = column.value(row);
  const classes = { class: column.isNumber ? "number" : column.className, "data-title": column.title };
  if (value == null) return el("td", classes);
  const shown = column.show ? column.show(value, row) : String(value);
  if (!column.hasBar) return el("td", { ...classes, title: typeof value === "string" && value }, shown);
  const bar = el("i", { style: { width: `${(100 * Math.max(value, 0)) / (largest || 1)}%` } });
  return el("td", classes, el("span.with-bar", shown, el("span.bar", bar)));
}

/** A column is { title, value(row) }, and optionally show(value, row), sortKey(row), isNumber, hasBar and className. */
export function sortableTable(columns, rows, { sortedBy, isMarked = () => false, firstRows = FIRST_ROWS } = {}) {
  const state = { column: sortedBy, direction: -1, limit: firstRows, filter: "" };
  const largest = columns.map((column) => column.hasBar && Math.max(...rows.map((row) => column.value(row) ?? 0)));
  const headings = columns.map((column) =>
    el(
      "th",
      { scope: "col", class: column.isNumber && "number" },
      button(column.title, () => sortBy(column)),
    ),
  );
  const head = el("thead", el("tr", { "data-title": "Sort by" }, headings));
  const body = el("tbody");
  const scroller = el("div.scrolls", { tabindex: -1 }, el("table", head, body));
  const more = button("", () => update({ limit: state.limit + 500 }), { class: "more" });
  const none = el("p.note", "No row matches.");

  function sortBy(column) {
    update({ column, direction: state.column === column ? -state.direction : column.isNumber ? -1 : 1 });
  }

  function passes(row) {
    const holds = (value) => typeof value === "string" && holding(state.filter)(value);
    return !state.filter || columns.some((column) => holds(column.value(row)));
  }

  function update(changes) {
    Object.assign(state, changes);
    const chosen = (state.column ? sorted(rows, state.column, state.direction) : rows).filter(passes);
    const cells = (row) => columns.map((column, at) => cell(column, row, largest[at]));
    const shown = chosen.filter((row, at) => at < state.limit || isMarked(row));
    fill(
      body,
      shown.map((row) => el("tr", { class: isMarked(row) && "marked" }, cells(row))),
    );
    const order = state.direction > 0 ? "ascending" : "descending";
    for (const [at, heading] of headings.entries()) heading.ariaSort = columns[at] === state.column ? order : "none";
    if (shown.length === chosen.length && more === document.activeElement) scroller.focus({ preventScroll: true });
    more.hidden = shown.length === chosen.length;
    more.textContent = `Show ${whole(Math.min(chosen.length - shown.length, 500))} more`;
    none.hidden = chosen.length > 0;
  }

  update({});
  return { element: el("div", scroller, none, more), filter: (filter) => update({ filter }) };
}

function formatOf(name) {
  if (name.endsWith("_ns")) return duration;
  if (name.endsWith("_percent")) return (value) => percent(value / 100);
  const cause = (value) => [swatch(`idle-${value}`), CAUSES[value]];
  const formats = { share: percent, bytes: size, gb_per_s: figure, throughput: figure, calls: whole, gaps: whole };
  return { ...formats, cause, name: briefName, culprit: briefName, location: briefPath }[name];
}

function queryColumns(table, isNominal) {
  const columns = table.columns.map((name, at) => ({
    name,
    title: HEADINGS[name] ?? name[0].toUpperCase() + name.slice(1).replace("_percent", ""),
    value: (row) => row[at],
    show: formatOf(name),
    isNumber: at > 0 && table.rows.some((row) => typeof row[at] === "number"),
    hasBar: name === (isNominal ? "share" : table.sortedBy),
    className: ["name", "culprit", "path"].includes(name) ? (at ? "code" : "code wide") : CLASSES[name],
  }));
  // Without a sampling period only the shares mean anything.
  return columns.filter((column) => !(isNominal && column.name.endsWith("_ns")));
}

export function tablesPanel({ tables, isNominal, isOnGpu }) {
  const body = el("div");
  const tabs = tables.map((table) => button(table.title, () => open(table)));
  let current;
  const search = searchBox("Filter rows", (text) => current.filter(text));

  function open(table, isMarked) {
    const columns = queryColumns(table, isNominal);
    current = sortableTable(columns, table.rows, { sortedBy: columns.find((column) => column.hasBar), isMarked });
    search.value = "";
    for (const [at, tab] of tabs.entries()) tab.ariaPressed = tables[at] === table;
    const note =
      table.total > table.rows.length &&
      el(
        "p.note",
        `These are the largest ${whole(table.rows.length)} of ${whole(table.total)} rows. For the rest, run `,
        el("code", table.query.startsWith("_") ? 'traceq sql "FROM events" PATH' : `traceq query ${table.query} PATH`),
        ".",
      );
    fill(body, current.element, note);
  }

  /** Opens the table that holds a finding's evidence, and marks the culprits' rows. Says whether there is one. */
  function highlight(finding, culprits) {
    const isOf = (row, { name }) =>
      row.some((value) => typeof value === "string" && isNamed(value, name)) ||
      name.replace(/.*(step|iteration|epoch) /, "#") === `#${row[0]}`;
    const isMarked = (row) => culprits.some((culprit) => isOf(row, culprit));
    const own = tables.filter((table) => table.query === finding.query);
    const listing = (culprit) => [...own, ...tables].find(({ rows }) => rows.some((row) => isOf(row, culprit)));
    const table = culprits.map(listing).find(Boolean) ?? own[0];
    if (table) open(table, isMarked);
    return Boolean(table);
  }

  open(tables.find(({ title }) => title === (isOnGpu ? "GPU" : "Host")) ?? tables[0]);
  const strip = el("div.tabs", { role: "group", "aria-label": "Table" }, tabs);
  return { element: panel("Tables", search, strip, body), highlight };
}
