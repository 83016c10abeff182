-- Runs `work` first interpreted and then compiled, from two callers, and sorts with the C library.
local ffi = require "ffi"
ffi.cdef "void qsort(void *, size_t, size_t, int (*)(const char *, const char *));"
ffi.cdef "int strcmp(const char *, const char *);"

local function work(count)
  local sum = 0
  for i = 1, count do
    sum = (sum * 31 + i) % 65521
  end
  return sum
end

local function repeat_for(seconds, job, ...)
  local stop = os.clock() + seconds
  while os.clock() < stop do
    job(...)
  end
end
jit.off(repeat_for)

local function recurse(depth)
  return 1 + (depth > 0 and recurse(depth - 1) or work(1e5))
end
jit.off(recurse)

local words = ffi.new("char[?]", 8e4)
local function sort()
  ffi.C.qsort(words, 1e4, 8, ffi.C.strcmp)
end

local function litter()
  local all = {}
  for i = 1, 1e4 do
    all[i] = {tostring(i)}
  end
end

repeat_for(0.2, litter)
jit.off(work)
repeat_for(0.2, work, 1e5)
jit.on(work)
repeat_for(0.2, work, 1e5)
repeat_for(0.1, recurse, 5)
repeat_for(0.1, sort)
