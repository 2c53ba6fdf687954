// The top of the page: what was recorded, and whether it can be trusted.
import { byId, fill, make } from "./dom.js";
import { countOf, formatCount, formatShare, formatTime } from "./format.js";

const LEAST_NOTABLE_PERCENT = 0.1;
const MAX_NOTABLE_FLAWS = 2;

/** @typedef {import("./data.js").Summary} Summary */

/** @param {Summary[]} summaries One, or the two of a comparison. */
export function showSummaries(summaries) {
  const title = summaries.map((summary) => summary.title).join(" → ");
  document.title = `${title} – jitsight`;
  byId("title").textContent = byId("title").title = title;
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
function factsOf({ samples, event, from_us, to_us, runs }) {
  const duration = formatTime(to_us - from_us);
  const facts = [countOf(samples, "sample"), event, duration, runs.length > 1 && `${runs.length} runs`];
  return facts.filter(Boolean).join(" · ");
}

/** @param {Summary} summary */
function detailsOf({ title, flaws, warnings, notes, runs }) {
  const rows = flaws.map(({ name, count, percent }) => {
    const figures = [formatCount(count), formatShare(percent, 100)].map((text) => make("td", "number", text));
    return make("tr", count ? "" : "dim", make("td", "", name), ...figures);
  });
  const origins = runs.map(({ host, kernel, version, wall_ms }) => {
    return `Recorded by jitsight ${version} on ${host} (Linux ${kernel}), ${new Date(wall_ms).toLocaleString()}.`;
  });
  const list = make("ul");
  fill(list, [...warnings, ...notes, ...origins].map((text) => make("li", "", text)));
  return [make("p", "", title), make("table", "", ...rows), list];
}
