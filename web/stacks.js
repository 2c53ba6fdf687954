// The stacks of all samples, as a tree of steps. A step is one frame under one chain of callers, inlined frames
// included. Steps are numbered in preorder, so those below a step are the ones from it up to its `end`.
import { ROLE } from "./data.js";
import { NONE } from "./profile.js";

/** @typedef {import("./profile.js").Profile} Profile */

/** Collects the steps of a tree, each after its parent. Step 0 is the root, and has no frame. */
export class StackBuilder {
  count = 1;

  /** @param {number} capacity */
  constructor(capacity) {
    this.parent = new Int32Array(capacity).fill(NONE);
    this.frame = new Int32Array(capacity).fill(NONE);
  }

  /**
   * @param {number} parent
   * @param {number} frame
   */
  add(parent, frame) {
    this.parent[this.count] = parent;
    this.frame[this.count] = frame;
    return this.count++;
  }
}

export class Stacks {
  /** @type {Uint8Array | undefined} */ #outermost;
  /** @type {Int32Array | undefined} */ #tierOfSample;

  /**
   * @param {Profile} profile
   * @param {StackBuilder} builder
   * @param {ArrayLike<number>} leaves For each sample, the builder's step at which it ends.
   */
  constructor(profile, { parent, frame, count }, leaves) {
    const sizes = new Int32Array(count).fill(1);
    for (let step = count - 1; step > 0; step--) sizes[parent[step]] += sizes[step];

    this.profile = profile;
    this.count = count;
    this.parent = new Int32Array(count).fill(NONE);
    this.frame = new Int32Array(count).fill(NONE);
    this.function = new Int32Array(count).fill(NONE);
    // Each end grows as the children of its step are placed.
    this.end = new Int32Array(count).fill(1);
    const numbers = new Int32Array(count);
    for (let old = 1; old < count; old++) {
      const caller = numbers[parent[old]];
      const step = (numbers[old] = this.end[caller]);
      this.end[caller] += sizes[old];
      this.end[step] = step + 1;
      this.parent[step] = caller;
      this.frame[step] = frame[old];
      this.function[step] = profile.frames.function[frame[old]];
    }
    this.leaves = new Int32Array(leaves).map((old) => numbers[old]);
  }

  /**
   * With every frame that was recorded.
   * @param {Profile} profile
   */
  static of(profile) {
    const { stacks, locations, samples } = profile;
    const builder = new StackBuilder(stacks.location.reduce((sum, at) => sum + locations.frame_count[at], 1));
    const stepOfStack = new Int32Array(stacks.caller.length);
    stacks.location.forEach((at, stack) => {
      let step = stacks.caller[stack] === NONE ? 0 : stepOfStack[stacks.caller[stack]];
      for (let i = 0; i < locations.frame_count[at]; i++) step = builder.add(step, locations.first_frame[at] + i);
      stepOfStack[stack] = step;
    });
    return new Stacks(profile, builder, samples.stack.map((stack) => stepOfStack[stack]));
  }

  /** Marks the steps whose function none of their callers has. Adding up only those counts recursion once. */
  get outermost() {
    if (this.#outermost) return this.#outermost;
    const marks = new Uint8Array(this.count);
    const ends = new Int32Array(this.profile.names.length);
    for (let step = 1; step < this.count; step++) {
      if (step < ends[this.function[step]]) continue;
      marks[step] = 1;
      ends[this.function[step]] = this.end[step];
    }
    return (this.#outermost = marks);
  }

  /** For each sample, the tier of the step that it counts for. */
  get tierOfSample() {
    const { event } = this.profile.samples;
    return (this.#tierOfSample ??= this.leaves.map((leaf, i) => this.tierOf(this.ownerOf(leaf, event[i]))));
  }

  /**
   * The step that a sample at this one counts for, as in src/profile/path.c. A class or a lock leaves it to its
   * caller, and so does the kernel in an event whose every sample ends in the scheduler.
   * @param {number} step
   * @param {number} event
   */
  ownerOf(step, event) {
    const { role } = this.profile.functions;
    const kind = this.profile.data.summaries[event]?.kind;
    const endsInScheduler = kind === "off-cpu" || kind === "lock";
    for (; this.parent[step]; step = this.parent[step]) {
      if (role[this.function[step]] !== ROLE.object && !(endsInScheduler && this.isInKernel(step))) break;
    }
    return step;
  }

  /** @param {number} fn */
  stepsOf(fn) {
    const steps = [];
    for (let step = 0; (step = this.function.indexOf(fn, step + 1)) > 0; ) steps.push(step);
    return steps;
  }

  /**
   * Marks the steps of some functions, and those from which one is reached.
   * @param {(fn: number) => boolean} isWanted
   * @param {boolean} upwards Whether the way goes through callers, or else through callees.
   */
  leadingTo(isWanted, upwards) {
    const wanted = Uint8Array.from(this.profile.names, (_, fn) => Number(isWanted(fn)));
    const marks = new Uint8Array(this.count);
    for (let step = 1; step < this.count; step++) {
      marks[step] = wanted[this.function[step]] | (upwards ? marks[this.parent[step]] : 0);
    }
    for (let step = this.count - 1; step > 0 && !upwards; step--) marks[this.parent[step]] |= marks[step];
    return marks;
  }

  /**
   * The functions from the root to a step.
   * @param {number} step
   */
  pathTo(step) {
    const path = [];
    for (; step; step = this.parent[step]) path.push(this.function[step]);
    return path.reverse();
  }

  /** @param {number} step */
  lineOf(step) {
    return this.profile.frames.line[this.frame[step]];
  }

  /** @param {number} step */
  locationOf(step) {
    return this.profile.frameLocation[this.frame[step]];
  }

  /** @param {number} step */
  tierOf(step) {
    return this.profile.locations.tier[this.locationOf(step)];
  }

  /** @param {number} step */
  isInKernel(step) {
    return this.profile.data.tiers[this.tierOf(step)].kind === "kernel";
  }

  /** @param {number} step */
  codeIdOf(step) {
    const code = this.profile.locations.code[this.locationOf(step)];
    return code === NONE ? NONE : this.profile.data.codes[code].id;
  }

  /** @param {number} step */
  isInlined(step) {
    return this.frame[step] !== this.profile.locations.first_frame[this.locationOf(step)];
  }
}
