/* The relocations by which an object imports a function. */
#ifndef SWV_RUNTIME_SIGNALS_X86_64_IMPORTS_H
#define SWV_RUNTIME_SIGNALS_X86_64_IMPORTS_H

#define ARCH_IMPORT_CALL R_X86_64_JUMP_SLOT
#define ARCH_IMPORT_ADDRESS R_X86_64_GLOB_DAT
#define ARCH_IMPORT_POINTER R_X86_64_64

/* In this oldest version of the C library, these behave otherwise than a hook could. */
#define ARCH_OLDEST_VERSION "GLIBC_2.2.5"
#define ARCH_CHANGED_SINCE_OLDEST "pthread_kill", "posix_spawn", "posix_spawnp"

#endif
