// Which function of the language each sample counts for, as in src/profile/own_code.c.
import { ROLE } from "./data.js";
import { NONE } from "./profile.js";

/**
 * @typedef {object} HotFunction
 * @property {number} function
 * @property {number} weight
 * @property {number} doubtful The part of that which may be of a function that was inlined into it.
 *
 * @typedef {{functions: Int32Array, doubtful: Uint8Array}} Owners By sample; NONE where it has no such frame.
 */

export class OwnCode {
  #application;
  #managed;

  /**
   * @param {import("./stacks.js").Stacks} stacks With all frames.
   * @param {boolean[]} hidden By function.
   */
  constructor(stacks, hidden) {
    const { role } = stacks.profile.functions;
    /** @param {number[]} roles */
    const having = (...roles) => role.map((its, fn) => roles.includes(its) && !hidden[fn]);
    this.profile = stacks.profile;
    this.#application = innermostOf(stacks, having(ROLE.application));
    this.#managed = innermostOf(stacks, having(ROLE.application, ROLE.library));
  }

  /**
   * Each with the libraries that it calls.
   * @param {Int32Array} samples
   */
  hotInApplication(samples) {
    return this.#addUp(samples, this.#application);
  }

  /**
   * Each with the native code that it calls.
   * @param {Int32Array} samples
   */
  hotInLibraries(samples) {
    return this.#addUp(samples, this.#managed).filter((hot) => !this.profile.isApplication(hot.function));
  }

  /**
   * @param {Int32Array} samples
   * @param {Owners} owners
   * @returns {HotFunction[]} The hottest first.
   */
  #addUp(samples, { functions, doubtful }) {
    const { weight } = this.profile.samples;
    /** @type {HotFunction[]} */
    const sums = new Array(this.profile.names.length);
    for (const i of samples) {
      if (functions[i] === NONE) continue;
      const sum = (sums[functions[i]] ??= { function: functions[i], weight: 0, doubtful: 0 });
      sum.weight += weight[i];
      sum.doubtful += doubtful[i] * weight[i];
    }
    return sums.filter(Boolean).sort((a, b) => b.weight - a.weight);
  }
}

/**
 * @param {import("./stacks.js").Stacks} stacks
 * @param {boolean[]} counts By function.
 * @returns {Owners}
 */
function innermostOf({ profile, count, parent, leaves, function: functions }, counts) {
  const { role } = profile.functions;
  const steps = new Int32Array(count);
  for (let step = 1; step < count; step++) steps[step] = counts[functions[step]] ? step : steps[parent[step]];
  // [inlined] is in the location of its caller, and so is that step's only child.
  /** @param {number} leaf */
  const isMarked = (leaf) => steps[leaf] !== leaf && role[functions[steps[leaf] + 1]] === ROLE.inlined;
  return {
    functions: leaves.map((leaf) => functions[steps[leaf]]),
    doubtful: Uint8Array.from(leaves, (leaf) => Number(isMarked(leaf))),
  };
}
