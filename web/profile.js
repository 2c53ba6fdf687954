// The tables of the page's data, decoded. stacks.js makes a tree of them.
import { decodeTable, ROLE } from "./data.js";

export const NONE = -1;

export class Profile {
  /** @type {Record<number, Record<number, string>>} */ #sources = {};

  /** @param {import("./data.js").Data} data */
  constructor(data) {
    this.data = data;
    this.functions = decodeTable(data.functions);
    this.frames = decodeTable(data.frames);
    this.locations = decodeTable(data.locations);
    this.stacks = decodeTable(data.stacks);
    this.samples = decodeTable(data.samples);
    this.names = this.functions.label.map((label) => data.strings[label]);
    /** @type {Set<number>[]} */
    this.statesOfEvent = data.summaries.map(() => new Set());
    this.samples.event.forEach((event, i) => this.statesOfEvent[event]?.add(this.samples.state[i]));
    /** The roles that some recorded function has. */
    this.roles = new Set(this.functions.role);
    /** By activity, the frames that stand for a stack of which the choice of frames leaves nothing. */
    this.standInFrames = data.activities.map(({ stand_in }) => this.#addMark(`[${stand_in}]`));
    /** Likewise where the user has hidden them all. */
    this.hiddenFrame = this.#addMark("[hidden]");

    this.frameLocation = new Int32Array(this.frames.function.length);
    this.locations.first_frame.forEach((first, location) => {
      this.frameLocation.fill(location, first, first + this.locations.frame_count[location]);
    });
    for (const [file, line, text] of data.sources) (this.#sources[file] ??= {})[line] = text;

    const { from_us, to_us } = data.summaries[0];
    /** @type {import("./view.js").TimeRange} */
    this.span = { from: from_us, to: Math.max(from_us + 1, to_us, this.samples.time_us.at(-1) ?? 0) };
  }

  /**
   * @param {string} name Of a function that no recorded stack has.
   * @returns {number} Its frame.
   */
  #addMark(name) {
    const { strings, tiers } = this.data;
    const [label, nothing] = [strings.push(name) - 1, strings.push("") - 1];
    const texts = { name: label, label, signature: nothing, file: nothing, module: nothing, short_path: nothing };
    const fn = addRow(this.functions, { ...texts, line: 0, role: ROLE.native });
    this.names.push(name);
    const frame = addRow(this.frames, { function: fn, line: 0 });
    const tier = tiers.push({ kind: "unknown", name: "frames not shown" }) - 1;
    addRow(this.locations, { first_frame: frame, frame_count: 1, tier, code: NONE, offset: 0 });
    return frame;
  }

  /**
   * @param {number} file Its string.
   * @returns {Record<number, string>} The lines that the page has of it, by number.
   */
  sourceOf(file) {
    return this.#sources[file] ?? {};
  }

  /**
   * The library of a native function, and the source file of any other; or "".
   * @param {number} fn
   */
  pathOf(fn) {
    return this.data.strings[this.functions.module[fn]] || this.data.strings[this.functions.file[fn]];
  }

  /**
   * @param {number} fn
   * @param {string} path A folder's ends in a slash.
   */
  isIn(fn, path) {
    return path.endsWith("/") ? this.pathOf(fn).startsWith(path) : path !== "" && this.pathOf(fn) === path;
  }

  /** @param {number} fn */
  isApplication(fn) {
    return this.functions.role[fn] === ROLE.application;
  }

  /**
   * "App.run App.java:12". The label of a namesake or of an anonymous function may have some of that place already.
   * @param {number} fn
   * @param {number} line
   */
  nameAt(fn, line) {
    const { strings } = this.data;
    const name = this.names[fn];
    const file = strings[this.functions.file[fn]] && strings[this.functions.short_path[fn]];
    if (file && !name.includes(` ${file}`)) return `${name} ${file}${line ? `:${line}` : ""}`;
    if (!line || name.endsWith(`${file}:${line}`)) return name;
    return file && name.endsWith(file) ? `${name}:${line}` : `${name} line ${line}`;
  }

  /**
   * Like placeOf, with only as much of the path as tells it from the others.
   * @param {number} fn
   */
  shortPlaceOf(fn) {
    const line = this.data.strings[this.functions.file[fn]] && this.functions.line[fn];
    return this.data.strings[this.functions.short_path[fn]] + (line ? `:${line}` : "");
  }

  /**
   * Where a function is defined: "file:line", else its module, else "".
   * @param {number} fn
   */
  placeOf(fn) {
    const file = this.data.strings[this.functions.file[fn]];
    const line = this.functions.line[fn];
    if (!file) return this.data.strings[this.functions.module[fn]];
    return line ? `${file}:${line}` : file;
  }
}

/**
 * @template {string} Name
 * @param {Record<Name, number[]>} table
 * @param {Record<Name, number>} row
 * @returns {number} Its index.
 */
function addRow(table, row) {
  const names = /** @type {Name[]} */ (Object.keys(row));
  for (const name of names) table[name].push(row[name]);
  return table[names[0]].length - 1;
}
