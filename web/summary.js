// The top of the page: what was recorded, and whether it can be trusted.
import { byId, fill, make } from "./dom.js";
import { countOf, formatCount, formatShare, formatTime } from "./format.js";

const LEAST_NOTABLE_PERCENT = 0.1;
const MAX_NOTABLE_FLAWS = 2;

/** @typedef {import("./data.js").Summary} Summary */

/**
 * Says what the page compares, and what was left out of it.
 * @param {import("./data.js").Data} data
 */
export function showNotices({ summaries: [{ filters, quantum_ns, unit }], comparison, no_code }) {
  const compared = comparison?.absolute
    ? `Compares ${quantum_ns ? "time" : unit}, not shares.`
    : "Compares shares: changes are in percentage points, so what one function gains the others lose.";
  fill(byId("notices"), [
    comparison !== undefined && make("span", "", compared),
    filters !== "" && make("span", "", "Filtered with ", make("code", "", filters), ": shares are of what is left."),
    no_code && make("span", "", "Made with ", make("code", "", "--no-code"), ": it has no source or instructions."),
  ]);
}

/**
 * @param {import("./data.js").Data} data
 * @param {number} event
 */
export function showSummaries(data, event) {
  const summaries = data.comparison ? data.summaries : [data.summaries[event]];
  const title = summaries.map((summary) => summary.title).join(" → ");
  document.title = `${title} – jitsight`;
  byId("title").textContent = title;
  byId("title").title = summaries.map(commandOf).join("\n");
  byId("facts").textContent = summaries.map(factsOf).join(" → ");

  const warnings = [...new Set(summaries.flatMap((summary) => summary.warnings))];
  const flaws = summaries
    .flatMap((summary) => summary.flaws)
    .filter(({ percent }) => percent >= LEAST_NOTABLE_PERCENT)
    .sort((a, b) => b.percent - a.percent)
    .filter(({ name }, i, all) => all.findIndex((other) => other.name === name) === i)
    .slice(0, MAX_NOTABLE_FLAWS)
    .map(({ name, percent }) => `${formatShare(percent, 100)} ${name}`);
  const verdict = warnings.length ? countOf(warnings.length, "warning") : "Healthy";
  byId("health").textContent = [verdict, ...flaws].join(" · ");
  byId("health").classList.toggle("poor", warnings.length > 0);
  fill(byId("warnings"), warnings.map((text) => make("li", "", text)));
  fill(byId("health-details"), summaries.flatMap(detailsOf));
}

/** @param {Summary} summary */
function factsOf({ samples, total, unit, event, from_us, to_us, runs }) {
  const duration = formatTime(to_us - from_us);
  // Where one sample stands for several, the frames count it so too.
  const count = countOf(unit === "samples" ? total : samples, "sample");
  const facts = [count, event, duration, runs.length > 1 && `${runs.length} runs`];
  return facts.filter(Boolean).join(" · ");
}

/** @param {Summary} summary */
function commandOf({ runs, title }) {
  return runs[0]?.command ?? title;
}

/** @param {Summary} summary */
function detailsOf(summary) {
  const { title, flaws, warnings, notes, runs } = summary;
  const rows = flaws.map(({ name, count, percent }) => {
    const figures = [formatCount(count), formatShare(percent, 100)].map((text) => make("td", "number", text));
    return make("tr", count ? "" : "dim", make("td", "", name), ...figures);
  });
  const origins = runs.map(({ host, kernel, version, wall_ms }) => {
    return `Recorded by jitsight ${version} on ${host} (Linux ${kernel}), ${new Date(wall_ms).toLocaleString()}.`;
  });
  const list = make("ul");
  fill(list, [...warnings, ...notes, ...origins].map((text) => make("li", "", text)));
  const command = commandOf(summary) !== title && make("p", "dim", commandOf(summary));
  return [make("p", "", title), command, make("table", "", ...rows), list];
}
