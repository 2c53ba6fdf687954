-- Does little but enter and leave functions, so that stops fall where frames are half linked.
-- The function a_N calls only a_N+1, and likewise for the other letters.
function a_2(x)
  return x
end

function a_1(x)
  return a_2(x) + 1
end

function b_2()
  while true do coroutine.yield(1) end
end

local resume_b_2 = coroutine.wrap(b_2)

function b_1()
  resume_b_2()
end

function c_2(...)
  return select("#", ...) + 1
end

function c_1(...)
  pcall(c_2, ...)
end

function d_2(letter)
  return letter
end

function d_1()
  string.gsub("a", ".", d_2)
end

function e_2(_, key)
  if key % 3 == 0 then return 1 end
  return key
end

local computed = setmetatable({}, { __index = e_2 })

function e_1(i)
  return computed[i] + 1
end

print("ready")
io.stdout:flush()
while true do
  for i = 1, 1000 do a_1(i) end
  for i = 1, 1000 do b_1() end
  for i = 1, 1000 do c_1(i, i) end
  for i = 1, 300 do d_1() end
  for i = 1, 1000 do e_1(i) end
end
