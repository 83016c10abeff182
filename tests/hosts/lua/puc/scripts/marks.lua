-- A stack is said to lack its innermost frames only if it does, at every instruction.
local probe, stacks = require "probe", require "stacks"

-- Calls `judge` with each stack whose innermost frame is f's. There must be some.
local function each_in(f, text, judge)
  local own, found = "^%??" .. debug.getinfo(f, "S").linedefined .. ":", 0
  for _, stack in ipairs(stacks.tally(text)) do
    if (stack.text:match "[^%s|]+" or ""):find(own) then
      judge(stack)
      found = found + 1
    end
  end
  assert(found > 0)
end

local function spin() for _ = 1, 3 do end end
local function jump() return spin() end
local function deep(n, frames)
  if n == 0 then return probe.step(spin, frames), 0 end
  return coroutine.wrap(deep)(n - 1, frames), 0
end

-- The buffer ends the native walk, and the coroutines beyond are found by a search.
local unplaced = 0
for frames = 60, 66 do
  each_in(spin, deep(40, frames), function(stack)
    assert(stack.ending == stacks.END_DEPTH)
    assert(not stacks.has(stack.flags, stacks.TRIMMED), stack.text)
    local calls = stack.text:gsub(" |", ""):match "coroutine.wrap.*"
    assert(not calls:find "(%d+:%d+) %1", "a resumer's call is missing: " .. stack.text)
    if stacks.has(stack.flags, stacks.UNPLACED_STACK) then unplaced = unplaced + 1 end
  end)
end
assert(unplaced > 0)

-- Before 5.4, a tail call's record stands on its caller's for a moment.
each_in(spin, probe.step(jump), function(stack)
  assert(not stacks.has(stack.flags, stacks.TRIMMED), stack.text)
end)
-- A call that has not begun, or is over, is not missing.
local function caller()
  for i = 1, 3 do math.abs(i); pcall(spin) end
end
caller()
for _, stack in ipairs(stacks.tally(probe.step(caller))) do
  assert(not stacks.has(stack.flags, stacks.TRIMMED), stack.text)
end
print "ok"
