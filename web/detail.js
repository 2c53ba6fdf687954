// The panel for one function: its source lines, and the instructions of each compilation that it was part of.
import { byId, fill, make } from "./dom.js";
import { baseName, countOf, formatShare, formatTime, withoutPackage } from "./format.js";
import { NONE } from "./profile.js";
import { shareCell } from "./table.js";

const CONTEXT_LINES = 3;

/**
 * @typedef {{self: number, total: number}} Amounts
 * @typedef {Map<number, Amounts>} AmountsByKey
 */

export class Detail {
  /** @type {import("./selection.js").Selection | null} */ #selection = null;
  /** @type {{line: Uint8Array, frame: Uint8Array} | undefined} */ #outermost;
  #function = NONE;
  #line = 0;
  #chooser = /** @type {HTMLSelectElement} */ (byId("compilation"));

  /**
   * @param {import("./profile.js").Profile} profile
   * @param {import("./markers.js").Markers} markers
   */
  constructor(profile, markers) {
    const { codes, listings, sources } = profile.data;
    this.profile = profile;
    this.markers = markers;
    this.codes = new Map(codes.map((code) => [code.id, code]));
    this.listings = new Map(listings.map((listing) => [listing.code, listing]));
    /** @type {Record<number, Record<number, string>>} By the file's string and the line. */
    this.sources = {};
    for (const [file, line, text] of sources) (this.sources[file] ??= {})[line] = text;
    this.#chooser.addEventListener("change", () => this.#showInstructions());
  }

  /**
   * @param {import("./selection.js").Selection} selection
   * @param {number} fn NONE closes the panel.
   * @param {number} line The one to go to, or 0 for the hottest.
   */
  show(selection, fn, line) {
    if (selection === this.#selection && fn === this.#function && line === this.#line) return;
    const chosen = fn === this.#function ? this.#chooser.value : "";
    this.#selection = selection;
    this.#function = fn;
    this.#line = line;
    byId("detail").hidden = fn === NONE;
    if (fn === NONE) return;

    const { profile } = this;
    const { self, total } = this.#sum(profile.outermostOfFunction, () => 0).get(0) ?? { self: 0, total: 0 };
    const { sum } = selection.weight;
    byId("detail-name").textContent = withoutPackage(profile.names[fn]);
    byId("detail-name").title = profile.names[fn];
    byId("detail-place").textContent = baseName(profile.placeOf(fn));
    byId("detail-place").title = profile.placeOf(fn);
    byId("detail-amounts").textContent = `self ${formatShare(self, sum)} · total ${formatShare(total, sum)}`;
    this.#showSource(total);
    this.#listCompilations(chosen);
    this.#showInstructions();
    if (!line) return;
    this.#markLine(line);
    byId("source").querySelector(".picked")?.scrollIntoView({ block: "center" });
  }

  get #weight() {
    return /** @type {import("./selection.js").Selection} */ (this.#selection).weight;
  }

  /** Made on first use, as each takes a walk of the whole tree. */
  get #marks() {
    const { frames } = this.profile;
    if (!this.#outermost) {
      const firstOfLine = new Map();
      const lineKeys = frames.function.map((fn, frame) => {
        const key = `${fn} ${frames.line[frame]}`;
        return firstOfLine.get(key) ?? firstOfLine.set(key, frame).get(key);
      });
      this.#outermost = { line: this.profile.outermost(lineKeys), frame: this.profile.outermost([...lineKeys.keys()]) };
    }
    return this.#outermost;
  }

  /**
   * Adds up the steps of the function by some key.
   * @param {Uint8Array} outermost
   * @param {(step: number) => number} keyOf
   */
  #sum(outermost, keyOf) {
    const { own: self, total } = this.#weight;
    const functions = this.profile.function;
    /** @type {AmountsByKey} */
    const amounts = new Map();
    for (let step = functions.indexOf(this.#function); step >= 0; step = functions.indexOf(this.#function, step + 1)) {
      if (total[step]) addAmounts(amounts, keyOf(step), self[step], outermost[step] * total[step]);
    }
    return amounts;
  }

  /** @returns {Map<number, string>} For each line, what it spent most time calling. An interrupt is no call. */
  #calleesByLine() {
    const { profile } = this;
    const { total } = this.#weight;
    /** @type {Record<number, Record<number, number>>} */
    const weights = {};
    for (let step = 1; step < total.length; step++) {
      const caller = profile.parent[step];
      if (!total[step] || profile.function[caller] !== this.#function) continue;
      if (profile.data.tiers[profile.tierOf(step)].kind === "kernel") continue;
      const callees = (weights[profile.frames.line[profile.frame[caller]]] ??= {});
      callees[profile.function[step]] = (callees[profile.function[step]] ?? 0) + total[step];
    }
    /** @param {Record<number, number>} callees */
    const heaviest = (callees) => Number(Object.entries(callees).reduce((a, b) => (b[1] > a[1] ? b : a))[0]);
    return new Map(Object.entries(weights).map(([line, callees]) => [Number(line), profile.names[heaviest(callees)]]));
  }

  /** @param {number} whole */
  #showSource(whole) {
    const { frames, frame, functions } = this.profile;
    const amounts = this.#sum(this.#marks.line, (step) => frames.line[frame[step]]);
    const text = this.sources[functions.file[this.#function]] ?? {};
    const marked = this.markers.byLine(this.#function);
    const lines = new Set([...amounts.keys(), ...marked.keys(), ...(this.#line ? [this.#line] : [])]);
    for (const sampled of [...lines]) {
      const line = sampled || functions.line[this.#function];
      for (let near = line - CONTEXT_LINES; line && near <= line + CONTEXT_LINES; near++) {
        if (near in text) lines.add(near);
      }
    }
    const sorted = [...lines].sort((a, b) => a - b);
    const indent = Math.min(...sorted.map((line) => text[line]?.search(/\S/) ?? -1).filter((at) => at >= 0));

    const callees = this.#calleesByLine();
    /** @param {number} line */
    const standIn = (line) => (line ? (callees.has(line) ? `→ ${callees.get(line)}` : "") : "no line information");

    const rows = sorted.flatMap((line, i) => {
      const shown = text[line]?.slice(indent) ?? make("span", "dim", standIn(line));
      const row = listingRow(amounts.get(line), whole, line ? String(line) : "", shown);
      row.addEventListener("click", () => this.#markLine(line));
      row.dataset.lines = String(line);
      const follows = i > 0 && line > sorted[i - 1] + 1 && sorted[i - 1] in text;
      const notes = (marked.get(line) ?? []).map((contents) => noteRow("marker", ...contents));
      return [...(follows ? [noteRow("gap", "⋯")] : []), row, ...notes];
    });
    const unfound = sorted.some(Boolean) && !sorted.some((line) => line in text);
    if (unfound) rows.push(noteRow("why", "The source file was not found; name its folder with export --source."));
    showRows(byId("source"), rows);
  }

  /**
   * Marks a source line, and the instructions that came from it.
   * @param {number} line
   */
  #markLine(line) {
    for (const row of byId("detail").querySelectorAll("tr")) {
      row.classList.toggle("picked", row.dataset.lines?.split(" ").includes(String(line)) ?? false);
    }
    byId("instructions").querySelector(".picked")?.scrollIntoView({ block: "center" });
  }

  /** @param {string} chosen The value of the option to keep, if it is still there. */
  #listCompilations(chosen) {
    const { profile } = this;
    const amounts = this.#sum(this.#marks.frame, (step) => profile.codeIdOf(step));
    const whole = [...amounts.values()].reduce((sum, { total }) => sum + total, 0);
    const hottestFirst = [...amounts].filter(([id]) => id !== NONE).sort(([, a], [, b]) => b.total - a.total);
    const options = hottestFirst.map(([id, { total }]) => {
      const code = this.#codeOf(id);
      const parts = [formatShare(total, whole), profile.data.tiers[code.tier].name, countOf(code.size, "byte")];
      if (code.process !== NONE) parts.push(`${code.dated ? "compiled" : "seen"} at ${formatTime(code.time_us)}`);
      if (code.function !== this.#function) parts.push(`inlined in ${profile.names[code.function]}`);
      return new Option(parts.join(" · "), String(id), false, String(id) === chosen);
    });
    fill(this.#chooser, options);
    this.#chooser.hidden = options.length === 0;
  }

  /** @param {number} id */
  #codeOf(id) {
    return /** @type {import("./data.js").Code} */ (this.codes.get(id));
  }

  #showInstructions() {
    const chosen = this.#chooser.value;
    const listing = chosen ? this.listings.get(Number(chosen)) : undefined;
    let problem = chosen ? "left out of this page; jitsight annotate has them" : "no compiled code of it was sampled";
    if (listing?.problem !== undefined) problem = this.profile.data.strings[listing.problem];
    const excuse = noteRow("why", `No instructions: ${problem}.`);
    showRows(byId("instructions"), listing?.instructions.length ? this.#listingRows(listing) : [excuse]);
  }

  /**
   * @param {number} code
   * @returns {AmountsByKey} By offset.
   */
  #amountsIn(code) {
    const { profile } = this;
    const { own: self, total } = this.#weight;
    const outermost = this.#marks.frame;
    /** @type {AmountsByKey} */
    const amounts = new Map();
    for (let step = 1; step < total.length; step++) {
      if (!total[step] || profile.codeIdOf(step) !== code) continue;
      const counted = outermost[step] && !profile.isInlined(step) ? total[step] : 0;
      addAmounts(amounts, profile.locations.offset[profile.locationOf(step)], self[step], counted);
    }
    return amounts;
  }

  /** @param {import("./data.js").Listing} listing */
  #listingRows({ code: id, instructions, sites, coarse }) {
    const { functions } = this.profile;
    const code = this.#codeOf(id);
    const byOffset = this.#amountsIn(id);
    const whole = [...byOffset.values()].reduce((sum, { total }) => sum + total, 0);
    const rows = coarse ? [noteRow("gap", "Lines are exact only at calls, checks and safepoints in this code.")] : [];
    let end = 0;
    let lastSite = NONE;
    for (const [offset, size, site, label, text, comment] of instructions) {
      const chain = [];
      for (let at = site; at !== NONE; at = sites[at][3]) chain.push(sites[at]);
      if (offset > end) rows.push(noteRow("gap", `⋯ ${countOf(offset - end, "cold byte")}`));
      if (label) rows.push(noteRow("label", `L${label}:`));
      if (site !== lastSite && site !== NONE) rows.push(this.#siteRow(chain));

      const amounts = { self: 0, total: 0 };
      for (end = offset; end < offset + size; end++) {
        amounts.self += byOffset.get(end)?.self ?? 0;
        amounts.total += byOffset.get(end)?.total ?? 0;
      }
      const row = listingRow(amounts, whole, offset.toString(16), text, comment);
      const own = chain.filter(
        ([name, , , , signature]) =>
          name === functions.name[this.#function] && signature === functions.signature[this.#function],
      );
      row.dataset.lines = own.map(([, , line]) => line).join(" ");
      if (own.length === 0 && code.function !== this.#function) row.classList.add("foreign");
      rows.push(row);
      lastSite = site;
    }
    const rest = code.size - end;
    return rest > 0 ? [...rows, noteRow("gap", `⋯ ${countOf(rest, "cold byte")}`)] : rows;
  }

  /** @param {import("./data.js").Site[]} chain Innermost first. */
  #siteRow(chain) {
    const { strings } = this.profile.data;
    const [, file, line] = chain[0];
    const places = chain.map(([name, , at]) => withoutPackage(strings[name]) + (at ? `:${at}` : ""));
    return noteRow("site", make("b", "", this.sources[file]?.[line]?.trim() ?? ""), places.join(" ← "));
  }
}

/**
 * @param {AmountsByKey} amounts
 * @param {number} key
 * @param {number} self
 * @param {number} total
 */
function addAmounts(amounts, key, self, total) {
  const old = amounts.get(key) ?? { self: 0, total: 0 };
  amounts.set(key, { self: old.self + self, total: old.total + total });
}

/**
 * @param {Amounts | undefined} amounts
 * @param {number} whole
 * @param {string} place
 * @param {import("./dom.js").Content} text
 * @param {string} comment
 */
function listingRow({ self, total } = { self: 0, total: 0 }, whole, place, text, comment = "") {
  const content = make("td", "", text, comment !== "" && make("span", "dim", `  ; ${comment}`));
  const row = make("tr", "", shareCell(self, whole), shareCell(total, whole), make("td", "place", place), content);
  row.dataset.weight = String(total);
  return row;
}

/**
 * @param {string} className
 * @param {import("./dom.js").Content[]} contents
 */
function noteRow(className, ...contents) {
  return make("tr", className, make("td"), make("td"), make("td"), make("td", "", ...contents));
}

/**
 * Fills a table, and scrolls to the hottest row that is the function's own.
 * @param {HTMLElement} body
 * @param {HTMLElement[]} rows
 */
function showRows(body, rows) {
  /** @param {HTMLElement} row */
  const weightOf = (row) => (row.classList.contains("foreign") ? 0 : Number(row.dataset.weight ?? 0));
  fill(body, rows);
  const hottest = rows.reduce((best, row) => (weightOf(row) > weightOf(best) ? row : best), rows[0]);
  const pane = body.closest(".pane");
  pane?.scrollTo(0, (hottest?.offsetTop ?? 0) - pane.clientHeight / 2);
}
