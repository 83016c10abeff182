-- Seeded random nests of calls, against the VM's own traceback. Usage: nests.lua SEED COUNT
local probe, stacks = require "probe", require "stacks"
local seed, count = tonumber(arg[1]), tonumber(arg[2])
local threads, compared = {}, 0

local function random(n)
  seed = seed * 16807 % 2147483647
  return seed % n + 1
end

local function lines_of(traceback)
  local lines = {}
  for line in traceback:gmatch "nests.lua:(%d+):" do lines[#lines + 1] = line end
  return table.concat(lines, " ")
end

-- The caller's levels as debug.traceback has them, but with none skipped: "C" or "first:line".
-- A resumer notes its own before it resumes, on the same line.
local function note_levels()
  local levels = {}
  for level = 2, math.huge do
    local info = debug.getinfo(level, "Sl")
    if not info then return levels end
    if info.what ~= "tail" then
      levels[#levels + 1] = info.what == "C" and "C" or info.linedefined .. ":" .. info.currentline
    end
  end
end

local function compare()
  local text, expected, traceback = probe.stack(), note_levels(), debug.traceback()
  local own = #expected
  for i = #threads, 1, -1 do
    expected[#expected + 1] = "C"
    for _, level in ipairs(threads[i]) do expected[#expected + 1] = level end
  end
  local stack, found, lines = stacks.parse(text), {}, {}
  for i, frame in ipairs(stack) do
    found[i] = frame.lua and frame.first .. ":" .. frame.line or "C"
    if frame.source:find "nests.lua$" and i <= own then lines[#lines + 1] = frame.line end
  end
  expected, found = table.concat(expected, " "), table.concat(found, " ")
  if found ~= expected or stack.flags ~= 0 or stack.ending ~= stacks.END_ROOT
    or not traceback:find "\n%s*%.%.%." and lines_of(traceback) ~= table.concat(lines, " ") then
    io.stderr:write("expected ", expected, "\n   found ", found, "\n", text, traceback, "\n")
    os.exit(1)
  end
  compared = compared + 1
end

local function enter(_, levels) threads[#threads + 1] = levels end
local function leave() threads[#threads] = nil end
local function object(event, f) return setmetatable({}, { [event] = function() f() end }) end

local ways = {
  function(f) f() end,
  function(f) return f() end,
  function(f, ...) f(...) end,
  function(f) pcall(f) end,
  function(f) return pcall(f) end,
  function(f) pcall(pcall, f) end,
  function(f) xpcall(function() error() end, f) end,
  function(f) xpcall(function() return {} + 1 end, f) end,
  function(f) pcall(function() f(); error() end) end,
  function(f) probe.call(f) end,
  function(f) probe.hop(f) end,
  function(f) ("a"):gsub("a", function() f() end) end,
  function(f) table.sort({ 1, 2 }, function() if f then f() f = nil end end) end,
  function(f) return object("__index", f).key end,
  function(f) object("__newindex", f).key = 1 end,
  function(f) return object("__add", f) + 1 end,
  function(f) return object("__concat", f) .. "" end,
  function(f) object("__call", f)() end,
  function(f) for _ in function() f() end do end end,
  function(f) enter(nil, note_levels()); coroutine.wrap(f)(); leave() end,
  function(f)
    local co = coroutine.create(function() coroutine.yield(); f() end)
    enter(coroutine.resume(co), note_levels()); coroutine.resume(co); leave()
  end,
}
if _VERSION ~= "Lua 5.1" then
  ways[#ways + 1] = function(f)
    local resume = coroutine.wrap(function()
      pcall(function() return object("__index", function() coroutine.yield(); f() end).key end)
      pcall(error)
      compare()
    end)
    enter(resume(), note_levels()); resume(); leave()
  end
end
if _VERSION >= "Lua 5.4" then
  local close = load "local _ <close> = ..."
  ways[#ways + 1] = function(f) close(object("__close", f)) end
end

local function nest(depth)
  if depth == 0 then return compare end
  local way, inner = ways[random(#ways)], nest(depth - 1)
  return function()
    way(inner)
    compare()
  end
end

local expected = 0
for _ = 1, count do
  local depth = random(12)
  nest(depth)()
  expected = expected + depth + 1
end
assert(compared >= expected, "a nest was cut short")
print "ok"
