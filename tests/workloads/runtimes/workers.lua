-- Two workers in turn, which compile nothing before they are forked.
local ffi = require "ffi"
ffi.cdef "int fork(void); int wait(int *status);"

local function crunch(x)
  for i = 1, 200000 do x = (x * 31 + i) % 1000003 end
  return x
end

for _ = 1, 2 do
  if ffi.C.fork() == 0 then
    while os.clock() < 0.2 do crunch(1) end
    os.exit(0)
  end
  ffi.C.wait(nil)
end
