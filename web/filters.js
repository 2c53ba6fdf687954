// The menus that choose a process, a thread and a state. One with nothing to choose from is hidden.
import { byId, fill } from "./dom.js";
import { formatShare } from "./format.js";
import { NONE } from "./profile.js";

/** @param {string} id */
function menuOf(id) {
  return /** @type {HTMLSelectElement} */ (byId(id));
}

export class Filters {
  #event = 0;

  /**
   * @param {import("./profile.js").Profile} profile
   * @param {() => void} onChange
   */
  constructor(profile, onChange) {
    this.profile = profile;
    this.setEvent(0);
    byId("process").addEventListener("change", () => this.#offerThreads());
    byId("filters").addEventListener("change", onChange);
  }

  /** @returns {import("./selection.js").Filter} */
  get value() {
    /** @param {string} id */
    const valueOf = (id) => Number(menuOf(id).value || NONE);
    return { event: this.#event, process: valueOf("process"), thread: valueOf("thread"), waiting: valueOf("state") };
  }

  /**
   * Offers what the samples of that event have.
   * @param {number} event
   */
  setEvent(event) {
    this.#event = event;
    const { processes, threads } = this.profile.data;
    const { thread, waiting } = this.profile.samples;
    this.#offer("process", "All processes", (sample) => threads[thread[sample]].process, (i) => {
      const { name, pid, container } = processes[i];
      return container ? `${name} ${pid} in ${container}` : `${name} ${pid}`;
    });
    this.#offerThreads();
    this.#offer("state", "Running and waiting", (sample) => waiting[sample], (i) => (i ? "Waiting" : "Running"));
  }

  #offerThreads() {
    const { threads } = this.profile.data;
    const { thread } = this.profile.samples;
    const { process } = this.value;
    /** @param {number} sample */
    const threadOf = (sample) => ([NONE, threads[thread[sample]].process].includes(process) ? thread[sample] : NONE);
    this.#offer("thread", "All threads", threadOf, (i) => `${threads[i].name} ${threads[i].tid}`);
  }

  /**
   * Lists the values that samples have, the heaviest first. The chosen one stays, if it is among them.
   * @param {string} id
   * @param {string} allLabel
   * @param {(sample: number) => number} valueOf NONE leaves the sample out.
   * @param {(value: number) => string} labelOf
   */
  #offer(id, allLabel, valueOf, labelOf) {
    const { event, weight } = this.profile.samples;
    /** @type {Map<number, number>} */
    const weights = new Map();
    let sum = 0;
    for (let sample = 0; sample < event.length; sample++) {
      const value = event[sample] === this.#event ? valueOf(sample) : NONE;
      if (value === NONE) continue;
      weights.set(value, (weights.get(value) ?? 0) + weight[sample]);
      sum += weight[sample];
    }
    const chosen = weights.size > 1 ? Number(menuOf(id).value || NONE) : NONE;
    const options = [...weights]
      .sort(([, a], [, b]) => b - a)
      .map(([value, part]) => {
        return new Option(`${labelOf(value)} (${formatShare(part, sum)})`, String(value), false, value === chosen);
      });
    fill(menuOf(id), [new Option(allLabel, String(NONE)), ...options]);
    menuOf(id).hidden = weights.size < 2;
  }
}
