// Turns input into changes of the view, and shows the view in all the parts of the page.
import { Address } from "./address.js";
import { Comparison } from "./comparison.js";
import { readData } from "./data.js";
import { Detail } from "./detail.js";
import { byId, oncePerFrame, onKeys } from "./dom.js";
import { EventSwitch } from "./events.js";
import { Filters } from "./filters.js";
import { showFindings } from "./findings.js";
import { FlameGraph } from "./flame.js";
import { countOf, formatTime } from "./format.js";
import { FrameSwitch } from "./frame_switch.js";
import { Hiding } from "./hiding.js";
import { Markers } from "./markers.js";
import { NONE, Profile } from "./profile.js";
import { samplesOf } from "./sample_filter.js";
import { Scene } from "./scene.js";
import { SearchBox } from "./search_box.js";
import { Sidebar } from "./sidebar.js";
import { showNotices, showSummaries } from "./summary.js";
import { FunctionTable } from "./table.js";
import { watchTheme } from "./theme.js";
import { TierPainter } from "./tiers.js";
import { Timeline } from "./timeline.js";
import { changed, differences, EVERY_STATE, firstViewOf, TABS, tabsOf } from "./view.js";

/** @typedef {import("./view.js").View} View */

/** @type {(keyof View)[]} */
const SAMPLE_KEYS = ["event", "range", "process", "thread", "state"];
/** @type {(keyof View)[]} */
const FRAME_KEYS = ["frames", "hiddenFunctions", "hiddenPaths", "folded"];

class Viewer {
  /** @type {View | null} */ #drawn = null;
  #update = oncePerFrame(() => this.#show());

  /** @param {Profile} profile */
  constructor(profile) {
    const { comparison } = profile.data;
    /** @type {import("./view.js").Change} */
    const change = (changes) => this.#change(changes);
    /** @type {(fn: number, line: number) => void} */
    const pick = (fn, line) => change({ function: fn, line });
    /** @param {number} fn */
    const follow = (fn) => this.#goTo((other) => other === fn);

    this.address = new Address(profile, (view) => this.#set(view));
    this.scene = new Scene(profile, this.address.view);
    this.painter = comparison ? new Comparison(profile, comparison) : new TierPainter(this.scene, change);
    const markers = new Markers(profile);
    this.events = new EventSwitch(profile, change);
    this.filters = new Filters(profile, change);
    this.timeline = new Timeline(this.scene.wholeTime, markers, (range) => change({ range }), pick);
    this.frameSwitch = new FrameSwitch(this.scene, change);
    this.sidebar = comparison ? null : new Sidebar(change, follow);
    this.searchBox = new SearchBox(change, () => this.#goToMatch());
    this.hiding = new Hiding(this.scene, change);
    this.flame = new FlameGraph(this.scene.shown, this.painter, (node) => this.#zoomTo(node));
    this.table = new FunctionTable(this.painter, change);
    this.detail = new Detail(markers, this.painter, change, follow);

    byId("samples").hidden = byId("timeline").hidden = byId("show-findings").hidden = Boolean(comparison);
    showNotices(profile.data);
    showFindings(profile, markers, (event, fn, line) => {
      this.events.choose(event);
      pick(fn, line);
    });
    this.#listen();
    this.#switchTo(this.#view.tab);
  }

  #listen() {
    /** @type {(id: string) => () => void} */
    const opener = (id) => () => /** @type {HTMLDialogElement} */ (byId(id)).showModal();
    const toggleTheme = watchTheme(this.#update);
    const clicks = {
      health: opener("health-dialog"),
      help: opener("help-dialog"),
      theme: toggleTheme,
      range: () => this.#change({ range: null }),
      "show-idle": () => this.#change({ state: EVERY_STATE }),
      "detail-close": () => this.#change({ function: NONE, line: 0 }),
      ...Object.fromEntries(TABS.map((tab) => [`show-${tab}`, () => this.#switchTo(tab)])),
    };
    for (const [id, action] of Object.entries(clicks)) byId(id).addEventListener("click", action);
    onKeys(document.body, {
      "/": () => this.searchBox.focus(),
      "?": clicks.help,
      c: () => byId("calls").focus(),
      e: () => this.events.next(),
      f: () => this.frameSwitch.next(),
      h: clicks.health,
      o: () => byId("sidebar").focus(),
      r: () => this.frameSwitch.toggleFolding(),
      s: () => byId("source-pane").focus(),
      t: toggleTheme,
      x: () => this.hiding.hideFunction(this.#functionAtCursor()),
      Escape: () => this.#undo(),
      ...Object.fromEntries(tabsOf(this.scene.profile).map((tab, i) => [i + 1, () => this.#switchTo(tab)])),
    });
  }

  /** @returns {View} */
  get #view() {
    return this.scene.view;
  }

  /** @returns {"zoom" | "invertedZoom" | null} Null if the tab is no graph. */
  get #zoomKey() {
    return this.#view.tab === "flame" ? "zoom" : this.#view.tab === "inverted" ? "invertedZoom" : null;
  }

  get #graph() {
    return this.#view.tab === "inverted" ? this.scene.inverted : this.scene.flame;
  }

  /** @param {Partial<View>} changes */
  #set(changes) {
    this.scene.view = changed(this.#view, changes);
    this.#update();
  }

  /**
   * Where other frames come or go, the zoom stays on its own.
   * @param {Partial<View>} changes
   */
  #change(changes) {
    const reshapes = differences(this.#view, changes).some((key) => FRAME_KEYS.includes(key));
    const zoomed = reshapes ? this.scene.flame.follow(this.#view.zoom) : null;
    this.#set(changes);
    if (zoomed) this.#set({ zoom: zoomed.pathIn(this.scene.flame.selection.stacks), invertedZoom: [] });
  }

  /** @param {string} tab */
  #switchTo(tab) {
    this.#change({ tab });
    this.#show(); // What is hidden takes no focus.
    byId(this.#zoomKey ? "flame" : tab).focus();
  }

  /** @param {import("./tree.js").CallNode} node */
  #zoomTo(node) {
    this.#change({ [this.#zoomKey ?? "zoom"]: node.path, function: node.function, line: 0 });
  }

  /**
   * Opens the widest frame of some functions; or where there is no graph, the one with the largest total.
   * @param {(fn: number) => boolean} isWanted
   */
  #goTo(isWanted) {
    const node = this.#zoomKey && this.#graph.widest(isWanted);
    if (node) {
      this.#zoomTo(node);
      return;
    }
    for (const selection of [this.scene.shown, this.scene.withAllFrames]) {
      const { total } = selection.weight.byFunction();
      const best = total.reduce((best, sum, fn) => (sum > (total[best] ?? 0) && isWanted(fn) ? fn : best), NONE);
      if (best === NONE) continue;
      this.#change({ function: best, line: 0 });
      return;
    }
  }

  #goToMatch() {
    const { search } = this.scene;
    if (search) this.#goTo((fn) => search.matches(fn));
    this.#switchTo(this.#view.tab);
  }

  #functionAtCursor() {
    const part = byId("flame").matches(":focus") ? this.flame : this.table;
    return part.functionAtCursor === NONE ? this.#view.function : part.functionAtCursor;
  }

  /** Takes back one choice, the narrowest first. */
  #undo() {
    /** @type {(keyof View)[][]} */
    const choices = [["search"], ["function", "line"], this.#zoomKey ? [this.#zoomKey] : [], ["range"]];
    const first = firstViewOf(this.scene.profile);
    const made = differences(first, this.#view);
    const keys = choices.find(([key]) => made.includes(key)) ?? [];
    this.#change(Object.fromEntries(keys.map((key) => [key, first[key]])));
    this.#switchTo(this.#view.tab);
  }

  #show() {
    const { scene } = this;
    const { view, shown, search } = scene;
    const news = this.#drawn && differences(this.#drawn, view);
    /** @param {(keyof View)[]} keys */
    const hasNew = (...keys) => !news || news.some((key) => keys.includes(key));
    this.#drawn = view;

    if (hasNew("event")) showSummaries(scene.profile.data, view.event);
    if (hasNew(...SAMPLE_KEYS)) this.#showSampleChoices();
    if (hasNew(...SAMPLE_KEYS, ...FRAME_KEYS, "tier")) this.painter.showLegend();
    if (hasNew(...SAMPLE_KEYS, ...FRAME_KEYS, "search")) this.searchBox.show(scene);
    if (hasNew(...SAMPLE_KEYS, ...FRAME_KEYS, "tab")) byId("status").textContent = "";
    if (hasNew(...FRAME_KEYS, "function")) this.hiding.show();
    this.#showTabs();
    if (this.#zoomKey) this.sidebar?.show(scene);
    this.timeline.show(scene.wholeTime, view, search);
    this.detail.show(scene);
    if (view.tab === "table") this.table.show(shown, search, view);
    else if (this.#zoomKey) this.flame.show(this.#graph, view[this.#zoomKey], search);
    // Last, so that reloading leaves a view that could not be drawn.
    this.address.save(view);
  }

  #showSampleChoices() {
    const { view, shown } = this.scene;
    this.events.show(view);
    this.filters.show(view);
    byId("range").hidden = !view.range;
    byId("range-hint").hidden = Boolean(view.range);
    if (!view.range) return;
    const samples = countOf(shown.summary.unit === "samples" ? shown.weight.sum : shown.samples.length, "sample");
    byId("range").textContent = `${formatTime(view.range.from)} to ${formatTime(view.range.to)} · ${samples} ✕`;
  }

  #showTabs() {
    const { view, shown } = this.scene;
    for (const tab of TABS) byId(`show-${tab}`).ariaPressed = String(tab === view.tab);
    for (const id of ["table", "findings"]) byId(id).hidden = id !== view.tab;
    byId("flame").hidden = byId("fold").hidden = !this.#zoomKey;
    byId("sidebar").hidden = !this.#zoomKey || !this.sidebar;
    this.frameSwitch.show();
    byId("empty").hidden = shown.samples.length > 0 || view.tab === "findings";
    if (byId("empty").hidden) return;
    byId("show-idle").hidden = view.state !== NONE || !samplesOf(shown.profile, { ...view, state: EVERY_STATE }).length;
  }
}

new Viewer(new Profile(readData()));
