<?php
// Does little but enter and leave functions, so that stops fall where frames are half linked.
// The function a_N calls only a_N+1, and likewise for the other letters.

function a_2($x) { return [$x, $x]; }
function a_1($x) { return count(a_2($x)); }

function b_2() { yield 1; yield 2; }
function b_1() { yield from b_2(); }

function c_2($error) { throw $error; }
function c_1($error) { try { c_2($error); } catch (Exception) {} }

function d_2($x) { return $x; }
function d_1($x) { return array_map("d_2", [$x, $x]); }

class Made { function __destruct() { e_2(); } }
function e_2() { return new stdClass; }
function e_1() { new Made; }

function main() {
    $error = new Exception;
    echo "ready\n";
    for ($i = 0;; $i++) {
        a_1($i);
        foreach (b_1() as $_);
        c_1($error);
        d_1($i);
        e_1();
    }
}

main();
