// For each line of seconds on its input, reads the clock for that long, 40 frames deep, and prints the share lost to gaps.
const readline = require("readline");

const SHORTEST_GAP_MS = 0.001;

/** @param {number} millis @returns {number} */
function spin(millis) {
  const start = performance.now();
  let last = start, lost = 0;
  while (last - start < millis) {
    const now = performance.now();
    if (now - last > SHORTEST_GAP_MS) lost += now - last;
    last = now;
  }
  return lost / (last - start);
}

/** @param {number} depth @param {number} millis @returns {number} */
function descend(depth, millis) {
  return depth ? descend(depth - 1, millis) : spin(millis);
}

for (let i = 0; i < 20_000; i++) descend(40, 0.02);
readline.createInterface({ input: process.stdin }).on("line", line => console.log(descend(40, line * 1000)));
