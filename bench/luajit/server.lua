-- For Tarantool: a server with a log on disk, and 50 clients of its own on a unix socket. It writes
-- only to the current folder. The argument is the seconds of CPU time to use.
local clock, fiber, json = require "clock", require "fiber", require "json"
local ADDRESS = "unix/:./server.socket"
box.cfg {listen = ADDRESS, log_level = 1, memtx_memory = 128 * 2 ^ 20}
box.schema.user.grant("guest", "super", nil, nil, {if_not_exists = true})
box.execute "CREATE TABLE IF NOT EXISTS accounts (id INT PRIMARY KEY, balance INT, note TEXT)"
local accounts = box.space.ACCOUNTS
for id = 1, 1000 do accounts:replace {id, 1000, ""} end

local function transfer(from, to, amount)
  accounts:update(from, {{"-", 2, amount}, {"=", 3, json.encode {to = to, amount = amount}}})
  accounts:update(to, {{"+", 2, amount}})
end
rawset(_G, "transfer", function(...) box.atomic(transfer, ...) end)

rawset(_G, "total", function(first)
  local sum = 0
  for _, account in accounts:pairs(first, "GE"):take(50) do sum = sum + account[2] end
  return sum
end)

local deadline = clock.proc() + tonumber(arg[1])
local function client()
  local connection = require("net.box").connect(ADDRESS)
  while clock.proc() < deadline do
    local id = math.random(999)
    connection:call("transfer", {id, id + 1, math.random(10)})
    connection:call("total", {id})
    connection:execute("SELECT sum(balance) FROM accounts WHERE id BETWEEN ? AND ?", {id, id + 20})
  end
end

local clients = {}
for i = 1, 50 do
  clients[i] = fiber.new(client)
  clients[i]:set_joinable(true)
end
for _, each in ipairs(clients) do assert(each:join()) end
os.exit(0)
