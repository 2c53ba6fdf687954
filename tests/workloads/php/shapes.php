<?php
// Spends its time in each kind of PHP frame in turn, until it is ended. Run: php shapes.php [SHAPE...]
namespace Shop;

function spin() {
    for ($i = 0, $x = 1; $i < 40000; $i++)
        $x = ($x * 31 + $i) % 1000003; # line: hot
    return $x;
}

trait Discounts {
    static function discount() { spin(); }
}

class Cart {
    use Discounts;

    function total() {
        self::discount(); # line: call
    }

    function __call($name, $arguments) { spin(); }
    function __toString() { return (string) spin(); }
}

class Receipt {
    function __destruct() { spin(); }
}

#[\Attribute]
class Route {
    function __construct() { spin(); }
}

#[Route]
function attribute() { (new \ReflectionFunction(__FUNCTION__))->getAttributes()[0]->newInstance(); }

function inner() { yield spin(); }

function middle() {
    yield from inner(); # line: delegation
    yield 0;
}

function outer() { yield from middle(); }

function method() { (new Cart)->total(); }
function magic() { (new Cart)->missing(); }
function destructor() { new Receipt; }
function anonymous() { (new class { function run() { spin(); } })->run(); }
function callback() { array_map(fn() => spin(), [1]); }
function evaluated() { eval('\Shop\spin();'); }
function generator() { foreach (outer() as $_); }
function fiber() { (new \Fiber(__NAMESPACE__ . '\spin'))->start(); }
function conversion() { \implode(",", [new Cart, 1]); }
function warning() { return $undefined; }
function pattern() { \preg_match('/(a|b)+\d/', str_repeat("ab", 250) . " 1"); }
function recursion($depth = 200) { $depth ? array_map(__FUNCTION__, [$depth - 1]) : spin(); }

function garbage() {
    for ($i = 0; $i < 3000; $i++) {
        $object = new \stdClass;
        $object->self = $object;
    }
    gc_collect_cycles();
}

function sleeper() {
    usleep(20000); # line: sleep
}

set_error_handler(function () { spin(); });
$shapes = array_slice($argv, 1) ?: ["method", "magic", "destructor", "anonymous", "callback", "evaluated", "generator",
                                    "fiber", "conversion", "warning", "attribute", "pattern"];
echo "ready\n";
for (;;)
    foreach ($shapes as $shape) ("Shop\\$shape")();
