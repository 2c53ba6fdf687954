-- LuaJIT's counterpart of churn.c: via_K calls only functions named kindK_genN, which are compiled and freed in turn,
-- so that their prototypes, strings and traces take each other's addresses and numbers. All have the same shape.
-- Run: luajit churn.lua CPU_SECONDS [string | label | stripped | file]
local SOURCE = [[
function %s(x)
  for i = 1, 20000 do
    x = (x * 31 + i) %% 65521
  end
  return x
end
]]

-- With all but the first, every chunk has the same name, so nothing in a function tells it from the one before.
local loaders = {
  string = function(source) return load(source) end,
  label = function(source) return load(source, "=churned") end,
  stripped = function(source) return load(string.dump(load(source), true), "=churned") end,
  file = function(source)
    local file = io.open("churned.lua", "w")
    file:write(source)
    file:close()
    return loadfile("churned.lua")
  end,
}

function via_0(f)
  for i = 1, 8 do f(i) end
end

function via_1(f)
  for i = 1, 8 do pcall(f, i) end
end

function via_2(f)
  for i = 1, 8 do coroutine.wrap(f)(i) end
end

local seconds, loader = tonumber(arg[1]), loaders[arg[2] or "string"]
local generation = 0
while os.clock() < seconds do
  local kind = generation % 3
  local name = ("kind%d_gen%06d"):format(kind, generation)
  loader(SOURCE:format(name))()
  _G["via_" .. kind](_G[name])
  _G[name] = nil
  if generation % 2 == 0 then jit.flush() end
  collectgarbage()
  generation = generation + 1
end
