-- Stacks whose frames follow from how the calls are written.
local probe, stacks = require "probe", require "stacks"
local has = stacks.has
local load_text = loadstring or load
local seen

local function look(...)
  seen = stacks.parse(probe.stack(...))
end

local function expect(path)
  local found = stacks.path(seen, "case"):gsub(" ?>? ?look$", "")
  if found ~= path then error(("expected %s\n     found %s"):format(path, found), 2) end
end

local function check(case_body)
  local case = case_body
  case()
  assert(seen.ending ~= stacks.END_ROOT or not has(seen.flags, stacks.LOST))
end

-- Every kind of frame, in order, with the VM's own calls between them folded.
local function nest(...)
  local arguments = { ... }
  local function callback() look(arguments[1], arguments[2]) end
  local function compare() string.gsub("a", "a", callback) end
  local function body() table.sort({ 1, 2 }, compare) end
  local function guarded() assert(coroutine.resume(coroutine.create(body))) end
  assert(pcall(guarded))
end
local NEST = "nest > pcall > guarded > coroutine.resume > body > table.sort > compare"
  .. " > string.gsub > callback"

check(function()
  nest()
  expect(NEST)
  assert(seen.ending == stacks.END_ROOT and seen.flags == 0)
  assert(seen[1].vm == probe.vm and probe.vm == _VERSION)
  assert(seen[1].first == 7 and seen[1].line == 8)
  assert(seen[1].source:match "^[^@]*constructed.lua$" and has(seen[1].flags, stacks.FILE))
  local inside
  for _, frame in ipairs(seen.all) do
    inside = frame.name == "look" or inside and frame.name ~= "case"
    assert(not inside or frame.vm ~= "" or has(frame.flags, stacks.INTERNAL), "unfolded plumbing")
    assert(frame.vm == "" or frame.lua ~= has(frame.flags, stacks.PHYSICAL), frame.name)
  end
end)

-- An unwinder that gives no CFAs. The resumer, whose variable names the body, is then not known.
check(function()
  nest(stacks.BACKTRACE)
  expect((NEST:gsub("body", "?")))
  for _, frame in ipairs(seen) do assert(has(frame.flags, stacks.UNPLACED)) end
end)

-- A buffer of any size keeps the innermost frames, with no gap.
check(function()
  nest()
  local whole, cut = stacks.path(seen), 0
  for frames = 1, 40 do
    nest(0, frames)
    -- Where the stack is cut inside the resumer, nothing names the body.
    local part = stacks.path(seen):gsub("%? > table.sort", "body > table.sort")
    assert(part == "" or whole:sub(-#part) == part, part)
    assert(part == whole or seen.ending == stacks.END_DEPTH, part)
    if part ~= "" and part ~= whole then cut = cut + 1 end
  end
  assert(cut > 0)
end)

-- A native walk that ends early, in a coroutine: its resumer is found all the same.
check(function()
  local function inner() look() end
  local function body() probe.opaque(inner) end
  local function resumer() coroutine.wrap(body)() end
  pcall(resumer)
  expect "pcall > resumer > coroutine.wrap > ? > probe.opaque > inner"
  assert(seen.ending ~= stacks.END_ROOT)
  for i, frame in ipairs(seen) do assert(has(frame.flags, stacks.UNPLACED) == (i > 2)) end
end)

check(function()
  local function inner() look() end
  probe.hop(inner)
  expect "probe.hop > inner"
end)

check(function()
  local function target() look() end
  local function jumper() return target() end
  local function caller() jumper() end
  caller()
  expect "caller > target"
  assert(has(seen[2].flags, stacks.TAIL_CALLED) and not has(seen[3].flags, stacks.TAIL_CALLED))
end)

check(function()
  local function index() look() end
  local object = setmetatable({}, { __index = index })
  local function reader() return object.key, 1 end
  reader()
  expect "reader > index"
end)

check(function()
  local function finalizer() look() end
  local function drop()
    if newproxy then getmetatable(newproxy(true)).__gc = finalizer
    else setmetatable({}, { __gc = finalizer }) end
  end
  collectgarbage "stop"
  drop()
  collectgarbage()
  collectgarbage "restart"
  expect "collectgarbage > finalizer"
end)

-- An error handler runs on top of the calls that failed, and they are gone afterwards.
check(function()
  local function handler() look() end
  local function thrower() error "no" end
  local function looper() for _ = {}, 1 do end end
  xpcall(thrower, handler)
  expect "xpcall > thrower > error > handler"
  xpcall(looper, handler)
  expect "xpcall > looper > handler"
  look()
  expect ""
end)

check(function()
  local function hook() debug.sethook(); look() end
  local function hooked()
    debug.sethook(hook, "l")
    return 1
  end
  hooked()
  expect "hooked > hook"
end)

-- Calls from before a yield have no native frames any more.
if _VERSION ~= "Lua 5.1" then
  check(function()
    local function late() coroutine.yield(); look() end
    local function body() pcall(late) end
    local step = coroutine.wrap(body)
    step()
    step()
    expect "coroutine.wrap > body > pcall > late"
    assert(not has(seen[3].flags, stacks.PHYSICAL) and seen.flags == 0)
  end)
end

check(function()
  local function deep(n) if n == 0 then look() else coroutine.wrap(deep)(n - 1) end end
  deep(30)
  expect("deep" .. (" > coroutine.wrap > deep"):rep(30))
end)

-- Names.
check(function()
  local M, object = {}, {}
  function M.parse() look() end
  function object:method() M.parse() end
  function Global() object:method() end
  Global()
  expect "Global > object:method > M.parse"
end)

check(function()
  local holder = { a = function() look() end, b = function() end }
  local function either(h) (h.a or h.b)() end
  either(holder)
  expect "either > ?"
end)

check(function()
  local alias = string.gsub
  local function each() look() end
  alias("a", "a", each)
  expect "string.gsub > each"
end)

check(function()
  local maker = { make = function() return probe.closure() end }
  local function inner() look() end
  maker.make()(inner)
  expect "maker.make() > inner"
end)

-- Chunks with no file.
check(function()
  local chunk = load_text("local look, M = ..., {}\n"
    .. "M.a = function() look() end\n"
    .. "function M:b() pcall(self.a) end\n"
    .. "pcall(M.b, M)")
  chunk(look)
  expect "main chunk > pcall > M:b > pcall > M.a"
  assert(seen[2].source == '[string "local look, M = ..., {}..."]', seen[2].source)
  assert(not has(seen[2].flags, stacks.FILE))
end)

check(function()
  package.loaded.plugin = load_text("local look = ... return {run = function() look() end}",
    "=label")(look)
  pcall(package.loaded.plugin.run)
  expect "pcall > plugin.run"
  assert(seen[2].source == "label" and seen[2].first == 1)
end)

if _VERSION >= "Lua 5.3" then
  check(function()
    local stripped = load(string.dump(load "\nlocal function f(g) g() end f(...)", true))
    stripped(look)
    assert(seen[2].source == "?" and seen[2].first == 2 and seen[2].line == 0)
  end)
end

-- Functions that are collected, and whose addresses are reused, keep their own names.
check(function()
  for i = 1, 200 do
    load_text(("local look = ...\nlocal function f%03d() look() end\npcall(f%03d)"):format(i, i))(look)
    expect(("main chunk > pcall > f%03d"):format(i))
    collectgarbage()
  end
end)

print "ok"
