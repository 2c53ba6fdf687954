%% erl -noshell -run hot main SECONDS, of CPU time.
-module(hot).
-export([main/1]).

mix(X, I) -> ((X * 31 + I) rem 1000003 * 31 + I) rem 1000003.

crunch(X, 0) -> X;
crunch(X, I) -> crunch(mix(X, I) rem 999983, I - 1). % The hot line.

drive(End) ->
    X = crunch(1, 200000),
    case statistics(runtime) of
        {Now, _} when Now < End -> drive(End);
        _ -> X
    end.

main([Seconds]) ->
    io:format("ready~n"),
    drive(element(1, statistics(runtime)) + 1000 * list_to_float(Seconds)),
    halt().
