// The menus that choose a process, a thread and a state. One with nothing to choose from is hidden.
import { byId, fill } from "./dom.js";
import { formatShare } from "./format.js";
import { NONE } from "./profile.js";

/** @param {string} id */
function menuOf(id) {
  return /** @type {HTMLSelectElement} */ (byId(id));
}

export class Filters {
  /**
   * @param {import("./profile.js").Profile} profile
   * @param {() => void} onChange
   */
  constructor(profile, onChange) {
    this.profile = profile;
    const { processes, threads } = profile.data;
    const { thread, waiting } = profile.samples;
    this.#offer("process", "All processes", thread.map((i) => threads[i].process), (i) => {
      const { name, pid, container } = processes[i];
      return container ? `${name} ${pid} in ${container}` : `${name} ${pid}`;
    });
    this.#offerThreads();
    this.#offer("state", "Running and waiting", waiting, (state) => (state ? "Waiting" : "Running"));

    byId("process").addEventListener("change", () => this.#offerThreads());
    byId("filters").addEventListener("change", onChange);
  }

  /** @returns {import("./selection.js").Filter} */
  get value() {
    /** @param {string} id */
    const valueOf = (id) => Number(menuOf(id).value || NONE);
    return { process: valueOf("process"), thread: valueOf("thread"), waiting: valueOf("state") };
  }

  #offerThreads() {
    const { threads } = this.profile.data;
    const { process } = this.value;
    const sampled = this.profile.samples.thread.filter((i) => process === NONE || threads[i].process === process);
    this.#offer("thread", "All threads", sampled, (i) => `${threads[i].name} ${threads[i].tid}`);
  }

  /**
   * Lists the values that samples have, the most frequent first.
   * @param {string} id
   * @param {string} allLabel
   * @param {number[]} values One for each sample.
   * @param {(value: number) => string} labelOf
   */
  #offer(id, allLabel, values, labelOf) {
    /** @type {Map<number, number>} */
    const counts = new Map();
    for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
    const options = [...counts]
      .sort(([, a], [, b]) => b - a)
      .map(([value, count]) => new Option(`${labelOf(value)} (${formatShare(count, values.length)})`, String(value)));
    fill(menuOf(id), [new Option(allLabel, String(NONE)), ...options]);
    menuOf(id).hidden = counts.size < 2;
  }
}
