// Light and dark. The colours are in style.css; canvases get them from here.
import { make } from "./dom.js";

/** From the bottom of the timeline to its top, which is also from the slowest tier to the fastest. */
export const KINDS = [
  "unknown", "kernel", "native", "stub", "unnamed", "interpreted", "generated", "baseline", "midtier", "optimized",
];

/** @type {Map<string, string>} */
const styleCache = new Map();
/** @type {CanvasPattern | null} */
let hatchCache = null;
const HATCH_SPACING = 6;

/** @param {string} name A custom property of the page, such as "ink", "font" or a kind of code. */
export function themed(name) {
  let value = styleCache.get(name);
  if (!value) styleCache.set(name, (value = getComputedStyle(document.body).getPropertyValue(`--${name}`)));
  return value;
}

/**
 * What waiting is painted with, alone or over the colour of a frame.
 * @param {CanvasRenderingContext2D} context
 */
export function hatching(context) {
  if (hatchCache) return hatchCache;
  const tile = make("canvas");
  tile.width = tile.height = HATCH_SPACING;
  const pen = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
  pen.fillStyle = themed("waiting");
  pen.fillRect(0, 0, HATCH_SPACING, HATCH_SPACING);
  pen.fillStyle = themed("hatch");
  for (let x = 0; x < HATCH_SPACING; x++) pen.fillRect(x, HATCH_SPACING - 1 - x, 1, 1);
  return (hatchCache = /** @type {CanvasPattern} */ (context.createPattern(tile, "repeat")));
}

/**
 * Follows the system's preference.
 * @param {() => void} onChange
 * @returns {() => void} Switches to the other theme.
 */
export function watchTheme(onChange) {
  const { classList } = document.documentElement;
  /** @param {boolean} dark */
  const apply = (dark) => {
    classList.toggle("dark", dark);
    styleCache.clear();
    hatchCache = null;
    onChange();
  };
  const preference = matchMedia("(prefers-color-scheme: dark)");
  preference.addEventListener("change", () => apply(preference.matches));
  apply(preference.matches);
  return () => apply(!classList.contains("dark"));
}

/** @param {string} colour The name of a custom property. */
export function swatch(colour) {
  const element = make("i", "swatch");
  element.style.background = colour === "waiting" ? "var(--hatching)" : `var(--${colour})`;
  return element;
}
