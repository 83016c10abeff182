swv_sources(signal adopt.c table.c)
swv_sources(core attach.c binary.c binary_file.c calibration.c status.c)
swv_sources(full naming.c)

# The sampler of allocations and the hosts' hooks, which only the agent holds.
add_library(swv_alloc INTERFACE)
swv_sources(core heap.c)
target_sources(swv_alloc INTERFACE heap_watcher.c)

# Each folder is a host, so that a new one needs no line here.
file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
