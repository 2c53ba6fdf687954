<?php
// A page for a FastCGI server. Nearly all its time is in Cart::price, which calls a library.
namespace Shop;

require __DIR__ . "/vendor/acme/money.php";

class Cart {
    function price($item) {
        for ($i = 0; $i < 1000; $i++) $item = ($item * 31 + $i) % 1000003;
        return \Acme\round_to_cents($item);
    }

    function total($count) {
        for ($sum = $i = 0; $i < $count; $i++) $sum += $this->price($i);
        return $sum;
    }
}

function checkout() { return (new Cart)->total(3000); }

echo "total ", checkout(), "\n";
