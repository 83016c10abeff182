pkg_check_modules(TOY_FFI REQUIRED IMPORTED_TARGET GLOBAL libffi)

add_library(toy_vm OBJECT compile.c foreign.c interpret.c parse.c weave.c ${SWV_ARCH}/emit.c)
target_link_libraries(toy_vm PUBLIC PkgConfig::TOY_FFI)

add_executable(toy main.c)
target_link_libraries(toy PRIVATE toy_vm stackweave-core)
add_executable(toy-static main.c)
target_link_libraries(toy-static PRIVATE toy_vm stackweave-core-static)
