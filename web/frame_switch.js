// The buttons that choose which frames are shown, and whether recursion is folded.
import { byId } from "./dom.js";
import { FRAME_CHOICES, frameChoicesOf } from "./view.js";

export class FrameSwitch {
  /** @type {string[]} */ #choices;

  /**
   * @param {import("./scene.js").Scene} scene
   * @param {import("./view.js").Change} change
   */
  constructor(scene, change) {
    this.scene = scene;
    this.change = change;
    this.#choices = frameChoicesOf(scene.profile);
    for (const frames of FRAME_CHOICES) {
      byId(`frames-${frames}`).hidden = !this.#choices.includes(frames);
      byId(`frames-${frames}`).addEventListener("click", () => change({ frames }));
    }
    if (!this.#choices.includes("application")) byId("frames-managed").textContent = "Language";
    byId("fold").addEventListener("click", () => this.toggleFolding());
  }

  next() {
    this.change({ frames: this.#choices[(this.#choices.indexOf(this.scene.view.frames) + 1) % this.#choices.length] });
  }

  toggleFolding() {
    this.change({ folded: !this.scene.view.folded });
  }

  show() {
    const { frames, folded, tab } = this.scene.view;
    byId("frames").hidden = this.#choices.length < 2 || tab === "findings";
    for (const choice of FRAME_CHOICES) byId(`frames-${choice}`).ariaPressed = String(choice === frames);
    byId("fold").ariaPressed = String(folded);
  }
}
