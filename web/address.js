// Keeps the view after the # of the address, and so in the browser's history.
import { differences } from "./view.js";
import { ViewText } from "./view_text.js";

/** Successive changes to one of these are a single step for the Back button. */
const GRADUAL_PARTS = ["search", "line"];

export class Address {
  #text;
  #saved;
  #latest;
  #lastChange = "";
  #held = false;

  /**
   * @param {import("./profile.js").Profile} profile
   * @param {(view: import("./view.js").View) => void} onNavigate
   */
  constructor(profile, onNavigate) {
    this.#text = new ViewText(profile);
    this.#saved = this.#latest = this.#read();
    addEventListener("hashchange", () => {
      this.#lastChange = "";
      onNavigate((this.#saved = this.#latest = this.#read()));
    });

    // Where a drag or a held key ends is all that counts. Browsers also refuse a flood of entries.
    addEventListener("gotpointercapture", () => this.#hold(true));
    addEventListener("lostpointercapture", () => this.#hold(false));
    addEventListener("keydown", (event) => event.repeat && this.#hold(true), { capture: true });
    for (const type of ["keyup", "blur"]) addEventListener(type, () => this.#hold(false));
  }

  get view() {
    return this.#latest;
  }

  /** @param {import("./view.js").View} view */
  save(view) {
    this.#latest = view;
    const change = differences(this.#saved, view).join();
    if (this.#held || !change) return;
    const url = new URL(location.href);
    url.hash = this.#text.write(view);
    const cleared = change === "search" && !view.search;
    if (change === this.#lastChange && GRADUAL_PARTS.includes(change) && !cleared) history.replaceState(null, "", url);
    else history.pushState(null, "", url);
    this.#saved = view;
    this.#lastChange = cleared ? "" : change;
  }

  #read() {
    return this.#text.read(location.hash.slice(1));
  }

  /** @param {boolean} held */
  #hold(held) {
    // The last change may not have been drawn yet.
    if (this.#held && !held) requestAnimationFrame(() => this.save(this.#latest));
    this.#held = held;
  }
}
