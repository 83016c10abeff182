-- A row of races' table for this interpreter. Usage: races.lua SAMPLES LABEL
local loads = require "loads"
local total, cells = { samples = 0, impossible = 0 }, {}
for i, load in ipairs(loads.loads) do
  local counts = loads.sample(load, math.ceil(tonumber(arg[1]) / #loads.loads))
  local function share(key) return 100 * counts[key] / counts.samples end
  cells[i] = ("%.1f / %.1f / %.1f"):format(share "trimmed", share "lost", share "truncated")
  total.samples = total.samples + counts.samples
  total.impossible = total.impossible + counts.impossible + counts.empty
end
print(("| %s | %d | %d | %s |"):format(arg[2], total.samples, total.impossible,
  table.concat(cells, " | ")))
os.exit(total.impossible == 0 and 0 or 1)
