// The samples that the filters leave, added up by step.
import { NONE } from "./profile.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {{from: number, to: number}} TimeRange In microseconds.
 *
 * @typedef {object} Filter NONE lets everything through.
 * @property {number} event Never NONE, since events do not add up.
 * @property {number} process
 * @property {number} thread
 * @property {number} waiting 1 for waiting threads, 0 for running ones.
 */

/** One quantity of some samples, by step. */
export class Tally {
  /** @type {Float64Array | undefined} */ #own;

  /**
   * @param {Profile} profile
   * @param {Int32Array} samples
   * @param {(sample: number) => number} amountOf
   */
  constructor(profile, samples, amountOf) {
    const { parent } = profile;
    const self = new Float64Array(parent.length);
    for (const sample of samples) self[profile.leafOf(sample)] += amountOf(sample);
    const total = self.slice();
    for (let step = parent.length - 1; step > 0; step--) total[parent[step]] += total[step];

    this.profile = profile;
    this.self = self;
    this.total = total;
    this.sum = total[0];
  }

  /** Like self, except that what ends in a class or a lock counts for its caller. */
  get own() {
    if (!this.#own) {
      this.#own = new Float64Array(this.self.length);
      for (let step = 1; step < this.self.length; step++) this.#own[this.profile.ownerOf(step)] += this.self[step];
    }
    return this.#own;
  }

  byFunction() {
    const { profile, own } = this;
    const self = new Float64Array(profile.names.length);
    const total = new Float64Array(profile.names.length);
    for (let step = 1; step < this.self.length; step++) {
      self[profile.function[step]] += own[step];
      if (profile.outermostOfFunction[step]) total[profile.function[step]] += this.total[step];
    }
    return { self, total };
  }
}

export class Selection {
  /** @type {Tally | undefined} */ #weight;

  /**
   * @param {Profile} profile
   * @param {number} event
   * @param {Int32Array} samples By time.
   */
  constructor(profile, event, samples) {
    this.profile = profile;
    this.event = event;
    this.summary = profile.data.summaries[event];
    this.samples = samples;
  }

  /**
   * @param {Profile} profile
   * @param {Filter} filter
   */
  static of(profile, filter) {
    const { threads } = profile.data;
    const { event, thread, waiting } = profile.samples;
    /** @type {(wanted: number, value: number) => boolean} */
    const fits = (wanted, value) => wanted === NONE || wanted === value;
    const goodThread = threads.map(({ process }, i) => fits(filter.thread, i) && fits(filter.process, process));
    const all = new Int32Array(thread.length).map((_, i) => i);
    /** @param {number} i */
    const passes = (i) => event[i] === filter.event && goodThread[thread[i]] && fits(filter.waiting, waiting[i]);
    return new Selection(profile, filter.event, all.filter(passes));
  }

  /** @param {TimeRange} range */
  during({ from, to }) {
    const time = this.profile.samples.time_us;
    return new Selection(this.profile, this.event, this.samples.filter((i) => time[i] >= from && time[i] <= to));
  }

  get weight() {
    return (this.#weight ??= new Tally(this.profile, this.samples, (i) => this.profile.samples.weight[i]));
  }

  /** The weight of the samples by the tier of their innermost frame. */
  byTier() {
    const { profile } = this;
    const weights = new Float64Array(profile.data.tiers.length);
    for (const i of this.samples) weights[profile.tierOfSample(i)] += profile.samples.weight[i];
    return weights;
  }
}
