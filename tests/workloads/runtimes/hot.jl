# julia hot.jl SECONDS, of CPU time.
@inline mix(x, i) = (x * 31 + i) % 1000003

@noinline function crunch(x)
    for i in 1:200000
        x = mix(x, i) # The hot line.
    end
    x
end

cpu_seconds() = ccall(:clock, Clong, ()) / 1e6

function drive(seconds)
    x, stop = 1, cpu_seconds() + seconds
    while cpu_seconds() < stop
        x = crunch(x)
    end
    x
end

seconds = parse(Float64, ARGS[1])
drive(seconds / 1e6)
println("ready")
flush(stdout)
drive(seconds)
