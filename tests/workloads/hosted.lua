-- For lua_host.c, which runs first and second in a state each.
local function spin()
  local x = 1
  for i = 1, 50000 do x = (x * 31 + i) % 65521 end
end

local function first_job() spin() end
local function second_job() spin() end

function first() while true do resume_from_c(first_job) end end
function second() while true do resume_from_c(second_job) end end
