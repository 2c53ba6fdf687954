<?php
// PHP's counterpart of churn.c: via_K calls only code named kindK_genN, which is compiled and freed in turn, so that
// its functions and strings take each other's addresses.
// Run: php churn.php CPU_SECONDS, or serve it and ask for churn.php?generation=N.
//
// PHP frees a named function only at the end of a request. So a command uses closures, which are named by their files.
// They come from files because the JIT compiles nothing else. The tracing JIT stops after 500 of them, unless
// opcache.jit_max_root_traces is raised.

const BODY = '($x) { for ($i = 0; $i < 50000; $i++) $x = ($x * FACTOR + $i) & 0xffff; return $x; }';

function via_0($name, $source) {
    for ($f = load($name, $source), $i = 0; $i < 16; $i++) $f($i);
}

function via_1($name, $source) {
    array_map(load($name, $source), range(0, 15));
}

function via_2($name, $source) {
    for ($f = load($name, $source), $i = 0; $i < 16; $i++) yield $f($i);
}

function load($name, $source) {
    $path = sys_get_temp_dir() . "/$name-" . getmypid() . ".php";
    file_put_contents($path, "<?php $source");
    touch($path, time() - 60); // opcache leaves a new file alone.
    $result = require $path;
    unlink($path);
    return $result;
}

function run($generation, $is_named) {
    $kind = $generation % 3;
    $name = "kind{$kind}_gen$generation";
    $body = str_replace("FACTOR", 31 + 2 * ($generation % 99), BODY);
    $source = $is_named ? "function $name$body return '$name';" : "return function $body;";
    foreach ("via_$kind"($name, $source) ?? [] as $_);
}

function cpu_seconds() {
    $used = getrusage();
    return $used["ru_utime.tv_sec"] + $used["ru_utime.tv_usec"] / 1e6;
}

if (PHP_SAPI == "cli") {
    for ($generation = 0; cpu_seconds() < $argv[1]; $generation++) run($generation, false);
} else {
    run((int) $_GET["generation"], true);
    // This empties the JIT's buffer too, so that its addresses are reused.
    if ($_GET["generation"] % 10 == 9 && function_exists("opcache_reset")) opcache_reset();
}
