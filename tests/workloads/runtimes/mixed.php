<?php
// See mixed.py. There are no locks.
function litter() { for ($i = 0; $i < 200000; $i++) $sink = [$i, $i]; return $sink; }
function doze() { usleep(5000); }
function serve() { litter(); doze(); }

echo "ready\n";
while (true) serve();
