// Which functions a query matches, and which stacks hold one of them.
import { baseName } from "./format.js";

export class Search {
  /** Why the query is no regular expression, or "". */
  problem = "";

  /**
   * @param {import("./stacks.js").Stacks} stacks
   * @param {string} query Plain text or a regular expression, for a name, a file or a module.
   */
  constructor(stacks, query) {
    const { profile } = stacks;
    // The capitals of \S and \W are not the user's.
    const flags = /\p{Lu}/u.test(query.replace(/\\./g, "")) ? "" : "i";
    // Names are full of brackets and dots, so the text as it stands always counts.
    this.functions = matchesOf(profile, new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), flags));
    // As an expression, [broken] or [class by would match nearly every name.
    const isMark = /^\[[^\]]*\]+$/.test(query) || (query.startsWith("[") && this.functions.includes(1));
    try {
      if (!isMark) matchesOf(profile, new RegExp(query, flags)).forEach((hit, fn) => (this.functions[fn] |= hit));
    } catch (error) {
      this.problem = /** @type {SyntaxError} */ (error).message;
    }
    this.stacks = stacks;
    this.steps = stacks.leadingTo((fn) => this.matches(fn), true);
  }

  /** @param {number} fn */
  matches(fn) {
    return this.functions[fn] === 1;
  }

  /** @param {number} sample */
  finds(sample) {
    return this.steps[this.stacks.leaves[sample]] === 1;
  }

  /**
   * The weight of the samples with a match on their stack.
   * @param {import("./selection.js").Selection} selection It may have other frames than those that were searched.
   */
  weightIn({ profile, stacks, samples }) {
    const steps = stacks === this.stacks ? this.steps : stacks.leadingTo((fn) => this.matches(fn), true);
    return samples.reduce((sum, i) => sum + steps[stacks.leaves[i]] * profile.samples.weight[i], 0);
  }
}

/**
 * @param {import("./profile.js").Profile} profile
 * @param {RegExp} pattern
 */
function matchesOf(profile, pattern) {
  const { functions, names, data } = profile;
  /** @param {string} path */
  const fitsPath = (path) => path !== "" && (pattern.test(path) || pattern.test(baseName(path)));
  /** @type {boolean[]} By string, as many functions share a file. */
  const known = new Array(data.strings.length);
  /** @param {number} string */
  const fitsString = (string) => (known[string] ??= fitsPath(data.strings[string]));
  const hasLine = /:\d/.test(pattern.source);
  return Uint8Array.from(names, (label, fn) => {
    const fitsName = pattern.test(label) || pattern.test(data.strings[functions.name[fn]]);
    const fitsPlace = hasLine && fitsPath(profile.placeOf(fn));
    return Number(fitsName || fitsPlace || fitsString(functions.file[fn]) || fitsString(functions.module[fn]));
  });
}
