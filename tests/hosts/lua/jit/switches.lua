-- For Tarantool. Steps through fibers that take turns. The argument is the module of switches.c.
local fiber = require "fiber"
local claim, step = assert(package.loadlib(arg[1], "luaopen_switches"))()

-- They yield from the interpreter, from a coroutine, from under a C function and between traces.
local turns = {
  "fiber.yield()",
  "coroutine.wrap(function() fiber.yield() end)()",
  "string.gsub('a', 'a', function() fiber.yield() end)",
  "local sum = 0 for i = 1, 20 do sum = sum + i end fiber.yield()",
}
for number, turn in ipairs(turns) do
  local text = "local fiber, claim, number = ... claim(number) while true do " .. turn .. " end"
  fiber.create(assert(loadstring(text, "=" .. number)), fiber, claim, number)
end
for _ = 1, 200 do fiber.yield() end

-- This one also starts fibers, which have none of its frames.
local steps, switches, marked, wrong = assert(loadstring([[
  local fiber, claim, step, child = ...
  claim(0)
  local counts = {step(function()
    for _ = 1, 3 do fiber.create(child) fiber.yield() end
  end)}
  return unpack(counts)]], "=0"))(fiber, claim, step, function() fiber.yield() end)

print(("%d steps, %d switches: %d marked, %d wrong"):format(steps, switches, marked, wrong))
-- The switch itself has no unwind data, and is some twenty instructions long.
os.exit(switches >= 3 * #turns and marked <= 25 * switches and wrong == 0 and 0 or 1)
