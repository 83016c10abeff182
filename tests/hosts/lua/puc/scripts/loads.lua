--[[
Loads that keep the VM between frames, each with the calls that its source allows, and a judge of
sampled stacks. In `calls`, "a > b" is a plain call, which one interpreter frame runs, and "a | b"
has native code between: a C function, a metamethod or a finalizer.
]]
local probe, stacks = require "probe", require "stacks"
local F, M = {}, {}
local sink, deepest = 0, 600

function F.leaf(n)
  return n + 1
end

function F.jumper(n)
  return F.leaf(n)
end

function F.variadic(...)
  return F.maker(), ...
end

function F.maker()
  return F.leaf
end

function F.index(_, key)
  return F.leaf(key) + 1
end

function F.callback()
  sink = F.leaf(sink)
end

local indexed = setmetatable({}, { __index = F.index })

function F.calls(n)
  for i = 1, n do
    sink = F.jumper(i) + indexed[i]
    F.variadic(i, i)
    probe.call(F.callback)
    next(indexed)
    pairs(indexed)
  end
end

function F.yielder()
  coroutine.yield()
end

function F.body()
  F.yielder()
  if _VERSION ~= "Lua 5.1" then pcall(F.yielder) end
  F.leaf(1)
end

function F.coroutines(n)
  for _ = 1, n do
    local co = coroutine.create(F.body)
    while coroutine.resume(co) do end
  end
end

function F.finalizer()
  sink = F.leaf(sink)
end

local finalized = { __gc = F.finalizer }
local proxy = newproxy and newproxy(true)
if proxy then getmetatable(proxy).__gc = F.finalizer end

function F.garbage(n)
  for i = 1, n do
    local _ = { i, { i }, proxy and newproxy(proxy) or setmetatable({}, finalized) }
  end
  if n == 1 then collectgarbage "step" end
end

function F.thrower()
  error(sink)
end

function F.crosser()
  probe.call(F.thrower)
end

function F.handler()
  return F.leaf
end

function F.errors(n)
  for _ = 1, n do
    pcall(F.crosser)
    xpcall(F.thrower, F.handler)
    coroutine.resume(coroutine.create(F.crosser))
  end
end

function F.recurse(depth)
  if depth == 0 then return 0 end
  return F.recurse(depth - 1) + 1
end

function F.growth(n)
  for _ = 1, n do
    coroutine.wrap(F.recurse)(n == 1 and 30 or deepest)
  end
end

M.loads = {
  { name = "calls", size = 2000, calls = [[calls > jumper, jumper > leaf, calls > leaf,
    calls | index, index > leaf, calls > variadic, variadic > maker, calls | probe.call,
    probe.call | callback, callback > leaf, calls | next, calls | pairs]] },
  { name = "coroutines", size = 500, calls = [[coroutines | coroutine.create,
    coroutines | coroutine.resume, coroutine.resume | body, body > yielder, body > leaf,
    body | pcall, pcall | yielder, yielder | coroutine.yield]] },
  { name = "garbage", size = 2000, calls = [[garbage | setmetatable, garbage | newproxy,
    garbage | collectgarbage, collectgarbage | finalizer, garbage | finalizer,
    newproxy | finalizer, finalizer > leaf]] },
  { name = "errors", size = 300, calls = [[errors | pcall, errors | xpcall, pcall | crosser,
    crosser | probe.call, probe.call | thrower, thrower | error, xpcall | thrower, error | handler,
    errors | coroutine.create, errors | coroutine.resume, coroutine.resume | crosser]] },
  { name = "growth", size = 10, calls = [[growth | coroutine.wrap, coroutine.wrap | recurse,
    recurse > recurse]] },
}

local by_line = {}
for name, f in pairs(F) do
  local info = debug.getinfo(f, "S")
  by_line[info.linedefined] = { name = name, last = info.lastlinedefined }
end

-- The first releases of 5.4 enter the interpreter anew for each call.
local function inner() return stacks.parse(probe.stack()).all, 1 end
local function has_runs()
  local frames = inner()
  for i, frame in ipairs(frames) do
    if frame.lua then return frames[i + 1].lua end
  end
end
local runs = has_runs()
if not runs then deepest = 60 end -- or a stack would not fit in a line of the tally

-- Follows a stack from the load's function inward. Returns why it is impossible, if it is.
local function follow(stack, allowed, seen)
  local caller, native, unowned, owned
  local placed = stack.ending == stacks.END_ROOT
  local whole = not stacks.has(stack.flags, stacks.LOST)
  for _, token in ipairs(stack) do
    local first, line = token:match "(%d+):(%d+)"
    local lua = by_line[tonumber(first)]
    if token == "|" then
      if unowned and whole and placed then return "an outer interpreter frame runs nothing" end
      native, unowned = true, true
    elseif lua or caller then
      local name = lua and lua.name or token
      if lua and (tonumber(line) < tonumber(first) or tonumber(line) > lua.last) then
        return "a line outside " .. name
      end
      local plain, crossing = (caller or "") .. " > " .. name, (caller or "") .. " | " .. name
      local call = (native or not lua) and crossing or plain
      -- A caller from before a yield has no interpreter frame to share.
      if not (placed and runs and owned) then call = allowed[plain] and plain or crossing end
      if not lua then owned = false elseif unowned then owned = true end
      if not allowed[call] and whole then return "no call " .. call end
      seen[call], caller, native, unowned = true, name, not lua, false
    else
      native, unowned, owned = false, false, true
    end
  end
end

-- Returns counts of samples, and the calls that were seen. Impossible stacks go to stderr.
function M.judge(load, text, counts, seen)
  local allowed = { [" > " .. load.name] = true }
  for call in load.calls:gmatch "%S+ [>|] [%w._]+" do allowed[call] = true end
  for _, stack in ipairs(stacks.tally(text)) do
    local function add(key, holds) counts[key] = (counts[key] or 0) + (holds and stack.count or 0) end
    local fault = follow(stack, allowed, seen)
    if fault then io.stderr:write(("%s: %s:%s (%d times)\n"):format(load.name, fault, stack.text, stack.count)) end
    add("samples", true)
    add("impossible", fault)
    add("trimmed", stacks.has(stack.flags, stacks.TRIMMED))
    add("lost", stacks.has(stack.flags, stacks.LOST))
    add("truncated", stack.ending ~= stacks.END_ROOT)
    add("empty", stack.flags == 0 and stack.ending == stacks.END_ROOT and #stack == 0)
    add("collecting", stack.activity == stacks.GC)
  end
end

-- Samples a load until there are enough samples. `slow` is for an emulator.
function M.sample(load, wanted, slow)
  local counts, seen, run = { samples = 0 }, {}, F[load.name]
  while counts.samples < wanted do
    collectgarbage()
    collectgarbage()
    local function rounds() for _ = 1, slow and 1 or 40 do run(load.size) end end
    M.judge(load, probe.sample(rounds, slow and 200 or 10000), counts, seen)
  end
  return counts, seen
end

-- Captures at each instruction of one round. Returns nothing where that cannot be done.
function M.step(load)
  local counts, seen, run = {}, {}, F[load.name]
  run(1)
  collectgarbage()
  collectgarbage()
  local text = probe.step(function() run(1) end)
  if not text then return end
  M.judge(load, text, counts, seen)
  return counts, seen
end

return M
