// What a view shows: its samples, with their frames. Each part is worked out when it is asked for, and again only
// when something that it depends on has changed.
import { withFrames, withoutHidden, withRecursionFolded } from "./frames.js";
import { OwnCode } from "./own_code.js";
import { samplesOf } from "./sample_filter.js";
import { Search } from "./search.js";
import { Selection } from "./selection.js";
import { Stacks } from "./stacks.js";
import { CallNode } from "./tree.js";

export class Scene {
  /** @type {Map<string, {inputs: unknown[], value: any}>} */ #known = new Map();

  /**
   * @param {import("./profile.js").Profile} profile
   * @param {import("./view.js").View} view
   */
  constructor(profile, view) {
    this.profile = profile;
    this.view = view;
    this.allStacks = Stacks.of(profile);
  }

  /**
   * @template Value
   * @param {string} name
   * @param {unknown[]} inputs
   * @param {() => Value} compute
   * @returns {Value}
   */
  #derive(name, inputs, compute) {
    let known = this.#known.get(name);
    if (!known || known.inputs.some((input, i) => input !== inputs[i])) {
      this.#known.set(name, (known = { inputs, value: compute() }));
    }
    return known.value;
  }

  /** The samples that the menus leave, of the whole time and with all frames. */
  get wholeTime() {
    const { event, process, thread, state } = this.view;
    return this.#derive("wholeTime", [event, process, thread, state], () => {
      return new Selection(this.allStacks, event, samplesOf(this.profile, { ...this.view, range: null }));
    });
  }

  /** Those that are in the range. */
  get withAllFrames() {
    const { wholeTime, view } = this;
    return this.#derive("withAllFrames", [wholeTime, view.range], () => {
      return view.range ? new Selection(this.allStacks, view.event, samplesOf(this.profile, view)) : wholeTime;
    });
  }

  /** For each function, whether the user has hidden it. */
  get #hidden() {
    const { profile } = this;
    const { hiddenFunctions, hiddenPaths } = this.view;
    return this.#derive("hidden", [hiddenFunctions, hiddenPaths], () => {
      return profile.names.map((_, fn) => {
        return hiddenFunctions.includes(fn) || hiddenPaths.some((path) => profile.isIn(fn, path));
      });
    });
  }

  get ownCode() {
    const hidden = this.#hidden;
    return this.#derive("ownCode", [hidden], () => new OwnCode(this.allStacks, hidden));
  }

  /** The samples of the range, with only the frames that are shown. */
  get shown() {
    const [{ frames }, hidden] = [this.view, this.#hidden];
    const chosen = this.#derive(`frames ${frames}`, [], () => withFrames(this.allStacks, frames));
    const stacks = this.#derive("stacks", [chosen, hidden], () => withoutHidden(chosen, hidden));
    const all = this.withAllFrames;
    return this.#derive("shown", [all, stacks], () => all.on(stacks));
  }

  /** The root of the upright graph. */
  get flame() {
    const selection = this.#graphed;
    return this.#derive("flame", [selection], () => new CallNode(selection, false));
  }

  get inverted() {
    const selection = this.#graphed;
    return this.#derive("inverted", [selection], () => new CallNode(selection, true));
  }

  /** Only the graphs fold: a list of callers must show that a function calls itself. */
  get #graphed() {
    const { shown } = this;
    if (!this.view.folded) return shown;
    const stacks = this.#derive("folded", [shown.stacks], () => withRecursionFolded(shown.stacks));
    return this.#derive("graphed", [shown, stacks], () => shown.on(stacks));
  }

  get search() {
    const query = this.view.search.trim();
    const { stacks } = this.shown;
    return this.#derive("search", [query, stacks], () => (query ? new Search(stacks, query) : null));
  }
}
