// via_K calls only closures named kindK_N. Each is made, called once and dropped, and all have the same size,
// so a closure's address belongs to another kind one or two young collections later.
// Run: node closures.js SECONDS
'use strict';
const VARIANTS = 16; // Enough that no call is inlined.
let sink = 0;

function via_0(f) { sink ^= f(sink); }
function via_1(f) { sink ^= f(sink); }
function via_2(f) { sink ^= f(sink); }
function via_3(f) { sink ^= f(sink); }
const vias = [via_0, via_1, via_2, via_3];

const makers = vias.map((_, kind) => Array.from({ length: VARIANTS }, (_, variant) => new Function('seed', `
  return function kind${kind}_${variant}(x) {
    const garbage = new Array(512);
    for (let i = 0; i < 512; i++) garbage[i] = x = (Math.imul(x, ${31 + 2 * variant}) + seed) | 0;
    return garbage[x & 511];
  }`)));

const end = Date.now() + 1000 * Number(process.argv[2]);
for (let random = 1; Date.now() < end;) {
  for (let i = 0; i < 100; i++) {
    random = (Math.imul(random, 1103515245) + 12345) >>> 0;
    const kind = random >>> 30;
    vias[kind](makers[kind][(random >>> 20) % VARIANTS](i));
  }
}
console.log('done');
