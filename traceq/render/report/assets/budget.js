// The budget: where all the time goes, and what each part consists of.

import { button, el } from "./dom.js";
import { briefName, briefPath, duration, percent, whole } from "./format.js";

const LEVELS = { module: "Modules", op: "Ops and functions", kernel: "Kernels" };
const LEAST_REST = 0.005;

function shareCells(label, name, share) {
  return [
    el("span.abridged", { title: name }, label, name && [" ", el("span.code", briefName(name))]),
    el("b.number", percent(share)),
    el("span.bar", el("i", { style: { width: `${100 * share}%` } })),
  ];
}

/** A module is known by the end of its path, and the rest says where it is. */
function nameAndPlace({ level, name, location }) {
  if (level === "module") {
    const path = name.split(".");
    return [path.slice(-2).join("."), path.length > 2 && el("span.code.where.clipped", path.slice(0, -2).join("."))];
  }
  return [briefName(name), location && el("span.code.where", briefPath(location.replace(` ${name}`, "")))];
}

function contentsList(part, isNominal, choose) {
  const row = (item, at) => {
    const amount = isNominal ? percent((part.share * item.time_ns) / part.time_ns) : duration(item.time_ns);
    const [name, where] = nameAndPlace(item);
    const cells = [el("span.code", name), el("span.figures", amount), where];
    const count = part.culprits.filter(({ level }) => level === item.level).length;
    const heading =
      LEVELS[item.level] +
      (item.total > count ? `: the largest ${count > 1 ? `${count} ` : ""}of ${whole(item.total)}` : "");
    return [
      item.level !== part.culprits[at - 1]?.level && el("h4", heading),
      button(cells, () => choose(part, at), { class: "culprit", title: item.name }),
    ];
  };
  const isBlank = !part.name && part.culprits.length === 0;
  const note = isBlank && el("p.note", "The file names no op or function for this time.");
  return el("div.contents", { hidden: true }, part.culprits.map(row), note);
}

/** `choose(part, item)` is called as for a finding and its culprit. */
export function budgetCard({ budget, isNominal, isTimeline }, choose) {
  const rows = budget.map((part) => {
    const contents = contentsList(part, isNominal, choose);
    const toggle = () => {
      if (contents.hidden) choose(part, null);
      else mark(null, null);
    };
    const opener = button(shareCells(part.label, part.name, part.share), toggle, { class: "share" });
    return { part, opener, contents };
  });
  const rest = 1 - budget.reduce((sum, part) => sum + part.share, 0);

  function mark(chosen, item) {
    for (const { part, opener, contents } of rows) {
      contents.hidden = part !== chosen || !contents.hasChildNodes();
      opener.ariaExpanded = part === chosen;
      for (const [at, row] of [...contents.querySelectorAll("button")].entries()) {
        row.ariaPressed = part === chosen && at === item;
      }
    }
  }

  mark(null, null);
  // A table's budget is of one side only.
  const title = `Where the ${!isTimeline && budget.some((part) => part.isOnGpu) ? "GPU’s " : ""}time goes`;
  const element =
    rows.length > 0 &&
    el(
      "section.finding.budget",
      { "aria-label": title },
      el("h3", title),
      rows.map(({ opener, contents }) => [opener, contents]),
      rest >= LEAST_REST && el("div.share", shareCells("the rest", null, rest)),
    );
  return { element, mark };
}
