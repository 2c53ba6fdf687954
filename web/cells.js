// The cells that the page's tables are made of.
import { make } from "./dom.js";
import { formatShare, splitName } from "./format.js";

/**
 * A function's name. Where room is short, it loses the end of its packages, then of its signature, then of its class.
 * @param {import("./profile.js").Profile} profile
 * @param {number} fn
 */
export function nameOf(profile, fn) {
  const [, mark, name] = /^(\[\w+\] in |)(.*)$/s.exec(profile.names[fn]) ?? [];
  const [packages, owner, separator, member] = splitName(name);
  const [, method, signature] = /^(.*?)( \(.*\).*|)$/s.exec(separator + member) ?? [];
  const parts = Object.entries({ mark, packages, owner, method, signature }).filter(([, text]) => text);
  const element = make("span", "name", ...parts.map(([className, text]) => make("span", className, text)));
  element.classList.toggle("own", profile.isApplication(fn));
  element.title = `${profile.names[fn]}\n${profile.placeOf(fn)}`.trimEnd();
  return element;
}

/**
 * @param {string} title
 * @param {string} text
 * @param {string} className
 */
export function textCell(title, text, className) {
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
