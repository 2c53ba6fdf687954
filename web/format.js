// Numbers and names as people read them.

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} count */
export function formatCount(count) {
  return grouped.format(count);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function countOf(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  return `${percent.toFixed(percent && percent < 1 ? 2 : 1)}%`;
}

/** @param {number} us */
export function formatTime(us) {
  if (us >= 1e6) return `${(us / 1e6).toFixed(us < 1e8 ? 2 : 0)} s`;
  return `${(us / 1e3).toFixed(us && us < 1e4 ? 1 : 0)} ms`;
}

/**
 * Three digits and a unit, as amount_of in src/profile/measure.c gives them.
 * @param {number} amount
 * @param {string[]} units Each a thousand times the one before.
 */
function withUnit(amount, units) {
  let unit = 0;
  for (; unit + 1 < units.length && amount >= 999.5; unit++) amount /= 1000;
  return `${amount.toFixed(unit === 0 || amount >= 99.95 ? 0 : amount >= 9.995 ? 1 : 2)} ${units[unit]}`;
}

/** @param {number} ns */
export function formatDuration(ns) {
  return withUnit(ns, ["ns", "µs", "ms", "s"]);
}

/** @param {string} unit */
export function isAmount(unit) {
  return unit === "bytes" || unit === "nanoseconds";
}

/**
 * "1.20 GB", "340 ms" or "650 samples".
 * @param {number} weight
 * @param {string} unit
 */
export function formatWeight(weight, unit) {
  if (!isAmount(unit)) return `${formatCount(weight)} ${unit}`;
  return unit === "bytes" ? withUnit(weight, ["B", "kB", "MB", "GB", "TB"]) : formatDuration(weight);
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** @param {string} name */
export function withoutPackage(name) {
  return name.replace(/^([a-z\d_]+(\.|::)|\(anonymous namespace\)::)+(?=[A-Z].*[.:])/, "");
}

/**
 * @param {string} name
 * @returns {[packages: string, owner: string, separator: string, member: string]} Together they are the name.
 */
export function splitName(name) {
  const text = withoutPackage(name);
  const [, owner = "", separator = "", member = text] = /^([A-Z][\w$]*)(\.|::)([\w$<>~]+(?: .*)?)$/.exec(text) ?? [];
  return [name.slice(0, name.length - text.length), owner, separator, member];
}

/**
 * A time where the event is time, and else what formatWeight gives.
 * @param {number} weight
 * @param {import("./data.js").Summary} summary
 */
export function formatAmount(weight, { unit, quantum_ns }) {
  return quantum_ns ? formatDuration(weight * quantum_ns) : formatWeight(weight, unit);
}
