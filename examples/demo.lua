-- Lua calls C and C calls Lua, several times over, inside a coroutine.
local function callback(digits)
  local sum = 0
  for i = 1, #digits * 20 do
    sum = (sum * 31 + i) % 1009
  end
  return sum
end

local function compare(a, b)
  local x, y = a:gsub("%d+", callback), b:gsub("%d+", callback)
  return x < y
end

local function body()
  for round = 1, 8 do
    local words = {}
    for i = 1, 2000 do
      words[i] = "item" .. (i * 7919 + round) % 10007
    end
    table.sort(words, compare)
    coroutine.yield(words[1])
  end
end

local function guarded()
  local sorter, rounds = coroutine.create(body), 0
  while select(2, assert(coroutine.resume(sorter))) do
    rounds = rounds + 1
  end
  return rounds
end

local _, rounds = assert(pcall(guarded))
print("sorted " .. rounds .. " lists")
