// See mixed.py. Each round also has a fresh copy of victim optimized and then deoptimized. There are no locks.
const sink = [null];
const cell = new Int32Array(new SharedArrayBuffer(4));

function litter(count) { for (let i = 0; i < count; i++) sink[0] = { a: i, b: i }; }
function doze(ms) { Atomics.wait(cell, 0, 0, ms); }

function deoptimize(round) {
  const victim = (0, eval)(`(function victim(p) { let s = ${round}; for (let i = 0; i < 50; i++) s += p.x; return s; })`);
  for (let i = 0; i < 20000; i++) victim({ x: 1 });
  victim({ y: 1, x: 1 });
}

function serve(count, ms) {
  litter(count);
  doze(ms);
}

// Bun names only what it has compiled.
for (let i = 0; i < 200; i++) serve(1, 0);
console.log("ready");
for (let round = 0; ; round++) {
  serve(500000, 5);
  deoptimize(round);
}
