// What happened besides the samples: pauses, deoptimizations, and what the compilers refused to do.
import { decodeTable } from "./data.js";
import { make } from "./dom.js";
import { formatCount, formatDuration } from "./format.js";
import { NONE } from "./profile.js";

const MAX_NOTES_PER_LINE = 4;

/** @typedef {{first: number, count: number, duration_us: number}} MarkerSum Of markers that are alike. */

export class Markers {
  /** @param {import("./profile.js").Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.table = decodeTable(profile.data.markers);
    this.all = Int32Array.from(this.table.time_us.keys());
  }

  /** @param {number} marker */
  kindOf(marker) {
    return this.profile.data.strings[this.table.kind[marker]];
  }

  /**
   * @param {Iterable<number>} markers
   * @param {(marker: number) => number | string} keyOf Markers with the same are alike.
   * @returns {MarkerSum[]} The longest first, and then the most frequent.
   */
  addUp(markers, keyOf) {
    /** @type {Map<number | string, MarkerSum>} */
    const sums = new Map();
    for (const marker of markers) {
      const key = keyOf(marker);
      let sum = sums.get(key);
      if (!sum) sums.set(key, (sum = { first: marker, count: 0, duration_us: 0 }));
      sum.count += this.table.count[marker];
      sum.duration_us += this.table.duration_us[marker];
    }
    return [...sums.values()].sort((a, b) => b.duration_us - a.duration_us || b.count - a.count);
  }

  /** @param {Iterable<number>} markers */
  byCause(markers) {
    const { kind, text, function: fn, line } = this.table;
    return this.addUp(markers, (i) => `${kind[i]} ${text[i]} ${fn[i]} ${line[i]}`);
  }

  /**
   * The kind, how often and how long, and why.
   * @param {MarkerSum} sum
   * @returns {import("./dom.js").Content[]}
   */
  describe({ first, count, duration_us }) {
    const figures = [count > 1 && `${formatCount(count)} times`, duration_us > 0 && formatDuration(duration_us * 1e3)];
    const parts = [...figures, this.profile.data.strings[this.table.text[first]]];
    return [make("span", "kind", this.kindOf(first)), ` ${parts.filter(Boolean).join(" · ")}`];
  }

  /**
   * "App.run App.java:12", or "".
   * @param {number} marker
   */
  siteOf(marker) {
    const fn = this.table.function[marker];
    return fn === NONE ? "" : this.profile.nameAt(fn, this.table.line[marker]);
  }

  /**
   * What to say at each line of a function.
   * @param {number} fn
   */
  byLine(fn) {
    /** @type {Map<number, import("./dom.js").Content[][]>} */
    const notes = new Map();
    for (const sum of this.byCause(this.all.filter((marker) => this.table.function[marker] === fn))) {
      const line = this.table.line[sum.first] || this.profile.functions.line[fn];
      const others = notes.get(line) ?? [];
      if (others.length < MAX_NOTES_PER_LINE) notes.set(line, [...others, this.describe(sum)]);
    }
    return notes;
  }
}
