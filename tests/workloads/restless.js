// Allocates, and starts threads and processes, checking each result, until a line of input. Prints its rounds.
'use strict';
const { spawnSync } = require('child_process');
const { once } = require('events');
const { Worker, isMainThread, parentPort } = require('worker_threads');

const addUp = () => Array.from({ length: 100000 }, (_, value) => ({ value })).reduce((sum, item) => sum + item.value, 0);

async function main() {
  let isDone = false;
  let rounds = 0;
  process.stdin.once('data', () => { isDone = true; });
  console.log('ready');
  for (; !isDone; rounds++) {
    const answer = once(new Worker(__filename), 'message');
    const status = spawnSync('sh', ['-c', 'exit 7']).status;
    if (status !== 7 || addUp() !== 99999 * 50000 || (await answer)[0] !== 99999 * 50000) process.exit(1);
  }
  console.log(rounds);
  process.exit(0);
}

if (isMainThread) main();
else parentPort.postMessage(addUp());
