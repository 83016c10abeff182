/* What calibration learns of one build of PUC Lua. It is plain data: addresses are unbiased. */
#ifndef SWV_HOSTS_LUA_PUC_BUILD_H
#define SWV_HOSTS_LUA_PUC_BUILD_H

#include "hosts/lua/resizers.h"

#define MAX_FUNCTIONS 128
#define MAX_SITES 48

enum role {
    ROLE_NONE,
    ROLE_EXECUTE, /* the interpreter loop: each such frame runs one run of Lua calls */
    ROLE_RESUME,
    ROLE_PLUMBING,
    ROLE_COLLECTOR
};

struct known_function {
    uint32_t start, length, role;
};

/* Where a frame keeps a value: a DWARF register, or a word above its sp. */
enum {
    PLACE_SLOT = 32,
    PLACE_LIMIT = 96,
    PLACE_NONE = 0xff
};

enum {
    SITE_CALLS_C = 1 << 0,
    SITE_ENTERS = 1 << 1, /* calls the interpreter loop */
    SITE_PROTECTS = 1 << 2
};

/* A return address in the VM. Only at an exact address is a variable's place certain. */
struct site {
    uint32_t pc;
    uint8_t kinds; /* SITE_* */
    uint8_t state; /* the place of its lua_State */
};

/* C functions of the standard library that no table holds. */
enum {
    UNLISTED_WRAP,
    UNLISTED_GMATCH,
    UNLISTED_IPAIRS,
    UNLISTED_COUNT
};

struct build {
    struct swvi_resizers resizers;
    uint32_t layout; /* an index of swvi_puc_layouts */
    uint32_t execute_frame_size;
    uint8_t execute_call, execute_pc;    /* places of its call record and its bytecode pointer */
    uint8_t table_log_size, table_nodes; /* offsets, which hosts that patch Lua do move */
    uint32_t registry;                   /* its offset in the global state; 0 if unknown */
    uint32_t unlisted[UNLISTED_COUNT];
    uint32_t function_count, site_count;
    struct known_function functions[MAX_FUNCTIONS]; /* by address */
    struct site sites[MAX_SITES];
};

#endif
