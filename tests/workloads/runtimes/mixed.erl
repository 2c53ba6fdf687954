%% See mixed.py. There are no locks.
-module(mixed).
-export([main/1]).

litter(0, Sink) -> Sink;
litter(I, _) -> litter(I - 1, {I, I}).

doze() -> receive after 5 -> ok end.

serve() ->
    litter(3000000, none),
    doze(),
    serve().

main(_) ->
    io:format("ready~n"),
    serve().
