// The sortable table of functions.
import { byId, fill, make, onKeys } from "./dom.js";
import { baseName, countOf, formatShare } from "./format.js";

const PAGE_ROWS = 200;

/**
 * @typedef {object} TableColumn
 * @property {string} title
 * @property {(fn: number) => number | string} valueOf Numbers sort from the largest, and text from A.
 * @property {(fn: number) => HTMLElement} cellOf
 *
 * @typedef {(selection: import("./selection.js").Selection) => TableColumn[]} ColumnMaker
 */

export class FunctionTable {
  /** @type {TableColumn[]} */ #columns = [];
  /** @type {number[]} */ #functions = [];
  /** @type {import("./selection.js").Selection | null} */ #selection = null;
  /** @type {import("./search.js").Search | null} */ #search = null;
  #sortBy = 0;
  #reversed = false;
  #body = byId("table-body");

  /**
   * @param {ColumnMaker} columnsOf
   * @param {(fn: number) => void} onPick
   */
  constructor(columnsOf, onPick) {
    this.columnsOf = columnsOf;
    this.onPick = onPick;
    byId("table-more").addEventListener("click", () => this.#addPage());
    /** @param {Element | null | undefined} row */
    const focus = (row) => row instanceof HTMLElement && row.focus();
    const focusedRow = () => this.#body.querySelector(":focus");
    onKeys(byId("table"), {
      ArrowUp: () => focus(focusedRow()?.previousElementSibling),
      ArrowDown: () => focus(focusedRow() ? focusedRow()?.nextElementSibling : this.#body.firstElementChild),
    });
  }

  /**
   * @param {import("./selection.js").Selection} selection
   * @param {import("./search.js").Search | null} search
   */
  show(selection, search) {
    if (selection === this.#selection && search === this.#search) return;
    this.#selection = selection;
    this.#search = search;
    const { profile } = selection;
    const { total } = selection.weight.byFunction();
    this.#functions = [...total.keys()].filter((fn) => total[fn] > 0 && (!search || search.functions[fn]));
    this.#columns = [
      ...this.columnsOf(selection),
      { title: "Function", valueOf: (fn) => profile.names[fn], cellOf: (fn) => textCell(profile.names[fn]) },
      {
        title: "Defined in",
        valueOf: (fn) => baseName(profile.placeOf(fn)),
        cellOf: (fn) => textCell(profile.placeOf(fn), baseName(profile.placeOf(fn)), "dim"),
      },
    ];
    fill(byId("table-head"), this.#columns.map((column, index) => this.#heading(column, index)));
    this.#sort();
  }

  /**
   * @param {TableColumn} column
   * @param {number} index
   */
  #heading({ title }, index) {
    const button = make("button", "", title);
    button.addEventListener("click", () => {
      this.#reversed = index === this.#sortBy && !this.#reversed;
      this.#sortBy = index;
      this.#sort();
    });
    return make("th", "", button);
  }

  #sort() {
    const values = new Map(this.#functions.map((fn) => [fn, this.#columns[this.#sortBy].valueOf(fn)]));
    const ascending = (typeof values.get(this.#functions[0]) === "string") !== this.#reversed;
    this.#functions.sort((a, b) => {
      const [left, right] = [values.get(a) ?? 0, values.get(b) ?? 0];
      return (Number(left > right) - Number(left < right)) * (ascending ? 1 : -1);
    });
    [...byId("table-head").children].forEach((heading, index) => {
      heading.ariaSort = index !== this.#sortBy ? null : ascending ? "ascending" : "descending";
    });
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
    const row = make("tr", "", ...this.#columns.map((column) => column.cellOf(fn)));
    const pick = () => {
      this.#body.querySelector(".picked")?.classList.remove("picked");
      row.classList.add("picked");
      this.onPick(fn);
    };
    row.tabIndex = -1;
    row.addEventListener("click", pick);
    onKeys(row, { Enter: pick });
    return row;
  }
}

/**
 * @param {string} title
 * @param {string} text
 * @param {string} className
 */
function textCell(title, text = title, className = "") {
  const cell = make("td", `text ${className}`, text);
  cell.title = title;
  return cell;
}

/**
 * A percentage in front of a bar; empty for nothing.
 * @param {number} part
 * @param {number} whole
 * @param {number} full The part whose bar fills the cell.
 */
export function shareCell(part, whole, full = whole) {
  const cell = make("td", "share", part > 0 && formatShare(part, whole));
  cell.style.setProperty("--share", `${full ? (100 * part) / full : 0}%`);
  return cell;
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
