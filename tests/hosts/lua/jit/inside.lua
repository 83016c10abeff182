-- Runs the tests in a module that was made with inside.c. The argument is its path.
assert(package.loadlib(arg[1], "luaopen_inside"))()
