-- One round of the soak, for any Lua: calls, stack growth, errors, coroutines, finalizers,
-- callbacks from C, and code that is compiled and thrown away.
local load = loadstring or load

local function deep(n)
  if n == 0 then return 0 end
  return 1 + deep(n - 1)
end

local function finalized()
  local function on_gc() deep(5) end
  if newproxy then
    getmetatable(newproxy(true)).__gc = on_gc
  else
    setmetatable({}, { __gc = on_gc })
  end
end

local function producer()
  for i = 1, 20 do coroutine.yield(deep(i * 20)) end
end

for round = 1, 20 do
  local fresh = assert(load(
    "local sum = 0 for i = 1, 3000 do sum = sum + (i % " .. round + 1 .. " == 0 and i or 1) end return sum",
    "=fresh" .. round))
  assert(fresh() > 0)
  for _ in coroutine.wrap(producer) do finalized() end
  assert(not pcall(function() error(deep(50)) end))
  local items = {}
  for i = 1, 100 do items[i] = i * 7919 % 101 end
  table.sort(items, function(a, b) return a > b end)
  assert(string.gsub(("word "):rep(50), "%w+", function(word) return word:upper() end))
  if jit and round % 10 == 0 then jit.flush() end
end
