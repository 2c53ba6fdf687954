// The menus that choose a process, a thread and a state. One with nothing to choose from is hidden.
import { byId, fill } from "./dom.js";
import { formatShare } from "./format.js";
import { NONE } from "./profile.js";
import { leavesIdleOut, samplesOf, weightBy, weightOf } from "./sample_filter.js";
import { EVERY_STATE } from "./view.js";

const STATE_LABELS = ["Running", "Waiting", "Idle or stuck"];

/**
 * @typedef {object} Menu
 * @property {"process" | "thread" | "state"} id
 * @property {string} allLabel
 * @property {(sample: number) => number} valueOf
 * @property {(value: number) => string} labelOf
 */

export class Filters {
  /** @type {Menu[]} */ #menus;
  /** @type {Map<string, Set<number>>} */ #values = new Map();

  /**
   * @param {import("./profile.js").Profile} profile
   * @param {import("./view.js").Change} change
   */
  constructor(profile, change) {
    const { processes, threads } = profile.data;
    const { thread, state } = profile.samples;
    this.profile = profile;
    this.#menus = [
      {
        id: "process",
        allLabel: "All processes",
        valueOf: (sample) => threads[thread[sample]].process,
        labelOf: (i) => {
          const { name, pid, container } = processes[i];
          return container ? `${name} ${pid} in ${container}` : `${name} ${pid}`;
        },
      },
      {
        id: "thread",
        allLabel: "All threads",
        valueOf: (sample) => thread[sample],
        labelOf: (i) => `${threads[i].name} ${threads[i].tid}`,
      },
      {
        id: "state",
        allLabel: "Running and waiting",
        valueOf: (sample) => state[sample],
        labelOf: (i) => STATE_LABELS[i],
      },
    ];
    /** @param {string} id */
    const chosen = (id) => Number(/** @type {HTMLSelectElement} */ (byId(id)).value);
    byId("process").addEventListener("change", () => {
      const [process, thread] = [chosen("process"), chosen("thread")];
      change({ process, thread: process === NONE || threads[thread]?.process === process ? thread : NONE });
    });
    for (const id of ["thread", "state"]) byId(id).addEventListener("change", () => change({ [id]: chosen(id) }));
  }

  /** @param {import("./view.js").View} view */
  show(view) {
    for (const menu of this.#menus) this.#offer(menu, view);
  }

  /**
   * Lists what the event's samples have, the heaviest first. Shares are of what the range and the other menus leave.
   * @param {Menu} menu
   * @param {import("./view.js").View} view
   */
  #offer({ id, allLabel, valueOf, labelOf }, view) {
    const { profile } = this;
    const process = id === "thread" ? view.process : NONE;
    const values = new Set(this.#valuesOf(id, valueOf, view.event, process));
    // Where idle samples are left out at first, all the states are one more choice.
    const hasEvery = id === "state" && leavesIdleOut(profile, view.event);
    const chosen = id === "state" && view.state === EVERY_STATE && !hasEvery ? NONE : view[id];
    const element = /** @type {HTMLSelectElement} */ (byId(id));
    element.hidden = values.size < 2 && chosen === NONE;
    if (chosen !== NONE && !(hasEvery && chosen === EVERY_STATE)) values.add(chosen);

    const samples = samplesOf(profile, { ...view, [id]: id === "state" ? EVERY_STATE : NONE });
    const [weights, sum] = [weightBy(profile, samples, valueOf), weightOf(profile, samples)];
    const options = [...values]
      .map((value) => ({ value, weight: weights.get(value) ?? 0 }))
      .sort((a, b) => b.weight - a.weight)
      .map(({ value, weight }) => new Option(`${labelOf(value)} (${formatShare(weight, sum)})`, String(value)));
    if (hasEvery) options.push(new Option("All, idle too", String(EVERY_STATE)));
    fill(element, [new Option(hasEvery ? "Not idle" : allLabel, String(NONE)), ...options]);
    element.value = String(chosen);
  }

  /**
   * @param {string} id
   * @param {Menu["valueOf"]} valueOf
   * @param {number} event
   * @param {number} process
   */
  #valuesOf(id, valueOf, event, process) {
    const key = `${id} ${event} ${process}`;
    const all = { event, range: null, process, thread: NONE, state: EVERY_STATE };
    if (!this.#values.has(key)) this.#values.set(key, new Set(samplesOf(this.profile, all).map(valueOf)));
    return this.#values.get(key);
  }
}
