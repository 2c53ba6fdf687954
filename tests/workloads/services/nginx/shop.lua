-- A module for nginx and for Neovim. Nearly all of its time is in work_out_price.
local shop = {}

local function work_out_price(item)
  local price = item
  for round = 1, 100000 do
    price = (price * 31 + round) % 1000003
  end
  return price
end

local Cart = {}
Cart.__index = Cart

function Cart:total()
  local sum = 0
  for _, item in ipairs(self.items) do
    sum = sum + work_out_price(item)
  end
  return sum
end

function shop.checkout()
  local cart = setmetatable({ items = { 7, 212, 33 } }, Cart)
  return ("total %d"):format(cart:total()) .. "\n"
end

return shop
