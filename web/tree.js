// The call tree by function, or its inverse. Nodes are made only when asked for: a large profile has
// millions, of which a screen shows a few thousand.
import { NONE } from "./profile.js";

export class CallNode {
  /** @type {CallNode[] | undefined} */ #children;
  /** @type {Mix | undefined} */ #mix;

  /**
   * @param {import("./selection.js").Selection} selection
   * @param {boolean} inverted Whether children are callers.
   * @param {CallNode | null} parent
   * @param {number} fn
   */
  constructor(selection, inverted, parent = null, fn = NONE) {
    this.selection = selection;
    this.inverted = inverted;
    this.parent = parent;
    this.function = fn;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.weight = parent ? 0 : selection.weight.sum;
    /** The steps that this node stands for. */
    this.steps = parent ? [] : [0];
    /** For each of them, the step that holds its amounts: in the inverse, where its samples were taken. */
    this.origins = inverted ? /** @type {number[]} */ ([]) : this.steps;
  }

  /** By name, so that nothing changes places when the selection does. */
  get children() {
    if (!this.#children) {
      const { names } = this.selection.profile;
      this.#children = this.#expand().sort((a, b) => (names[a.function] < names[b.function] ? -1 : 1));
    }
    return this.#children;
  }

  #expand() {
    const { stacks, weight } = this.selection;
    const amounts = this.inverted ? weight.self : weight.total;
    /** @type {Map<number, CallNode>} */
    const children = new Map();
    /** @type {(step: number, origin: number) => void} */
    const add = (step, origin) => {
      if (!step || !amounts[origin]) return;
      const fn = stacks.function[step];
      let child = children.get(fn);
      if (!child) children.set(fn, (child = new CallNode(this.selection, this.inverted, this, fn)));
      child.weight += amounts[origin];
      child.steps.push(step);
      if (this.inverted) child.origins.push(origin);
    };

    if (!this.inverted) {
      for (const step of this.steps) {
        for (let child = step + 1; child < stacks.end[step]; child = stacks.end[child]) add(child, child);
      }
    } else if (this.parent) {
      this.steps.forEach((step, i) => add(stacks.parent[step], this.origins[i]));
    } else {
      for (let step = 1; step < amounts.length; step++) add(step, step);
    }
    return [...children.values()];
  }

  /** @param {import("./selection.js").Tally} tally */
  amountIn(tally) {
    if (!this.parent) return tally.sum;
    const amounts = this.inverted ? tally.self : tally.total;
    return this.origins.reduce((sum, origin) => sum + amounts[origin], 0);
  }

  /** The weight that no child accounts for. */
  get selfWeight() {
    return this.children.reduce((rest, child) => rest - child.weight, this.weight);
  }

  /**
   * How the function was run here.
   * @typedef {{tiers: {tier: number, weight: number}[], inlined: number}} Mix The heaviest tier is first.
   */
  get mix() {
    if (this.#mix) return this.#mix;
    const { stacks, weight } = this.selection;
    const amounts = this.inverted ? weight.self : weight.total;
    /** @type {Mix} */
    const mix = (this.#mix = { tiers: [], inlined: 0 });
    for (let i = 0; this.parent && i < this.steps.length; i++) {
      const tier = stacks.tierOf(this.steps[i]);
      let part = mix.tiers.find((other) => other.tier === tier);
      if (!part) mix.tiers.push((part = { tier, weight: 0 }));
      part.weight += amounts[this.origins[i]];
      if (stacks.isInlined(this.steps[i])) mix.inlined += amounts[this.origins[i]];
    }
    mix.tiers.sort((a, b) => b.weight - a.weight);
    return mix;
  }

  /** The nodes from the root to this one. */
  get lineage() {
    const nodes = [];
    for (let node = /** @type {CallNode | null} */ (this); node; node = node.parent) nodes.push(node);
    return nodes.reverse();
  }

  /** The functions that lead here from the root. Unlike the node, they mean the same in another selection. */
  get path() {
    return this.lineage.slice(1).map((node) => node.function);
  }

  /**
   * Goes down a path as far as it exists.
   * @param {number[]} path
   */
  follow(path) {
    /** @type {CallNode} */
    let node = this;
    for (const fn of path) {
      const child = node.children.find((candidate) => candidate.function === fn);
      if (!child) break;
      node = child;
    }
    return node;
  }

  /**
   * The widest frame of some functions, below this one.
   * @param {(fn: number) => boolean} isWanted
   */
  widest(isWanted) {
    const leads = this.selection.stacks.leadingTo(isWanted, this.inverted);
    /** @type {CallNode | null} */
    let best = null;
    const open = [...this.children];
    for (let node; (node = open.pop()); ) {
      if (best && node.weight <= best.weight) continue;
      if (isWanted(node.function)) best = node;
      else if (node.steps.some((step) => leads[step])) for (const child of node.children) open.push(child);
    }
    return best;
  }

  /**
   * The path to this frame in a tree that has other frames of the same samples; or to its nearest caller there.
   * @param {import("./stacks.js").Stacks} other
   */
  pathIn(other) {
    const { stacks, samples, weight } = this.selection;
    const heaviest = this.steps.reduce((best, step) => (weight.total[step] > weight.total[best] ? step : best));
    const sample = samples.find((i) => stacks.leaves[i] >= heaviest && stacks.leaves[i] < stacks.end[heaviest]);
    const whole = other.pathTo(sample === undefined ? 0 : other.leaves[sample]);
    return whole.slice(0, this.path.reduce((length, fn) => whole.indexOf(fn, length) + 1 || length, 0));
  }
}
