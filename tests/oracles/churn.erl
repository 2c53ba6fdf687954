%% Erlang's counterpart of churn.c: via_K calls only functions named kindK, in modules that are
%% loaded and purged over and over, so that their addresses are reused.
%% Run: erl -noshell -run churn main SECONDS, of CPU time.
-module(churn).
-export([main/1]).

%% By the clock, so that a faster CPU does not put more of the samples next to a change of module.
-define(LIFETIME_MS, 100).

via_0(Module) -> Module:kind0(1, 1000000) + 1.
via_1(Module) -> Module:kind1(1, 1000000) + 1.
via_2(Module) -> Module:kind2(1, 1000000) + 1.

form(Format, Arguments) ->
    {ok, Tokens, _} = erl_scan:string(lists:flatten(io_lib:format(Format, Arguments))),
    {ok, Form} = erl_parse:parse_form(Tokens),
    Form.

compiled(Kind) ->
    Forms = [form("-module(generated~b).", [Kind]), form("-export([kind~b/2]).", [Kind]),
             form("kind~b(X, 0) -> X; kind~b(X, I) -> kind~b((X * ~b + I) rem 1000003, I - 1).",
                  [Kind, Kind, Kind, 31 + Kind])],
    {ok, Module, Binary} = compile:forms(Forms),
    {Kind, Module, Binary}.

cpu_ms() -> element(1, statistics(runtime)).

run(Kind, Module, End) ->
    case Kind of
        0 -> via_0(Module);
        1 -> via_1(Module);
        2 -> via_2(Module)
    end,
    cpu_ms() < End andalso run(Kind, Module, End).

churn([{Kind, Module, Binary} = First | Rest], End) ->
    {module, Module} = code:load_binary(Module, "", Binary),
    run(Kind, Module, cpu_ms() + ?LIFETIME_MS),
    true = code:delete(Module),
    code:purge(Module),
    case cpu_ms() < End of
        true -> churn(Rest ++ [First], End);
        false -> halt()
    end.

main([Seconds]) ->
    Modules = [compiled(Kind) || Kind <- [0, 1, 2]],
    io:format("ready~n"),
    churn(Modules, cpu_ms() + 1000 * list_to_integer(Seconds)).
