-- For Tarantool. A trace in a fiber reads a bad pointer, while another fiber waits.
local ffi, fiber = require "ffi", require "fiber"

local function add_up(pointers)
  local sum = 0
  for i = 1, #pointers do sum = sum + pointers[i][0] end
  return sum
end

local function crasher()
  local number, pointers = ffi.new "int[1]", {}
  for i = 1, 1000 do pointers[i] = ffi.cast("int *", number) end
  pointers[1000] = ffi.cast("int *", 8)
  fiber.yield()
  print(add_up(pointers), number)
end

local function bystander() fiber.sleep(60) end

fiber.create(bystander)
fiber.create(crasher)
bystander()
