-- Loads whose every possible stack can be read off this file: the line of a call names the
-- function that it leads to. Functions begin in column 1, and end there or on the same line.
local ffi = require "ffi"
ffi.cdef [[
void qsort(void *base, size_t count, size_t size, int (*compare)(const void *, const void *));
int abs(int);
]]

local seed = 1
local function random(limit) seed = seed * 16807 % 2147483647; return seed % limit + 1 end

local function halve(x)
  if x % 2 == 0 then return math.floor(x / 2) end
  return ffi.C.abs(x) + 1
end
local function mix(x, ...)
  local y = halve(x)
  if y % 5 == 0 then y = y + select("#", ...) end
  return y
end
local function count_keys(t)
  local keys = 0
  for _ in pairs(t) do keys = keys + 1 end
  return keys
end
function traces(rounds)
  local sum = 0
  for i = 1, rounds * 20 do
    sum = sum + mix(i, 1, 2) + random(9)
  end
  return sum + count_keys(math)
end

local function several(i) return i, tostring(i), {i}, math.sin(i), ("abc"):sub(2) end
local function lookup(_, key) return #key end
local function plus(_, other) return other + 1 end
local function called(_, x) return x end
local object = setmetatable({}, {__index = lookup, __add = plus, __call = called})
function interpreted(rounds)
  for i = 1, rounds do
    local a, b, c = several(i)
    a = object.key -- lookup
    b = object + i -- plus
    c = object(a % b) -- called
    mix(c)
  end
end
jit.off(interpreted)

local function produce(count)
  for i = 1, count do
    coroutine.yield((mix(i)))
  end
end
local function relay(count)
  local source = coroutine.wrap(produce)
  for _ = 1, count do
    local _, value = pcall(source, count) -- produce
    coroutine.yield(value)
  end
end
function coroutines(rounds)
  for _ = 1, rounds / 4 do
    local thread = coroutine.create(relay)
    while coroutine.resume(thread, random(4)) do end -- relay
  end
end

local function finalize() seed = seed + 0 end
local function allocate(i)
  local proxy = i % 16 == 0 and ffi.gc(ffi.new "int[1]", finalize)
  return {i, "text" .. i, function() return proxy end}
end
function garbage(rounds)
  local kept = {}
  for i = 1, rounds * 2 do
    kept[random(64)] = allocate(i)
  end
  kept = nil
  collectgarbage()
end

local function handle(message) return message end
local function fail(depth)
  if depth == 0 then error "failed" end
  if depth == 3 then via_c(fail, depth - 1) end
  fail(depth - 1)
end
function errors(rounds)
  for _ = 1, rounds / 40 do
    pcall(fail, random(5))
    xpcall(fail, handle, random(2))
  end
end

local function descend(depth)
  if depth == 0 then return 0 end
  return 1 + descend(depth - 1)
end
local function plunge(depth)
  return 1 + descend(depth)
end
function growth(rounds)
  for _ = 1, rounds / 50 do
    coroutine.wrap(plunge)(random(200))
  end
end

local function compare(a, b)
  return ffi.cast("const int *", a)[0] - halve(ffi.cast("const int *", b)[0])
end
local comparison = ffi.cast("int (*)(const void *, const void *)", compare)
local function nest(depth)
  if depth > 0 then via_c(nest, depth - 1) end
  mix(depth)
end
function callbacks(rounds)
  local numbers = ffi.new "int[4]"
  for _ = 1, rounds / 10 do
    for i = 0, 3 do numbers[i] = random(100) end
    ffi.C.qsort(numbers, 4, 4, comparison) -- compare
    local depth = random(3)
    via_c(nest, depth)
  end
end
jit.off(callbacks)

function exits(rounds)
  jit.opt.start "maxside=0"
  local sum = 0
  for i = 1, rounds do
    if i % 3 == 0 then sum = sum + mix(i) else sum = sum - random(7) end
  end
  jit.opt.start "maxside=100"
  return sum
end

function flushes(rounds)
  jit.flush()
  traces(rounds / 10)
end

function hooks(rounds)
  debug.sethook(handle, "crl")
  for i = 1, rounds / 10 do mix(i) end
  debug.sethook()
end

function set_seed(value) seed = value end
