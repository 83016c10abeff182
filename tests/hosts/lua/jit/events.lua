-- For sysbench, whose random numbers are C functions that traces call through the FFI.
-- An event is long, so that what sysbench spends on timing each one is next to nothing.
local function draw()
  local sum = 0
  for _ = 1, 5000 do sum = sum + sysbench.rand.gaussian(1, 1000) end
  return sum
end

function event() Total = draw() end
