// Spends time in regular expressions of each kind. Run: node node-regexps.js CPU_SECONDS
'use strict';
const narrow = 'ab'.repeat(150), wide = `${narrow}→`;
const long = end => new RegExp(`(?:a|b)*${'c'.repeat(300)}${end}`);
const [longOne, longTwo] = [long(1), long(2)];
const made = new RegExp(['(?:a|b)*/[/];', ''].join('\n'));

const callers = {
  literal() { return /(?:a|b)*c/.test(narrow); },
  flags() { return narrow.replace(/(?:A|B)*d/gi, ''); },
  twoByte() { return /(?:a|b)*é→𝒳/u.test(wide); },
  escaped() { return made.test(narrow); },
  longOne() { return longOne.test(narrow + narrow); },
  longTwo() { return longTwo.test(narrow + narrow); },
  // Short matches put samples into the prologue and the epilogue.
  often() {
    for (let i = 0; i < 5000; i++) /^[ab]/.test(narrow);
  },
};
for (const end = process.cpuUsage().user + 1e6 * Number(process.argv[2]); process.cpuUsage().user < end;) {
  for (const name in callers) callers[name]();
}
