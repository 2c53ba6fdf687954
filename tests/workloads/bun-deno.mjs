// For Bun and Deno: bun-deno.mjs SECONDS [worker]. With "worker", a Worker does the same under inWorker.
import process from "node:process";
import { Worker, isMainThread, workerData } from "node:worker_threads";

function mix(x, i) { return (x * 31 + i) % 1000003; }

function crunch(x) {
  for (let i = 0; i < 20000; i++)
    x = mix(x, i); // The hot line.
  return x;
}

// Has many callees, so that none is inlined into it.
const callees = [crunch, (x) => x + 1, (x) => x + 2, (x) => x + 3, (x) => x + 4, (x) => x + 5, (x) => x + 6];
function dispatch(x) {
  for (let i = 0; i < callees.length; i++) x = Reflect.apply(callees[i], null, [x]);
  return x;
}

function cpuSeconds() { return process.cpuUsage().user / 1e6; }

function inMain(end) {
  let x = 0;
  while (cpuSeconds() < end) for (let i = 0; i < 50; i++) x = dispatch(x);
}

function inWorker(end) {
  let x = 0;
  while (cpuSeconds() < end) for (let i = 0; i < 50; i++) x = dispatch(x);
}

if (isMainThread) {
  for (let i = 0; i < 200; i++) inMain(0); // Bun names only what it has compiled.
  const end = cpuSeconds() + Number(process.argv[2]);
  console.log("ready");
  if (process.argv[3] === "worker") new Worker(new URL(import.meta.url), { workerData: Number(process.argv[2]) });
  else inMain(end);
} else {
  for (let i = 0; i < 200; i++) inWorker(0);
  inWorker(cpuSeconds() + workerData);
}
