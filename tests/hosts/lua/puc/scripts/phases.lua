-- Times its own phases, and prints each one's share of their CPU time.
local function interpreted()
  local sum = 0
  for i = 1, 300000 do sum = sum + i % 7 end
  return sum
end

local text = ("word "):rep(20000)
local function in_c()
  return (text:gsub("%a+", "%0%0"))
end

local function in_coroutine()
  while true do
    local numbers = {}
    for i = 1, 100000 do numbers[i % 100 + 1] = i end
    coroutine.yield()
  end
end

local resume = coroutine.wrap(in_coroutine)
local phases = { interpreted = interpreted, in_c = in_c, in_coroutine = resume }
local spent, total = {}, 0
for name, phase in pairs(phases) do
  local start, length = os.clock(), #name * 0.04
  repeat phase() until os.clock() - start >= length
  spent[name] = os.clock() - start
  total = total + spent[name]
end
for name, time in pairs(spent) do print(name, 100 * time / total) end
