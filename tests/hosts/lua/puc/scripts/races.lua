-- No capture may show an impossible stack. Usage: races.lua step | races.lua SAMPLES [slow]
local loads = require "loads"
local needed = {
  calls = "callback > leaf", coroutines = "yielder | coroutine.yield", garbage = " > garbage",
  errors = "error | handler", growth = "recurse > recurse",
}

for _, load in ipairs(loads.loads) do
  local counts, seen
  if arg[1] == "step" then counts, seen = loads.step(load)
  else counts, seen = loads.sample(load, tonumber(arg[1]), arg[2]) end
  if counts then
    assert(counts.impossible == 0 and counts.empty == 0, load.name)
    assert(counts.lost + counts.truncated < counts.samples / 4, load.name)
    assert(arg[1] ~= "step" or seen[needed[load.name]], load.name)
    assert(seen[" > " .. load.name], load.name)
    assert(load.name ~= "garbage" or counts.collecting > 0)
    assert(load.name ~= "calls" or counts.collecting < counts.samples / 20)
  end
end
print "ok"
