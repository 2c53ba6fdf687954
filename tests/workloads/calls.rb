# Does little but enter and leave methods, so that stops fall where frames are half written.
# The method a_N calls only a_N+1, and likewise for the other letters.
def a_2(x) = x + 1
def a_1(x) = a_2(x)

def b_2(x, by: 1) = x + by
def b_1(x) = b_2(x, by: 2)

def c_2(*rest) = rest.size
def c_1(x) = c_2(x, x)

def d_2(x) = x + 1
def d_1(x) = 1.then { d_2(x) }

def e_2(x) = x + 1
def e_1(x) = [x].each { |y| return e_2(y) }

def round(x) = a_1(x) + b_1(x) + c_1(x) + d_1(x) + e_1(x)

puts 'ready'
$stdout.flush
round(1) while true
