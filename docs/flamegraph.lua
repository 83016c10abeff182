-- The program in flamegraph.png:  stackweave record -o flamegraph.html -- luajit flamegraph.lua
local ffi = require "ffi"
ffi.cdef "void qsort(void *, size_t, size_t, int (*)(const double *, const double *));"

local function checksum(word)
  local sum = 0
  for i = 1, #word * 12 do
    sum = (sum * 31 + word:byte(i % #word + 1)) % 65521
  end
  return sum
end

local function make_log(count)
  local lines = {}
  for i = 1, count do
    lines[i] = {text = "GET /item/" .. i * 7919 % 10007, ms = i * 31 % 997, tags = {{}, {}, {}}}
  end
  return lines
end

local function hide_ids(log)
  for _, line in ipairs(log) do
    line.text = line.text:gsub("%d+", checksum)
  end
end

local function by_value(a, b)
  return math.floor(a[0] - b[0])
end
local compare = ffi.cast("int (*)(const double *, const double *)", by_value)

local function median_ms(log)
  local count = math.floor(#log / 6)
  local times = ffi.new("double[?]", count)
  for i = 1, count do
    times[i - 1] = log[i].ms
  end
  ffi.C.qsort(times, count, 8, compare)
  return times[math.floor(count / 2)]
end
jit.off(median_ms) -- compiled code may not call C that calls back

local function worker()
  while true do
    local log = make_log(10000)
    hide_ids(log)
    local median = median_ms(log)
    coroutine.yield(median)
  end
end

local next_batch = coroutine.wrap(worker)
for _ = 1, 60 do
  next_batch()
end
