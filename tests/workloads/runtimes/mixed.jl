# See mixed.py. It needs --threads=2.
const ledger = ReentrantLock()
const sink = Ref{Any}()

@noinline litter() = for i in 1:100000; sink[] = [i, i]; end
@noinline doze() = (Libc.systemsleep(0.005); sink[] = nothing)
@noinline contend() = lock(() -> sink[] = nothing, ledger)

@noinline serve() = (lock(litter, ledger); doze(); sink[] = nothing)

Threads.@spawn while true; contend(); Libc.systemsleep(0.001); end
serve()
println("ready")
flush(stdout)
while true; serve(); end
