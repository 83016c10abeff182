-- A loop that only allocates. Each table takes the place of one of the last 1024.
local held = {}
for i = 1, tonumber(arg[1]) do held[i % 1024 + 1] = {i, i} end
print('CPU ' .. os.clock())
