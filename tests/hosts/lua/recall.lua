-- The cases of recall.c, which provides look, step and count.
local cases = {}
local load_text = loadstring or load

local seed = 1
local function pick(list)
  seed = seed * 16807 % 2147483647
  return list[seed % #list + 1]
end

-- Each way of calling gives a function the name NAME. Any two words have one length, so chunks of
-- one way need blocks of the same sizes.
local WORDS = { "aaaa", "aaab", "baaa", "cccc" }
local WAYS = {
  "local function NAME() BODY end return (NAME())",
  "local t = {NAME = function() BODY end} return (t.NAME())",
  "local NAME = function() BODY end local function outer() return (NAME()) end return (outer())",
  "NAME = function() BODY end local result = NAME() NAME = nil return result",
}

function cases.replaces_functions()
  local reborn, seen = 0, {}
  for _, way in ipairs(WAYS) do
    for _, chunk in ipairs { "@app.lua", "=label", "@other.lua" } do
      for _ = 1, 25 do
        local word, blank = pick(WORDS), pick { 1, 2, 3 }
        local body = ("\n"):rep(blank) .. "local found = {look('" .. pick(WORDS) .. "')}" ..
          ("\n"):rep(4 - blank) .. "return found"
        local f = assert(load_text((way:gsub("NAME", word):gsub("BODY", body)), chunk))
        for _ = 1, 2 do
          local found = f()
          assert(found[1]:match "%a+$" == word, found[1] .. " for " .. word)
          assert(found[2] == 1 + blank)
          if seen[found[3]] and seen[found[3]] ~= word then reborn = reborn + 1 end
          seen[found[3]] = word
        end
        f = nil
        collectgarbage()
      end
    end
  end
  assert(reborn > 20, "too few functions had the address of another: " .. reborn)
end

local LOAD = [[
local function WORD(n) return n + 1 end
local t = {}
function t.jump(n) return WORD(n) end
local function each() t.jump(1) end
return function()
  WORD(1)
  pcall(each)
  string.gsub("a", "a", each)
end
]]

function cases.steps()
  local body = coroutine.wrap(function() while true do coroutine.yield() end end)
  for i, word in ipairs { "aaaa", "aaab" } do
    local f = load_text((LOAD:gsub("WORD", word)), "@app.lua")()
    step(i == 1 and f or function() f() body() end)
    f = nil
    collectgarbage()
  end
  step(load_text((LOAD:gsub("WORD", "text")))())
end

-- Answers of the kernel run out by the clock, so on a busy machine any one capture may ask again.
function cases.counts()
  local function measure()
    for _, in_handler in ipairs { false, true } do
      local cheap = 0
      for round = 1, 40 do
        collectgarbage()
        local calls, described = count(in_handler)
        assert(round < 4 or described == 0, "a frame was worked out again")
        if calls <= 1 then cheap = cheap + 1 end
      end
      assert(cheap >= 25, "captures with one system call: " .. cheap)
    end
  end
  local function compare() measure() end
  local function replace() table.sort({ 1, 2 }, compare) end
  coroutine.wrap(function() assert(pcall(string.gsub, "a", "a", replace)) end)()
end

return cases
