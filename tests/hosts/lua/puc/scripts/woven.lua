-- Spends its time under one known stack.
local function callback()
  local sum = 0
  for i = 1, 200000 do sum = sum + i end
end
local function compare(a, b)
  string.gsub("a", "a", callback)
  return a < b
end
local function body()
  while os.clock() < 0.4 do table.sort({ 3, 1, 2 }, compare) end
end
local function guarded()
  assert(coroutine.resume(coroutine.create(body)))
end
assert(pcall(guarded))
