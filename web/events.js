// The buttons that choose an event, each with its total. They are hidden if there is only one.
import { byId, fill, make } from "./dom.js";
import { formatDuration, formatWeight } from "./format.js";

/** @param {import("./data.js").Summary} summary */
export function totalOf({ total, unit, quantum_ns }) {
  if (!total) return "none";
  return quantum_ns ? formatDuration(total * quantum_ns) : formatWeight(total, unit);
}

export class EventSwitch {
  #event = 0;
  #buttons;

  /**
   * @param {import("./data.js").Summary[]} summaries
   * @param {(event: number) => void} onChange
   */
  constructor(summaries, onChange) {
    this.onChange = onChange;
    this.#buttons = summaries.map((summary, event) => {
      const button = make("button", "", summary.event, make("span", "", totalOf(summary)));
      button.title = "Show this event (e)";
      button.ariaPressed = String(event === this.#event);
      button.addEventListener("click", () => this.choose(event));
      return button;
    });
    fill(byId("events"), this.#buttons);
    byId("events").hidden = summaries.length < 2;
  }

  /** @param {number} event */
  choose(event) {
    if (event === this.#event) return;
    this.#event = event;
    this.#buttons.forEach((button, i) => (button.ariaPressed = String(i === event)));
    this.onChange(event);
  }

  next() {
    if (this.#buttons.length > 1) this.choose((this.#event + 1) % this.#buttons.length);
  }
}
