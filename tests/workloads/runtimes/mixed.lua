-- See mixed.py. There are no locks.
local ffi = require("ffi")
ffi.cdef("int usleep(unsigned)")

local sink = {}
local function litter() for i = 1, 100000 do sink[1] = { i, i } end end
local function doze() ffi.C.usleep(5000) end
jit.off(doze) -- Inlined, it would have no frame.
local function serve() litter() doze() end

print("ready")
io.stdout:flush()
while true do serve() end
