// The buttons that choose an event, each with its total. They are hidden if there is only one.
import { byId, fill, make, makeButton } from "./dom.js";
import { formatAmount } from "./format.js";
import { NONE } from "./profile.js";
import { samplesOf, weightOf } from "./sample_filter.js";

/** @param {import("./data.js").Summary} summary */
export function totalOf(summary, total = summary.total) {
  return total ? formatAmount(total, summary) : "none";
}

export class EventSwitch {
  #event = 0;
  #buttons;

  /**
   * @param {import("./profile.js").Profile} profile
   * @param {import("./view.js").Change} change
   */
  constructor(profile, change) {
    this.profile = profile;
    this.change = change;
    this.#buttons = (profile.data.comparison ? [] : profile.data.summaries).map((summary, event) => {
      const button = makeButton("", () => this.choose(event), summary.event, make("span"));
      button.title = "Show this event (e)";
      return button;
    });
    fill(byId("events"), this.#buttons);
    byId("events").hidden = this.#buttons.length < 2;
  }

  /**
   * Each total is that of what its button would show.
   * @param {import("./view.js").View} view
   */
  show(view) {
    const { profile } = this;
    this.#event = view.event;
    this.#buttons.forEach((button, event) => {
      const total = weightOf(profile, samplesOf(profile, { ...view, ...this.#changesFor(event) }));
      button.children[0].textContent = totalOf(profile.data.summaries[event], total);
      button.ariaPressed = String(event === view.event);
    });
  }

  /**
   * Most events have only one state, so a chosen state would leave all of them or nothing.
   * @param {number} event
   */
  #changesFor(event) {
    return event === this.#event ? {} : { event, state: NONE };
  }

  /** @param {number} event */
  choose(event) {
    this.change(this.#changesFor(event));
  }

  next() {
    if (this.#buttons.length > 1) this.choose((this.#event + 1) % this.#buttons.length);
  }
}
