// Stacks with fewer frames.
import { ROLE } from "./data.js";
import { StackBuilder, Stacks } from "./stacks.js";

const MAX_ROUND = 64;

/**
 * What `--frames` does: see src/profile/frame_filter.h.
 * @param {Stacks} stacks
 * @param {string} choice
 */
export function withFrames(stacks, choice) {
  if (choice === "all") return stacks;
  const { functions, samples, standInFrames } = stacks.profile;
  const leftOut = choice === "managed" ? [ROLE.native] : [ROLE.native, ROLE.library];
  const stays = functions.role.map((role) => !leftOut.includes(role));
  return keeping(stacks, stays, (sample) => standInFrames[samples.activity[sample]]);
}

/**
 * @param {Stacks} stacks
 * @param {boolean[]} hidden By function.
 */
export function withoutHidden(stacks, hidden) {
  return hidden.includes(true) ? keeping(stacks, hidden.map((is) => !is), () => stacks.profile.hiddenFrame) : stacks;
}

/**
 * The time of a frame that is left out goes to the nearest caller that stays. [inlined] goes with its caller.
 * @param {Stacks} stacks
 * @param {boolean[]} stays By function.
 * @param {(sample: number) => number} standInOf The frame for a stack that has only marks left.
 */
function keeping(stacks, stays, standInOf) {
  const { role } = stacks.profile.functions;
  const builder = new StackBuilder(stacks.count + 2 * stacks.leaves.length);
  const copies = new Int32Array(stacks.count);
  const hasFunction = new Uint8Array(stacks.count);
  for (let step = 1; step < stacks.count; step++) {
    const [fn, caller] = [stacks.function[step], stacks.parent[step]];
    const kept = stays[fn] && (role[fn] !== ROLE.inlined || stays[stacks.function[caller]]);
    copies[step] = kept ? builder.add(copies[caller], stacks.frame[step]) : copies[caller];
    hasFunction[step] = hasFunction[caller] | Number(kept && role[fn] !== ROLE.gap && role[fn] !== ROLE.object);
  }

  /** @type {Map<string, number>} */
  const added = new Map();
  /** @type {(parent: number, frame: number) => number} */
  const addOnce = (parent, frame) => {
    const step = added.get(`${parent} ${frame}`) ?? builder.add(parent, frame);
    added.set(`${parent} ${frame}`, step);
    return step;
  };
  const leaves = stacks.leaves.map((leaf, sample) => {
    if (hasFunction[leaf]) return copies[leaf];
    const hasObject = role[stacks.function[leaf]] === ROLE.object && stays[stacks.function[leaf]];
    const standIn = addOnce(copies[hasObject ? stacks.parent[leaf] : leaf], standInOf(sample));
    return hasObject ? addOnce(standIn, stacks.frame[leaf]) : standIn;
  });
  return new Stacks(stacks.profile, builder, leaves);
}

/**
 * Of calls that repeat in a row, as in a a a or a b a b, keeps one round, as src/profile/recursion.c does.
 * @param {Stacks} stacks
 */
export function withRecursionFolded(stacks) {
  const { profile, outermost } = stacks;
  const builder = new StackBuilder(stacks.count);
  const path = new Int32Array(2 * MAX_ROUND); // From the step towards the root.
  /** @param {number} length */
  const repeats = (length) => {
    let i = 0;
    while (i < length && stacks.function[path[i]] === stacks.function[path[i + length]]) i++;
    return i === length;
  };

  // The copy of each step has its number. One that ends a second round moves up to the end of the first.
  for (let step = 1; step < stacks.count; step++) {
    builder.add(stacks.parent[step], stacks.frame[step]);
    if (outermost[step]) continue;
    for (let at = step, count = 0; at && count < path.length; at = builder.parent[at]) {
      path[count++] = at;
      if (count % 2 || !repeats(count / 2)) continue;
      builder.parent[step] = builder.parent[path[count / 2]];
      break;
    }
  }
  return new Stacks(profile, builder, stacks.leaves);
}
