// What differs between the page of one profile (tiers.js) and that of two (comparison.js).
import { make } from "./dom.js";
import { NONE } from "./profile.js";

/**
 * @typedef {import("./selection.js").Selection} Selection
 * @typedef {import("./tree.js").CallNode} CallNode
 *
 * @typedef {object} Painter
 * @property {(node: CallNode) => import("./flame.js").Look} lookOf
 * @property {(node: CallNode) => import("./dom.js").Content[]} describe
 * @property {() => void} showLegend
 * @property {(selection: Selection) => import("./table.js").TableColumn[]} columns
 * @property {(selection: Selection) => import("./selection.js").Tally[]} talliesOf What the next two take values of.
 * @property {(selection: Selection, values: number[]) => string} formatValues
 * @property {(selection: Selection, values: number[], full: number) => HTMLElement[]} cellsOf Bars are parts of `full`.
 */

/**
 * @param {import("./profile.js").Profile} profile
 * @param {number} fn
 */
export function titleOf(profile, fn) {
  if (fn === NONE) return [make("b", "", "all")];
  return [make("b", "", profile.names[fn]), make("div", "dim", profile.placeOf(fn))];
}
