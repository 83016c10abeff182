-- Ends with the same number of live tables from each of four callers of one constructor, amid much
-- garbage from it. Prints the bytes of one caller's tables.
local COUNT, ROUNDS = 20000, 100
local shared, some, late
local queue, queued = {}, 0
for i = 1, COUNT do queue[i] = false end

local function make(link) return {link, 1, 2, 3, 4, 5, 6, 7} end

local function keep_shared()
  for _ = 1, COUNT / ROUNDS do shared = make(shared) end
end
local function drop_shared()
  for _ = 1, 3000 do make() end
end
local function keep_some()
  for i = 1, 4 * COUNT / ROUNDS do
    local made = make(some)
    if i % 4 == 0 then some = made end
  end
end
local function enqueue()
  for _ = 1, 2000 do
    queued = queued + 1
    queue[queued % COUNT + 1] = make()
  end
end
local function keep_late()
  for _ = 1, COUNT do late = make(late) end
end

collectgarbage 'stop'
make()
local before = collectgarbage 'count'
make()
print(('%.0f'):format((collectgarbage 'count' - before) * 1024 * COUNT))
collectgarbage 'restart'

for _ = 1, ROUNDS do
  keep_shared()
  drop_shared()
  keep_some()
  enqueue()
end
keep_late()
