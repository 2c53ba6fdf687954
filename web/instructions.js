// The panel's instructions, of one compilation that the function was part of. As in annotate, self is a share of the
// samples that stopped in the function's part of this code, and calls of all the samples that were in it or below it.
import { shareCell } from "./cells.js";
import { codeRow, excuseRow, hottestRow, markLine, noteRow, revealRow } from "./code_rows.js";
import { byId, fill, make } from "./dom.js";
import { countOf, formatShare, formatTime, withoutPackage } from "./format.js";
import { NONE } from "./profile.js";

/** @typedef {import("./selection.js").Selection} Selection */

export class InstructionPane {
  /** @type {Selection | null} */ #selection = null;
  #function = NONE;
  #line = 0;
  #body = byId("instructions");
  #chooser = /** @type {HTMLSelectElement} */ (byId("compilation"));

  /** @param {import("./profile.js").Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.codes = new Map(profile.data.codes.map((code) => [code.id, code]));
    this.listings = new Map(profile.data.listings.map((listing) => [listing.code, listing]));
    this.#chooser.addEventListener("change", () => {
      this.#list(/** @type {Selection} */ (this.#selection));
      this.mark(this.#line);
    });
  }

  /**
   * @param {Selection} selection
   * @param {number} fn
   */
  show(selection, fn) {
    const chosen = fn === this.#function ? this.#chooser.value : "";
    this.#selection = selection;
    this.#function = fn;
    this.#offerCompilations(selection, chosen);
    this.#list(selection);
  }

  /**
   * Marks the instructions that came from a line, and shows the hottest of them.
   * @param {number} line
   */
  mark(line) {
    this.#line = line;
    markLine(this.#body, line);
    revealRow(hottestRow(this.#body, ".picked"));
  }

  /**
   * @param {Selection} selection
   * @param {string} chosen The value of the option to keep, if it is still there.
   */
  #offerCompilations({ stacks, weight }, chosen) {
    const { profile } = this;
    const amounts = weight.addUp(stacks.stepsOf(this.#function), (step) => stacks.codeIdOf(step));
    const whole = weight.byFunction().total[this.#function];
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

  /** @param {Selection} selection */
  #list(selection) {
    const { strings, no_code } = this.profile.data;
    const chosen = this.#chooser.value;
    const listing = chosen ? this.listings.get(Number(chosen)) : undefined;
    let problem = chosen ? "left out of this page; jitsight annotate has them" : "no compiled code of it was sampled";
    if (chosen && no_code) problem = "this page was made with --no-code";
    if (listing?.problem !== undefined) problem = strings[listing.problem];
    const rows = listing?.instructions.length ? this.#rowsOf(selection, listing) : [];
    byId("detail").classList.toggle("without-instructions", rows.length === 0);
    fill(this.#body, rows.length ? rows : [excuseRow(`No instructions: ${problem}.`)]);
    byId("instruction-pane").scrollTo(0, 0);
    revealRow(hottestRow(this.#body));
  }

  /**
   * @param {Selection} selection
   * @param {number} code
   * @returns The function's samples in that code by offset, and what they are shares of.
   */
  #amountsIn({ stacks, weight }, code) {
    const steps = stacks.stepsOf(this.#function).filter((step) => stacks.codeIdOf(step) === code);
    /** @param {number} step */
    const offsetOf = (step) => this.profile.locations.offset[stacks.locationOf(step)];
    const byOffset = weight.addUp(steps, offsetOf);
    for (const amounts of byOffset.values()) amounts.self = 0;
    let [own, last] = [0, 0];
    for (const step of steps) {
      // What was inlined here follows its caller, and the samples are at the innermost.
      let innermost = step;
      while (innermost + 1 < stacks.end[step] && stacks.isInlined(innermost + 1)) innermost++;
      const amounts = byOffset.get(offsetOf(step));
      if (!amounts || innermost === last) continue;
      last = innermost;
      amounts.self += weight.own[innermost];
      own += weight.own[innermost];
    }
    return { byOffset, own, total: weight.addUp(steps, () => 0).get(0)?.total ?? 0 };
  }

  /**
   * @param {Selection} selection
   * @param {import("./data.js").Listing} listing
   */
  #rowsOf(selection, { code: id, instructions, sites, coarse }) {
    const code = this.#codeOf(id);
    const { byOffset, own, total: whole } = this.#amountsIn(selection, id);
    const rows = coarse ? [noteRow("gap", "Lines are exact only at calls, checks and safepoints in this code.")] : [];
    let end = 0;
    let lastSite = NONE;
    for (const [offset, size, site, label, text, comment] of instructions) {
      const chain = [];
      for (let at = site; at !== NONE; at = sites[at][3]) chain.push(sites[at]);
      if (offset > end) rows.push(noteRow("gap", `⋯ ${countOf(offset - end, "cold byte")}`));
      if (label) rows.push(noteRow("label", `L${label}:`));
      if (site !== lastSite && site !== NONE) rows.push(this.#siteRow(chain));

      let [self, total] = [0, 0];
      for (end = offset; end < offset + size; end++) {
        self += byOffset.get(end)?.self ?? 0;
        total += byOffset.get(end)?.total ?? 0;
      }
      const shares = [shareCell(self, own), shareCell(total - self, whole)];
      const remark = comment !== undefined && make("span", "dim", `  ; ${comment}`);
      const row = codeRow(shares, total, offset.toString(16), text, remark);
      const ours = chain.filter((link) => this.#isOurs(link));
      row.dataset.lines = ours.map(([, , line]) => line).join(" ");
      if (ours.length === 0 && code.function !== this.#function) row.classList.add("foreign");
      rows.push(row);
      lastSite = site;
    }
    const rest = code.size - end;
    return rest > 0 ? [...rows, noteRow("gap", `⋯ ${countOf(rest, "cold byte")}`)] : rows;
  }

  /** @param {import("./data.js").Site} site */
  #isOurs([name, file, , , signature, line]) {
    const { functions } = this.profile;
    const fn = this.#function;
    const isNamesake = name === functions.name[fn] && signature === functions.signature[fn];
    return isNamesake && file === functions.file[fn] && line === functions.line[fn];
  }

  /** @param {import("./data.js").Site[]} chain Innermost first. */
  #siteRow(chain) {
    const { strings } = this.profile.data;
    const [, file, line] = chain[0];
    const places = chain.map(([, , at, , , , label]) => {
      const name = withoutPackage(strings[label]);
      return at ? `${name}${/:\d+$/.test(name) ? " line " : ":"}${at}` : name;
    });
    return noteRow("site", make("b", "", this.profile.sourceOf(file)[line]?.trim() ?? ""), places.join(" ← "));
  }
}
