rockspec_format = "3.0"
package = "stackweave"
version = "scm-1"

-- For `luarocks make` in a checkout, which fetches nothing.
source = { url = "file://." }

description = {
  summary = "Lua, JIT and C frames in one stack: tracebacks and a sampling profiler",
  license = "MIT",
}

supported_platforms = { "linux" }
dependencies = { "lua >= 5.1, < 5.6" }

build = {
  type = "command",
  build_command = [[
    rm -rf build/rock/lib/lua &&
    cmake -S . -B build/rock -DCMAKE_INSTALL_LIBDIR=lib -DSTACKWEAVE_SERVE=OFF \
      -DSTACKWEAVE_LUA_INCLUDE_DIRS="$(LUA_INCDIR)" &&
    cmake --build build/rock --target stackweave-lua --parallel `nproc` &&
    cp build/rock/lib/lua/*/stackweave.so build/rock/stackweave.so
  ]],
  install = { lib = { stackweave = "build/rock/stackweave.so" } },
  copy_directories = {},
}
