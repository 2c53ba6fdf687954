# Usage: crowd.rb THREADS. That many threads sleep, and a newer one spins.
def spin
  loop { (1..1000).sum { |number| number } }
end

threads = Array.new(Integer(ARGV[0])) { Thread.new { sleep } }
sleep 0.01 until threads.all?(&:stop?)
spinner = Thread.new { spin }
puts 'ready'
$stdout.flush
spinner.join
