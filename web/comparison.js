// Two profiles in one graph. A frame is as wide as both together, and its colour says how it changed.
import { byId, fill, make } from "./dom.js";
import { formatDuration, formatShare, formatWeight } from "./format.js";
import { titleOf } from "./painter.js";
import { Tally } from "./selection.js";
import { numberColumn } from "./table.js";
import { swatch } from "./theme.js";

const LEAST_RATIO = 1.1;

/**
 * @typedef {{points: number, significant: boolean}} Change
 * @typedef {import("./painter.js").Painter} Painter
 * @typedef {import("./selection.js").Selection} Selection
 */

/** @implements {Painter} */
export class Comparison {
  /** @type {WeakMap<Selection, Tally[]>} */ #sides = new WeakMap();
  #weights;

  /**
   * Turns the weights of the profile's samples into widths.
   * @param {import("./profile.js").Profile} profile
   * @param {import("./data.js").ComparisonSettings} settings
   */
  constructor(profile, settings) {
    const { weight } = profile.samples;
    this.profile = profile;
    this.settings = settings;
    this.#weights = weight.slice();
    settings.side_of_sample.forEach((side, i) => (weight[i] *= settings.scales[side]));
  }

  /** @param {Selection} selection */
  talliesOf(selection) {
    const sideOf = this.settings.side_of_sample;
    let sides = this.#sides.get(selection);
    sides ??= [0, 1].map((side) => new Tally(selection, (i) => (sideOf[i] === side ? this.#weights[i] : 0)));
    this.#sides.set(selection, sides);
    return sides;
  }

  /**
   * The test of diff_judge in src/profile/diff.c, for nodes that exist only here.
   * @param {number[]} values Before and after.
   * @returns {Change}
   */
  judge(values) {
    const { absolute, scales, critical_z } = this.settings;
    const sums = this.profile.data.summaries.map(({ total }) => total);
    const growth = absolute ? (sums[1] * scales[1]) / (sums[0] * scales[0]) : 1;
    const [a, b] = [values[0] / sums[0], (values[1] / sums[1]) * growth];
    const [before, after] = this.profile.data.summaries;
    const [m, n] = [before.samples, after.samples / growth];

    const pooled = (a * m + b * n) / (m + n);
    const variance = pooled * (absolute ? 1 : 1 - pooled) * (1 / m + 1 / n);
    const sizes = absolute ? [a, b] : [a * (1 - b), b * (1 - a)];
    const beyondRounding = Math.abs(b - a) - (1 / m + 1 / n) / 2;
    const large = Math.max(...sizes) >= LEAST_RATIO * Math.min(...sizes);
    return { points: 100 * (b - a), significant: large && beyondRounding > critical_z * Math.sqrt(variance) };
  }

  /** @param {import("./tree.js").CallNode} node */
  lookOf(node) {
    const values = this.talliesOf(node.selection).map((side) => node.amountIn(side));
    const change = this.judge(values);
    const look = { colour: colourOf(change), bold: this.profile.isApplication(node.function) };
    if (!change.significant) return { ...look, opacity: 0.55 };
    const [before, after] = values.map((value, side) => value * this.settings.scales[side]);
    const strength = Math.abs(after - before) / Math.max(before, after);
    return { ...look, opacity: Math.min(1, 0.4 + strength) };
  }

  /** @param {import("./tree.js").CallNode} node */
  describe(node) {
    const values = this.talliesOf(node.selection).map((side) => node.amountIn(side));
    const change = this.judge(values);
    const { absolute } = this.settings;
    const sides = this.profile.data.summaries.map(({ title, total, unit }, side) => {
      const figures = [formatShare(values[side], total), formatWeight(values[side], unit)];
      const text = absolute ? `${this.#format(values[side], side)} · ${figures[0]}` : figures.join(" · ");
      return make("div", "", `${text} `, make("span", "dim", title));
    });
    const measure = absolute ? `(${formatPoints(change)}% of all before)` : "points";
    const verdict = `${this.#formatChange(values)} ${measure}${change.significant ? "" : ", within noise"}`;
    return [...titleOf(this.profile, node.function), ...sides, make("div", "", swatch(colourOf(change)), verdict)];
  }

  /** @param {number} amount A weight times its side's scale. */
  #formatAmount(amount) {
    const [{ quantum_ns, unit }] = this.profile.data.summaries;
    return quantum_ns ? formatDuration(amount) : formatWeight(amount, unit);
  }

  /**
   * What is compared: an amount, or else a share.
   * @param {number} value
   * @param {number} side
   */
  #format(value, side) {
    const { absolute, scales } = this.settings;
    if (absolute) return value ? this.#formatAmount(value * scales[side]) : "0";
    return formatShare(value, this.profile.data.summaries[side].total);
  }

  /** @param {number[]} values */
  #formatChange(values) {
    const { absolute, scales } = this.settings;
    if (!absolute) return formatPoints(this.judge(values));
    const change = values[1] * scales[1] - values[0] * scales[0];
    return change ? `${change < 0 ? "-" : "+"}${this.#formatAmount(Math.abs(change))}` : "0";
  }

  showLegend() {
    const labels = Object.entries({ worse: "grew", better: "shrank", unknown: "within noise" });
    fill(byId("legend"), labels.map(([colour, label]) => make("span", "", swatch(colour), label)));
  }

  /**
   * @param {Selection} _
   * @param {number[]} values
   */
  formatValues(_, values) {
    return values.map((value, side) => this.#format(value, side)).join(" → ");
  }

  /**
   * @param {Selection} selection
   * @param {number[]} values
   */
  cellsOf(selection, values) {
    return [this.#changeCell(values), make("td", "number", this.formatValues(selection, values))];
  }

  /**
   * @param {Selection} selection
   * @returns {import("./table.js").TableColumn[]}
   */
  columns(selection) {
    const sides = this.talliesOf(selection).map((side) => side.byFunction());
    return /** @type {const} */ (["self", "total"]).flatMap((part) => [
      this.#changeColumn(`Change in ${part}`, (fn) => sides.map((side) => side[part][fn])),
      ...["Before", "After"].map((title, i) => {
        return numberColumn(title, sides[i][part], (value) => this.#format(value, i));
      }),
    ]);
  }

  /**
   * @param {string} title
   * @param {(fn: number) => number[]} valuesOf
   * @returns {import("./table.js").TableColumn}
   */
  #changeColumn(title, valuesOf) {
    return {
      title,
      valueOf: (fn) => {
        const { points, significant } = this.judge(valuesOf(fn));
        // Every significant change is above 0, and all noise below.
        return significant ? Math.abs(points) : -1 / (1 + Math.abs(points));
      },
      cellOf: (fn) => this.#changeCell(valuesOf(fn)),
    };
  }

  /** @param {number[]} values */
  #changeCell(values) {
    const change = this.judge(values);
    if (!change.significant) return make("td", "number dim", `noise ${this.#formatChange(values)}`);
    return make("td", "number", swatch(colourOf(change)), this.#formatChange(values));
  }
}

/** @param {Change} change */
function colourOf({ points, significant }) {
  return !significant ? "unknown" : points > 0 ? "worse" : "better";
}

/** @param {Change} change */
function formatPoints({ points }) {
  const size = Math.abs(points).toFixed(2);
  return `${points < 0 && Number(size) ? "-" : "+"}${size}`;
}
