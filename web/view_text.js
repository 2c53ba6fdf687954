// A view as text, such as "tab=table&thread=101". Nothing goes by its index, which would pick something else in the
// page of another recording. What this page lacks, or cannot read, is left as in the first view.
import { differences, firstViewOf, frameChoicesOf, rangeWithin, tabsOf } from "./view.js";

/**
 * @template Value
 * @typedef {{write: (value: Value) => string, read: (text: string) => Value | undefined}} Field
 */

/**
 * @typedef {import("./view.js").View} View
 * @typedef {{[Key in keyof View]: [name: string, field: Field<View[Key]>]}} Fields
 */

/** @type {Field<boolean>} */
const FLAG_FIELD = { write: () => "1", read: (text) => text === "1" };
/** @type {Field<number>} */
const COUNT_FIELD = { write: String, read: (text) => (/^\d{1,9}$/.test(text) ? Number(text) : undefined) };
/** @type {Field<string>} */
const TEXT_FIELD = { write: String, read: String };

export class ViewText {
  /** @type {Fields} */ #fields;
  #first;

  /** @param {import("./profile.js").Profile} profile */
  constructor(profile) {
    const { summaries, comparison, processes, threads, tiers } = profile.data;
    const functions = indexField(profile.names.map((name, fn) => shortHash(`${name} ${profile.placeOf(fn)}`)));
    const path = listField(functions, ".");
    this.#first = firstViewOf(profile);
    this.#fields = {
      tab: ["tab", choiceField(tabsOf(profile))],
      event: ["event", indexField(comparison ? [] : summaries.map(({ event }) => event))],
      range: ["range", comparison ? { write: String, read: () => null } : rangeField(profile.span)],
      process: ["process", indexField(processes.map(({ pid }) => String(pid)))],
      thread: ["thread", indexField(threads.map(({ tid }) => String(tid)))],
      state: ["state", indexField(["running", "waiting", "idle", "all"])],
      frames: ["frames", choiceField(frameChoicesOf(profile))],
      hiddenFunctions: ["hide", path],
      hiddenPaths: ["hide-path", listField(pathField(profile), "\n")],
      folded: ["fold", FLAG_FIELD],
      search: ["search", TEXT_FIELD],
      function: ["function", functions],
      line: ["line", COUNT_FIELD],
      tier: ["tier", indexField(tiers.map(({ name }) => name))],
      sort: ["sort", COUNT_FIELD],
      reversed: ["reverse", FLAG_FIELD],
      zoom: ["zoom", path],
      invertedZoom: ["inverted-zoom", path],
    };
  }

  /** @returns {[key: keyof View, [name: string, field: Field<any>]][]} */
  get #entries() {
    return /** @type {any} */ (Object.entries(this.#fields));
  }

  /** @param {View} view */
  write(view) {
    const chosen = differences(this.#first, view);
    const entries = this.#entries.filter(([key]) => chosen.includes(key));
    return String(new URLSearchParams(entries.map(([key, [name, field]]) => [name, field.write(view[key])])));
  }

  /**
   * @param {string} text
   * @returns {View}
   */
  read(text) {
    const parts = new URLSearchParams(text);
    const values = this.#entries.map(([key, [name, field]]) => {
      const part = parts.get(name);
      return [key, (part === null ? null : field.read(part)) ?? this.#first[key]];
    });
    return Object.fromEntries(values);
  }
}

/**
 * @param {string[]} choices
 * @returns {Field<string>}
 */
function choiceField(choices) {
  return { write: String, read: (text) => choices.find((choice) => choice === text) };
}

/**
 * @param {string[]} names By index. Those that come again are numbered.
 * @returns {Field<number>}
 */
function indexField(names) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  const keys = names.map((name) => {
    const count = (counts.get(name) ?? 0) + 1;
    counts.set(name, count);
    return count > 1 ? `${name}_${count}` : name;
  });
  const indexes = new Map(keys.map((key, index) => [key, index]));
  return { write: (index) => keys[index], read: (text) => indexes.get(text) };
}

/**
 * @template Value
 * @param {Field<Value>} field
 * @param {string} separator
 * @returns {Field<Value[]>}
 */
function listField(field, separator) {
  return {
    write: (values) => values.map(field.write).join(separator),
    read: (text) => text.split(separator).map(field.read).filter((value) => value !== undefined),
  };
}

/**
 * @param {import("./profile.js").Profile} profile
 * @returns {Field<string>}
 */
function pathField(profile) {
  return { write: String, read: (path) => (profile.names.some((_, fn) => profile.isIn(fn, path)) ? path : undefined) };
}

/**
 * In seconds.
 * @param {import("./view.js").TimeRange} span
 * @returns {Field<import("./view.js").TimeRange | null>}
 */
function rangeField(span) {
  return {
    write: (range) => (range ? `${range.from / 1e6}-${range.to / 1e6}` : ""),
    read: (text) => {
      const [from, to] = text.split("-").map((seconds) => parseFloat(seconds) * 1e6);
      return rangeWithin(span, { from, to });
    },
  };
}

/**
 * FNV-1a. A zoom names every function on its way, and whole names would make a link many kilobytes long.
 * @param {string} text
 */
function shortHash(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return (hash >>> 1).toString(36);
}
