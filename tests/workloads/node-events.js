// Planted allocations, deoptimizations and property accesses, at lines that tests find by their comments.
// Usage: node --allow-natives-syntax node-events.js MODE [worker]
// It says "ready", waits for a line, does its work, says "done", and waits for the end of its input.
const fs = require('fs');
const { Worker, isMainThread } = require('worker_threads');

const sink = [null];
const sleep = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

const shapes = Array.from({ length: 12 }, (_, i) => ({ ['own' + i]: i, größe: i, name: 'n', weight: i }));
const keys = shapes.map((_, i) => 'own' + i);
const few = [{ steady: 1 }, { other: 0, steady: 2 }];

function sizeOf(item) {
  return item.größe; // inlined load
}
function visit(item, key, plain) {
  let sum = sizeOf(item);
  sum += item.name.length; // load of a name that V8 has built in
  plain.steady = plain.steady & sum;
  item.weight = sum; // store
  return item[key]; // keyed load
}

// Each of these takes 480,000 bytes. V8 learns to put what is always kept straight into the old space.
const ROUNDS = 120;
function makeSmall() { for (let i = 0; i < 10000; i++) sink[0] = { a: i, b: i, c: i }; }
function makeLarge() { sink[0] = new Array(60000); }
const kept = new Array(ROUNDS * 10000).fill(null);
function makeOld(round) { for (let i = 0; i < 10000; i++) kept[round * 10000 + i] = { d: i, e: i, f: i }; }

function inner(p) {
  return p.x + 1; // wrong map
}
function outer(p) {
  return 2 * inner(p); // inlined call
}
function add(a, b) {
  return a + b; // overflow
}
class Box { get() { return 1; } }
function waiter(box, act) {
  act(); // lazy
  return box.get();
}

function deoptimize(optimizer) {
  const native = (name) => new Function('f', `%${name}(f)`);
  let armed = false;
  const change = () => { if (armed) Box.prototype.get = () => 2; };
  const run = () => [outer({ x: 1 }), add(1, 2), waiter(new Box(), change)];
  native('NeverOptimizeFunction')(change);
  [inner, outer, add, waiter].forEach(native('PrepareFunctionForOptimization'));
  run();
  run();
  [outer, add, waiter].forEach(native(optimizer));
  run();
  outer({ y: 0, x: 2 }); // caller of outer
  add(2 ** 31 - 1, 2 ** 31 - 1);
  armed = true;
  waiter(new Box(), change);
}

const modes = {
  access() {
    while (process.cpuUsage().user < 600000) {
      for (let i = 0; i < 12000; i++) visit(shapes[i % 12], keys[i % 12], few[i % 2]);
    }
  },
  allocate() {
    for (let round = 0; round < ROUNDS; round++) {
      makeSmall();
      makeLarge();
      makeOld(round);
      sleep(8); // So that every hit is taken.
    }
  },
  TurboFan() { deoptimize('OptimizeFunctionOnNextCall'); },
  Maglev() { deoptimize('OptimizeMaglevOnNextCall'); },
};

function say(word) {
  fs.writeSync(1, word + '\n');
  fs.readSync(0, Buffer.alloc(16));
}

if (process.argv[3] === 'worker' && isMainThread) {
  new Worker(__filename, { argv: process.argv.slice(2) });
} else {
  say('ready');
  modes[process.argv[2]]();
  say('done');
}
