// The timeline's panel: what is in view, what is selected, and the controls that change them.

import { button, clamp, el, fill, keepDrawn, panel, searchBox, surface } from "./dom.js";
import { briefName, whole } from "./format.js";
import { minimap } from "./minimap.js";
import { kindName } from "./palette.js";
import { drawTimeline, RULER } from "./timeline-draw.js";
import { listenToTimeline, TIMELINE_KEYS } from "./timeline-input.js";
import { ROW, TimelineModel } from "./timeline-model.js";
import { chainLinks, describeSpan, mergeNotice, omissions, searchTally, timelineLegend } from "./timeline-words.js";
import { factList, hideTooltip, showTooltip } from "./tooltip.js";

const SHORTEST_VIEW_NS = 100;
const FLIGHT_MS = 320;

class TimelineView {
  chain = null;
  selected = -1;
  related = [];
  launched = [];
  matches = null;
  width = 1;
  height = 1;
  gutter = 0;
  scroll = 0;

  constructor(from, to) {
    Object.assign(this, { from, to });
  }

  get nsPerPixel() {
    return (this.to - this.from) / (this.width - this.gutter);
  }

  x(time) {
    return this.gutter + (time - this.from) / this.nsPerPixel;
  }

  timeAt(x) {
    return this.from + (x - this.gutter) * this.nsPerPixel;
  }

  y(offset) {
    return RULER + offset - this.scroll;
  }

  isDimmed(span) {
    if (span === this.selected) return false;
    return this.matches ? !this.matches.has(span) : Boolean(this.chain && !this.chainSpans.has(span));
  }
}

export class Timeline {
  /** `onClear` is called when the reader leaves a chain, and `onDraw` when the view or the selection may have changed. */
  constructor(data, onClear, onDraw) {
    Object.assign(this, { data, onClear, onDraw, found: [], model: new TimelineModel(data) });
    this.view = new TimelineView(data.from, data.to);
    const label = "Timeline. Arrow keys select events, W and S zoom, A and D pan.";
    this.canvas = el("canvas", { tabindex: 0, role: "application", "aria-label": label });
    this.sheet = el("div", this.canvas);
    this.scroller = el("div.lanes", { onscroll: () => this.redraw(), tabindex: -1 }, this.sheet);
    this.map = minimap(data, this.view, (from, to) => this.show(from, to));
    this.chainStrip = el("div.chain", { "aria-live": "polite" });
    this.details = el("div.details", { "aria-live": "polite" });
    this.notice = el("p.note.merged");
    const keys = el("details.keys", el("summary", "Mouse and keys"), factList(TIMELINE_KEYS));
    const below = [this.details, timelineLegend(data.texts.kind), this.notice, omissions(data), keys];
    this.element = panel("Timeline", this.controls(), this.chainStrip, this.map.element, this.scroller, below);
    this.redraw = keepDrawn(this.scroller, () => this.draw());
    listenToTimeline(this.canvas, this);
  }

  controls() {
    const { model } = this;
    this.tally = el("span.note", { role: "status" });
    this.library = el("input", { type: "checkbox" });
    this.library.addEventListener("change", () => {
      model.hidesLibrary = !this.library.checked;
      model.fillRows();
      this.redraw();
    });
    const search = searchBox(
      "Search events",
      (text) => this.search(text),
      (direction) => this.nextMatch(direction),
    );
    return el(
      "div.controls",
      this.tally,
      search,
      model.hasLibrary && el("label", this.library, "Library frames"),
      button("−", () => this.zoom(2), { "aria-label": "Zoom out" }),
      button("+", () => this.zoom(0.5), { "aria-label": "Zoom in" }),
      button("Whole run", () => this.showAll()),
    );
  }

  draw() {
    const { view, model, scroller } = this;
    this.sheet.style.height = `${model.height + RULER + 1}px`;
    const [width, height] = [scroller.clientWidth, scroller.clientHeight];
    Object.assign(view, { width, height, gutter: width < 560 ? 68 : 124, scroll: scroller.scrollTop });
    drawTimeline(surface(this.canvas, width, height), model, view);
    this.map.redraw();
    this.library.checked = !model.hidesLibrary;
    fill(this.notice, mergeNotice(model, view));
    Object.assign(this.canvas.dataset, { from: Math.round(view.from), to: Math.round(view.to) });
    this.onDraw();
  }

  /** The zoom and the selection, as the query of a link. */
  get place() {
    const { data, view } = this;
    const isZoomed = view.to - view.from < data.to - data.from;
    const zoom = isZoomed && { from: Math.round(view.from), to: Math.round(view.to) };
    return new URLSearchParams({ ...zoom, ...(view.selected >= 0 && { event: view.selected }) }).toString();
  }

  /** Says whether the query names a place. `at` selects the collective that starts then. */
  restore(place) {
    const { data, model } = this;
    const query = new URLSearchParams(place);
    const [from, to, event, at] = ["from", "to", "event", "at"].map((key) => Number.parseInt(query.get(key), 10));
    const isJoined = (start, span) =>
      start === at && data.count[span] === 1 && model.text("kind", span) === "collective";
    const span = at >= 0 ? model.start.findIndex(isJoined) : event;
    if (span >= 0 && span < data.length) this.reveal(span);
    if (from < to) this.show(from, to);
    else if (span >= 0) this.show(data.from, data.to);
    return from < to || span >= 0;
  }

  show(from, to) {
    const { data, view } = this;
    cancelAnimationFrame(this.flight);
    const length = Math.min(Math.max(to - from, SHORTEST_VIEW_NS), data.to - data.from);
    view.from = clamp((from + to - length) / 2, data.from, data.to - length);
    view.to = view.from + length;
    this.redraw();
  }

  /** Moves there smoothly, so that the reader sees where in the run it is. */
  fly(from, to) {
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) return this.show(from, to);
    const [began, oldFrom, oldLength] = [performance.now(), this.view.from, this.view.to - this.view.from];
    const newLength = Math.max(to - from, SHORTEST_VIEW_NS);
    const advance = () => {
      const done = Math.min((performance.now() - began) / FLIGHT_MS, 1);
      const length = oldLength * (newLength / oldLength) ** done;
      const moved = Math.abs(newLength - oldLength) < 1 ? done : (length - oldLength) / (newLength - oldLength);
      const start = oldFrom + (from - oldFrom) * moved;
      this.show(start, start + length);
      if (done < 1) this.flight = requestAnimationFrame(advance);
    };
    advance();
  }

  showAll() {
    this.clear();
    this.fly(this.data.from, this.data.to);
  }

  /** Around a place on the canvas, else around the selection. */
  zoom(factor, x) {
    const { from, to, selected } = this.view;
    const middle = selected < 0 ? (from + to) / 2 : (this.model.start[selected] + this.model.end[selected]) / 2;
    const pivot = clamp(x === undefined ? middle : this.view.timeAt(x), from, to);
    const allowed = Math.max(factor, SHORTEST_VIEW_NS / (to - from));
    this.show(pivot - (pivot - from) * allowed, pivot + (to - pivot) * allowed);
  }

  pan(across, down) {
    const shift = across * this.view.nsPerPixel;
    this.scroller.scrollTop += down;
    this.show(this.view.from + shift, this.view.to + shift);
  }

  spanAt({ x, y }) {
    const { view, model } = this;
    const row = model.rows.find((candidate) => y >= view.y(candidate.y) && y < view.y(candidate.y) + ROW);
    return row && x > view.gutter && y > RULER ? model.nearest(row, view.timeAt(x), 2 * view.nsPerPixel) : -1;
  }

  hover(point, event) {
    const span = this.spanAt(point);
    const lane = point.x < this.view.gutter && this.laneAt(point);
    if (lane) showTooltip(event, `${lane.owner}: ${lane.name}`, []);
    else if (span >= 0) showTooltip(event, ...describeSpan(this.model, span));
    else hideTooltip();
  }

  laneAt({ y }) {
    return this.model.lanes.find((lane) => y >= this.view.y(lane.top) && y < this.view.y(lane.top) + lane.height);
  }

  click(point) {
    if (point.x > this.view.gutter) this.select(this.spanAt(point));
    else this.fold(this.laneAt(point));
  }

  fold(lane) {
    if (!lane) return;
    Object.assign(lane, { isFolded: !lane.isFolded && !lane.firstRow, firstRow: 0 });
    this.model.layOut();
    this.redraw();
  }

  foldSelection() {
    this.fold(this.model.laneOf(this.view.selected));
  }

  select(span) {
    const { view, model } = this;
    const [related, launched] = span < 0 ? [[], []] : [model.related(span), model.launchedBy(span)];
    Object.assign(view, { selected: span, related, launched });
    // The link that led here is about to be replaced.
    if (this.details.contains(document.activeElement)) this.canvas.focus({ preventScroll: true });
    this.redraw();
    if (span < 0) return fill(this.details);
    const [title, pairs] = describeSpan(model, span);
    const links = view.related.map(([relation, other]) => [
      relation,
      button(briefName(model.text("name", other)), () => this.goTo(other), { class: "link" }),
    ]);
    fill(this.details, el("strong.code", title), factList([...pairs, ...links]));
  }

  /** Selects the span, and scrolls and pans no more than it takes to see it. */
  reveal(span) {
    const { view, model, scroller } = this;
    if (!model.rowOf(span)) model.uncover(span);
    this.select(span);
    this.draw();
    const { y } = model.rowOf(span);
    scroller.scrollTop = clamp(scroller.scrollTop, y + 2 * ROW + RULER - view.height, y - ROW);
    const half = (view.to - view.from) / 2;
    const isInView = model.end[span] >= view.from && model.start[span] <= view.to;
    if (!isInView) this.show(model.start[span] - half, model.start[span] + half);
  }

  goTo(span) {
    this.reveal(span);
    const pixels = this.data.duration[span] / this.view.nsPerPixel;
    if (pixels < 8 || pixels > 4 * this.view.width) this.zoomToSelection(pixels < 8 ? 3 : 0.1);
  }

  zoomToSelection(margin = 0.1) {
    const { model, view } = this;
    const padding = Math.max(this.data.duration[view.selected] * margin, SHORTEST_VIEW_NS);
    if (view.selected < 0) return;
    const isGraph = this.data.launches[view.selected] > 0;
    const end = (isGraph ? view.launched : []).reduce(
      (last, span) => Math.max(last, model.end[span]),
      model.end[view.selected],
    );
    this.fly(model.start[view.selected] - padding, end + padding);
  }

  moveSelection(along, down) {
    const { view, model } = this;
    const row = view.selected >= 0 ? model.rowOf(view.selected) : undefined;
    if (row && along) return this.reveal(row.spans[row.spans.indexOf(view.selected) + along] ?? view.selected);
    const [from, to] = row ? [model.start[view.selected], model.end[view.selected]] : [view.from, view.to];
    const time = (Math.max(from, view.from) + Math.min(to, view.to)) / 2;
    const at = model.rows.indexOf(row);
    for (const next of row && down < 0 ? model.rows.slice(0, at).reverse() : model.rows.slice(at + 1)) {
      const span = model.nearest(next, time, (view.to - view.from) / 2);
      if (span >= 0) return this.reveal(span);
    }
  }

  search(text) {
    const result = text && this.model.search(text);
    this.found = text ? result.spans : [];
    this.view.matches = text ? new Set(this.found) : null;
    this.tally.textContent = text && searchTally(this.data, result);
    this.redraw();
  }

  nextMatch(direction) {
    const { found, view, model } = this;
    if (!found.length) return;
    const current = found.indexOf(view.selected);
    const firstInView = found.findIndex((span) => model.start[span] >= view.from);
    const at = current < 0 ? Math.max(firstInView, 0) : (current + direction + found.length) % found.length;
    this.tally.textContent = `${whole(at + 1)} of ${whole(found.length)}`;
    this.goTo(found[at]);
  }

  setChain(chain) {
    const { view, model } = this;
    const spans = chain?.links.map(({ span }) => span) ?? [];
    // A step is the setting of a story rather than a link in it, so nothing is dimmed for one.
    const isStep = chain?.links.some(({ part }) => part.startsWith("step"));
    Object.assign(view, { chain, chainSpans: isStep ? { has: () => true } : new Set(spans) });
    model.gather(spans, Number.parseFloat(getComputedStyle(this.scroller).maxHeight) - RULER);
    this.draw();
    if (chain) this.scroller.scrollTop = 0;
    this.select(-1);
    const links =
      chain &&
      el(
        "ol",
        chainLinks(model, chain, (span) => this.goTo(span)),
      );
    fill(this.chainStrip, chain && [el("p.note", chain.title ?? "The worst instance"), links]);
  }

  clear() {
    this.setChain(null);
    this.onClear();
  }

  /** Zooms to the worst instance of a finding, or of one of its culprits. Gives its chain, if there is one. */
  highlight(finding, culprit) {
    const titleOf = (chain) => `A long instance of this part${chain.culprit == null ? "" : " in this module"}`;
    const examples = this.data.examples.map((chain) => ({ ...chain, title: titleOf(chain) }));
    const own = [...this.data.chains, ...examples].filter((chain) => chain.finding === finding.id);
    const chain =
      own.find((chain) => culprit == null || chain.culprit === culprit) ??
      this.chainByName(culprit == null ? finding.name : finding.culprits[culprit].name, culprit) ??
      own.find((chain) => chain.culprit == null);
    this.setChain(chain ?? null);
    if (chain) this.fly(chain.from, chain.to);
    return chain;
  }

  /** The longest event of a name, with its launch. */
  chainByName(name, culprit) {
    const { data, model } = this;
    const span = name ? model.longestNamed(name) : -1;
    if (span < 0) return undefined;
    const spans = model.laneOf(span).isHost || model.link[span] < 0 ? [span] : [model.link[span], span];
    const links = spans.map((own) => ({ span: own, part: kindName(model.text("kind", own)) }));
    const margin = Math.max(data.duration[span], SHORTEST_VIEW_NS);
    const title = model.blocks.length ? "The longest call that is not merged" : "The longest call";
    return { culprit, title, links, from: model.start[span] - margin, to: model.end[span] + margin };
  }

  /** With the GPU work that it launched. */
  showStep(step) {
    const { data, model } = this;
    const isStep = (span) => model.text("kind", span) === "step" && model.laneOf(span).isHost;
    const span = data.step.findIndex((own, at) => own === step && isStep(at));
    if (span < 0) return;
    this.clear();
    this.reveal(span);
    const from = model.start[span];
    const to = model.end.reduce((latest, end, at) => (data.step[at] === step ? Math.max(latest, end) : latest), from);
    this.fly(from - (to - from) / 10, to + (to - from) / 10);
  }
}
