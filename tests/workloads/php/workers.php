<?php
// Two workers in turn, as under PHP-FPM. The second runs the code that the first has compiled.
function crunch($x) {
    for ($i = 0; $i < 200000; $i++) $x = ($x * 31 + $i) % 1000003;
    return $x;
}

for ($worker = 0; $worker < 2; $worker++) {
    if (!pcntl_fork()) {
        while (getrusage()["ru_utime.tv_usec"] < 200000) crunch(1);
        exit;
    }
    pcntl_wait($status);
}
