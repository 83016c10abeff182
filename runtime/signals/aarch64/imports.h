/* The relocations by which an object imports a function. */
#ifndef SWV_RUNTIME_SIGNALS_AARCH64_IMPORTS_H
#define SWV_RUNTIME_SIGNALS_AARCH64_IMPORTS_H

#define ARCH_IMPORT_CALL R_AARCH64_JUMP_SLOT
#define ARCH_IMPORT_ADDRESS R_AARCH64_GLOB_DAT
#define ARCH_IMPORT_POINTER R_AARCH64_ABS64

/* In this oldest version of the C library, these behave otherwise than a hook could. */
#define ARCH_OLDEST_VERSION "GLIBC_2.17"
#define ARCH_CHANGED_SINCE_OLDEST "pthread_kill"

#endif
