-- Each shape_* function spends its time in another kind of frame. A comment "calls:" lists all that a function calls.
-- Run: luajit shapes.lua CPU_SECONDS [SHAPE]
local ffi = require "ffi"
ffi.cdef [[
void qsort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));
void *memchr(const void *bytes, int wanted, size_t size);
]]

local function spin(x) -- calls:
  for i = 1, 3000 do
    x = (x * 31 + i) % 65521 -- line: spin
  end
  return x
end

local Cart = {}

function Cart:total(x) -- calls: spin
  return spin(x) + 1 -- line: total
end

local function shape_method() -- calls: Cart:total
  Cart:total(1)
end

local function forward(x) -- calls: spin
  return spin(x)
end

local function shape_tail_call() -- calls: forward spin
  forward(1)
end

local function variadic(...) -- calls: spin
  return spin(select("#", ...)) + 1
end

local function shape_vararg() -- calls: variadic
  variadic(1, 2, 3)
end

local lazy = setmetatable({}, {
  __index = function(_, key) -- calls: spin
    return spin(key) + 1
  end,
})

local function shape_metamethod() -- calls: __index
  return lazy[1] + 1
end

local function fail() -- calls: spin handle
  error(spin(1))
end

local function handle(message) -- calls: spin
  return spin(1) + 1
end

local function shape_error() -- calls: fail
  xpcall(fail, handle)
end

local function inner() -- calls: spin
  while true do coroutine.yield(spin(1)) end
end

local resume_inner = coroutine.wrap(inner)

local function outer() -- calls: inner
  while true do coroutine.yield(resume_inner()) end
end

local outer_thread = coroutine.create(outer)

local function shape_coroutines() -- calls: outer
  coroutine.resume(outer_thread)
end

local function before(a, b) -- calls: spin
  return spin(a) < b
end

local function shape_sort() -- calls: before
  table.sort({ 1, 2 }, before)
end

local function compare() -- calls: spin
  return spin(1) * 0
end

local comparison, numbers = ffi.cast("int (*)(const void *, const void *)", compare), ffi.new("int[2]")

local function shape_callback() -- calls: compare
  ffi.C.qsort(numbers, 2, 4, comparison)
end
jit.off(shape_callback)

local zeroes = ffi.new("char[65536]")

local function shape_ffi() -- calls:
  for _ = 1, 100 do
    ffi.C.memchr(zeroes, 1, 65536) -- line: ffi
  end
end

local function shape_math() -- calls:
  local sum = 0
  for i = 1, 1000 do
    sum = sum + math.sin(i) + i ^ 0.3
  end
  return sum
end

local kept = {}

local function shape_garbage() -- calls:
  for i = 1, 1000 do kept[i] = { i } end
end

local function digest(x) -- calls:
  if x % 7 < 0 then return 0 end
  x = x % 65521 % 32749 % 16381 % 8191 % 4093 % 2039 + 0.5 -- line: digest
  if x < 0 then return 0 end
  return x
end

local function shape_inlined() -- calls: digest
  local x = 1
  for i = 1, 1000 do x = digest(x + i) end
  return x
end

local function fibonacci(n) -- calls: fibonacci
  if n < 2 then return n end
  return fibonacci(n - 1) + fibonacci(n - 2)
end

local function shape_recursion() -- calls: fibonacci
  fibonacci(16)
end

local function descend(depth) -- calls: descend spin
  if depth > 0 then return descend(depth - 1) + 1 end
  for _ = 1, 10 do spin(1) end
  return 0
end

local function shape_deep() -- calls: descend
  descend(300)
end

local function made() end

local function make() -- calls:
  return made
end

local function shape_returned_function() -- calls: make
  for _ = 1, 3000 do make() end
end

local shapes = {
  method = shape_method, tail_call = shape_tail_call, vararg = shape_vararg, metamethod = shape_metamethod,
  error = shape_error, coroutines = shape_coroutines, sort = shape_sort, callback = shape_callback, ffi = shape_ffi,
  math = shape_math, garbage = shape_garbage, inlined = shape_inlined, recursion = shape_recursion, deep = shape_deep,
  returned_function = shape_returned_function,
}

print("ready")
io.stdout:flush()
while os.clock() < tonumber(arg[1]) do
  for _, shape in pairs(arg[2] and { shapes[arg[2]] } or shapes) do
    local stop = os.clock() + 0.005
    repeat
      for _ = 1, 4 do shape() end
    until os.clock() > stop
  end
end
