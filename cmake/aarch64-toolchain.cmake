# For scripts/test-aarch64, which fills the sysroot.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
get_filename_component(CMAKE_SYSROOT ${CMAKE_CURRENT_LIST_DIR}/../build/aarch64-sysroot ABSOLUTE)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)

# Build with branch targets (BTI) and signed return addresses, which the emulated processor checks.
foreach(language C CXX ASM)
  set(CMAKE_${language}_FLAGS_INIT -mbranch-protection=standard)
endforeach()

# The cross compiler has libc's headers too, of an older update. A mix of the two sets disagrees.
string(APPEND CMAKE_C_FLAGS_INIT " -isystem ${CMAKE_SYSROOT}/usr/include/aarch64-linux-gnu"
       " -isystem ${CMAKE_SYSROOT}/usr/include")

set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR}
    ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig:${CMAKE_SYSROOT}/usr/share/pkgconfig)

# Without -singlestep, signals arrive only between translated blocks.
set(CMAKE_CROSSCOMPILING_EMULATOR
    qemu-aarch64 -singlestep -cpu max,pauth-impdef=on -L ${CMAKE_SYSROOT})
