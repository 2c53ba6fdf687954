# Spends its time in each kind of Ruby frame in turn, until it has used ARGV[0] seconds of CPU time.
module Shop
  module Pricing
    def discount(rounds)
      total = 0
      total += rounds & 3 while (rounds -= 1) > 0 # line: discount
      total
    end
  end

  class Cart
    include Pricing

    NUMBERS = Array.new(2000) { |i| i * 7919 % 2003 }.freeze
    PARTS = %i[in_method in_block in_c after_match in_rescue in_fiber größe].freeze

    def self.checkout(cart)
      PARTS.each { |part| cart.send(part) }
    end

    def in_method
      discount(30_000) # line: in_method
    end

    def in_block
      (1..30).each_slice(1) do
        discount(1000) # line: in_block
      end
    end

    def in_c
      NUMBERS.sort # line: in_c
      NUMBERS.sort
    end

    # Long enough for the second kind of entry in the index of lines.
    def after_match
      'abc' =~ /(b)/
      x = [$1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1].size
      x += [$1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1, $1].size
      discount(30_000 + x) # line: after_match
      x
    end

    def in_rescue
      raise 'no'
    rescue RuntimeError
      discount(30_000)
    end

    def in_fiber
      Fiber.new { discount(30_000) }.resume
    end

    def größe = discount(30_000)
  end
end

def shop_until(seconds)
  cart = Shop::Cart.new
  Shop::Cart.checkout(cart) while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < seconds
end

def in_thread(seconds) = shop_until(seconds)
def in_main(seconds) = shop_until(seconds)
def nap = sleep

Thread.new { nap }
puts 'ready'
$stdout.flush
worker = Thread.new { in_thread(Float(ARGV[0])) }
in_main(Float(ARGV[0]))
worker.join
