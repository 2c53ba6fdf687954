// Samples over time, stacked by kind of code, between lanes of markers and of compilations.
// Dragging selects a range.
import { compilationsOf } from "./compilations.js";
import { STATE } from "./data.js";
import { beginDrawing, byId, make, oncePerFrame, onKeys, showTooltip } from "./dom.js";
import { formatTime } from "./format.js";
import { MARKER_LANE_HEIGHT, MarkerLane } from "./marker_lane.js";
import { NONE } from "./profile.js";
import { hatching, KINDS, swatch, themed } from "./theme.js";
import { rangeWithin } from "./view.js";

const AXIS_HEIGHT = 16;
const LANE_HEIGHT = 10;
const MIN_BAR_WIDTH = 4;
const MIN_SAMPLES_PER_BAR = 8;
const MIN_TICK_SPACING = 90;
const GRIP = 5; // How near the pointer must be to an edge or a mark, in pixels.
const MAX_TOOLTIP_MARKS = 8;
const WAITING_LAYER = KINDS.length; // Of a bar, above one for each kind of code.

/**
 * @typedef {import("./view.js").TimeRange} TimeRange
 * @typedef {import("./compilations.js").Compilation} Compilation
 */

export class Timeline {
  /** @type {TimeRange | null} */ #range = null;
  /** @type {{stacks: Float64Array[], found: Float64Array, peak: number} | null} */ #bars = null;
  /** @type {import("./search.js").Search | null} */ #search = null;
  /** @type {Compilation[]} */ #shown = [];
  #function = NONE;
  #canvas = /** @type {HTMLCanvasElement} */ (byId("timeline"));
  #selection;
  #compilations;
  #lane;
  #barsTop;
  #start;
  #duration;
  redraw = oncePerFrame(() => this.#draw());

  /**
   * @param {import("./selection.js").Selection} selection
   * @param {import("./markers.js").Markers} markers
   * @param {(range: TimeRange | null) => void} onChange
   * @param {(fn: number, line: number) => void} onPick
   */
  constructor(selection, markers, onChange, onPick) {
    this.onChange = onChange;
    this.profile = selection.profile;
    this.#selection = selection;
    this.#start = this.profile.span.from;
    this.#duration = this.profile.span.to - this.#start;
    this.#compilations = compilationsOf(this.profile);
    this.#lane = new MarkerLane(markers, (time) => this.#xOf(time), onPick);
    this.#barsTop = AXIS_HEIGHT + (this.#lane.isEmpty ? 0 : MARKER_LANE_HEIGHT + 2);
    this.#canvas.classList.toggle("with-markers", !this.#lane.isEmpty);

    new ResizeObserver(() => {
      this.#bars = null;
      this.redraw();
    }).observe(this.#canvas);
    this.#canvas.addEventListener("pointerdown", (event) => this.#drag(event));
    this.#canvas.addEventListener("mousemove", (event) => this.#hover(event));
    this.#canvas.addEventListener("mouseleave", (event) => showTooltip(event, []));
    onKeys(this.#canvas, {
      ArrowLeft: () => this.#nudge(-0.25, -0.25),
      ArrowRight: () => this.#nudge(0.25, 0.25),
      ArrowUp: () => this.#nudge(0.25, -0.25),
      ArrowDown: () => this.#nudge(-0.5, 0.5),
      n: () => this.#stepToMarker(1),
      p: () => this.#stepToMarker(-1),
      Enter: () => this.#lane.pickCurrent(),
    });
  }

  /**
   * @param {import("./selection.js").Selection} selection Of the whole time, with all frames.
   * @param {import("./view.js").View} view Its process has the lanes, and its function's compilations stand out.
   * @param {import("./search.js").Search | null} search
   */
  show(selection, { range, process, function: fn }, search) {
    if (selection !== this.#selection || search !== this.#search) this.#bars = null;
    this.#selection = selection;
    this.#range = range;
    this.#search = search;
    this.#function = fn;
    this.#shown = this.#compilations.filter((code) => process === NONE || code.process === process);
    this.#lane.showProcess(process);
    this.#draw();
  }

  /** @param {TimeRange | null} range */
  #select(range) {
    this.#range = range && rangeWithin(this.profile.span, range);
    this.onChange(this.#range);
  }

  get #end() {
    return this.#start + this.#duration;
  }

  /** @param {number} time */
  #xOf(time) {
    return ((time - this.#start) / this.#duration) * this.#canvas.clientWidth;
  }

  /** @param {number} direction */
  #stepToMarker(direction) {
    byId("status").textContent = this.#lane.step(direction, this.#range);
    this.redraw();
  }

  /** @param {MouseEvent} event */
  #isOnMarkers({ offsetY }) {
    return offsetY >= AXIS_HEIGHT - GRIP && offsetY < this.#barsTop && !this.#lane.isEmpty;
  }

  /** @param {MouseEvent} event */
  #timeAt({ offsetX }) {
    return this.#start + Math.min(1, Math.max(0, offsetX / this.#canvas.clientWidth)) * this.#duration;
  }

  /**
   * Moves the ends of the range by fractions of its length, and keeps it within the profile.
   * @param {number} fromBy
   * @param {number} toBy
   */
  #nudge(fromBy, toBy) {
    const { from, to } = this.#range ?? { from: this.#start, to: this.#end };
    const length = Math.min(this.#duration, (to - from) * (1 + toBy - fromBy));
    const start = Math.max(this.#start, Math.min(this.#end - length, from + (to - from) * fromBy));
    this.#select({ from: start, to: start + length });
  }

  /**
   * @param {MouseEvent} event
   * @returns {number | undefined} If the pointer is on one end of the range, the other end.
   */
  #oppositeEnd({ offsetX }) {
    const ends = this.#range ? [this.#range.from, this.#range.to] : [];
    return ends[1 - ends.findIndex((end) => Math.abs(this.#xOf(end) - offsetX) <= GRIP)];
  }

  /** @param {PointerEvent} start */
  #drag(start) {
    if (start.button !== 0) return;
    const anchor = this.#oppositeEnd(start) ?? this.#timeAt(start);
    const startX = start.offsetX;
    let moved = false;
    /** @param {PointerEvent} event */
    const follow = (event) => {
      moved ||= Math.abs(event.offsetX - startX) > 2;
      const time = this.#timeAt(event);
      if (moved) this.#select({ from: Math.min(anchor, time), to: Math.max(anchor, time) });
    };
    const release = () => {
      this.#canvas.removeEventListener("pointermove", follow);
      if (!moved && !(this.#isOnMarkers(start) && this.#lane.pickAt(startX))) this.#select(null);
    };
    this.#canvas.setPointerCapture(start.pointerId);
    this.#canvas.addEventListener("pointermove", follow);
    this.#canvas.addEventListener("pointerup", release, { once: true });
  }

  /** @param {MouseEvent} event */
  #hover(event) {
    this.#canvas.style.cursor = this.#oppositeEnd(event) === undefined ? "" : "ew-resize";
    const inLanes = event.offsetY >= this.#canvas.clientHeight - 2 * LANE_HEIGHT && !event.buttons;
    const near = this.#shown.filter((code) => inLanes && Math.abs(this.#xOf(code.time_us) - event.offsetX) <= GRIP);
    near.sort((a, b) => Number(b.function === this.#function) - Number(a.function === this.#function));
    showTooltip(event, [
      make("b", "", formatTime(this.#timeAt(event))),
      ...(this.#isOnMarkers(event) && !event.buttons ? this.#lane.describeAt(event.offsetX) : []),
      ...near.slice(0, MAX_TOOLTIP_MARKS).map((code) => this.#describe(code)),
      near.length > MAX_TOOLTIP_MARKS && make("div", "dim", `and ${near.length - MAX_TOOLTIP_MARKS} more`),
    ]);
  }

  /** @param {Compilation} code */
  #describe(code) {
    const { tiers } = this.profile.data;
    const change = code.before === NONE ? "" : `${tiers[code.before].name} → `;
    const what = make("span", "dim", ` ${change}${tiers[code.tier].name}${code.dated ? "" : ", first sampled"}`);
    return make("div", "", swatch(tiers[code.tier].kind), this.profile.names[code.function], what);
  }

  #countBars() {
    const { profile } = this;
    const { samples, stacks: { tierOfSample } } = this.#selection;
    const most = Math.min(this.#canvas.clientWidth / MIN_BAR_WIDTH, samples.length / MIN_SAMPLES_PER_BAR);
    const count = Math.max(1, Math.floor(most));
    const stacks = Array.from({ length: count }, () => new Float64Array(WAITING_LAYER + 1));
    const found = new Float64Array(count);
    const kindOfTier = profile.data.tiers.map(({ kind }) => KINDS.indexOf(kind));
    for (const i of samples) {
      const elapsed = profile.samples.time_us[i] - this.#start;
      const bar = Math.min(count - 1, Math.floor((elapsed / this.#duration) * count));
      const runs = profile.samples.state[i] === STATE.running;
      stacks[bar][runs ? kindOfTier[tierOfSample[i]] : WAITING_LAYER] += profile.samples.weight[i];
      if (this.#search?.finds(i)) found[bar] += profile.samples.weight[i];
    }
    return { stacks, found, peak: Math.max(1, ...stacks.map((stack) => stack.reduce((a, b) => a + b))) };
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    if (!width) return;
    const context = beginDrawing(this.#canvas);
    const floor = height - 2 * LANE_HEIGHT - 2;
    context.font = `10.5px ${themed("font")}`;
    this.#drawAxis(context, height);
    this.#lane.draw(context, AXIS_HEIGHT, width);
    this.#drawBars(context, floor);
    this.#drawCompilations(context, floor + 2);
    if (!this.#range) return;

    const [left, right] = [this.#xOf(this.#range.from), this.#xOf(this.#range.to)];
    context.globalAlpha = 0.7;
    context.fillStyle = themed("paper");
    context.fillRect(0, AXIS_HEIGHT, left, height);
    context.fillRect(right, AXIS_HEIGHT, width - right, height);
    context.globalAlpha = 1;
    context.strokeStyle = themed("accent");
    context.lineWidth = 1.5;
    context.strokeRect(left, AXIS_HEIGHT - 1, right - left, height - AXIS_HEIGHT);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} height
   */
  #drawAxis(context, height) {
    const least = MIN_TICK_SPACING / this.#xOf(this.#start + 1);
    const magnitude = 10 ** Math.floor(Math.log10(least));
    const step = magnitude * ([1, 2, 5].find((factor) => factor * magnitude >= least) ?? 10);
    for (let tick = Math.ceil(this.#start / step); tick * step < this.#end; tick++) {
      const x = Math.round(this.#xOf(tick * step));
      context.fillStyle = themed("rule");
      context.fillRect(x, 2, 1, height);
      context.fillStyle = themed("dim");
      context.fillText(`${Number(((tick * step) / 1e6).toFixed(6))} s`, x + 4, AXIS_HEIGHT / 2);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} floor
   */
  #drawBars(context, floor) {
    const { stacks, found, peak } = (this.#bars ??= this.#countBars());
    const scale = (floor - this.#barsTop) / peak;
    /** @param {number} bar */
    const edge = (bar) => Math.round((bar * this.#canvas.clientWidth) / stacks.length);
    stacks.forEach((stack, bar) => {
      const width = edge(bar + 1) - edge(bar);
      let y = floor;
      context.globalAlpha = this.#search ? 0.4 : 1;
      stack.forEach((weight, layer) => {
        y -= weight * scale;
        context.fillStyle = layer === WAITING_LAYER ? hatching(context) : themed(KINDS[layer]);
        context.fillRect(edge(bar), y, width, weight * scale);
      });
      context.globalAlpha = 1;
      context.fillStyle = themed("match");
      context.fillRect(edge(bar), floor, width, -found[bar] * scale);
    });
  }

  /**
   * A tick for each compilation, and below it an arrow where the function went up or down a tier.
   * @param {CanvasRenderingContext2D} context
   * @param {number} top
   */
  #drawCompilations(context, top) {
    const { tiers } = this.profile.data;
    const chosen = this.#shown.filter((code) => code.function === this.#function);
    for (const codes of [this.#shown, chosen]) {
      context.globalAlpha = chosen.length > 0 && codes !== chosen ? 0.15 : 1;
      for (const { time_us, tier, before } of codes) {
        const x = Math.round(this.#xOf(time_us));
        context.fillStyle = themed(tiers[tier].kind);
        context.fillRect(x, top, codes === chosen ? 3 : 1, LANE_HEIGHT - 1);
        if (before === NONE) continue;
        const rises = KINDS.indexOf(tiers[tier].kind) >= KINDS.indexOf(tiers[before].kind);
        const [high, low] = [top + LANE_HEIGHT + 1, top + 2 * LANE_HEIGHT - 2];
        if (!rises) context.fillStyle = themed("worse");
        context.beginPath();
        context.moveTo(x + 0.5, rises ? high : low);
        context.lineTo(x - 3.5, rises ? low : high);
        context.lineTo(x + 4.5, rises ? low : high);
        context.fill();
      }
    }
    context.globalAlpha = 1;
  }
}
