-- luajit hot.lua SECONDS, of CPU time.
local function mix(x, i)
  if x < 0 then return 0 end
  x = (x * 31 + i) % 1000003
  if x == 0 then return 1 end
  return x
end

local function crunch(x)
  for i = 1, 200000 do x = mix(x, i) end -- The hot line.
  return x
end

print("ready")
io.stdout:flush()
while os.clock() < tonumber(arg[1]) do crunch(1) end
