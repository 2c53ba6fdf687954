// Makes and frees patterns and WebAssembly modules of one shape. Each has the letter of its caller in its name.
// Run: node --expose-gc node-turnover.js SECONDS
'use strict';
const instantiate = require('./wasm-module.js');

const text = 'ab'.repeat(400);
const callers = {
  callU(run) { run(); }, callV(run) { run(); }, callW(run) { run(); }, callX(run) { run(); }, callY(run) { run(); },
};

function makePattern(letter, serial) {
  const pattern = new RegExp(`(?:a|b)*${letter}${serial}`);
  pattern.test(''), pattern.test('');
  return () => pattern.test(text);
}

function makeModule(letter, serial) {
  const { run } = instantiate([{ name: `${letter}${serial}`, exported: 'run' }]);
  return () => run(1e6);
}

for (let serial = 1000, end = Date.now() + 1000 * Number(process.argv[2]); Date.now() < end; serial++) {
  const letter = 'UVWXY'[Math.floor(Math.random() * 5)];
  for (const make of [makePattern, makeModule]) {
    const run = make(letter, serial);
    for (const until = Date.now() + 20; Date.now() < until;) callers[`call${letter}`](run);
  }
  globalThis.gc();
}
