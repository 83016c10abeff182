-- The running frame's line is the live one, and each sample says what the thread was doing.
local probe, stacks = require "probe", require "stacks"

-- None of these instructions can fail, so 5.1 and 5.4 never save their place in it.
local function arithmetic()
  local a = 1.5
  for _ = 1, 50000 do
    a = a * 1.0000001 * 1.0000002 * 1.0000003 * 1.0000004
    a = a / 1.0000001 / 1.0000002 / 1.0000003 / 1.0000004
  end
end

local function in_c()
  probe.spin(500000)
end

-- The shares of f's samples that have each activity, and each innermost frame.
local function shares(f)
  local counts, total = {}, 0
  while total < 500 do
    for _, stack in ipairs(stacks.tally(probe.sample(f, 10000))) do
      local innermost = stack[#stack]:gsub("^%?", "")
      counts[innermost] = (counts[innermost] or 0) + stack.count
      counts[stack.activity] = (counts[stack.activity] or 0) + stack.count
      total = total + stack.count
    end
  end
  return function(key) return (counts[key] or 0) / total end
end

local share = shares(arithmetic)
assert(share "5:8" > 0.1 and share "5:9" > 0.1 and share "5:6" < 0.05)
assert(share(stacks.INTERPRETER) > 0.8)
share = shares(in_c)
assert(share "probe.spin" > 0.8 and share(stacks.NATIVE) > 0.8)
print "ok"
