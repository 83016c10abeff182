-- For sysbench, whose random numbers are C functions that traces call through the FFI.
local function draw()
  local sum = 0
  for _ = 1, 50 do sum = sum + sysbench.rand.gaussian(1, 1000) end
  return sum
end

function event() Total = draw() end
