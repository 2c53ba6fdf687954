# Two threads deadlock on mutexes, and two share the interpreter to spin.
def transfer(first, second)
  first.synchronize do
    sleep 0.01 until second.locked?
    second.lock # Wants a mutex.
  end
end

def spin
  total = 0
  total = (total + 1) & 0xffff while true # Spins.
end

def start(name, &work)
  Thread.new(&work).tap { |thread| thread.name = name }
end

a, b = Mutex.new, Mutex.new
threads = [start('billing of the customers') { transfer(a, b) }, start('refunds') { transfer(b, a) }]
sleep 0.01 until threads.all? { |thread| thread.backtrace.first&.include?("lock'") }
start('second spinner') { spin }
puts 'ready'
$stdout.flush
spin
