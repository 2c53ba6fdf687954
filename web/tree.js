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
    const { profile, weight } = this.selection;
    const amounts = this.inverted ? weight.self : weight.total;
    /** @type {Map<number, CallNode>} */
    const children = new Map();
    /** @type {(step: number, origin: number) => void} */
    const add = (step, origin) => {
      if (!step || !amounts[origin]) return;
      const fn = profile.function[step];
      let child = children.get(fn);
      if (!child) children.set(fn, (child = new CallNode(this.selection, this.inverted, this, fn)));
      child.weight += amounts[origin];
      child.steps.push(step);
      if (this.inverted) child.origins.push(origin);
    };

    if (!this.inverted) {
      for (const step of this.steps) {
        for (let child = profile.firstChild[step]; child; child = profile.nextSibling[child]) add(child, child);
      }
    } else if (this.parent) {
      this.steps.forEach((step, i) => add(profile.parent[step], this.origins[i]));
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
    const { profile, weight } = this.selection;
    const amounts = this.inverted ? weight.self : weight.total;
    /** @type {Mix} */
    const mix = (this.#mix = { tiers: [], inlined: 0 });
    for (let i = 0; this.parent && i < this.steps.length; i++) {
      const tier = profile.tierOf(this.steps[i]);
      let part = mix.tiers.find((other) => other.tier === tier);
      if (!part) mix.tiers.push((part = { tier, weight: 0 }));
      part.weight += amounts[this.origins[i]];
      if (profile.isInlined(this.steps[i])) mix.inlined += amounts[this.origins[i]];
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
}
