# See mixed.py.
def litter = 200_000.times { |i| $sink = [i, i] }
def doze = sleep(0.01)
def contend = loop { sleep(0.001) } # On waking, it needs the GVL.

Thread.new { contend }
puts 'ready'
$stdout.flush
loop do
  litter
  doze
end
