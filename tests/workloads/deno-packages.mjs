// Runs one function under each kind of name that Deno gives to a script.
import process from "node:process";
import vm from "node:vm";

const names = {
  inExtension: "ext:deno_web/00_url.js",
  inRemote: "https://example.com/@std/path/1.0.0/join.ts",
  inCache: "file:///home/user/.cache/deno/npm/registry.example.com/left-pad/1.3.0/index.js",
  inOwn: "file:///srv/shop/main.ts",
};
for (const [name, filename] of Object.entries(names)) {
  const spin = vm.runInThisContext(`(function ${name}(x) { for (let i = 0; i < 1e6; i++) x = x * 3 | 1; return x; })`,
    { filename });
  for (const end = process.cpuUsage().user + 1e5; process.cpuUsage().user < end;) spin(1);
}
