// The search field, and what it has found.
import { byId } from "./dom.js";
import { formatShare } from "./format.js";

export class SearchBox {
  #field = /** @type {HTMLInputElement} */ (byId("search"));

  /**
   * @param {import("./view.js").Change} change
   * @param {() => void} onEnter
   */
  constructor(change, onEnter) {
    this.#field.addEventListener("input", () => change({ search: this.#field.value }));
    this.#field.addEventListener("keydown", (event) => event.key === "Enter" && onEnter());
  }

  focus() {
    this.#field.focus();
    this.#field.select();
  }

  /** @param {import("./scene.js").Scene} scene */
  show({ view, search, shown, withAllFrames }) {
    if (this.#field.value !== view.search) this.#field.value = view.search;
    const weight = search?.weightIn(shown) ?? 0;
    const unseen = search && !weight ? search.weightIn(withAllFrames) : 0;
    const found = byId("found");
    found.classList.toggle("nothing", !weight);
    found.title = "Samples with a matching function, file or module on their stack";
    if (!search) {
      found.textContent = "";
    } else if (weight) {
      found.textContent = formatShare(weight, shown.weight.sum);
    } else if (unseen) {
      found.textContent = `${formatShare(unseen, shown.weight.sum)} not shown`;
      found.title = "The matches are among the frames that are left out";
    } else if (search.problem && !search.functions.includes(1)) {
      found.textContent = "invalid expression";
      found.title = search.problem;
    } else {
      found.textContent = "no match";
    }
  }
}
