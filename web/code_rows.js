// What the panes of source and of instructions share.
import { make } from "./dom.js";

/**
 * @param {HTMLElement[]} shares
 * @param {number} heat By which the hottest row is found.
 * @param {string} place
 * @param {import("./dom.js").Content[]} contents
 */
export function codeRow(shares, heat, place, ...contents) {
  const row = make("tr", "", ...shares, make("td", "place", place), make("td", "", ...contents));
  row.dataset.heat = String(heat);
  return row;
}

/**
 * @param {string} className
 * @param {import("./dom.js").Content[]} contents
 */
export function noteRow(className, ...contents) {
  return make("tr", className, make("td"), make("td"), make("td"), make("td", "", ...contents));
}

/**
 * Says why a pane lacks something.
 * @param {string} text
 */
export function excuseRow(text) {
  const cell = make("td", "", text);
  cell.colSpan = 4;
  return make("tr", "why", cell);
}

/**
 * @param {HTMLElement} body
 * @param {string} selector
 * @returns {HTMLElement | undefined} The first of equals.
 */
export function hottestRow(body, selector = "tr") {
  const rows = /** @type {HTMLElement[]} */ ([...body.querySelectorAll(`${selector}[data-heat]`)]);
  return rows.reduce((best, row) => (Number(row.dataset.heat) > Number(best.dataset.heat) ? row : best), rows[0]);
}

/**
 * Marks the rows that belong to a line.
 * @param {HTMLElement} body
 * @param {number} line 0 marks none.
 */
export function markLine(body, line) {
  for (const row of body.querySelectorAll("tr")) {
    row.classList.toggle("picked", line !== 0 && row.matches(`[data-lines~="${line}"]`));
  }
}

/**
 * Scrolls a row to the middle of its pane, unless it is in view.
 * @param {HTMLElement | undefined} row
 */
export function revealRow(row) {
  const pane = row?.closest(".pane");
  if (!row || !pane) return;
  const top = row.offsetTop - pane.scrollTop;
  const headHeight = pane.querySelector("thead")?.offsetHeight ?? 0;
  if (top >= headHeight && top + row.offsetHeight <= pane.clientHeight) return;
  pane.scrollTop = row.offsetTop - pane.clientHeight / 2;
}
