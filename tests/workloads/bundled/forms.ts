// Each way to write a function. A line that ends in a comment spins, in the function that the comment names.
import { spin } from "./spin";

export function declared<T>(item: T): T {
  spin(); // declared
  return item;
}
export async function awaited(count: number) { spin(); return count; } // awaited
export function* generated(count: number) { spin(); yield count; } // generated
export const arrow = (first: number, second: number): number => first + second + spin(); // arrow
export const single = (count: number) => count + spin(); // single
export const asyncArrow = async (count: number) => count + spin(); // asyncArrow
export const typed: (count: number) => number = function (count) { return count + spin(); }; // typed
export const label = "größe 𝒳", wide𝒳 = (count: number) => count + spin(); // wide𝒳

export class Cart {
  field = (count: number) => count + spin(); // field
  constructor(public size: number) {
    spin(); // Cart
  }
  total(count: number) { return count + spin(); } // total
  static make(count: number) { return count + spin(); } // make
  get weight() { return this.size + spin(); } // get weight
  #secret(count: number) { return count + spin(); } // #secret
  tell() { return this.#secret.bind(this); }
}

export const table = {
  key: (count: number) => count + spin(), // key
  short(count: number) { return count + spin(); }, // short
};

export function Legacy() {}
Legacy.prototype.run = function (count: number) { return count + spin(); }; // Legacy.run

export const callbacks = [
  (parameter: number) => parameter + spin(), // callbacks
  function (parameter: number) { return parameter * spin(); }, // callbacks
];

// A minifier moves these to their one call, and drops their names.
function calledOnce(count: number) {
  for (let i = 0; i < count; i++) spin(); // calledOnce
}
const arrowCalledOnce = (count: number) => {
  for (let i = 0; i < count; i++) spin(); // arrowCalledOnce
};
export function callBoth(count: number) {
  calledOnce(count);
  arrowCalledOnce(count);
  const result = ((times: number) => {
    for (let i = 0; i < times; i++) spin(); // (anonymous)
    return times;
  })(count);
  return result + result;
}
