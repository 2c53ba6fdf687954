// Colours by tier: how a single profile looks in the flame graph, its legend and the tables.
import { shareCell } from "./cells.js";
import { ROLE } from "./data.js";
import { make } from "./dom.js";
import { formatCount, formatShare, formatTime, formatWeight, isAmount } from "./format.js";
import { shareLabel, showTierLegend, waitingLabel } from "./legend.js";
import { titleOf } from "./painter.js";
import { NONE } from "./profile.js";
import { numberColumn } from "./table.js";
import { swatch } from "./theme.js";

const LIBRARY_STRENGTH = 0.5;

/**
 * @typedef {import("./painter.js").Painter} Painter
 * @typedef {import("./selection.js").Selection} Selection
 */

/** @implements {Painter} */
export class TierPainter {
  /**
   * @param {import("./scene.js").Scene} scene
   * @param {import("./view.js").Change} change
   */
  constructor(scene, change) {
    this.scene = scene;
    this.profile = scene.profile;
    this.change = change;
  }

  /** @param {import("./tree.js").CallNode} node */
  lookOf(node) {
    const { tiers, inlined } = node.mix;
    /** @param {number} tier */
    const kindOf = (tier) => this.profile.data.tiers[tier].kind;
    const only = this.scene.view.tier;
    const waiting = waitingIn(node) / node.weight;
    if (only !== NONE) {
      const share = (tiers.find(({ tier }) => tier === only)?.weight ?? 0) / node.weight;
      return { colour: share ? kindOf(only) : "unknown", opacity: 0.3 + 0.7 * share, waiting };
    }
    const italic = inlined > node.weight / 2;
    const bold = this.profile.isApplication(node.function);
    const strength = bold || !this.profile.roles.has(ROLE.application) ? 1 : LIBRARY_STRENGTH;
    // A little variety sets neighbours of one tier apart.
    const opacity = strength * ((italic ? 0.8 : 1) - 0.04 * (node.function % 4));
    const parts = tiers.length > 1 ? tiers : [];
    const stripe = parts.map(({ tier, weight }) => ({ colour: kindOf(tier), share: weight / node.weight }));
    return { colour: kindOf(tiers[0].tier), opacity, italic, bold, stripe, waiting };
  }

  /** @param {import("./tree.js").CallNode} node */
  describe(node) {
    const { weight, summary } = node.selection;
    const { unit, quantum_ns } = summary;
    const amounts = [formatShare(node.weight, weight.sum), formatWeight(node.weight, unit)];
    if (quantum_ns && !isAmount(unit)) amounts.push(formatTime((node.weight * quantum_ns) / 1e3));
    if (node.parent && !node.inverted) amounts.push(`self ${formatShare(node.selfWeight, weight.sum)}`);
    const isObject = this.profile.functions.role[node.function] === ROLE.object;
    const { tiers, inlined } = isObject ? { tiers: [], inlined: 0 } : node.mix;
    const allTiers = this.profile.data.tiers;
    return [
      ...titleOf(this.profile, node.function),
      make("div", "", amounts.join(" · ")),
      ...tiers.map((part) => make("div", "", ...shareLabel(allTiers[part.tier], part.weight, node.weight))),
      waitingIn(node) > 0 && make("div", "", ...waitingLabel(waitingIn(node), node.weight)),
      inlined > 0 && make("div", "dim", `inlined in ${formatShare(inlined, node.weight)}`),
    ];
  }

  showLegend() {
    showTierLegend(this.scene, this.change);
  }

  /** @param {Selection} selection */
  talliesOf(selection) {
    return [selection.weight];
  }

  /**
   * @param {Selection} selection
   * @param {number[]} values
   */
  formatValues({ weight }, [value]) {
    return formatShare(value, weight.sum);
  }

  /**
   * @param {Selection} selection
   * @param {number[]} values
   * @param {number} full
   */
  cellsOf({ weight }, [value], full) {
    return [shareCell(value, weight.sum, full)];
  }

  /**
   * @param {Selection} selection
   * @returns {import("./table.js").TableColumn[]}
   */
  columns(selection) {
    const { weight } = selection;
    const { self, total } = weight.byFunction();
    const { unit } = selection.summary;
    /** @param {number} value */
    const format = (value) => (isAmount(unit) && value ? formatWeight(value, unit) : formatCount(value));
    const hottest = self.reduce((a, b) => Math.max(a, b), 0);
    return [
      { title: "Self", valueOf: (fn) => self[fn], cellOf: (fn) => shareCell(self[fn], weight.sum, hottest) },
      { title: "Total", valueOf: (fn) => total[fn], cellOf: (fn) => shareCell(total[fn], weight.sum) },
      numberColumn(`Self ${unit === "nanoseconds" ? "time" : unit}`, self, format),
      numberColumn("Compilations", countCompilations(selection), (value) => (value ? formatCount(value) : "")),
      tierColumn(selection),
    ];
  }
}

/** @param {import("./tree.js").CallNode} node */
function waitingIn(node) {
  return node.selection.waiting ? node.amountIn(node.selection.waiting) : 0;
}

/**
 * For each function, how many of its compilations the selected samples were in or under.
 * @param {Selection} selection
 */
function countCompilations({ profile, stacks, weight }) {
  const { codes } = profile.data;
  const sampled = new Uint8Array(codes.length);
  for (let step = 1; step < stacks.count; step++) {
    const code = profile.locations.code[stacks.locationOf(step)];
    if (weight.total[step] && code !== NONE) sampled[code] = 1;
  }
  const counts = new Int32Array(profile.names.length);
  codes.forEach((code, i) => (counts[code.function] += code.process === NONE ? 0 : sampled[i]));
  return counts;
}

/**
 * A bar that divides a function's frames by tier, with waiting apart. It sorts by the share that was interpreted.
 * @param {Selection} selection
 * @returns {import("./table.js").TableColumn}
 */
function tierColumn({ profile, stacks, weight, waiting }) {
  const tiers = [...profile.data.tiers, { kind: "waiting", name: "waiting" }];
  const weights = new Float64Array(profile.names.length * tiers.length);
  for (let step = 1; step < stacks.count; step++) {
    const [first, waited] = [stacks.function[step] * tiers.length, waiting?.total[step] ?? 0];
    weights[first + stacks.tierOf(step)] += weight.total[step] - waited;
    weights[first + tiers.length - 1] += waited;
  }
  /** @param {number} fn */
  const partsOf = (fn) => {
    const own = weights.subarray(fn * tiers.length, (fn + 1) * tiers.length);
    const sum = own.reduce((a, b) => a + b);
    return tiers.map((tier, i) => ({ ...tier, share: own[i] / sum })).filter(({ share }) => share > 0);
  };
  return {
    title: "Tiers",
    valueOf: (fn) => partsOf(fn).reduce((sum, { kind, share }) => sum + (kind === "interpreted" ? share : 0), 0),
    cellOf: (fn) => {
      const bar = make("div", "tiers");
      for (const { kind, share } of partsOf(fn)) bar.appendChild(swatch(kind)).style.width = `${100 * share}%`;
      bar.title = partsOf(fn).map(({ name, share }) => `${name} ${formatShare(share, 1)}`).join(", ");
      return make("td", "", bar);
    },
  };
}
