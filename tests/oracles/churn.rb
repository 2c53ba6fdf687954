# Ruby's counterpart of churn.c: via_K calls only methods named kindK_genN, and blocks in them, which are
# compiled and freed over and over, so that their addresses pass from one kind to the next.
# Run: ruby churn.rb CPU_SECONDS

def via_0(target) = target.call(300)
def via_1(target) = target.call(300)
def via_2(target) = target.call(300)

def compile(kind, generation)
  name = "kind#{kind}_gen#{generation}"
  target = Class.new
  target.class_eval(<<~RUBY, "#{name}.rb")
    def #{name}(x)
      i = 0
      x = (x * #{31 + 2 * generation} + i) & 0xffff while (i += 1) < x % 7 + 300
      [1, 2].each { |j| x ^= j while (i -= 1) > 100 }
      x
    end
    alias call #{name}
  RUBY
  target.new
end

generation = 0
while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < Float(ARGV[0])
  kind = generation % 3
  target = compile(kind, generation)
  1500.times { send(:"via_#{kind}", target) }
  target = nil
  GC.start
  generation += 1
end
puts 'done'
