// The footer's list of tiers, with their shares of the selected samples.
import { byId, make, makeButton, refill } from "./dom.js";
import { formatShare } from "./format.js";
import { NONE } from "./profile.js";
import { weightBy, weightOf } from "./sample_filter.js";
import { KINDS, swatch } from "./theme.js";

/**
 * @param {import("./scene.js").Scene} scene
 * @param {import("./view.js").Change} change
 */
export function showTierLegend({ profile, view, withAllFrames, shown }, change) {
  const { tiers } = profile.data;
  const { samples } = withAllFrames;
  const sum = weightOf(profile, samples);
  const { tierOfSample } = withAllFrames.stacks;
  const weights = weightBy(profile, samples, (i) => tierOfSample[i]);
  const listed = new Set([...weights.keys(), view.tier]);
  // A tier that was only ever a caller has a colour in the graph too.
  if (tiers.some(({ kind }, tier) => kind !== "unknown" && !listed.has(tier))) {
    const { total } = shown.weight;
    for (let step = 1; step < total.length; step++) {
      const tier = total[step] ? shown.stacks.tierOf(step) : NONE;
      if (tier !== NONE && tiers[tier].kind !== "unknown") listed.add(tier);
    }
  }
  /** @param {number} tier */
  const rank = (tier) => KINDS.indexOf(tiers[tier].kind);
  const fastestFirst = [...tiers.keys()].filter((tier) => listed.has(tier)).sort((a, b) => rank(b) - rank(a));
  const buttons = fastestFirst.map((tier) => {
    const toggle = () => change({ tier: tier === view.tier ? NONE : tier });
    const button = makeButton("", toggle, ...shareLabel(tiers[tier], weights.get(tier) ?? 0, sum));
    button.name = String(tier);
    button.title = `Samples whose innermost frame is ${tiers[tier].kind} code. Click to single it out.`;
    button.ariaPressed = String(tier === view.tier);
    return button;
  });
  const waiting = shown.waiting && make("span", "", ...waitingLabel(shown.waiting.sum, sum));
  if (waiting) waiting.title = "Samples of threads that were not running. That part of a frame is hatched.";
  refill(byId("legend"), [...buttons, waiting ?? false]);
}

/**
 * @param {{kind: string, name: string}} tier
 * @param {number} weight
 * @param {number} whole
 */
export function shareLabel({ kind, name }, weight, whole) {
  return [swatch(kind), `${name} `, make("span", "dim", formatShare(weight, whole))];
}

/**
 * @param {number} weight
 * @param {number} whole
 */
export function waitingLabel(weight, whole) {
  return shareLabel({ kind: "waiting", name: "waiting" }, weight, whole);
}
