// The roofline: each op's speed against its work for each byte moved, under the peaks of the GPU.

import { clamp, el, fill, keepDrawn, panel, pointIn, svg } from "./dom.js";
import { briefName, duration, figure, percent, whole } from "./format.js";
import { legend } from "./palette.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const FRAME = { height: 260, left: 58, right: 12, top: 18, bottom: 34 };
const PRECISIONS = { fp32: "FP32", tf32: "TF32", fp16: "FP16" };
const MATRIX_CLASSES = ["gemm", "convolution", "attention"];

/** The powers of ten that enclose the values. */
function decades(values) {
  const [first, last] = [Math.floor(Math.log10(Math.min(...values))), Math.ceil(Math.log10(Math.max(...values)))];
  return Array.from({ length: Math.max(last - first, 1) + 1 }, (_, at) => 10 ** (first + at));
}

function logScale(marks, from, to) {
  return (value) => from + ((to - from) * Math.log(value / marks[0])) / Math.log(marks.at(-1) / marks[0]);
}

function describeOp(op) {
  return [
    ["shapes", op.shapes],
    ["time", `${duration(op.duration_ns)}${op.calls ? ` in ${whole(op.calls)} calls` : ""}`],
    ["speed", `${figure(op.tflops_per_s)} TFLOP/s, ${figure(op.gb_per_s)} GB/s`],
    ["reaches", op.bound && `${percent(op.peak_share)} of the ${op.bound} peak`],
  ];
}

/** `choose(op)` is called for a dot that is clicked. */
export function rooflinePanel({ ops, peaks }, choose) {
  const roofs = Object.entries(PRECISIONS).filter(([key]) => peaks?.[key] && peaks.gb_per_s);
  const ridge = (key) => (1000 * peaks[key]) / peaks.gb_per_s;
  const xs = decades([
    ...ops.map((op) => op.flops_per_byte),
    ...roofs.flatMap(([key]) => [ridge(key) / 2, 2 * ridge(key)]),
  ]);
  const ys = decades([...ops.map((op) => op.tflops_per_s), ...roofs.map(([key]) => peaks[key])]);
  const label = "Roofline. Arrow keys go through the ops, the longest first.";
  const element = el("div.plot.roofline", { tabindex: 0, role: "img", "aria-label": label });
  const x = (value) => logScale(xs, FRAME.left, element.clientWidth - FRAME.right)(value);
  const y = logScale(ys, FRAME.height - FRAME.bottom, FRAME.top);
  const placeOf = (op) => [x(op.flops_per_byte), y(op.tflops_per_s)];
  let [dots, current] = [[], -1];

  function roof([key, name]) {
    const start = Math.max(xs[0], (1000 * ys[0]) / peaks.gb_per_s);
    const [top, right] = [y(peaks[key]), x(xs.at(-1))];
    const points = `${x(start)},${y((start * peaks.gb_per_s) / 1000)} ${x(ridge(key))},${top} ${right},${top}`;
    return [
      svg("polyline", { class: "roof", points }),
      svg("text", { x: x(ridge(key)) - 8, y: top + 1, "text-anchor": "end" }, name),
    ];
  }

  function dot(op) {
    const [cx, cy] = placeOf(op);
    const style = { fill: `var(--${MATRIX_CLASSES.includes(op.class) ? "chart" : "idle-data"})` };
    return svg("circle", { class: "dot", cx, cy, r: 2.5 + 9 * Math.sqrt(op.duration_ns / ops[0].duration_ns), style });
  }

  function draw() {
    const [width, floor] = [element.clientWidth, y(ys[0])];
    const across = xs.map((value, at) => [
      svg("line", { class: "grid", x1: x(value), x2: x(value), y1: FRAME.top, y2: floor }),
      svg("text", { x: x(value), y: floor + 14, "text-anchor": at < xs.length - 1 ? "middle" : "end" }, figure(value)),
    ]);
    const up = ys.map((value) => [
      svg("line", { class: "grid", x1: FRAME.left, x2: width - FRAME.right, y1: y(value), y2: y(value) }),
      svg("text", { x: FRAME.left - 6, y: y(value) + 4, "text-anchor": "end" }, figure(value)),
    ]);
    const titles = [
      svg("text", { x: 0, y: 9 }, "TFLOP/s"),
      svg("text", { x: width - FRAME.right, y: FRAME.height - 4, "text-anchor": "end" }, "FLOP for each byte moved"),
    ];
    dots = ops.map(dot);
    fill(element, svg("svg", { width, height: FRAME.height }, across, up, titles, roofs.map(roof), dots));
  }

  function point(index) {
    current = clamp(index, 0, ops.length - 1);
    for (const [at, own] of dots.entries()) own.classList.toggle("current", at === current);
    const [{ left, top }, [cx, cy]] = [element.getBoundingClientRect(), placeOf(ops[current])];
    showTooltip({ clientX: left + cx, clientY: top + cy }, briefName(ops[current].name), describeOp(ops[current]));
  }

  function pointAt(event) {
    const pointer = pointIn(element, event);
    const distances = ops.map(placeOf).map(([cx, cy]) => Math.hypot(cx - pointer.x, cy - pointer.y));
    point(distances.indexOf(Math.min(...distances)));
  }

  element.addEventListener("pointermove", pointAt);
  element.addEventListener("pointerleave", hideTooltip);
  element.addEventListener("blur", hideTooltip);
  element.addEventListener("click", (event) => {
    pointAt(event);
    choose?.(ops[current]);
  });
  element.addEventListener("keydown", (event) => {
    if (event.key === "ArrowRight" || event.key === "ArrowLeft") point(current + (event.key === "ArrowLeft" ? -1 : 1));
    else if (event.key === "Enter" && current >= 0) choose?.(ops[current]);
  });
  keepDrawn(element, draw);
  const keys = legend([
    ["chart", "matrix work"],
    ["idle-data", "other ops"],
  ]);
  const roofNote = roofs.length
    ? "Memory bounds the ops under the slope, and arithmetic those under their precision’s line."
    : "There is no roof, since this hardware’s peaks are not known.";
  return panel(
    "Roofline",
    null,
    element,
    keys,
    el("p.note", `A dot is an op with one shape, sized by its time. ${roofNote}`),
  );
}
