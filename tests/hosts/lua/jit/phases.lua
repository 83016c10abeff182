-- Runs four phases of unequal length for arg[1] CPU seconds in all, and prints what each took.
local function interpreted_phase(deadline)
  local sum = 0
  while os.clock() < deadline do
    for i = 1, 50000 do sum = sum + i % 7 end
  end
end
jit.off(interpreted_phase)

local function compiled_phase(deadline)
  local sum = 0
  while os.clock() < deadline do
    for i = 1, 200000 do sum = sum + i % 7 end
  end
  return sum
end

local text = ("a"):rep(300)
local function c_phase(deadline)
  while os.clock() < deadline do text:find ".-b" end
end

local function coroutine_phase(deadline)
  local step = coroutine.wrap(function()
    while true do
      local sum = 0
      for i = 1, 100000 do sum = sum + i % 7 end
      coroutine.yield(sum)
    end
  end)
  while os.clock() < deadline do step() end
end

local phases = {interpreted_phase, compiled_phase, c_phase, coroutine_phase}
for i, part in ipairs {0.4, 0.3, 0.2, 0.1} do
  local start = os.clock()
  phases[i](start + part * arg[1])
  print(os.clock() - start)
end
