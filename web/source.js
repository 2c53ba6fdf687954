// The panel's source lines. As in annotate, a line's self is a share of the function's self, and its total of the
// function's total.
import { shareCell } from "./cells.js";
import { codeRow, excuseRow, hottestRow, markLine, noteRow, revealRow } from "./code_rows.js";
import { byId, fill, make, onKeys } from "./dom.js";

const CONTEXT_LINES = 3;

export class SourcePane {
  #body = byId("source");

  /**
   * @param {import("./markers.js").Markers} markers
   * @param {(line: number) => void} onPick
   */
  constructor(markers, onPick) {
    this.markers = markers;
    this.onPick = onPick;
    onKeys(byId("source-pane"), {
      ArrowUp: () => this.#step(-1),
      ArrowDown: () => this.#step(1),
      Enter: () => this.#step(0),
    });
  }

  /**
   * Picks the line next to the picked one, or at first the hottest.
   * @param {number} direction
   */
  #step(direction) {
    const rows = /** @type {HTMLElement[]} */ ([...this.#body.querySelectorAll("[data-lines]")]);
    const at = rows.findIndex((row) => row.classList.contains("picked"));
    const line = Number((at < 0 ? hottestRow(this.#body, "[data-lines]") : rows[at + direction])?.dataset.lines);
    if (!line) return;
    markLine(this.#body, line); // The next key may come before the page is drawn.
    this.onPick(line);
  }

  /**
   * @param {import("./selection.js").Selection} selection
   * @param {number} fn
   * @param {number} wanted A line to list even if it has no samples, or 0.
   */
  show(selection, fn, wanted) {
    const { profile, stacks, weight } = selection;
    const steps = stacks.stepsOf(fn);
    const whole = weight.addUp(steps, () => 0).get(0) ?? { self: 0, total: 0 };
    const amounts = weight.addUp(steps, (step) => stacks.lineOf(step));
    const text = profile.sourceOf(profile.functions.file[fn]);
    const marked = this.markers.byLine(fn);
    const lines = new Set([...amounts.keys(), ...marked.keys(), ...(wanted ? [wanted] : [])]);
    for (const sampled of [...lines]) {
      const line = sampled || profile.functions.line[fn];
      for (let near = line - CONTEXT_LINES; line && near <= line + CONTEXT_LINES; near++) {
        if (near in text) lines.add(near);
      }
    }
    const sorted = [...lines].sort((a, b) => a - b);
    const indent = Math.min(...sorted.map((line) => text[line]?.search(/\S/) ?? -1).filter((at) => at >= 0));

    const callees = calleesByLine(selection, steps);
    /** @param {number} line */
    const standIn = (line) => (line ? (callees.has(line) ? `→ ${callees.get(line)}` : "") : "no line information");

    const rows = sorted.flatMap((line, i) => {
      const { self, total } = amounts.get(line) ?? { self: 0, total: 0 };
      const shown = text[line]?.slice(indent) ?? make("span", "dim", standIn(line));
      const shares = [shareCell(self, whole.self), shareCell(total, whole.total)];
      const row = codeRow(shares, total, line ? String(line) : "", shown);
      row.addEventListener("click", () => this.onPick(line));
      if (line) row.dataset.lines = String(line);
      const follows = i > 0 && line > sorted[i - 1] + 1 && sorted[i - 1] in text;
      const notes = (marked.get(line) ?? []).map((contents) => noteRow("marker", ...contents));
      return [...(follows ? [noteRow("gap", "⋯")] : []), row, ...notes];
    });
    if (sorted.some(Boolean) && !sorted.some((line) => line in text)) {
      const unfound = "The source file was not found; name its folder with export --source.";
      rows.unshift(excuseRow(profile.data.no_code ? "No source: this page was made with --no-code." : unfound));
    }
    fill(this.#body, rows);
    byId("source-pane").scrollTo(0, 0);
    revealRow(hottestRow(this.#body));
  }

  /** @param {number} line */
  lists(line) {
    return this.#body.querySelector(`[data-lines="${line}"]`) !== null;
  }

  /** @param {number} line */
  mark(line) {
    markLine(this.#body, line);
    revealRow(hottestRow(this.#body, ".picked"));
  }
}

/**
 * @param {import("./selection.js").Selection} selection
 * @param {number[]} steps
 * @returns {Map<number, string>} For each line, what it spent most time calling. An interrupt is no call.
 */
function calleesByLine({ profile, stacks, weight: { total } }, steps) {
  /** @type {Record<number, Record<number, number>>} */
  const weights = {};
  for (const step of steps) {
    for (let child = step + 1; child < stacks.end[step]; child = stacks.end[child]) {
      if (!total[child] || stacks.isInKernel(child)) continue;
      const callees = (weights[stacks.lineOf(step)] ??= {});
      callees[stacks.function[child]] = (callees[stacks.function[child]] ?? 0) + total[child];
    }
  }
  /** @param {Record<number, number>} callees */
  const heaviest = (callees) => Number(Object.entries(callees).reduce((a, b) => (b[1] > a[1] ? b : a))[0]);
  return new Map(Object.entries(weights).map(([line, callees]) => [Number(line), profile.names[heaviest(callees)]]));
}
