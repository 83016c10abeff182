-- Leaks through a local of the main chunk, and makes far more garbage. The collector is stopped for
-- a first round of each, so that the VM's own count gives their sizes. Prints the bytes of each.
-- The argument is the number of rounds of garbage, which decides where in a cycle the script ends.
local kept, ring = nil, {}
local function leak(count)
  for i = 1, count do kept = {kept, i, i, i, i, i} end
end
local function churn(count)
  for i = 1, count do ring[i % 8 + 1] = {i, i, i, i, i, i, i, i} end
end
local function bytes_of(work)
  work(1000)
  collectgarbage()
  collectgarbage 'stop'
  local before = collectgarbage 'count'
  work(1000)
  local bytes = (collectgarbage 'count' - before) * 1024
  collectgarbage 'restart'
  return bytes / 1000
end

local each_leak, each_churn = bytes_of(leak), bytes_of(churn)
local rounds = tonumber(arg and arg[1] or 100)
for _ = 1, 100 do
  leak(1000)
  churn(1000)
end
for _ = 1, rounds do churn(10000) end
print(('%.0f %.0f'):format(each_leak * 102000, each_churn * (102000 + rounds * 10000)))
