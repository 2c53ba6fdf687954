// The page of findings, with the events side by side and the sums of the markers. It is about the whole profile.
import { shareCell } from "./cells.js";
import { byId, fill, make, makeButton, walkButtonsByKeys } from "./dom.js";
import { totalOf } from "./events.js";
import { formatCount, formatDuration, formatShare } from "./format.js";
import { NONE } from "./profile.js";

const MAX_CAUSES_PER_KIND = 5;

/**
 * @typedef {(event: number, fn: number, line: number) => void} Opener
 * @typedef {(event: number, fn: number, line?: number) => HTMLElement} LinkMaker
 */

/**
 * @param {import("./profile.js").Profile} profile
 * @param {import("./markers.js").Markers} markers
 * @param {Opener} open
 */
export function showFindings(profile, markers, open) {
  const { findings, finding_notes, summaries } = profile.data;
  /** @type {LinkMaker} */
  const link = (event, fn, line = 0) => makeButton("link", () => open(event, fn, line), profile.nameAt(fn, line));
  /** @param {string} kind A finding about allocation or locks is best seen in the event of that name. */
  const eventFor = (kind) => Math.max(0, summaries.findIndex(({ event }) => event === kind));

  const intro = findings.length
    ? "Each share is roughly what a fix could save, of the time on a CPU and waiting for locks."
    : "No findings: nothing that was recorded slows it much.";
  fill(byId("findings"), [
    make("p", "dim", intro),
    ...findings.map((finding) => findingOf(finding, (fn, line) => link(eventFor(finding.kind), fn, line))),
    ...finding_notes.map((note) => make("p", "dim", note)),
    ...overviewOf(profile, link),
    ...markerSumsOf(markers, link),
  ]);
  if (findings.length) byId("show-findings").append(make("span", "count", String(findings.length)));
  if (byId("findings").querySelector("button")) walkButtonsByKeys(byId("findings"));
}

/**
 * @param {import("./data.js").Finding} finding
 * @param {(fn: number, line: number) => HTMLElement} link
 */
function findingOf({ kind, share, summary, places, evidence, advice }, link) {
  const body = make("div", "", make("h3", "", summary, make("span", "kind", kind)));
  body.append(
    ...places.map(({ function: fn, line, text }) => make("div", "", link(fn, line), make("span", "dim", text))),
    make("p", "", evidence.join(" ")),
    make("p", "", make("b", "", "Try: "), advice),
  );
  return make("article", "finding", make("b", "", formatShare(share, 1)), body);
}

/**
 * @param {string} id
 * @param {string} title
 * @param {string[]} headings
 * @param {HTMLElement[]} rows
 */
function sectionOf(id, title, headings, rows) {
  const table = make("table", "", make("tr", "", ...headings.map((text) => make("th", "", text))), ...rows);
  table.id = id;
  return rows.length ? [make("h2", "", title), table] : [];
}

/**
 * @param {import("./profile.js").Profile} profile
 * @param {LinkMaker} link
 */
function overviewOf({ data: { overview, summaries } }, link) {
  const rows = overview.map(({ function: fn, percent }) => {
    const shares = summaries.map(({ event }) => percent[event] ?? 0);
    const name = link(shares.indexOf(Math.max(...shares)), fn);
    return make("tr", "", ...shares.map((share) => shareCell(share, 100)), make("td", "", name));
  });
  const totals = make("tr", "", ...summaries.map((summary) => make("td", "number", totalOf(summary))));
  totals.append(make("td", "dim", "in all"));
  const headings = [...summaries.map(({ event }) => event), "Your function, with the libraries that it calls"];
  return sectionOf("overview", "Events side by side", headings, rows.length ? [totals, ...rows] : []);
}

/**
 * @param {import("./markers.js").Markers} markers
 * @param {LinkMaker} link
 */
function markerSumsOf(markers, link) {
  const { kind, text, function: fn, line } = markers.table;
  const causes = markers.byCause(markers.all);
  /** @type {(sum: import("./markers.js").MarkerSum, ...contents: import("./dom.js").Content[]) => HTMLElement} */
  const row = ({ count, duration_us }, ...contents) => {
    const figures = [formatCount(count), duration_us ? formatDuration(duration_us * 1e3) : ""];
    return make("tr", "", ...figures.map((figure) => make("td", "number", figure)), make("td", "", ...contents));
  };
  const rows = markers.addUp(markers.all, (i) => kind[i]).flatMap((sum) => {
    const largest = causes.filter(({ first }) => kind[first] === kind[sum.first]).slice(0, MAX_CAUSES_PER_KIND);
    const details = largest.map((cause) => {
      const i = cause.first;
      const why = make("span", "dim", markers.profile.data.strings[text[i]]);
      return row(cause, fn[i] !== NONE && link(0, fn[i], line[i]), why);
    });
    const total = row(sum, make("span", "kind", markers.kindOf(sum.first)));
    total.className = "total";
    return [total, ...details];
  });
  return sectionOf("marker-sums", "Markers", ["Count", "Time", "Kind, and its main causes"], rows);
}
