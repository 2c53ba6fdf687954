// Which samples a view has.
import { STATE } from "./data.js";
import { NONE } from "./profile.js";
import { EVERY_STATE } from "./view.js";

/**
 * @param {import("./profile.js").Profile} profile
 * @param {Pick<import("./view.js").View, "event" | "range" | "process" | "thread" | "state">} view
 * @returns {Int32Array} By time.
 */
export function samplesOf(profile, { event, range, process, thread, state }) {
  const { data, samples } = profile;
  /** @type {(wanted: number, value: number) => boolean} */
  const fits = (wanted, value) => wanted === NONE || wanted === value;
  const goodThread = data.threads.map((other, i) => fits(thread, i) && fits(process, other.process));
  const goodState = Object.values(STATE).map((other) => {
    if (state === NONE) return other !== STATE.idle || !leavesIdleOut(profile, event);
    return state === other || state === EVERY_STATE;
  });
  const { from, to } = range ?? { from: 0, to: Infinity };
  const found = new Int32Array(samples.event.length);
  let count = 0;
  for (let i = 0; i < found.length; i++) {
    if (samples.event[i] !== event || samples.time_us[i] < from || samples.time_us[i] > to) continue;
    if (goodThread[samples.thread[i]] && goodState[samples.state[i]]) found[count++] = i;
  }
  return found.subarray(0, count);
}

/**
 * Whether the first view of an event lacks some samples for being idle.
 * @param {import("./profile.js").Profile} profile
 * @param {number} event
 */
export function leavesIdleOut({ statesOfEvent }, event) {
  return statesOfEvent[event].has(STATE.idle) && statesOfEvent[event].size > 1;
}

/**
 * @param {import("./profile.js").Profile} profile
 * @param {Int32Array} samples
 * @param {(sample: number) => number} keyOf An index, such as that of a thread.
 * @returns {Map<number, number>}
 */
export function weightBy(profile, samples, keyOf) {
  const { weight } = profile.samples;
  /** @type {number[]} */
  const sums = [];
  for (const i of samples) {
    const key = keyOf(i);
    sums[key] = (sums[key] ?? 0) + weight[i];
  }
  return new Map([...sums.entries()].filter(([, sum]) => sum !== undefined));
}

/**
 * @param {import("./profile.js").Profile} profile
 * @param {Int32Array} samples
 */
export function weightOf(profile, samples) {
  return samples.reduce((sum, i) => sum + profile.samples.weight[i], 0);
}
