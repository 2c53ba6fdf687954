-- luajit hot.lua SECONDS, of CPU time.
local function crunch(x)
  for i = 1, 200000 do x = (x * 31 + i) % 1000003 end
  return x
end

print("ready")
io.stdout:flush()
while os.clock() < tonumber(arg[1]) do crunch(1) end
