// Fitting a name into a frame.
import { splitName } from "./format.js";

const MIN_LETTERS = 3;

/**
 * A method's own name tells most, so its packages go first, then the end of its class, then the class.
 * @param {CanvasRenderingContext2D} context
 * @param {string} name
 * @param {number} room
 */
export function shorten(context, name, room) {
  if (context.measureText(name).width <= room) return name;
  const [packages, owner, separator, member] = splitName(name);
  const text = name.slice(packages.length);
  if (context.measureText(text).width <= room) return text;
  if (!owner) return cut(context, text, room);
  const rest = separator === "." ? member : separator + member;
  const start = cut(context, owner, room - context.measureText(rest).width);
  if (start) return start + rest;
  return context.measureText(`…${member}`).width <= room ? `…${member}` : cut(context, member, room);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} room
 * @returns {string} The start of the text and an ellipsis, or nothing if too little fits to be read.
 */
function cut(context, text, room) {
  let length = Math.min(Math.floor((text.length * room) / context.measureText(text).width), text.length - 1);
  while (length >= MIN_LETTERS && context.measureText(`${text.slice(0, length)}…`).width > room) length--;
  return length >= MIN_LETTERS ? `${text.slice(0, length)}…` : "";
}
