// Deoptimizes one function over and over, below a known chain of calls. Run with --allow-natives-syntax.
'use strict';
const optimize = new Function('f', '%PrepareFunctionForOptimization(f); f(false); %OptimizeFunctionOnNextCall(f)');
const deoptimize = new Function('f', '%DeoptimizeFunction(f)');

function victim(now) { if (now) deoptimize(victim); return 1; }

function nested(depth) {
  if (depth > 0) return nested(depth - 1) + 1;
  optimize(victim);
  return victim(true);
}

function main() {
  while (process.cpuUsage().user < 1e6 * Number(process.argv[2])) nested(30);
}

// Or the loop would now and then be deoptimized too, with no chain above it.
new Function('f', '%NeverOptimizeFunction(f)')(main);
main();
