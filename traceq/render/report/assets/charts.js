// Step times, counters, and how GPUs and ranks spent their time.

import { el, panel, svg } from "./dom.js";
import { briefName, briefPath, counted, duration, figure, moment, percent, size, whole } from "./format.js";
import { CAUSES, legend, swatch } from "./palette.js";
import { median, plot, polyline } from "./plot.js";
import { sortableTable } from "./table.js";

const COUNTER_TITLES = new Map([
  ["gpu_utilization", "GPU load"],
  ["cpu_utilization", "CPU load"],
  ["[memory]", "Memory allocated"],
]);

/** `choose(step)` is called for a bar that is clicked. */
export function stepsPanel(steps, choose) {
  const { step: xs, wall_ns: times } = steps;
  const isThinned = steps.count > xs.length;
  const pitch = (xs.at(-1) - xs[0]) / (xs.length - 1) || 1;
  const usual = median(times);
  const tallest = Math.max(...times);
  // One huge first step would flatten all the others.
  const typical = times.toSorted((left, right) => left - right)[Math.floor((times.length - 1) * 0.9)];
  const ceiling = tallest > 8 * typical && times.length >= 5 && typical > 0 ? 3 * typical : tallest;
  const parts = [
    ["device_ns", "chart", "GPU busy"],
    ["data_ns", "idle-data", "waiting for input"],
  ].filter(([column]) => steps[column].some(Boolean));
  let marked = [];

  function bars(x, y) {
    const width = Math.max(Math.min((x(pitch) - x(0)) * 0.8, 44), 1);
    const bar = (at, ns, kind, shown = width) => {
      const top = y(Math.min(ns, times[at]) * (times[at] > ceiling ? ceiling / times[at] : 1));
      const place = { x: x(xs[at]) - shown / 2, width: shown, y: top, height: y(0) - top };
      return svg("rect", { ...place, style: { fill: `var(--${kind})` } });
    };
    const cutOff = times.findIndex((ns) => ns > ceiling);
    return [
      times.map((ns, at) => [
        bar(at, ns, marked.includes(xs[at]) ? "idle-sync" : parts[0]?.[1] === "chart" ? "chart-soft" : "chart"),
        parts.map(([column, kind], part) =>
          bar(at, steps[column][at] ?? 0, kind, part && width > 6 ? width / 2 : width),
        ),
      ]),
      !isThinned && svg("line", { class: "median", x1: x(xs[0] - pitch / 2), x2: "100%", y1: y(usual), y2: y(usual) }),
      cutOff >= 0 && svg("text", { x: x(xs[cutOff]) + width / 2 + 3, y: 16 }, `← ${duration(times[cutOff])}`),
    ];
  }

  const chart = plot({
    label: `Times of ${counted(steps.count, "step")}, the slowest ${duration(tallest)}`,
    xs,
    xRange: [xs[0] - pitch / 2, xs.at(-1) + pitch / 2],
    yMost: ceiling * 1.05,
    xLabel: whole,
    yLabel: duration,
    marks: bars,
    describe: (at) => [
      `Step ${xs[at]}`,
      [["time", duration(times[at])], ...parts.map(([column, , label]) => [label, duration(steps[column][at] ?? 0)])],
    ],
    choose: choose && ((at) => choose(xs[at])),
  });
  const keys = [
    [parts[0]?.[1] === "chart" ? "chart-soft" : "chart", "step time"],
    ...parts.map((part) => part.slice(1)),
  ];
  const remark = isThinned
    ? `each bar is the slowest of about ${whole(steps.count / xs.length)}`
    : `┄ median ${duration(usual)}`;

  function highlight(culprits) {
    marked = culprits.map(({ name }) => Number(name.match(/(?:step|iteration|epoch) (\d+)$/)?.[1]));
    chart.redraw();
    return marked.some((step) => xs.includes(step));
  }

  return { element: panel("Step times", null, chart.element, legend([...keys, [null, remark]])), highlight };
}

function peakHolders({ peak_bytes: total, holders }) {
  const shown = holders.filter(({ bytes }, at) => at === 0 || bytes >= total / 100);
  const rest = total - shown.reduce((sum, { bytes }) => sum + bytes, 0);
  const about = (kind, name) => (kind === "earlier" ? "older than the recording" : !name.includes(`(${kind})`) && kind);
  const line = ({ kind, name, location, bytes }) =>
    el(
      "li.holder",
      el("span.code.clipped", { title: name }, briefName(name)),
      el("span.figures.number", `${size(bytes)} · ${percent(bytes / total)}`),
      el("span.where.whole", [about(kind, name), location && briefPath(location)].filter(Boolean).join(" · ")),
    );
  const lines = [...shown, ...(rest > 0 ? [{ name: "(the rest)", bytes: rest }] : [])].map(line);
  return el("div.remarks.peak", el("h3", `At the peak of ${size(total)}`), el("ul", lines));
}

/** Each counter over time. What holds a peak goes under its allocator's chart, or alone if there is none. */
export function counterPanels({ counters, peaks }) {
  const peakOf = ({ name, side, device }) =>
    peaks.find((peak) => name === "[memory]" && peak.side === side && peak.device === device);
  const alone = peaks.filter((peak) => !counters.some((counter) => peakOf(counter) === peak));
  const title = ({ side, device }) => `Memory · ${side === "device" ? `GPU ${device ?? ""}` : "host"}`;
  return [
    ...counters.map((counter) => counterPanel(counter, peakOf(counter))),
    ...alone.map((peak) => panel(title(peak), null, peakHolders(peak))),
  ];
}

function counterPanel(counter, peak) {
  const { x: xs, mean, low, high, unit, axis } = counter;
  const formats = new Map([
    ["bytes", size],
    ["%", (value) => `${figure(value)}%`],
  ]);
  const format = formats.get(unit) ?? figure;
  const name = COUNTER_TITLES.get(counter.name) ?? counter.name.replaceAll("_", " ");
  const owner =
    counter.side === "device" ? counter.device != null && `GPU ${counter.device}` : unit === "bytes" && "host";
  const title = [name[0]?.toUpperCase() + name.slice(1), owner, !formats.has(unit) && unit].filter(Boolean).join(" · ");
  const xLabel = axis === "time" ? (ns, grain) => moment(ns, grain, xs.at(-1)) : whole;
  const summit = high.indexOf(Math.max(...high));
  const band = (x, y) => `${polyline(xs, high, x, y)} ${polyline(xs.toReversed(), low.toReversed(), x, y)}`;
  const chart = plot({
    label: title,
    xs,
    xRange: [xs[0], xs.at(-1)],
    yMost: Math.max(...high, unit === "%" ? 100 : 0) * 1.05,
    xLabel,
    yLabel: format,
    marks: (x, y) => [
      svg("polygon", {
        class: "area",
        points: `${x(xs[0])},${y(0)} ${polyline(xs, mean, x, y)} ${x(xs.at(-1))},${y(0)}`,
      }),
      svg("polygon", { class: "band", points: band(x, y) }),
      svg("polyline", { class: "line", points: polyline(xs, mean, x, y) }),
      peak && svg("circle", { class: "summit", cx: x(xs[summit]), cy: y(high[summit]), r: 3.5 }),
    ],
    describe: (at) => [
      format(mean[at]),
      [
        [axis, xLabel(xs[at], (xs.at(-1) - xs[0]) / xs.length)],
        ["range", low[at] < high[at] && `${format(low[at])} to ${format(high[at])}`],
      ],
    ],
  });
  const merged = counter.readings > xs.length ? "; the line is the mean of neighbours, and the band their range" : "";
  const note = `${counted(counter.readings, "reading")} by ${axis === "reading" ? "position" : axis}${merged}.`;
  return panel(title, null, chart.element, el("p.note", note), peak && peakHolders(peak));
}

/** A part is [colour, label, ns]. */
function stackedBar(parts, total) {
  const slice = ([kind, label, ns]) =>
    el("i", {
      class: kind.startsWith("idle-") && "idle",
      title: `${label}: ${duration(ns)} (${percent(ns / total)})`,
      style: { width: `${(100 * ns) / total}%`, backgroundColor: `var(--${kind})` },
    });
  return el("div.stacked", parts.filter(([, , ns]) => ns > 0).map(slice));
}

function partsOf(gpu) {
  const work = [
    ["kernel", "compute", gpu.compute_ns],
    ["collective", "exposed communication", gpu.exposed_comm_ns],
    ["memcpy", "copies", gpu.copy_ns],
  ];
  const idle = gpu.causes?.map(({ cause, idle_ns }) => [`idle-${cause}`, `idle: ${CAUSES[cause]}`, idle_ns]);
  const busy = gpu.exposed_comm_ns == null ? [["kernel", "busy", gpu.busy_ns]] : work;
  return [...busy, ...(idle ?? [["idle-device", "idle", gpu.idle_ns]])].filter(([, , ns]) => ns >= gpu.wall_ns / 1000);
}

export function breakdownPanel(gpus) {
  const rows = gpus.map((gpu) => {
    const line = ([kind, label, ns]) =>
      el("li", swatch(kind), el("span", label), el("span.number", duration(ns)), el("b", percent(ns / gpu.wall_ns)));
    const shares = gpus.length <= 2 && el("ul.shares", partsOf(gpu).map(line));
    return [gpus.length > 1 && el("p.note", `GPU ${gpu.device}`), stackedBar(partsOf(gpu), gpu.wall_ns), shares];
  });
  const keys = new Map(gpus.flatMap(partsOf).map(([kind, label]) => [kind, label]));
  const isInferred = gpus.some((gpu) => gpu.evidence === "inferred");
  return panel(
    "How the GPU spent the run",
    null,
    rows,
    gpus.length > 2 && legend([...keys]),
    isInferred && el("p.note", "Inferred from the table’s totals."),
  );
}

/** `linkTo(traceId, label)` makes the link to a rank's page. */
export function ranksPanel(run, linkTo, currentId) {
  const longest = Math.max(...run.ranks.map((rank) => rank.wall_ns));
  const parts = (rank) => [
    ["kernel", "compute", rank.compute_ns],
    ["collective", "exposed communication", rank.exposed_comm_ns],
    ["idle-device", "idle", rank.idle_ns],
  ];
  const number = (title, name, show, hasBar) => ({ title, value: (rank) => rank[name], show, isNumber: true, hasBar });
  const columns = [
    { title: "Rank", value: (rank) => rank.rank, show: (value, rank) => linkTo(rank.trace_id, `Rank ${value}`) },
    {
      title: "GPU time",
      value: (rank) => rank.compute_ns,
      show: (_, rank) => stackedBar(parts(rank), longest),
      className: "wide",
    },
    number("Came last", "arrived_last", (value, rank) => `${whole(value)} of ${whole(rank.collectives)}`),
    number("Waited", "waited_ns", duration),
    number("Delayed others", "delayed_others_ns", duration, true),
  ].filter((column) => run.ranks.some((rank) => column.value(rank) != null));
  const isMarked = (rank) => rank.trace_id === currentId && run.ranks.some((other) => other.trace_id !== currentId);
  return panel(
    "Ranks",
    null,
    sortableTable(columns, run.ranks, { isMarked, firstRows: 16 }).element,
    legend(parts({}).map(([kind, label]) => [kind, label])),
    run.total > run.ranks.length &&
      el("p.note", `These ${whole(run.ranks.length)} of ${whole(run.total)} ranks delayed the others most.`),
  );
}
