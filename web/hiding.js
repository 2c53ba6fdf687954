// The panel's menu that hides a function, its file or its package; and the list of what is hidden.
import { byId, fill, make, makeButton } from "./dom.js";
import { baseName, withoutPackage } from "./format.js";
import { NONE } from "./profile.js";

const MAX_FOLDERS = 6;
const SHOWN_PATH_PARTS = 3;

export class Hiding {
  #menu = /** @type {HTMLSelectElement} */ (byId("hide"));
  /** @type {import("./view.js").View | null} */ #shown = null;

  /**
   * @param {import("./scene.js").Scene} scene
   * @param {import("./view.js").Change} change
   */
  constructor(scene, change) {
    this.scene = scene;
    this.change = change;
    this.#menu.addEventListener("change", () => {
      const { view } = scene;
      if (this.#menu.selectedIndex === 1) this.hideFunction(view.function);
      else change({ hiddenPaths: [...new Set([...view.hiddenPaths, this.#menu.value])], function: NONE, line: 0 });
    });
  }

  /** @param {number} fn */
  hideFunction(fn) {
    const { view } = this.scene;
    if (fn === NONE) return;
    const closing = fn === view.function ? { function: NONE, line: 0 } : {};
    this.change({ hiddenFunctions: [...new Set([...view.hiddenFunctions, fn])], ...closing });
  }

  show() {
    const { view, profile } = this.scene;
    const { hiddenFunctions, hiddenPaths, function: fn } = view;
    if (fn !== NONE && fn !== this.#shown?.function) {
      const places = placesAround(profile.pathOf(fn)).map((path) => new Option(shortPath(path), path));
      fill(this.#menu, [new Option("Hide…"), new Option("This function"), ...places]);
    }
    this.#shown = view;

    const chips = [
      ...hiddenFunctions.map((hidden) => {
        const rest = { hiddenFunctions: hiddenFunctions.filter((other) => other !== hidden) };
        return this.#chip(withoutPackage(profile.names[hidden]), profile.names[hidden], rest);
      }),
      ...hiddenPaths.map((path) => {
        return this.#chip(shortPath(path), path, { hiddenPaths: hiddenPaths.filter((other) => other !== path) });
      }),
    ];
    fill(byId("hidden"), chips.length ? [make("span", "dim", "Hidden"), ...chips] : []);
  }

  /**
   * @param {string} text
   * @param {string} whole
   * @param {Partial<import("./view.js").View>} changes
   */
  #chip(text, whole, changes) {
    const chip = makeButton("chip", () => this.change(changes), make("span", "", text), " ✕");
    chip.title = `Show ${whole} again`;
    return chip;
  }
}

/**
 * A file, and the folders that hold it from the innermost. Those of a JVM's class are its packages.
 * @param {string} path
 */
function placesAround(path) {
  const folders = [...path.matchAll(/[^/:]\//g)].map(({ index }) => path.slice(0, index + 2));
  return baseName(path) ? [path, ...folders.reverse().slice(0, MAX_FOLDERS)] : [];
}

/** @param {string} path */
function shortPath(path) {
  if (!path.endsWith("/")) return baseName(path);
  const parts = path.split("/");
  return parts.length > SHOWN_PATH_PARTS + 2 ? `…/${parts.slice(-SHOWN_PATH_PARTS - 1).join("/")}` : path;
}
