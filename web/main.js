// Holds what the user has chosen, and shows it in all the parts of the page.
import { Comparison } from "./comparison.js";
import { readData } from "./data.js";
import { Detail } from "./detail.js";
import { byId, oncePerFrame, onKeys } from "./dom.js";
import { EventSwitch } from "./events.js";
import { Filters } from "./filters.js";
import { showFindings } from "./findings.js";
import { FlameGraph } from "./flame.js";
import { countOf, formatShare, formatTime } from "./format.js";
import { Markers } from "./markers.js";
import { NONE, Profile } from "./profile.js";
import { Search } from "./search.js";
import { Selection } from "./selection.js";
import { showSummaries } from "./summary.js";
import { FunctionTable } from "./table.js";
import { watchTheme } from "./theme.js";
import { TierPainter } from "./tiers.js";
import { Timeline } from "./timeline.js";

const VIEWS = ["flame", "inverted", "table", "findings"];

class Viewer {
  /** @type {Search | null} */ #search = null;
  /** @type {Selection | null} Those of the filtered samples that are in the range; null when out of date. */
  #selection = null;
  #view = VIEWS[0];
  #function = NONE;
  #line = 0;
  #query = /** @type {HTMLInputElement} */ (byId("search"));
  #update = oncePerFrame(() => this.#show());

  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    const { comparison, summaries } = profile.data;
    this.painter = comparison ? new Comparison(profile, comparison) : new TierPainter(profile, this.#update);
    this.views = comparison ? VIEWS.slice(0, -1) : VIEWS;
    byId("timeline").hidden = byId("show-findings").hidden = Boolean(comparison);
    this.filters = new Filters(profile, () => this.#refilter());
    this.filtered = Selection.of(profile, this.filters.value);
    this.events = new EventSwitch(comparison ? [] : summaries, (event) => {
      this.filters.setEvent(event);
      showSummaries([summaries[event]]);
      this.#refilter();
    });

    /** @type {(fn: number, line?: number) => void} */
    const pick = (fn, line) => this.#pick(fn, line);
    const markers = new Markers(profile);
    this.flame = new FlameGraph(this.filtered, this.painter, pick);
    this.table = new FunctionTable((selection) => this.painter.columns(selection), pick);
    this.timeline = new Timeline(this.filtered, markers, () => this.#reselect(), pick);
    this.detail = new Detail(profile, markers);

    showSummaries(comparison ? summaries : [summaries[0]]);
    showFindings(profile, markers, (event, fn, line) => {
      this.events.choose(event);
      pick(fn, line);
    });
    this.#listen();
    this.#switchTo(this.#view);
    this.#show();
  }

  #listen() {
    /** @type {(id: string) => () => void} */
    const opener = (id) => () => /** @type {HTMLDialogElement} */ (byId(id)).showModal();
    const toggleTheme = watchTheme(this.#update);
    const clicks = {
      health: opener("health-dialog"),
      help: opener("help-dialog"),
      theme: toggleTheme,
      range: () => this.timeline.select(null),
      "detail-close": () => this.#pick(NONE),
      ...Object.fromEntries(VIEWS.map((view) => [`show-${view}`, () => this.#switchTo(view)])),
    };
    for (const [id, action] of Object.entries(clicks)) byId(id).addEventListener("click", action);
    this.#query.addEventListener("input", () => this.#find(this.#query.value));
    this.#query.addEventListener("keydown", (event) => {
      if (event.key !== "Enter") return;
      if (this.#search && this.#showsFlame) this.flame.pickMatch(this.#search);
      this.#switchTo(this.#view);
    });
    onKeys(document.body, {
      "/": () => this.#query.select(),
      "?": clicks.help,
      e: () => this.events.next(),
      h: clicks.health,
      t: toggleTheme,
      Escape: () => this.#undo(),
      ...Object.fromEntries(this.views.map((view, i) => [i + 1, () => this.#switchTo(view)])),
    });
  }

  get #showsFlame() {
    return this.#view === "flame" || this.#view === "inverted";
  }

  #refilter() {
    this.filtered = Selection.of(this.profile, this.filters.value);
    this.#reselect();
  }

  #reselect() {
    this.#selection = null;
    this.#update();
  }

  /** @param {number} fn */
  #pick(fn, line = 0) {
    // A comparison has no code to show.
    this.#function = this.profile.data.comparison ? NONE : fn;
    this.#line = line;
    this.#update();
  }

  /** @param {string} query */
  #find(query) {
    this.#query.value = query;
    this.#search = query ? new Search(this.profile, query) : null;
    this.#update();
  }

  /** @param {string} view */
  #switchTo(view) {
    this.#view = view;
    for (const other of VIEWS) byId(`show-${other}`).ariaPressed = String(other === view);
    const shown = this.#showsFlame ? "flame" : view;
    for (const id of ["flame", "table", "findings"]) byId(id).hidden = id !== shown;
    byId(shown).focus();
    this.#update();
  }

  /** Takes back one choice, the narrowest first. */
  #undo() {
    if (this.#search) this.#find("");
    else if (this.#function !== NONE) this.#pick(NONE);
    else if (!this.flame.resetZoom()) this.timeline.select(null);
    this.#switchTo(this.#view);
  }

  #show() {
    const { range } = this.timeline;
    if (!this.#selection) {
      this.#selection = range ? this.filtered.during(range) : this.filtered;
      this.painter.showLegend(this.#selection);
    }
    const selection = this.#selection;
    const search = this.#search;

    byId("range").hidden = !range;
    if (range) {
      const samples = countOf(selection.samples.length, "sample");
      byId("range").textContent = `${formatTime(range.from)} to ${formatTime(range.to)} · ${samples} ✕`;
    }
    byId("found").textContent = search && formatShare(search.weightIn(selection), selection.weight.sum);
    byId("empty").hidden = selection.samples.length > 0 || this.#view === "findings";

    this.timeline.show(this.filtered, this.filters.value.process, search, this.#function);
    this.detail.show(selection, this.#function, this.#line);
    if (this.#view === "table") this.table.show(selection, search);
    else if (this.#showsFlame) this.flame.show(selection, this.#view === "inverted", search);
  }
}

new Viewer(new Profile(readData()));
