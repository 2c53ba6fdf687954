// Planted allocations, deoptimizations and property accesses. Usage: node node-events.js MODE SECONDS [worker]
// Tests find lines by the comments at their ends.
const fs = require('fs');
const v8 = require('v8');
const { Worker, isMainThread } = require('worker_threads');

const [mode, seconds, where] = process.argv.slice(2);
const end = Date.now() + 1000 * Number(seconds);
const running = () => Date.now() < end;
const sink = [null];

const shapes = Array.from({ length: 12 }, (_, i) => ({ ['own' + i]: i, price: i, name: 'n', weight: i }));
const keys = shapes.map((_, i) => 'own' + i);
const usual = { steady: 1 };

function priceOf(item) {
  return item.price; // load
}
function visit(item, key) {
  let sum = priceOf(item) + usual.steady; // steady
  sum += item.name.length; // root
  item.weight = sum; // store
  return item[key]; // keyed
}

function makeSmall(n) { for (let i = 0; i < n; i++) sink[0] = { a: i, b: i, c: i }; }
function makeLarge() { sink[0] = new Array(60000).fill(0); }
const text = JSON.stringify(Array.from({ length: 2000 }, (_, i) => ({ i, j: i })));
function parse() { sink[0] = JSON.parse(text); }

const kept = [];
function keep(n) { for (let i = 0; i < n; i++) kept.push({ a: i, b: i, c: i }); }

function spin(ms, body) { for (const until = Date.now() + ms; Date.now() < until;) body(); }
function sleep(ms) { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms); }

function inner(p) {
  return p.x + 1; // wrong map
}
function outer(p) {
  const twice = 2 * inner(p); // inlined call
  return twice;
}
function add(a, b) {
  const sum = a + b; // overflow
  return sum;
}
class Box { get() { return 1; } }
function waiter(box, act) {
  act(); // lazy
  return box.get();
}

const modes = {
  mega() { while (running()) for (let i = 0; i < 12000; i++) visit(shapes[i % 12], keys[i % 12]); },
  spaces() {
    while (running()) {
      makeSmall(10000);
      makeLarge();
      parse();
    }
  },
  old() {
    while (running()) {
      keep(20000);
      if (kept.length > 1e6) kept.length = 0;
      sleep(2);
    }
  },
  deopt() {
    const natives = (name) => new Function('f', `%${name}(f)`);
    const [prepare, optimize] = ['PrepareFunctionForOptimization', process.env.OPTIMIZE].map(natives);
    let armed = false;
    const change = () => { if (armed) Box.prototype.get = () => 2; };
    natives('NeverOptimizeFunction')(change);
    spin(300, () => {});
    [inner, outer, add, waiter].forEach(prepare);
    const run = () => [outer({ x: 1 }), add(1, 2), waiter(new Box(), change)];
    run();
    run();
    [outer, add, waiter].forEach(optimize);
    run();
    outer({ y: 0, x: 2 });
    add(2 ** 31 - 1, 2 ** 31 - 1);
    armed = true;
    waiter(new Box(), change);
    sleep(300);
  },
};

if (where === 'worker' && isMainThread) {
  new Worker(__filename, { argv: process.argv.slice(2) });
} else {
  modes[mode]();
}
