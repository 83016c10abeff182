-- A real program to profile: luacheck.lua PASSES|SECONDSs FILE... lints with Debian's luacheck.
package.path = "/usr/share/lua/5.1/?.lua;/usr/share/lua/5.1/?/init.lua;" .. package.path
local lint = require "luacheck"
local passes, seconds = tonumber((...)) or 0, tonumber((...):match("^(.*)s$") or 0)
repeat
  assert(lint({select(2, ...)}, {std = "max"}).fatals == 0)
  passes = passes - 1
until passes <= 0 and os.clock() >= seconds
print("CPU", os.clock())
