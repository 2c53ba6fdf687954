// All that the user has chosen. Every part of the page is drawn from it, and address.js keeps it in the address.
import { ROLE } from "./data.js";
import { NONE } from "./profile.js";

export const TABS = ["flame", "inverted", "table", "findings"];
export const FRAME_CHOICES = ["application", "managed", "all"];
export const EVERY_STATE = 3;

/**
 * @typedef {{from: number, to: number}} TimeRange In microseconds.
 *
 * @typedef {object} View NONE chooses nothing, and so lets everything through.
 * @property {string} tab One of TABS.
 * @property {number} event Never NONE, since events do not add up.
 * @property {TimeRange | null} range
 * @property {number} process
 * @property {number} thread
 * @property {number} state One of STATE, or EVERY_STATE. NONE leaves out what is idle, unless all of it is.
 * @property {string} frames One of FRAME_CHOICES.
 * @property {number[]} hiddenFunctions
 * @property {string[]} hiddenPaths Of files, of libraries, and of folders, which end in a slash.
 * @property {boolean} folded Whether the graphs fold recursion.
 * @property {string} search
 * @property {number[]} zoom The functions from the root to a frame. It outlives a range that lacks the frame.
 * @property {number[]} invertedZoom
 * @property {number} function The one in the panel.
 * @property {number} line The one that is picked there, or 0.
 * @property {number} tier The one that the legend singles out.
 * @property {number} sort The column of the table.
 * @property {boolean} reversed
 *
 * @typedef {(changes: Partial<View>) => void} Change
 */

/**
 * @param {import("./profile.js").Profile} profile
 * @returns {View}
 */
export function firstViewOf(profile) {
  const managedFirst = frameChoicesOf(profile).includes("managed") && !profile.data.frames_chosen;
  return {
    tab: TABS[0],
    event: 0,
    range: null,
    process: NONE,
    thread: NONE,
    state: NONE,
    frames: managedFirst ? "managed" : "all",
    hiddenFunctions: [],
    hiddenPaths: [],
    folded: false,
    search: "",
    zoom: [],
    invertedZoom: [],
    function: NONE,
    line: 0,
    tier: NONE,
    sort: 0,
    reversed: false,
  };
}

/**
 * @param {View} view
 * @param {Partial<View>} other
 * @returns {(keyof View)[]}
 */
export function differences(view, other) {
  const keys = /** @type {(keyof View)[]} */ (Object.keys(other));
  return keys.filter((key) => JSON.stringify(view[key]) !== JSON.stringify(other[key]));
}

/**
 * A value that stays equal also stays the same object, so that what was computed from it is kept.
 * @param {View} view
 * @param {Partial<View>} changes
 * @returns {View}
 */
export function changed(view, changes) {
  return { ...view, ...Object.fromEntries(differences(view, changes).map((key) => [key, changes[key]])) };
}

/**
 * @param {TimeRange} span
 * @param {TimeRange} range
 * @returns {TimeRange | null} Their overlap, unless that is all of the span or none of it.
 */
export function rangeWithin(span, range) {
  const [from, to] = [Math.max(span.from, Math.round(range.from)), Math.min(span.to, Math.round(range.to))];
  return from < to && (from > span.from || to < span.to) ? { from, to } : null;
}

/** @param {import("./profile.js").Profile} profile */
export function tabsOf(profile) {
  return TABS.filter((tab) => tab !== "findings" || !profile.data.comparison);
}

/**
 * Those that make a difference.
 * @param {import("./profile.js").Profile} profile
 */
export function frameChoicesOf({ roles }) {
  const [application, library, native] = [ROLE.application, ROLE.library, ROLE.native].map((role) => roles.has(role));
  const offered = [application && library, (application || library) && native, true];
  return FRAME_CHOICES.filter((_, i) => offered[i]);
}
