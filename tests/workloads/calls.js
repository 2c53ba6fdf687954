// Does little but enter and leave functions, so that samples fall in prologues, epilogues and builtins.
// The function a_N calls only a_N+1, and likewise for the other letters. Each letter can be given its own tier:
// node --sparkplug --sparkplug-filter=b_* --turbo-filter=c_* --no-turbo-inlining --maglev-filter=d_* calls.js
'use strict';

function a_2(x) { return x + 1; }
function a_1(x) { return a_2(x) + 1; }

function b_2(x, missing) { return missing ?? x + 1; }
function b_1(x) { return b_2(x) + 1; }

function c_3(x) { return x + 1; }
function c_2(x) { return c_3(x, 'surplus') + 1; }
function c_1(x) {
  for (let i = 0; i < 10; i++) x = c_2(x);
  return x;
}

class D_2 {}
function d_1() { return new D_2(); }

function e_2(x) { return x; }
function e_1(x) { return [x].map(e_2); }

for (let i = 0; ; i = (i + 1) & 0xffff) {
  a_1(i), b_1(i), b_1(i), c_1(i), d_1(), e_1(i);
}
