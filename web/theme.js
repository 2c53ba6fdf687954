// Light and dark. The colours are in style.css; canvases get them from here.
import { make } from "./dom.js";

/** From the bottom of the timeline to its top, which is also from the slowest tier to the fastest. */
export const KINDS = [
  "unknown", "kernel", "native", "stub", "unnamed", "interpreted", "generated", "baseline", "midtier", "optimized",
];

/** @type {Map<string, string>} */
const styleCache = new Map();

/** @param {string} name A custom property of the page, such as "ink", "font" or a kind of code. */
export function themed(name) {
  let value = styleCache.get(name);
  if (!value) styleCache.set(name, (value = getComputedStyle(document.body).getPropertyValue(`--${name}`)));
  return value;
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
  element.style.background = `var(--${colour})`;
  return element;
}
