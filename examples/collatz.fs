: odd?   1 and ;
: halve  2 / ;
: triple 3 * 1 + ;

: next
    dup odd?
    if triple
    else halve
    then ;

: steps
    0 swap
    begin
        next
        swap 1 + swap
        dup 1 =
    until drop ;

: total
    0 swap
    begin
        swap over steps + swap
        1 - dup 2 <
    until drop ;

1000000 total .
