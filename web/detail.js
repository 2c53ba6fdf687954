// The panel for one function: its callers and callees, its source lines, and its instructions.
import { Calls } from "./calls.js";
import { nameOf } from "./cells.js";
import { byId, fill } from "./dom.js";
import { InstructionPane } from "./instructions.js";
import { NONE } from "./profile.js";
import { SourcePane } from "./source.js";

export class Detail {
  /** @type {import("./selection.js").Selection | null} */ #selection = null;
  #function = NONE;
  #line = 0;
  #calls;
  #source;
  #instructions;

  /**
   * @param {import("./markers.js").Markers} markers
   * @param {import("./painter.js").Painter} painter
   * @param {import("./view.js").Change} change
   * @param {(fn: number) => void} onFollow Called for a caller or a callee.
   */
  constructor(markers, painter, change, onFollow) {
    this.painter = painter;
    this.#calls = new Calls(painter, onFollow);
    this.#source = new SourcePane(markers, (line) => change({ line }));
    this.#instructions = new InstructionPane(markers.profile);
    byId("detail").classList.toggle("without-code", Boolean(markers.profile.data.comparison));
  }

  /** @param {import("./scene.js").Scene} scene */
  show(scene) {
    const { function: fn, line } = scene.view;
    const renewed = scene.shown !== this.#selection || fn !== this.#function;
    if (!renewed && line === this.#line) return;
    this.#selection = scene.shown;
    this.#function = fn;
    this.#line = line;
    byId("detail").hidden = fn === NONE;
    if (fn === NONE) return;

    // A finding or a link may lead to a function whose frames are left out.
    const selection = scene.shown.weight.byFunction().total[fn] ? scene.shown : scene.withAllFrames;
    if (renewed) {
      const [amounts, whole] = [selection, scene.withAllFrames].map((each) => this.#amountsOf(each, fn));
      const unseen = amounts.self.map((self, i) => self - whole.self[i]);
      this.#showHeading(selection, fn, amounts, unseen.some(Boolean) ? whole.self : null);
      this.#calls.show(selection, fn, unseen);
    }
    if (scene.profile.data.comparison) return;
    // Code is about where the CPU was, whatever frames are shown.
    if (renewed) this.#instructions.show(scene.withAllFrames, fn);
    if (renewed || (line && !this.#source.lists(line))) this.#source.show(scene.withAllFrames, fn, line);
    this.#source.mark(line);
    this.#instructions.mark(line);
  }

  /**
   * @param {import("./selection.js").Selection} selection
   * @param {number} fn
   * @returns A value for each of the painter's tallies.
   */
  #amountsOf(selection, fn) {
    const sums = this.painter.talliesOf(selection).map((tally) => tally.byFunction());
    return { self: sums.map(({ self }) => self[fn]), total: sums.map(({ total }) => total[fn]) };
  }

  /**
   * @param {import("./selection.js").Selection} selection
   * @param {number} fn
   * @param {{self: number[], total: number[]}} amounts
   * @param {number[] | null} ownCode Its self with all frames, if that is less. The lines are shares of that.
   */
  #showHeading(selection, fn, { self, total }, ownCode) {
    const { profile } = selection;
    fill(byId("detail-name"), [nameOf(profile, fn)]);
    byId("detail-place").textContent = profile.shortPlaceOf(fn);
    byId("detail-place").title = profile.placeOf(fn);
    /** @param {number[]} values */
    const format = (values) => this.painter.formatValues(selection, values);
    const remark = ownCode ? ` (${format(ownCode)} in its own code)` : "";
    byId("detail-amounts").textContent = `self ${format(self)}${remark} · total ${format(total)}`;
  }
}
