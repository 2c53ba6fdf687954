// Spends time in WebAssembly functions that have each kind of name, on the main thread and in a worker.
// Run: node node-wasm.js SECONDS
'use strict';
const { Worker, isMainThread } = require('worker_threads');
const instantiate = require('./wasm-module.js');

const TURNS = 100000;
let sink = 0;
function fromWasm(turns) {
  for (let i = 0; i < turns; i++) sink = (sink * 31 + i) | 0;
}

const named = instantiate([
  { name: 'parse', exported: 'run', calls: 2 },
  { name: '_ZN4json5value17h0123456789abcdefE', calls: 3 },
  { name: '~lib/@scope/größe;\n', calls: 0 },
], { moduleName: 'shop', imported: fromWasm });
const stripped = instantiate([{ exported: 'run', calls: 2 }, { calls: 3 }, { exported: 'last' }]);
const other = instantiate([{ exported: 'start', calls: 2 }, {}]);

function callNamed(turns) { named.run(turns); }
function callStripped(turns) { stripped.run(turns); }
function callOther(turns) { other.start(turns); }

// Short calls put samples into prologues, epilogues and jump tables.
function callOften() {
  for (let i = 0; i < TURNS / 10; i++) stripped.run(1);
}

if (isMainThread) new Worker(__filename, { argv: process.argv.slice(2) });
for (const end = Date.now() + 1000 * Number(process.argv[2]); Date.now() < end;) {
  callNamed(TURNS), callStripped(TURNS), callOther(TURNS), callOften();
}
