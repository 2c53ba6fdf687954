# hog_a and hog_b each wait for the GVL about half of the time, and the other threads never. Usage: gvl.rb SECONDS
FINISH = Process.clock_gettime(Process::CLOCK_MONOTONIC) + Float(ARGV[0])
def running? = Process.clock_gettime(Process::CLOCK_MONOTONIC) < FINISH
def compute = 10_000.times { |i| i * i }

def hog_a
  compute while running?
end

def hog_b
  compute while running?
end

def start(name, &job)
  Thread.new do
    Thread.current.name = name
    job.call
  end
end

pipe = IO.pipe
idle = [start('sleeps') { sleep }, start('pops') { Queue.new.pop }, start('reads') { pipe.first.read }]
sleep 0.01 until idle.all?(&:stop?)
start('a') { hog_a }
start('b') { $stdout.syswrite("ready\n") && hog_b }.join
