// Colours by tier: how a single profile looks in the flame graph, its legend and the table.
import { byId, fill, make } from "./dom.js";
import { formatCount, formatShare, formatTime, formatWeight, isAmount } from "./format.js";
import { NONE } from "./profile.js";
import { numberColumn, shareCell } from "./table.js";
import { KINDS, swatch } from "./theme.js";

/** @typedef {import("./flame.js").Painter} Painter */

/** @implements {Painter} */
export class TierPainter {
  /** The tier that the legend has singled out. */
  #only = NONE;

  /**
   * @param {import("./profile.js").Profile} profile
   * @param {() => void} onChange
   */
  constructor(profile, onChange) {
    this.profile = profile;
    this.onChange = onChange;
  }

  /** @param {import("./tree.js").CallNode} node */
  lookOf(node) {
    const { tiers, inlined } = node.mix;
    /** @param {number} tier */
    const kindOf = (tier) => this.profile.data.tiers[tier].kind;
    if (this.#only !== NONE) {
      const share = (tiers.find(({ tier }) => tier === this.#only)?.weight ?? 0) / node.weight;
      return { colour: share ? kindOf(this.#only) : "unknown", opacity: 0.3 + 0.7 * share };
    }
    const italic = inlined > node.weight / 2;
    // A little variety sets neighbours of one tier apart.
    const opacity = (italic ? 0.62 : 1) - 0.05 * (node.function % 4);
    const parts = tiers.length > 1 ? tiers : [];
    const stripe = parts.map(({ tier, weight }) => ({ colour: kindOf(tier), share: weight / node.weight }));
    return { colour: kindOf(tiers[0].tier), opacity, italic, stripe };
  }

  /** @param {import("./tree.js").CallNode} node */
  describe(node) {
    const { weight, summary } = node.selection;
    const { unit, quantum_ns } = summary;
    const amounts = [formatShare(node.weight, weight.sum), formatWeight(node.weight, unit)];
    if (quantum_ns && !isAmount(unit)) amounts.push(formatTime((node.weight * quantum_ns) / 1e3));
    if (node.parent && !node.inverted) amounts.push(`self ${formatShare(node.selfWeight, weight.sum)}`);
    const { tiers, inlined } = this.profile.functions.is_object[node.function] ? { tiers: [], inlined: 0 } : node.mix;
    return [
      ...titleOf(this.profile, node.function),
      make("div", "", amounts.join(" · ")),
      ...tiers.map((part) => make("div", "", ...tierLabel(this.profile, part.tier, part.weight, node.weight))),
      inlined > 0 && make("div", "dim", `inlined in ${formatShare(inlined, node.weight)}`),
    ];
  }

  /** @param {import("./selection.js").Selection} selection */
  showLegend(selection) {
    const weights = selection.byTier();
    const { tiers } = this.profile.data;
    /** @param {number} tier */
    const rank = (tier) => KINDS.indexOf(tiers[tier].kind);
    const listed = [...tiers.keys()].filter((tier) => weights[tier] || tiers[tier].kind !== "unknown");
    const buttons = listed.sort((a, b) => rank(b) - rank(a)).map((tier) => {
      const button = make("button", "", ...tierLabel(this.profile, tier, weights[tier], selection.weight.sum));
      button.title = `Samples whose innermost frame is ${tiers[tier].kind} code. Click to single it out.`;
      button.ariaPressed = String(tier === this.#only);
      button.addEventListener("click", () => {
        this.#only = tier === this.#only ? NONE : tier;
        for (const other of buttons) other.ariaPressed = String(other === button && tier === this.#only);
        this.onChange();
      });
      return button;
    });
    fill(byId("legend"), buttons);
  }

  /**
   * @param {import("./selection.js").Selection} selection
   * @returns {import("./table.js").TableColumn[]}
   */
  columns(selection) {
    const { weight } = selection;
    const { self, total } = weight.byFunction();
    const compilations = new Int32Array(self.length);
    for (const code of this.profile.data.codes) compilations[code.function] += code.process === NONE ? 0 : 1;
    const { unit } = selection.summary;
    /** @param {number} value */
    const format = (value) => (isAmount(unit) && value ? formatWeight(value, unit) : formatCount(value));
    const hottest = self.reduce((a, b) => Math.max(a, b), 0);
    return [
      { title: "Self", valueOf: (fn) => self[fn], cellOf: (fn) => shareCell(self[fn], weight.sum, hottest) },
      { title: "Total", valueOf: (fn) => total[fn], cellOf: (fn) => shareCell(total[fn], weight.sum) },
      numberColumn(`Self ${unit === "nanoseconds" ? "time" : unit}`, self, format),
      numberColumn("Compilations", compilations, (value) => (value ? formatCount(value) : "")),
      tierColumn(selection),
    ];
  }
}

/**
 * @param {import("./profile.js").Profile} profile
 * @param {number} tier
 * @param {number} weight
 * @param {number} whole
 */
function tierLabel(profile, tier, weight, whole) {
  const { kind, name } = profile.data.tiers[tier];
  return [swatch(kind), `${name} `, make("span", "dim", formatShare(weight, whole))];
}

/**
 * @param {import("./profile.js").Profile} profile
 * @param {number} fn
 */
export function titleOf(profile, fn) {
  if (fn === NONE) return [make("b", "", "all")];
  return [make("b", "", profile.names[fn]), make("div", "dim", profile.placeOf(fn))];
}

/**
 * A bar that divides a function's frames by tier. It sorts by the share that was interpreted.
 * @param {import("./selection.js").Selection} selection
 * @returns {import("./table.js").TableColumn}
 */
function tierColumn({ profile, weight }) {
  const { tiers } = profile.data;
  const weights = new Float64Array(profile.names.length * tiers.length);
  for (let step = 1; step < weight.total.length; step++) {
    weights[profile.function[step] * tiers.length + profile.tierOf(step)] += weight.total[step];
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
