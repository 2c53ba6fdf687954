// For Node, Bun and Deno: hot.js SECONDS, of CPU time.
function mix(x, i) { return (x * 31 + i) % 1000003; }

function crunch(x) {
  for (let i = 0; i < 200000; i++)
    x = mix(x, i); // The hot line.
  return x;
}

const cpuSeconds = () => process.cpuUsage().user / 1e6;

let x = 1;
for (let i = 0; i < 50; i++) x = crunch(x);
const end = cpuSeconds() + Number(process.argv[2]);
console.log("ready");
while (cpuSeconds() < end) x = crunch(x);
