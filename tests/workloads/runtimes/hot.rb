# ruby hot.rb SECONDS, of CPU time.
def mix(x, i)
  x = ((x * 31 + i) % 1_000_003 * 31 + i) % 1_000_003
  ((x * 31 + i) % 1_000_003 * 31 + i) % 1_000_003
end

def crunch(x, i = 0)
  x = mix(x, i) while (i += 1) < 200_000 # The hot line.
  x
end

def cpu_seconds = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)

puts 'ready'
$stdout.flush
finish = cpu_seconds + Float(ARGV[0])
crunch(1) while cpu_seconds < finish
