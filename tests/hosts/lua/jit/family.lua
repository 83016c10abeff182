-- Makes a program from a seed: a loop with one hot statement among cheap ones. Only the hot one
-- calls C or allocates. A "stamp" is a cheap statement whose machine code holds its line's number.
local seed = ...
local kind_number = seed
local function random(limit) seed = seed * 16807 % 2147483647; return seed % limit + 1 end
local function pick(list) return list[random(#list)] end
random(1); random(1)

local STAMP = "x = rol(bxor(x, @), 1)"

local kinds = {
  {"concatenation", "kept = 'item ' .. i .. ', ' .. x"},
  {"allocation", "sink[1] = {i, x, i, x}"},
  {"built-in", "kept = format('%5d:%x', i, x)"},
  {"C library", "sum = sum + sin(i + sum)"},
  {"FFI call", "burn(i)"},
  {"FFI call with a test", "if burn(i) < 0 then x = 0 end"},
  {"FFI allocation", "sink[1] = new(pair, i, x)"},
  {"C function", "burn_in_c(i)"},
  {"metamethod", "sink[1] = object + i"},
  {"arithmetic", "x = " .. ("rol(bxor("):rep(12) .. "x" .. (", @), 3)"):rep(12)},
}

-- Each has the text before the body, and the text after it. The body runs `n` times or so.
local loops = {
  {{"for i = 1, n do"}, {"end"}},
  {{"for i = n, 1, -1 do"}, {"end"}},
  {{"local i = 0", "while i < n do", "i = i + 1"}, {"end"}},
  {{"local i = 0", "while true do", "i = i + 1", "if i > n then break end"}, {"end"}},
  {{"local i = 0", "repeat", "i = i + 1"}, {"until i >= n"}},
  {{"for _, i in ipairs(list) do"}, {"end"}},
  {{"for _, i in pairs(list) do"}, {"end"}},
  {{"for i in count, n, 0 do"}, {"end"}},
  {{"for _ = 1, 2 do", STAMP, "for i = 1, n, 2 do"}, {"end", STAMP, "end"}},
  {{"for i = 1, n, 2 do", "for _ = 1, 2 do"}, {"end", "end"}},
  {{"for _ = 1, 2 do", "local i = 0", "while i < n do", "i = i + 2"}, {"end", "end"}},
}

local cheap = {
  {STAMP}, {STAMP}, {STAMP, "", STAMP},
  {"sink[2] = i", STAMP},
  {"if band(i, 1) == 0 then", STAMP, "end"},
  {"if band(i, 2) == 0 then", STAMP, "else", STAMP, "end"},
  {"if i > 1 and band(i, 3) ~= 0 then", STAMP, "end"},
  {"if i > 2 then", STAMP, "if i > 4 then", STAMP, "end", "end"},
  {"if n < 0 then", STAMP, "end"},
  {"if not list then", STAMP, "else", STAMP, "end"},
  {"for _ = 1, 2 do", STAMP, "end"},
  {"for k = 1, 3 do", "if k == 3 then", "sink[2] = i", "else", STAMP, "end", STAMP, "end"},
  {"do", "if band(i, 1) == 0 then goto skip end", STAMP, "::skip::", "end"},
  {"if i * 0.5 < 1.2 or i > 4 then", STAMP, "end"},
  {"if 3LL < i then", STAMP, "else", STAMP, "end"},
  {"if both[band(i, 1) + 1] == list then", STAMP, "end"},
  {"x = band(i, 1) == 0 and x or i", STAMP},
  {"x = looped(x)"},
  {"x = recursive(x, band(i, 3))"},
  {"x = copies[band(i, 3) + 1](x)"},
  {"x = straight(x)"},
  {"x = forked(x, i)"},
  {"x = tools.jump(x, i)"},
  {"x = select(2, pcall(straight, x))"},
}

local around_hot = {
  {{}, {}}, {{}, {}},
  {{"if band(i, 3) ~= 0 then"}, {"end"}},
  {{"if band(i, 2) == 0 then", STAMP, "else"}, {"end"}},
}

-- The hot statement is in the loop itself, or in a function that the loop calls.
local helpers = {
  false, false, false, false,
  {{"local function hot(x, i)"}, {"return x", "end"}, "x = hot(x, i)"},
  {{"local function hot(x, i)", "if i < 0 then return 0 end"}, {"return x", "end"}, "x = hot(x, i)"},
  {{"local function hot(x, i)", "x = looped(x)"}, {"return x", "end"}, "x = hot(x, i)"},
  {{"function tools:hot(x, i)", STAMP}, {"return x", "end"}, "x = tools:hot(x, i)"},
  {{"local function hot(x, i, ...)"}, {"return straight(x)", "end"}, "x = hot(x, i, 1)"},
}

local kind = kinds[kind_number % #kinds + 1]
local loop, wrap, helper = pick(loops), pick(around_hot), pick(helpers)
local lines, facts = {}, {kind = kind[1], kind_count = #kinds}

local function add(list)
  for _, line in ipairs(list) do
    lines[#lines + 1] = line:gsub("@", ("0x5eed%04x"):format(#lines + 1))
  end
  return #lines
end
local function add_cheap()
  for _ = 2, random(3) do add(pick(cheap)) end
end

add {
  "local burn_address, burn_in_c, size = ...",
  "local ffi = require 'ffi'",
  "local burn, new, pair = ffi.cast('int (*)(int)', burn_address), ffi.new, ffi.typeof 'int[2]'",
  "local band, bxor, rol, format, sin = bit.band, bit.bxor, bit.rol, string.format, math.sin",
  "local list, sink, tools, kept, sum = {}, {0, 0}, {}, '', 0.5",
  "local both, copies = {list, sink, rounds = 4}, {}",
  "for i = 1, size do list[i] = i end",
}
facts.helpers_first = #lines + 1
add {"local function straight(x)", STAMP, "return x", "end"}
add {"local function forked(x, i)", STAMP, "if band(i, 1) == 0 then", STAMP, "end", "return x", "end"}
add {"function tools.jump(x, i)", STAMP, "return forked(x, i)", "end"}
add {"local function looped(x)", "for _ = 1, both.rounds do", STAMP, "end", STAMP, "return x", "end"}
add {"local function recursive(x, depth)", "if depth > 0 then", "x = recursive(x, depth - 1)", "end",
     STAMP, "return x", "end"}
add {"for i = 1, 4 do copies[i] = function(x)", STAMP, "return x", "end end"}
add {"local function count(n, i)", "if i < n then return i + 1 end", "end"}
local metamethod_line = add {"local object = setmetatable({}, {__add = function(_, i) return {i} end})"}
if helper then
  add(helper[1])
  facts.hot_line = add {kind[2]}
  add(helper[2])
end
facts.run_line = add {"return function(n, x)"}
-- Some functions are longer than what is searched for a route.
add {random(4) == 1 and "if n < 0 then " .. ("x = x + n "):rep(1200) .. "end" or "", STAMP}
facts.loop_first = #lines + 1
add(loop[1])
add_cheap()
add(wrap[1])
facts.call_line = add {helper and helper[3] or kind[2]}
facts.hot_line = facts.hot_line or facts.call_line
facts.callee_line = kind[1] == "metamethod" and metamethod_line or facts.hot_line
add(wrap[2])
add_cheap()
facts.loop_last = add(loop[2])
add {STAMP, "return x", "end"}

local body = table.concat(lines, "\n", facts.loop_first, facts.loop_last)
for name in ("straight forked jump count object hot looped recursive copies"):gmatch "%S+" do
  if body:find(name) then facts.calls_lua = 1 end
end

-- The function that each line is in, by its first line.
local owner = 0
facts.owners = {}
for number, line in ipairs(lines) do
  if line:find "function" then owner = number end
  facts.owners[number] = owner
end
facts.text = table.concat(lines, "\n")
return facts
