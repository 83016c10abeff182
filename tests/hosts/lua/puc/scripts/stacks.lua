-- Reads the probe module's text, whose side is ../tally.c.
local probe = require "probe"
local M = {
  END_ROOT = 1, END_DEPTH = 2,
  TRIMMED = 1, LOST = 2, UNPLACED_STACK = 4,
  PHYSICAL = 16, UNPLACED = 64, TAIL_CALLED = 256, INTERNAL = 512, NAME_HINT = 1024, FILE = 2048,
  NATIVE = 0, INTERPRETER = 1, GC = 3,
  BACKTRACE = 2,
}

function M.has(flags, flag)
  return flags % (2 * flag) >= flag
end

-- The frames that the VM knows, innermost first, without probe.stack. `all` has every frame.
function M.parse(text)
  local ending, flags = text:match "^(%d+) (%d+)"
  local stack = { ending = tonumber(ending), flags = tonumber(flags), all = {} }
  local pattern = "\n(%d+)\t(%d+)\t(%d+)\t(%d+)\t([^\t]*)\t([^\t]*)\t([^\n]*)"
  for kind, frame_flags, first, line, vm, name, source in text:gmatch(pattern) do
    local frame = {
      lua = kind == "1", flags = tonumber(frame_flags), first = tonumber(first),
      line = tonumber(line), vm = vm, name = name, source = source,
    }
    stack.all[#stack.all + 1] = frame
    if vm ~= "" and name ~= "probe.stack" then stack[#stack + 1] = frame end
  end
  return stack
end

-- "outer > inner", from the frame after the one named `root`.
function M.path(stack, root)
  local names = {}
  for _, frame in ipairs(stack) do
    if frame.name == root then break end
    table.insert(names, 1, (frame.name == "" or frame.name == "[C]") and "?" or frame.name)
  end
  return table.concat(names, " > ")
end

-- A list of { count, ending, flags, activity, text, frames from the root }.
function M.tally(text)
  local stacks = {}
  for count, ending, flags, activity, rest in text:gmatch "(%d+) (%d+) (%d+) (%d+)([^\n]*)" do
    local stack = {
      count = tonumber(count), ending = tonumber(ending), flags = tonumber(flags),
      activity = tonumber(activity), text = rest,
    }
    for token in rest:gmatch "%S+" do table.insert(stack, 1, token) end
    stacks[#stacks + 1] = stack
  end
  return stacks
end

-- Shows the tally which native function the interpreter is.
probe.stack()

return M
