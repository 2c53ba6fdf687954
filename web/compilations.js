// When code was compiled, and which tier it took over from.
import { NONE } from "./profile.js";
import { KINDS } from "./theme.js";

/** @typedef {import("./data.js").Code & {before: number}} Compilation With the tier that it took over from. */

/**
 * @param {import("./profile.js").Profile} profile
 * @returns {Compilation[]} Generated code by time.
 */
export function compilationsOf(profile) {
  const { codes, tiers } = profile.data;
  /** @type {Map<number, number>} A function that was ever seen interpreted began that way. */
  const firstTier = new Map();
  profile.locations.tier.forEach((tier, location) => {
    const fn = profile.frames.function[profile.locations.first_frame[location]];
    if (tiers[tier].kind === "interpreted") firstTier.set(fn, tier);
  });

  /** @type {Map<string, number>} */
  const lastTier = new Map();
  const compiledKinds = KINDS.slice(KINDS.indexOf("generated"));
  return codes
    .filter((code) => code.process !== NONE && compiledKinds.includes(tiers[code.tier].kind))
    .sort((a, b) => a.time_us - b.time_us)
    .map((code) => {
      const key = `${code.process} ${code.function}`;
      const before = lastTier.get(key) ?? firstTier.get(code.function) ?? NONE;
      lastTier.set(key, code.tier);
      return { ...code, before: before === code.tier ? NONE : before };
    });
}
