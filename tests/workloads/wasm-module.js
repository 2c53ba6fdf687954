// Assembles WebAssembly modules whose functions each count their argument down, and then may call another.
'use strict';

const leb = n => (n < 128 ? [n] : [(n & 127) | 128, ...leb(n >>> 7)]);
const sized = bytes => [...leb(bytes.length), ...bytes];
const list = items => [...leb(items.length), ...items.flat()];
const text = string => sized([...Buffer.from(string)]);
const section = (id, bytes) => [id, ...sized(bytes)];

function body({ calls }) {
  const loop = [0x20, 0, 0x21, 1, 0x03, 0x40, 0x20, 1, 0x41, 1, 0x6b, 0x22, 1, 0x0d, 0, 0x0b];
  return sized([1, 1, 0x7f, ...loop, ...(calls === undefined ? [] : [0x20, 0, 0x10, ...leb(calls)]), 0x0b]);
}

// Each function may have a `name`, be `exported` as something, and end with a call of the index in `calls`.
// Index 0 is `imported`, so theirs begin at 1.
module.exports = function instantiate(functions, { moduleName, imported = () => {} } = {}) {
  const having = (key, encode) => functions.flatMap((f, i) => (f[key] ? [encode(text(f[key]), leb(i + 1))] : []));
  const names = having('name', (name, index) => [...index, ...name]);
  const subsections = [...(moduleName ? section(0, text(moduleName)) : []), ...section(1, list(names))];
  const bytes = new Uint8Array([
    0, 97, 115, 109, 1, 0, 0, 0,
    ...section(1, list([[0x60, 1, 0x7f, 0]])),
    ...section(2, list([[...text('m'), ...text('f'), 0, 0]])),
    ...section(3, list(functions.map(() => [0]))),
    ...section(7, list(having('exported', (name, index) => [...name, 0, ...index]))),
    ...section(10, list(functions.map(body))),
    ...(names.length ? section(0, [...text('name'), ...subsections]) : []),
  ]);
  return new WebAssembly.Instance(new WebAssembly.Module(bytes), { m: { f: imported } }).exports;
};
