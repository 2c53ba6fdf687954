<?php
// php hot.php SECONDS, of CPU time.
// Even a trace builds the frame of each call, which on some CPUs outweighs a single division.
function mix($x, $i) {
    $x = (($x * 31 + $i) % 1000003 * 31 + $i) % 1000003;
    return (($x * 31 + $i) % 1000003 * 31 + $i) % 1000003;
}

function crunch($x) {
    for ($i = 0; $i < 200000; $i++) $x = mix($x, $i); // The hot line.
    return $x;
}

function cpu_seconds() {
    $used = getrusage();
    return $used["ru_utime.tv_sec"] + $used["ru_utime.tv_usec"] / 1e6;
}

echo "ready\n";
for ($end = cpu_seconds() + $argv[1]; cpu_seconds() < $end;) crunch(1);
