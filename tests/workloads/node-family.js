// Runs one function in the main thread, one in a worker and one in a child process.
'use strict';
const { fork } = require('child_process');
const { Worker, isMainThread } = require('worker_threads');

function churn(x) {
  for (let i = 0; i < 1e8; i++) x = (Math.imul(x, 31) + i) | 0;
  return x;
}

function inMain() { return churn(1); }
function inWorker() { return churn(2); }
function inChild() { return churn(3); }

if (!isMainThread) {
  inWorker();
} else if (process.argv[2] === 'child') {
  inChild();
} else {
  new Worker(__filename).on('exit', () => fork(__filename, ['child']));
  inMain();
}
