// Which functions a query matches, and which stacks hold one of them.

export class Search {
  /**
   * @param {import("./profile.js").Profile} profile
   * @param {string} query Plain text, or else a regular expression. Case matters once it has a capital.
   */
  constructor(profile, query) {
    const matches = matcherOf(query);
    this.functions = Uint8Array.from(profile.names, (name) => (matches(name) ? 1 : 0));
    /** Steps that match, or have a caller that does. */
    this.steps = new Uint8Array(profile.parent.length);
    for (let step = 1; step < this.steps.length; step++) {
      this.steps[step] = this.functions[profile.function[step]] | this.steps[profile.parent[step]];
    }
  }

  /** @param {import("./selection.js").Selection} selection */
  weightIn({ profile, samples }) {
    return samples.reduce((sum, i) => sum + this.steps[profile.leafOf(i)] * profile.samples.weight[i], 0);
  }
}

/**
 * @param {string} query
 * @returns {(name: string) => boolean}
 */
function matcherOf(query) {
  const flags = query === query.toLowerCase() ? "i" : "";
  // Names are full of brackets and dots, so the text as it stands always counts.
  const literal = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), flags);
  if (query.startsWith("[")) return (name) => literal.test(name);
  try {
    const pattern = new RegExp(query, flags);
    return (name) => literal.test(name) || pattern.test(name);
  } catch {
    return (name) => literal.test(name);
  }
}
