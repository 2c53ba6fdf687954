%% See mixed.py. There are no locks.
-module(mixed).
-export([main/0]).

litter(0, Sink) -> Sink;
litter(I, _) -> litter(I - 1, {I, I}).

doze() -> receive after 10 -> ok end.

serve() ->
    litter(3000000, none),
    doze(),
    serve().

main() ->
    io:format("ready~n"),
    serve().
