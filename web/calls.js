// The panel's lists of a function's callers and callees.
import { nameOf } from "./cells.js";
import { byId, fill, make, makeButton, walkButtonsByKeys } from "./dom.js";
import { formatCount } from "./format.js";

const MAX_CALL_ROWS = 100;

export class Calls {
  /**
   * @param {import("./painter.js").Painter} painter
   * @param {(fn: number) => void} onPick
   */
  constructor(painter, onPick) {
    this.painter = painter;
    this.onPick = onPick;
    walkButtonsByKeys(byId("calls"));
  }

  /**
   * Each total is of the samples that have that direct call on their stack, however often.
   * @param {import("./selection.js").Selection} selection
   * @param {number} fn
   * @param {number[]} unseen For each of the painter's tallies, what it spent in callees that are not shown.
   */
  show(selection, fn, unseen) {
    const { stacks } = selection;
    const steps = stacks.stepsOf(fn);
    const callees = [];
    for (const step of steps) {
      for (let child = step + 1; child < stacks.end[step]; child = stacks.end[child]) callees.push(child);
    }
    if (byId("calls").contains(document.activeElement)) byId("calls").focus();
    const full = selection.weight.byFunction().total[fn];
    const called = steps.filter((step) => stacks.parent[step]);
    this.#list("callers", selection, full, called, (step) => stacks.function[stacks.parent[step]]);
    this.#list("callees", selection, full, callees.sort((a, b) => a - b), (step) => stacks.function[step]);
    if (!unseen.some(Boolean)) return;
    const cells = this.painter.cellsOf(selection, unseen, full);
    byId("callees").querySelector(".none")?.remove();
    byId("callees").prepend(make("tr", "", ...cells, make("td", "rest dim", "in frames not shown")));
  }

  /**
   * @param {string} id
   * @param {import("./selection.js").Selection} selection
   * @param {number} full
   * @param {number[]} steps
   * @param {(step: number) => number} functionOf
   */
  #list(id, selection, full, steps, functionOf) {
    const sums = this.painter.talliesOf(selection).map((tally) => tally.addUp(steps, functionOf));
    const heaviestFirst = [...selection.weight.addUp(steps, functionOf)].sort(([, a], [, b]) => b.total - a.total);
    const rows = heaviestFirst.slice(0, MAX_CALL_ROWS).map(([fn]) => {
      const link = makeButton("link", () => this.onPick(fn), nameOf(selection.profile, fn));
      link.tabIndex = -1;
      const values = sums.map((sum) => sum.get(fn)?.total ?? 0);
      return make("tr", "", ...this.painter.cellsOf(selection, values, full), make("td", "rest", link));
    });
    const left = heaviestFirst.length - rows.length;
    if (left || rows.length === 0) {
      const note = make("td", "dim", left ? `and ${formatCount(left)} more` : "none");
      note.colSpan = 4;
      rows.push(make("tr", left ? "" : "none", note));
    }
    fill(byId(id), rows);
    byId(id).closest(".list")?.scrollTo(0, 0);
  }
}
