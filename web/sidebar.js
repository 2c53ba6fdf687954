// Beside the graphs, the answer to "what in my code is slow?". Its figures are those that lead `jitsight report`.
import { nameOf, shareCell } from "./cells.js";
import { ROLE, STATE } from "./data.js";
import { byId, make, makeButton, refill, walkButtonsByKeys } from "./dom.js";
import { formatShare, isAmount, splitName } from "./format.js";
import { NONE } from "./profile.js";
import { leavesIdleOut, samplesOf, weightBy, weightOf } from "./sample_filter.js";
import { EVERY_STATE } from "./view.js";

const MAX_OWN_ROWS = 8; // The split of the time must still fit below them.
const MAX_ROWS = 20;
const MAX_BUSY_THREADS = 3;
const LEAST_PART_OF_HOTTEST = 0.01;
const DOUBTFUL_SHARE = 0.1;
const NO_APPLICATION = "No function looks like your own; export --application PATTERN picks them.";

/**
 * @typedef {import("./scene.js").Scene} Scene
 * @typedef {import("./own_code.js").HotFunction} HotFunction
 */

export class Sidebar {
  /** @type {import("./selection.js").Selection | null} */ #selection = null;

  /**
   * @param {import("./view.js").Change} change
   * @param {(fn: number) => void} onPick
   */
  constructor(change, onPick) {
    this.change = change;
    this.onPick = onPick;
    walkButtonsByKeys(byId("sidebar"));
  }

  /** @param {Scene} scene */
  show(scene) {
    if (scene.shown !== this.#selection) refill(byId("sidebar"), this.#sectionsOf(scene));
    this.#selection = scene.shown;
    for (const row of byId("sidebar").querySelectorAll("tr")) {
      row.classList.toggle("picked", row.dataset.function === String(scene.view.function));
    }
  }

  /** @param {Scene} scene */
  #sectionsOf(scene) {
    const { ownCode, shown, profile, view } = scene;
    const { samples, summary } = shown;
    const [application, libraries] = [ownCode.hotInApplication(samples), ownCode.hotInLibraries(samples)];
    const isWall = summary.kind === "wall";
    const lacksIdle = view.state === NONE && leavesIdleOut(profile, view.event);
    const hasLanguage = application.length + libraries.length > 0;
    /** @type {(id: string, hot: HotFunction[]) => HTMLElement[]} */
    const rows = (id, hot) => this.#functionRows(id, shown, hot);
    return [
      isWall && listOf("busy-threads", "Threads", lacksIdle ? "of what is not idle" : "", this.#threadRows(scene)),
      listOf("own-code", "Your code", "with the libraries it calls", rows("own", application.slice(0, MAX_OWN_ROWS))),
      !isAmount(summary.unit) && listOf("activities", "Spent in", lacksIdle ? "of all time" : "", activityRows(scene)),
      hasLanguage && !profile.roles.has(ROLE.application) && make("p", "dim", NO_APPLICATION),
      listOf("libraries", "Libraries", "with the native code they call", rows("library", libraries)),
      !hasLanguage && listOf("hottest", "Functions", "by self", rows("any", hotBySelf(shown))),
    ];
  }

  /**
   * @param {string} id
   * @param {import("./selection.js").Selection} selection
   * @param {HotFunction[]} hot
   */
  #functionRows(id, { profile, samples }, hot) {
    const sum = weightOf(profile, samples);
    const listed = hot.filter(({ weight }, i) => i < MAX_ROWS && weight >= LEAST_PART_OF_HOTTEST * hot[0].weight);
    return listed.map(({ function: fn, weight, doubtful }) => {
      // A class or a label may say where it is already.
      const file = profile.data.strings[profile.functions.short_path[fn]];
      const place = splitName(profile.names[fn])[1] || profile.names[fn].includes(file) ? "" : file;
      const link = sidebarLink(`${id} ${fn}`, () => this.onPick(fn), nameOf(profile, fn), place);
      const doubt = `${formatShare(doubtful, sum)} may be inlined code`;
      const note = doubtful >= DOUBTFUL_SHARE * weight && make("div", "aside", doubt);
      const row = make("tr", "", shareCell(weight, sum), make("td", "rest", link, note));
      row.dataset.function = String(fn);
      return row;
    });
  }

  /** @param {Scene} scene */
  #threadRows({ profile, view, shown: { samples } }) {
    const sum = weightOf(profile, samples);
    const weights = [...weightBy(profile, samples, (i) => profile.samples.thread[i])].sort(([, a], [, b]) => b - a);
    return weights.slice(0, MAX_BUSY_THREADS).map(([thread, weight]) => {
      const { name, tid } = profile.data.threads[thread];
      const toggle = () => this.change({ thread: thread === view.thread ? NONE : thread });
      const link = sidebarLink(`thread ${thread}`, toggle, make("span", "name", make("span", "", name)), String(tid));
      return make("tr", "", shareCell(weight, sum), make("td", "rest", link));
    });
  }
}

/**
 * @param {string} id
 * @param {string} title
 * @param {string} remark
 * @param {HTMLElement[]} rows
 */
function listOf(id, title, remark, rows) {
  const heading = make("h2", "", title, make("span", "dim", remark));
  const section = make("section", "", heading, make("table", "", make("tbody", "", ...rows)));
  section.id = id;
  return rows.length > 0 && section;
}

/**
 * @param {string} key By which it keeps the focus.
 * @param {() => void} action
 * @param {HTMLElement} name
 * @param {string} remark
 */
function sidebarLink(key, action, name, remark) {
  const link = makeButton("link", action, name, remark !== "" && make("span", "aside", remark));
  link.name = key;
  link.tabIndex = -1;
  return link;
}

/**
 * Idle time is a part of the whole here, even while the rest of the page leaves it out.
 * @param {Scene} scene
 */
function activityRows({ profile, view }) {
  const { activity, state } = profile.samples;
  const { activities, summaries } = profile.data;
  const titles = activities.map(({ title }) => title);
  const [waiting, idle] = [titles.length, titles.length + 1];
  const samples = samplesOf(profile, view.state === NONE ? { ...view, state: EVERY_STATE } : view);
  const weights = weightBy(profile, samples, (i) => {
    return state[i] === STATE.running ? activity[i] : state[i] === STATE.idle ? idle : waiting;
  });
  const sum = weightOf(profile, samples);
  if (summaries[view.event].kind === "wall") titles.push("waiting", "idle");
  return (sum ? titles : []).map((title, i) => {
    const share = shareCell(weights.get(i) ?? 0, sum);
    const isKnown = activities[i]?.is_known ?? true;
    share.textContent = isKnown ? formatShare(weights.get(i) ?? 0, sum) : "?";
    share.title = isKnown ? "" : "Not known: the runtime has no symbols for it, so it counts as the application";
    return make("tr", weights.has(i) ? "" : "dim", share, make("td", "", title));
  });
}

/**
 * @param {import("./selection.js").Selection} selection
 * @returns {HotFunction[]}
 */
function hotBySelf({ weight }) {
  const all = Array.from(weight.byFunction().self, (self, fn) => ({ function: fn, weight: self, doubtful: 0 }));
  return all.filter((hot) => hot.weight > 0).sort((a, b) => b.weight - a.weight);
}
