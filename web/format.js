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

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** @param {string} name */
export function withoutPackage(name) {
  return name.replace(/^([a-z\d_]+(\.|::)|\(anonymous namespace\)::)+(?=[A-Z].*[.:])/, "");
}
