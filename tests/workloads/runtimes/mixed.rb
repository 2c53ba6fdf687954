# See mixed.py.
def litter = 200_000.times { |i| $sink = [i, i] }
def doze = sleep(0.005)
def contend = loop { sleep(0.001) } # On waking, it needs the GVL.

def serve
  litter
  doze
end

Thread.new { contend }
puts 'ready'
$stdout.flush
loop { serve }
