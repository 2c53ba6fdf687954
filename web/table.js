// The sortable table of functions.
import { nameOf, textCell } from "./cells.js";
import { byId, fill, make, makeButton, onKeys } from "./dom.js";
import { countOf } from "./format.js";
import { NONE } from "./profile.js";

const PAGE_ROWS = 200;

/**
 * @typedef {object} TableColumn
 * @property {string} title
 * @property {(fn: number) => number | string} valueOf Numbers sort from the largest, and text from A.
 * @property {(fn: number) => HTMLElement} cellOf
 */

export class FunctionTable {
  /** @type {TableColumn[]} */ #columns = [];
  /** @type {number[]} */ #functions = [];
  /** @type {import("./selection.js").Selection | null} */ #selection = null;
  /** @type {import("./search.js").Search | null} */ #search = null;
  #sortBy = 0;
  #reversed = false;
  #picked = NONE;
  #body = byId("table-body");

  /**
   * @param {import("./painter.js").Painter} painter
   * @param {import("./view.js").Change} change
   */
  constructor(painter, change) {
    this.painter = painter;
    this.change = change;
    byId("table-more").addEventListener("click", () => this.#addPage());
    /** @param {Element | null | undefined} row */
    const focus = (row) => row instanceof HTMLElement && row.focus();
    const focusedRow = () => this.#body.querySelector(":focus");
    onKeys(byId("table"), {
      ArrowUp: () => focus(focusedRow()?.previousElementSibling),
      ArrowDown: () => focus(focusedRow() ? focusedRow()?.nextElementSibling : this.#body.firstElementChild),
    });
  }

  /** The function that the keyboard is at, or NONE. */
  get functionAtCursor() {
    return Number(this.#body.querySelector(":focus")?.getAttribute("data-function") ?? NONE);
  }

  /**
   * @param {import("./selection.js").Selection} selection
   * @param {import("./search.js").Search | null} search
   * @param {import("./view.js").View} view
   */
  show(selection, search, { sort, reversed, function: picked }) {
    const renewed = selection !== this.#selection || search !== this.#search;
    if (renewed) this.#list(selection, search);
    const sortBy = sort < this.#columns.length ? sort : 0;
    if (renewed || sortBy !== this.#sortBy || reversed !== this.#reversed) this.#sort(sortBy, reversed);
    if (picked === this.#picked) return;
    this.#picked = picked;
    this.#body.querySelector(".picked")?.classList.remove("picked");
    const row = this.#body.querySelector(`[data-function="${picked}"]`);
    row?.classList.add("picked");
    row?.scrollIntoView({ block: "nearest" });
  }

  /**
   * @param {import("./selection.js").Selection} selection
   * @param {import("./search.js").Search | null} search
   */
  #list(selection, search) {
    this.#selection = selection;
    this.#search = search;
    const { profile } = selection;
    const { total } = selection.weight.byFunction();
    this.#functions = [...total.keys()].filter((fn) => total[fn] > 0 && (!search || search.matches(fn)));
    this.#columns = [
      ...this.painter.columns(selection),
      {
        title: "Function",
        valueOf: (fn) => profile.names[fn],
        cellOf: (fn) => make("td", "rest", nameOf(profile, fn)),
      },
      {
        title: "Defined in",
        valueOf: (fn) => profile.shortPlaceOf(fn),
        cellOf: (fn) => textCell(profile.placeOf(fn), profile.shortPlaceOf(fn), "dim"),
      },
    ];
    fill(byId("table-head"), this.#columns.map((column, index) => this.#heading(column, index)));
  }

  /**
   * @param {TableColumn} column
   * @param {number} index
   */
  #heading({ title }, index) {
    const sort = () => this.change({ sort: index, reversed: index === this.#sortBy && !this.#reversed });
    return make("th", "", makeButton("", sort, title));
  }

  /**
   * @param {number} sortBy
   * @param {boolean} reversed
   */
  #sort(sortBy, reversed) {
    this.#sortBy = sortBy;
    this.#reversed = reversed;
    const values = new Map(this.#functions.map((fn) => [fn, this.#columns[this.#sortBy].valueOf(fn)]));
    const ascending = (typeof values.get(this.#functions[0]) === "string") !== this.#reversed;
    this.#functions.sort((a, b) => {
      const [left, right] = [values.get(a) ?? 0, values.get(b) ?? 0];
      return (Number(left > right) - Number(left < right)) * (ascending ? 1 : -1);
    });
    [...byId("table-head").children].forEach((heading, index) => {
      heading.ariaSort = index !== this.#sortBy ? null : ascending ? "ascending" : "descending";
    });
    if (this.#body.contains(document.activeElement)) byId("table").focus();
    this.#body.replaceChildren();
    this.#addPage();
  }

  #addPage() {
    const shown = this.#body.childElementCount;
    this.#body.append(...this.#functions.slice(shown, shown + PAGE_ROWS).map((fn) => this.#row(fn)));
    const left = this.#functions.length - this.#body.childElementCount;
    byId("table-more").hidden = left === 0;
    byId("table-more").textContent = `Show more (${countOf(left, "function")} left)`;
  }

  /** @param {number} fn */
  #row(fn) {
    const row = make("tr", fn === this.#picked ? "picked" : "", ...this.#columns.map((column) => column.cellOf(fn)));
    const pick = () => this.change({ function: fn, line: 0 });
    row.dataset.function = String(fn);
    row.tabIndex = -1;
    row.addEventListener("click", pick);
    onKeys(row, { Enter: pick });
    return row;
  }
}

/**
 * @param {string} title
 * @param {ArrayLike<number>} values By function.
 * @param {(value: number) => string} format
 * @returns {TableColumn}
 */
export function numberColumn(title, values, format) {
  return { title, valueOf: (fn) => values[fn], cellOf: (fn) => make("td", "number", format(values[fn])) };
}
