// Planted allocations, deoptimizations and property accesses, at lines that tests find by their comments.
// Usage: node --allow-natives-syntax node-events.js MODE [worker]
// Except with "family", it says "ready", waits for a line, does its work, says "done", and waits again.
const { spawnSync } = require('child_process');
const { once } = require('events');
const fs = require('fs');
const { Worker, isMainThread } = require('worker_threads');

const ROUNDS = 120;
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
function makeSmall() { for (let i = 0; i < 10000; i++) sink[0] = { a: i, b: i, c: i }; }
function makeLarge() { sink[0] = new Array(60000); }
const kept = [];
function makeOld() {
  let last = null;
  for (let i = 0; i < 10000; i++) last = { d: i, e: i, last };
  kept.push(last);
}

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
      makeOld();
      sleep(8); // So that every hit is taken.
    }
  },
  // Each worker may get the memory of the one before, and each fork has a copy of this thread's.
  async family() {
    for (let round = 0; round < ROUNDS; round++) makeOld();
    for (let i = 0; i < 4; i++) {
      await once(new Worker(__filename, { argv: ['litter'] }), 'exit');
      for (let forks = 0; forks < 4; forks++) spawnSync('true');
    }
  },
  litter() {
    for (let round = 0; round < 30; round++) {
      makeSmall();
      sleep(2);
    }
    globalThis.gc({ type: 'minor' }); // So that the exit has room.
    sleep(450); // Its log goes with it, and that of an idle process is read only every 200 ms.
    process.exit(); // Before a task can collect again.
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
} else if (['family', 'litter'].includes(process.argv[2])) {
  modes[process.argv[2]]();
} else {
  // This fills the holes that the start has left in the old space.
  for (let round = 0; process.argv[2] === 'allocate' && round < 60; round++) makeOld();
  say('ready');
  modes[process.argv[2]]();
  say('done');
}
