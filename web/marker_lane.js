// The timeline's lane of markers. It draws by the pixel, so their number hardly matters.
import { make } from "./dom.js";
import { formatTime } from "./format.js";
import { NONE } from "./profile.js";
import { themed } from "./theme.js";

export const MARKER_LANE_HEIGHT = 18;
const PAUSE_HEIGHT = 9; // Below the diamonds.
const LEAST_PAUSE_HEIGHT = 3;
const MARKER_REACH = 4; // Half the width of a diamond, and how near the pointer must be.
const MAX_TOOLTIP_CAUSES = 6;

/** These tell of a state, and their time is only when it was noticed. */
const TIMELESS_KINDS = ["not-inlined", "not-compiled", "megamorphic"];

export class MarkerLane {
  /** @type {{width: number, gc: Float32Array, other: Float32Array, points: Uint8Array} | null} */ #pixels = null;
  #process = NONE;
  #current = NONE; // The marker that the keyboard is at.
  #timed;
  #shown;

  /**
   * @param {import("./markers.js").Markers} markers
   * @param {(time: number) => number} xOf
   * @param {(fn: number, line: number) => void} onPick
   */
  constructor(markers, xOf, onPick) {
    this.markers = markers;
    this.xOf = xOf;
    this.onPick = onPick;
    this.#shown = this.#timed = markers.all.filter((marker) => !TIMELESS_KINDS.includes(markers.kindOf(marker)));
  }

  get isEmpty() {
    return this.#timed.length === 0;
  }

  /** @param {number} process Or NONE for all. */
  showProcess(process) {
    if (process === this.#process) return;
    this.#process = process;
    this.#shown = this.#timed.filter((marker) => process === NONE || this.markers.table.process[marker] === process);
    this.#pixels = null;
    this.#current = NONE;
  }

  /**
   * For each column of pixels, the part of its time that was paused, and whether something else happened.
   * @param {number} width
   */
  #countPixels(width) {
    const { time_us, duration_us } = this.markers.table;
    const [gc, other, points] = [new Float32Array(width), new Float32Array(width), new Uint8Array(width)];
    const scale = this.xOf(1) - this.xOf(0);
    const origin = this.xOf(0);
    for (const marker of this.#shown) {
      const left = origin + scale * time_us[marker];
      const right = Math.min(width, left + scale * duration_us[marker]);
      const kind = this.markers.kindOf(marker);
      const paused = kind === "gc" ? gc : other;
      if (!duration_us[marker] && kind !== "gc" && kind !== "safepoint") {
        points[Math.min(width - 1, Math.max(0, Math.floor(left)))] = 1;
        continue;
      }
      for (let x = Math.max(0, Math.floor(left)); x <= right && x < width; x++) {
        paused[x] += Math.max(1e-6, Math.min(right, x + 1) - Math.max(left, x));
      }
    }
    return { width, gc, other, points };
  }

  /**
   * A pause is as wide as it is long. Where it fills only a part of a pixel, it is that much lower.
   * @param {CanvasRenderingContext2D} context
   * @param {number} top
   * @param {number} width
   */
  draw(context, top, width) {
    if (this.isEmpty) return;
    if (this.#pixels?.width !== width) this.#pixels = this.#countPixels(width);
    const { gc, other, points } = this.#pixels;
    const [middle, floor] = [top + MARKER_REACH, top + MARKER_LANE_HEIGHT];
    for (const paused of [other, gc]) {
      context.fillStyle = themed(paused === gc ? "poor" : "dim");
      paused.forEach((part, x) => {
        const height = LEAST_PAUSE_HEIGHT + (PAUSE_HEIGHT - LEAST_PAUSE_HEIGHT) * Math.min(1, part);
        if (part) context.fillRect(x, floor - height, 1, height);
      });
    }
    context.fillStyle = themed("worse");
    context.beginPath();
    points.forEach((point, x) => {
      if (!point) return;
      context.moveTo(x - MARKER_REACH, middle);
      context.lineTo(x, middle - MARKER_REACH);
      context.lineTo(x + MARKER_REACH, middle);
      context.lineTo(x, middle + MARKER_REACH);
    });
    context.fill();
    if (this.#current === NONE) return;
    const [left, right] = this.#extentOf(this.#current);
    context.strokeStyle = themed("accent");
    context.lineWidth = 1.5;
    context.strokeRect(left - 1, top, right - left + 2, MARKER_LANE_HEIGHT);
  }

  /** @param {number} marker */
  #extentOf(marker) {
    const { time_us, duration_us } = this.markers.table;
    return [this.xOf(time_us[marker]) - MARKER_REACH, this.xOf(time_us[marker] + duration_us[marker]) + MARKER_REACH];
  }

  /** @param {number} x */
  #causesAt(x) {
    const { time_us, duration_us } = this.markers.table;
    const scale = this.xOf(1) - this.xOf(0);
    const [from, to] = [x - MARKER_REACH, x + MARKER_REACH].map((edge) => (edge - this.xOf(0)) / scale);
    return this.markers.byCause(this.#shown.filter((i) => time_us[i] <= to && time_us[i] + duration_us[i] >= from));
  }

  /**
   * @param {number} x
   * @returns {import("./dom.js").Content[]}
   */
  describeAt(x) {
    const causes = this.#causesAt(x);
    const rows = causes.slice(0, MAX_TOOLTIP_CAUSES).map((sum) => {
      return make("div", "", ...this.markers.describe(sum), make("div", "dim", this.markers.siteOf(sum.first)));
    });
    return [...rows, causes.length > rows.length && make("div", "dim", `and ${causes.length - rows.length} more`)];
  }

  /**
   * @param {number} marker
   * @returns {boolean} Whether it has a line to show.
   */
  #pick(marker) {
    const fn = this.markers.table.function[marker] ?? NONE;
    if (fn !== NONE) this.onPick(fn, this.markers.table.line[marker]);
    return fn !== NONE;
  }

  /** @param {number} x */
  pickAt(x) {
    return this.#causesAt(x).some(({ first }) => this.#pick(first));
  }

  pickCurrent() {
    this.#pick(this.#current);
  }

  /**
   * Goes to the next or the previous marker within the range.
   * @param {number} direction
   * @param {import("./view.js").TimeRange | null} range
   * @returns {string} Its description.
   */
  step(direction, range) {
    const { time_us, duration_us, count } = this.markers.table;
    const within = this.#shown.filter((i) => !range || (time_us[i] >= range.from && time_us[i] <= range.to));
    const at = within.indexOf(this.#current);
    const next = at < 0 ? Math.min(0, direction) : (at + direction) % within.length;
    const marker = (this.#current = within.at(next) ?? NONE);
    if (marker === NONE) return "No markers.";
    const what = this.markers.describe({ first: marker, count: count[marker], duration_us: duration_us[marker] });
    const parts = [formatTime(time_us[marker]), make("span", "", ...what).textContent, this.markers.siteOf(marker)];
    return parts.filter(Boolean).join(" · ");
  }
}
