// The main thread spins, and a worker waits for ever.
const { Worker, isMainThread, workerData } = require('worker_threads');

function awaitReply(cell) {
  Atomics.store(cell, 0, 1);
  Atomics.wait(cell, 1, 0); // Waits.
}

function spin(cell) {
  for (let total = 0; cell[1] === 0;) total = (total * 31 + 1) | 0; // Spins.
}

function serve() {
  const cell = new Int32Array(new SharedArrayBuffer(8));
  new Worker(__filename, { workerData: cell }).on('online', () => {
    while (!Atomics.load(cell, 0));
    require('fs').writeSync(1, 'ready\n');
    spin(cell); // Calls.
  });
}

if (isMainThread) serve();
else awaitReply(workerData);
