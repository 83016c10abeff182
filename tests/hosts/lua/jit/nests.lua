-- Random nests of calls. At the bottom of each, what woven() gives must be what the debug library
-- gives: "first line:current line" for a Lua function, and "C" for any other.
local woven, via_c, seed, count = ...
local ffi = require "ffi"

local function random(limit) seed = seed * 16807 % 2147483647; return seed % limit + 1 end

-- The caller's frames in its own coroutine.
local function frames()
  local text, lines = "", ""
  for level = 2, math.huge do
    local info = debug.getinfo(level, "Sl")
    if not info then break end
    if info.what == "C" then
      text = text .. "C "
    else
      text = text .. info.linedefined .. ":" .. info.currentline .. " "
      lines = lines .. info.currentline .. " "
    end
  end
  local traceback = debug.traceback("", 2)
  if not traceback:find("\n\t...\n", 1, true) then
    local listed = ""
    for line in traceback:gmatch "\n\t[^\n]-:(%d+):" do listed = listed .. line .. " " end
    assert(listed == lines, traceback)
  end
  return text
end

local ways, checked, failure = {}, 0, nil

-- `outer` is the frames of the coroutines that resumed this one.
local function nest(depth, outer)
  if depth > 0 then
    ways[random(#ways)](depth - 1, outer)
    return 0
  end
  local expected, found = "C " .. frames() .. outer, woven()
  if found ~= expected then failure = ("expected %s\nfound    %s"):format(expected, found) end
  checked = checked + 1
  return 0
end

local pending
local function run_pending() return nest(pending[1], pending[2]) + 0 end
local callback = ffi.cast("int (*)(void)", run_pending)
local meta = {__index = run_pending, __newindex = run_pending, __add = run_pending,
              __concat = run_pending, __lt = run_pending, __call = run_pending}
local object = setmetatable({}, meta)
local cdata = ffi.metatype("struct { int unused; }", {__index = run_pending})()

ways = {
  function(depth, outer) nest(depth, outer) end,
  function(depth, outer) return nest(depth, outer) end,
  function(...) nest(...) end,
  function(...) return nest(...) end,
  function(...) assert(pcall(nest, ...)) end,
  function(...) assert(xpcall(nest, print, ...)) end,
  function(...) via_c(nest, ...) end,
  function(...) return via_c(nest, ...) end,
  function(...) pending = {...}; local _ = object.key end,
  function(...) pending = {...}; object.key = 1 end,
  function(...) pending = {...}; local _ = object + 1 end,
  function(...) pending = {...}; local _ = "a" .. object end,
  function(...) pending = {...}; local _ = object < object end,
  function(...) pending = {...}; object() end,
  function(...) pending = {...}; local _ = cdata.key end,
  function(...) pending = {...}; callback() end,
  function(...) pending = {...}; string.gsub("a", "a", run_pending) end,
  function(...) pending = {...}; for _ in function() run_pending() end do end end,
  function(depth, outer) coroutine.wrap(nest)(depth, "C " .. frames() .. outer) end,
  function(depth, outer)
    local thread = coroutine.create(function(...)
      pcall(function() nest(depth, (coroutine.yield())) end)
    end)
    coroutine.resume(thread)
    assert(coroutine.resume(thread, "C " .. frames() .. outer))
  end,
  function(depth, outer)
    pcall(via_c, error, "unwound first")
    nest(depth, outer)
  end,
}

for _ = 1, count do
  nest(random(9), "")
  assert(not failure, failure)
end
assert(checked == count)
