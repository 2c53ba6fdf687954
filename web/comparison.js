// Two profiles in one graph. A frame is as wide as both together, and its colour says how it changed.
import { byId, fill, make } from "./dom.js";
import { formatShare, formatWeight } from "./format.js";
import { Tally } from "./selection.js";
import { numberColumn } from "./table.js";
import { swatch } from "./theme.js";
import { titleOf } from "./tiers.js";

const LEAST_RATIO = 1.1;

/**
 * @typedef {{points: number, significant: boolean}} Change
 * @typedef {import("./flame.js").Painter} Painter
 */

/** @implements {Painter} */
export class Comparison {
  /**
   * Turns the weights of the profile's samples into widths.
   * @param {import("./profile.js").Profile} profile
   * @param {import("./data.js").ComparisonSettings} settings
   */
  constructor(profile, settings) {
    const { weight } = profile.samples;
    const sideOf = settings.side_of_sample;
    const all = Int32Array.from(weight.keys());
    this.profile = profile;
    this.settings = settings;
    this.sides = [0, 1].map((side) => new Tally(profile, all, (i) => (sideOf[i] === side ? weight[i] : 0)));
    for (const i of all) weight[i] *= settings.scales[sideOf[i]];
  }

  /**
   * The test of diff_judge in src/profile/diff.c, for nodes that exist only here.
   * @param {number[]} values Before and after.
   * @returns {Change}
   */
  judge(values) {
    const { absolute, scales, critical_z } = this.settings;
    const sums = this.sides.map(({ sum }) => sum);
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
    const values = this.sides.map((side) => node.amountIn(side));
    const change = this.judge(values);
    if (!change.significant) return { colour: colourOf(change), opacity: 0.55 };
    const [before, after] = values.map((value, side) => value * this.settings.scales[side]);
    const strength = Math.abs(after - before) / Math.max(before, after);
    return { colour: colourOf(change), opacity: Math.min(1, 0.4 + strength) };
  }

  /** @param {import("./tree.js").CallNode} node */
  describe(node) {
    const values = this.sides.map((side) => node.amountIn(side));
    const change = this.judge(values);
    const sides = this.profile.data.summaries.map(({ title, unit }, side) => {
      const share = formatShare(values[side], this.sides[side].sum);
      return make("div", "", `${share} · ${formatWeight(values[side], unit)} `, make("span", "dim", title));
    });
    const verdict = `${formatPoints(change)} points${change.significant ? "" : ", within noise"}`;
    return [...titleOf(this.profile, node.function), ...sides, make("div", "", swatch(colourOf(change)), verdict)];
  }

  showLegend() {
    const labels = Object.entries({ worse: "grew", better: "shrank", unknown: "within noise" });
    fill(byId("legend"), labels.map(([colour, label]) => make("span", "", swatch(colour), label)));
  }

  /** @returns {import("./table.js").TableColumn[]} */
  columns() {
    const sides = this.sides.map((side) => side.byFunction());
    /** @param {"self" | "total"} part */
    const columnsOf = (part) => [
      this.#changeColumn(`Change in ${part}`, (fn) => sides.map((side) => side[part][fn])),
      ...["Before", "After"].map((title, i) => {
        return numberColumn(title, sides[i][part], (value) => formatShare(value, this.sides[i].sum));
      }),
    ];
    return [...columnsOf("self"), ...columnsOf("total")];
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
      cellOf: (fn) => {
        const change = this.judge(valuesOf(fn));
        if (!change.significant) return make("td", "number dim", `noise ${formatPoints(change)}`);
        return make("td", "number", swatch(colourOf(change)), formatPoints(change));
      },
    };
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
