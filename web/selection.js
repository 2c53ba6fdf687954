// The samples that the menus and the range leave, added up by step.
import { STATE } from "./data.js";

/**
 * @typedef {import("./stacks.js").Stacks} Stacks
 * @typedef {{self: number, total: number}} Amounts
 */

/** One quantity of some samples, by step. */
export class Tally {
  /** @type {Float64Array | undefined} */ #own;
  /** @type {{self: Float64Array, total: Float64Array} | undefined} */ #byFunction;

  /**
   * @param {Selection} selection
   * @param {(sample: number) => number} amountOf
   */
  constructor(selection, amountOf) {
    const { parent, leaves, count } = selection.stacks;
    const self = new Float64Array(count);
    for (const sample of selection.samples) self[leaves[sample]] += amountOf(sample);
    const total = self.slice();
    for (let step = count - 1; step > 0; step--) total[parent[step]] += total[step];

    this.selection = selection;
    this.self = self;
    this.total = total;
    this.sum = total[0];
  }

  /** Like self, but by the step that each sample counts for. */
  get own() {
    if (this.#own) return this.#own;
    const { stacks, event } = this.selection;
    const own = new Float64Array(this.self.length);
    for (let step = 1; step < own.length; step++) {
      if (this.self[step]) own[stacks.ownerOf(step, event)] += this.self[step];
    }
    return (this.#own = own);
  }

  byFunction() {
    if (this.#byFunction) return this.#byFunction;
    const { own } = this;
    const { function: functions, outermost, profile } = this.selection.stacks;
    const self = new Float64Array(profile.names.length);
    const total = new Float64Array(profile.names.length);
    for (let step = 1; step < own.length; step++) {
      self[functions[step]] += own[step];
      if (outermost[step]) total[functions[step]] += this.total[step];
    }
    return (this.#byFunction = { self, total });
  }

  /**
   * Adds up some steps by a key. A sample counts once towards each total, however deep a recursion is.
   * @param {number[]} steps In rising order.
   * @param {(step: number) => number} keyOf
   */
  addUp(steps, keyOf) {
    /** @type {Map<number, Amounts & {end: number}>} */
    const sums = new Map();
    for (const step of steps) {
      if (!this.total[step]) continue;
      const key = keyOf(step);
      let sum = sums.get(key);
      if (!sum) sums.set(key, (sum = { self: 0, total: 0, end: 0 }));
      sum.self += this.own[step];
      if (step < sum.end) continue;
      sum.total += this.total[step];
      sum.end = this.selection.stacks.end[step];
    }
    return /** @type {Map<number, Amounts>} */ (sums);
  }
}

export class Selection {
  /** @type {Tally | undefined} */ #weight;
  /** @type {Tally | null | undefined} */ #waiting;

  /**
   * @param {Stacks} stacks
   * @param {number} event
   * @param {Int32Array} samples By time.
   */
  constructor(stacks, event, samples) {
    this.profile = stacks.profile;
    this.stacks = stacks;
    this.event = event;
    this.summary = this.profile.data.summaries[event];
    this.samples = samples;
  }

  /**
   * The same samples with other frames.
   * @param {Stacks} stacks
   */
  on(stacks) {
    return stacks === this.stacks ? this : new Selection(stacks, this.event, this.samples);
  }

  get weight() {
    const { weight } = this.profile.samples;
    return (this.#weight ??= new Tally(this, (i) => weight[i]));
  }

  /** The weight of the samples that wait, or null if none does. */
  get waiting() {
    const { weight, state } = this.profile.samples;
    /** @param {number} i */
    const amountOf = (i) => (state[i] === STATE.running ? 0 : weight[i]);
    if (this.#waiting === undefined) this.#waiting = this.samples.some(amountOf) ? new Tally(this, amountOf) : null;
    return this.#waiting;
  }
}
