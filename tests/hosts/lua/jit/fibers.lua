-- For Tarantool. Each kind of fiber runs functions that no other runs, and all take turns.
-- Functions of one kind have the same first word. The argument is the seconds of CPU time to use.
local clock, ffi, fiber = require "clock", require "ffi", require "fiber"
ffi.cdef "double cbrt(double);"
-- It listens on nothing, and writes only to the current folder.
box.cfg {wal_mode = "none", log_level = 1, memtx_memory = 64 * 2 ^ 20}
local space = box.schema.space.create("things", {temporary = true})
space:create_index "primary"

local function interpreted_step()
  local sum = 0
  for i = 1, 4000 do sum = sum + i % 7 end
  return sum
end
jit.off(interpreted_step)

local function compiled_step()
  local sum = 0
  for i = 1, 8000 do sum = (sum + i * i) % 1000003 end
  return sum
end

local function ffi_step()
  local sum = 0
  for i = 1, 2000 do sum = sum + ffi.C.cbrt(i) end
  return sum
end

local kept = {}
local function garbage_step()
  for i = 1, 300 do kept[i] = {i, "text" .. i} end
end

local function box_step()
  for i = 1, 30 do
    space:replace {i, "value", i * i}
    assert(space:get(i)[3] == i * i)
  end
  return #space:select({}, {limit = 20})
end

local function coroutine_inner()
  for i = 1, 20 do
    coroutine.yield(#("x"):rep(500):gsub("x", "y"))
    if i % 10 == 0 then fiber.yield() end
  end
end
local function coroutine_step()
  for _ in coroutine.wrap(coroutine_inner) do end
end

local deadline = clock.proc() + tonumber(arg[1])
local function goes_on()
  fiber.yield()
  return clock.proc() < deadline
end

local function interpreted_fiber() while goes_on() do interpreted_step() end end
local function compiled_fiber() while goes_on() do compiled_step() end end
local function ffi_fiber() while goes_on() do ffi_step() end end
local function garbage_fiber() while goes_on() do garbage_step() end end
local function box_fiber() while goes_on() do box_step() end end
local function coroutine_fiber() while goes_on() do coroutine_step() end end

local fibers = {}
for _ = 1, 40 do
  for _, body in ipairs {interpreted_fiber, compiled_fiber, ffi_fiber, garbage_fiber, box_fiber,
                         coroutine_fiber} do
    -- The new fiber runs at once, while its creator's frames are still on another stack.
    local new = fiber.create(body)
    new:set_joinable(true)
    fibers[#fibers + 1] = new
  end
end
for _, each in ipairs(fibers) do assert(each:join()) end
os.exit(0)
