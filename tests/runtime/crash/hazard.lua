-- Calls, stack growth, finalizers and trace exits. The test knows functions by their first lines.
local function leaf(x) return x + 1 end
local function deep(n) if n == 0 then return leaf(0) + 0 end return 1 + deep(n - 1) end
local function grows() local depth = deep(150) return depth end
local function on_gc() for _ = 1, 200 do end end
local function litters()
  for _ = 1, 20 do
    if newproxy then getmetatable(newproxy(true)).__gc = on_gc else setmetatable({}, { __gc = on_gc }) end
  end
end
local function exits(step)
  local sum = 0
  for i = 1, 300 do
    if i % step == 0 then sum = sum + leaf(i) elseif i % 7 == 0 then sum = sum / 2 end
  end
  return sum
end

local round = 0
repeat
  round = round + 1
  coroutine.wrap(grows)()
  litters()
  exits(round % 13 + 2)
  if jit and round % 200 == 0 then jit.flush() end
until time_is_up()
