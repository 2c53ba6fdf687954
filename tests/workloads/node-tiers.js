// Spends time in each kind of code that V8 runs. The tests look for the lines that are marked "hot".
// Run: node --allow-natives-syntax --sparkplug node-tiers.js SECONDS
'use strict';
const TURNS = 20000;
const { sqrt } = Math; // Samples land an instruction late, so a hot line needs many slow ones.

function interpreted(x) {
  for (let i = 0; i < TURNS; i++) {
    x = (((x * 31 + i) | 0) * 7 + (x >> 3) + (x >> 5) + (x >> 7)) | 0; // hot: interpreted
  }
  return x;
}

function baseline(x) {
  for (let i = 0; i < TURNS; i++) {
    x = (((x * 31 + i) | 0) * 7 + (x >> 3) + (x >> 5) + (x >> 7)) | 0; // hot: baseline
  }
  return x;
}

function inlined(x) {
  return sqrt(sqrt(sqrt(sqrt(sqrt(sqrt(sqrt(sqrt(sqrt(sqrt(x + 1)))))))))); // hot: inlined
}

function middle(x) {
  return inlined(x); // hot: middle
}

function optimized(x) {
  for (let i = 0; i < TURNS; i++) {
    x = middle(x); // hot: optimized
  }
  return x;
}

// Some versions of Maglev keep the lines of calls only.
function format(x) {
  return JSON.stringify(x); // hot: format
}

const numbers = Array.from({ length: TURNS / 4 }, (_, i) => i / 7);

function maglev(x) {
  x += format(numbers).length; // hot: maglev
  return x;
}

const text = 'ab'.repeat(300);
function matching() {
  return /(?:a|b)*c/.test(text);
}

// spin(n) counts down to zero, and then calls the imported function.
const { spin } = new WebAssembly.Instance(new WebAssembly.Module(new Uint8Array([
  0, 97, 115, 109, 1, 0, 0, 0, 1, 8, 2, 96, 1, 127, 0, 96, 0, 0, 2, 7, 1, 1, 109, 1, 102, 0, 1, 3, 2, 1, 0,
  7, 8, 1, 4, 115, 112, 105, 110, 0, 1, 10, 18, 1, 16, 0, 3, 64, 32, 0, 65, 1, 107, 34, 0, 13, 0, 11, 16, 0, 11,
])), { m: { f: function fromWasm() { optimized(2); } } }).exports;
function toWasm() {
  spin(1e6);
}

const naming = {};
naming.inferred = function () { return [1].map(x => größe𝒳(x)); };
function größe𝒳(x) {
  return optimized(x + 0.5);
}

// Linters do not know the syntax of V8's intrinsics.
const intrinsic = (name, f) => new Function('f', `%${name}(f)`)(f);
for (const f of [inlined, middle, optimized, format, maglev]) intrinsic('PrepareFunctionForOptimization', f);
optimized(0.5), maglev(0.5), baseline(1);
intrinsic('CompileBaseline', baseline);
intrinsic('OptimizeFunctionOnNextCall', optimized);
if (process.execArgv.includes('--maglev')) intrinsic('OptimizeMaglevOnNextCall', maglev);

const end = Date.now() + 1000 * Number(process.argv[2]);
while (Date.now() < end) {
  interpreted(1), baseline(1), optimized(0.5), maglev(0.5), matching(), toWasm(), naming.inferred();
}
